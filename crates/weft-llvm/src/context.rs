//! The LLVM context of the job that this thread is running.

use crate::shim::{self, c_string, pointers, take_message};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_void};

thread_local! {
    static CONTEXT: Cell<LLVMContextRef> = const { Cell::new(std::ptr::null_mut()) };
    static ERRORS: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Registers the host's back end and sets LLVM's global `options`. Call it once, before any job.
pub fn initialise(options: &[&str]) {
    let arguments: Vec<CString> = ["weft"].iter().chain(options).map(c_string).collect();
    let arguments = pointers(&arguments);
    ffi!(shim::weft_initialise_target());
    let count = arguments.len() as i32;
    ffi!(llvm_sys::support::LLVMParseCommandLineOptions(count, arguments.as_ptr(), shim::UNNAMED));
}

/// Runs `work` in a fresh context. Its result is `Send`, and so holds no handle.
pub fn job<T: Send>(work: impl FnOnce() -> T) -> T {
    let context = ffi!(LLVMContextCreate());
    ffi!(LLVMContextSetDiagnosticHandler(context, Some(record), std::ptr::null_mut()));
    let outer = CONTEXT.replace(context);
    let result = work();
    CONTEXT.set(outer);
    take_errors();
    ffi!(LLVMContextDispose(context));
    result
}

pub(crate) fn current() -> LLVMContextRef {
    let context = CONTEXT.get();
    assert!(!context.is_null(), "LLVM is used outside a job");
    context
}

/// The errors that LLVM has reported since the last call.
pub(crate) fn take_errors() -> String {
    ERRORS.take()
}

extern "C" fn record(info: LLVMDiagnosticInfoRef, _: *mut c_void) {
    if ffi!(LLVMGetDiagInfoSeverity(info)) == llvm_sys::LLVMDiagnosticSeverity::LLVMDSError {
        let text = take_message(ffi!(LLVMGetDiagInfoDescription(info)));
        ERRORS.with_borrow_mut(|errors| errors.push_str(&format!("error: {text}\n")));
    }
}
