//! What reading and writing files of code needs: textual IR, and back ends for named processors.

use crate::context::current;
use crate::shim::{Pieces, c_string, take_message};
use crate::{Effort, Machine, Module};
use llvm_sys::core::*;
use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::Once;

#[allow(improper_ctypes, reason = "the shim only passes `Pieces` pointers back")]
unsafe extern "C" {
    fn weft_initialise_other_targets();
    fn weft_processor_features(
        triple: *const c_char,
        processor: *const c_char,
        sink: unsafe extern "C" fn(*mut Pieces, *const u8, usize),
        features: *mut Pieces,
    ) -> bool;
}

impl Module {
    pub fn parse_text(text: &str) -> Result<Self, String> {
        let (start, name) = (text.as_ptr().cast(), c"text".as_ptr());
        let buffer = ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(start, text.len(), name));
        let (mut module, mut message) = (null_mut(), null_mut());
        let parse = llvm_sys::ir_reader::LLVMParseIRInContext2;
        let failed = ffi!(parse(current(), buffer, &mut module, &mut message));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        if failed == 0 { Ok(Self(module)) } else { Err(take_message(message)) }
    }

    pub fn triple(&self) -> String {
        ffi!(std::ffi::CStr::from_ptr(LLVMGetTarget(self.0))).to_string_lossy().into()
    }

    pub fn strip_debug_info(&self) {
        ffi!(llvm_sys::debuginfo::LLVMStripModuleDebugInfo(self.0));
    }
}

impl Machine {
    /// A processor by its name, with `extra` features after its own. SPIR-V's has no name.
    pub fn named(triple: &str, processor: &str, extra: &str) -> Result<Self, String> {
        static TARGETS: Once = Once::new();
        TARGETS.call_once(|| ffi!(weft_initialise_other_targets()));
        let (name, wanted, mut own) = (c_string(triple), c_string(processor), Pieces::default());
        let known =
            ffi!(weft_processor_features(name.as_ptr(), wanted.as_ptr(), Pieces::push, &mut own));
        if !known && !processor.is_empty() {
            return Err(format!("error: {triple} has no processor called '{processor}'\n"));
        }
        let own = own.0.iter().map(|feature| format!("+{}", String::from_utf8_lossy(feature)));
        Self::new(triple, processor, own.collect::<Vec<_>>().join(",") + extra, Effort::Full)
    }
}
