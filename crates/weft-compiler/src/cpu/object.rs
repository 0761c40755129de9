//! The last optimisations.

use super::{Job, half, passes};
use crate::provided::space;
use weft_llvm::{Builder, Function, Module, Op, Place, Value};

pub fn finish(job: &Job<'_>, module: &Module, driver: Function) -> Result<(), String> {
    job.machine.run(module, crate::inline::INLINE);
    driver.instructions().into_iter().for_each(unlock_local_atomic);
    job.machine.run_on(driver, passes::DRIVER);
    driver.instructions().into_iter().for_each(scalarise_single_store);
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        half::widen(job, function);
        function.instructions().into_iter().for_each(allow_any_address);
        function.add_number_attribute(Place::Function, "uwtable", 2);
        function.add_text_attribute("prefer-vector-width", &(32 * job.simd.lanes).to_string());
        function.add_text_attribute("min-legal-vector-width", "512");
    }
    job.checkpoint(module, "final")
}

/// One thread runs a whole group, so nothing can come between the read and the write.
fn unlock_local_atomic(instruction: Value) {
    fn is_local(pointer: Value) -> bool {
        pointer.ty().address_space() == Some(space::LOCAL)
            || (matches!(pointer.op(), Op::SpaceCast | Op::Gep) && is_local(pointer.operand(0)))
    }
    if matches!(instruction.op(), Op::AtomicRmw | Op::CmpXchg) && is_local(instruction.operand(0)) {
        instruction.lower_atomic();
    }
}

/// With AVX-512, LLVM 22 turns a masked store of one known lane into a scalar store. If the value
/// is a truncation it stores the wide element, over the neighbours. So that is done here first.
fn scalarise_single_store(call: Value) {
    if call.intrinsic() != Some("llvm.masked.store") || !call.operand(2).is_constant() {
        return;
    }
    let (b, lanes) = (Builder::before(call), call.operand(0));
    let mut active =
        (0..lanes.ty().length()).filter(|&j| b.member(call.operand(2), j).as_int() == Some(-1));
    if let (Some(lane), None) = (active.next(), active.next()) {
        let offset = i64::from(lane * lanes.ty().scalar_bits() / 8);
        b.store(b.member(lanes, lane), b.offset_by(call.operand(1), offset), 1);
        call.erase();
    }
}

/// Host pointers come with any alignment, and programs cast them to wider types; an aligned vector
/// move would fault on them.
fn allow_any_address(instruction: Value) {
    if matches!(instruction.op(), Op::Load | Op::Store) && !instruction.is_atomic() {
        instruction.set_align(instruction.align().min(8));
    } else if matches!(
        instruction.intrinsic(),
        Some("llvm.memcpy" | "llvm.memmove" | "llvm.memset")
    ) {
        for index in (0..2).filter(|&index| instruction.argument_align(index) > 8) {
            instruction.set_argument_align(index, 8);
        }
    }
}
