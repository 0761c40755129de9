//! The form that the analysis takes.

use super::{Job, passes};
use weft_llvm::{Builder, Function, Op};

pub fn normalise(job: &Job<'_>, function: Function) {
    job.machine.run_on(function, passes::NORMALISE);
    end_dead_ends(function);
}

/// A work-item that gets where the optimiser thinks none can just ends.
pub fn end_dead_ends(function: Function) {
    for end in function.blocks().into_iter().map(|block| block.terminator()) {
        if end.op() == Op::Unreachable {
            Builder::before(end).ret();
            end.erase();
        }
    }
}
