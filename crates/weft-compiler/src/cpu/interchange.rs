//! Turns a loop inside out, where each work-item walks down a column or strides over the grid.
//!
//! Alone, a gang would touch a cache line or two of each row and come back for the next lines much
//! later. With a barrier of ours at the loop's head, a whole tile of gangs takes each iteration in
//! turn, and memory is read in long runs.

use super::item::Item;
use super::private::Frame;
use super::{Job, lower};
use crate::analysis::{Loop, Shape, Shapes};
use crate::vectorise::Pattern;
use rustc_hash::FxHashMap;
use weft_kernel::signature::GroupUse;
use weft_llvm::{Builder, Op, Value};

/// The work-items in a tile.
const TILE: u32 = 1024;

/// Steps of this many bytes are more than the hardware's prefetchers follow.
const FAR: u64 = 1024;

/// The most private memory of one work-item, so that a tile's stays in the cache.
const MAX_FRAME_BYTES: u64 = 64;

/// Gives the size of a tile if a barrier was inserted.
pub fn insert_barrier(job: &Job<'_>, item: &Item, shapes: &Shapes, frame: Frame) -> Option<u32> {
    if job.info.group_use == GroupUse::Cooperates || frame.bytes() > MAX_FRAME_BYTES {
        return None;
    }
    let outermost = shapes.cfg.loops.iter().filter(|each| each.depth == 1);
    let best = outermost
        .filter(|each| walks_columns(shapes, each))
        .max_by_key(|each| each.blocks.len())?;
    let header = &shapes.code[best.blocks.start];
    let first = header.iter().find(|instruction| instruction.op() != Op::Phi)?;
    lower::barrier(&Builder::before(*first), item);
    Some(TILE)
}

fn walks_columns(shapes: &Shapes, of: &Loop) -> bool {
    if of.blocks.clone().any(|block| shapes.cfg.depth(block) > 1) {
        return false;
    }
    let mut steps = Steps { shapes, of, known: FxHashMap::default() };
    let (mut far, mut others) = (0, 0);
    for &instruction in shapes.code[of.blocks.clone()].iter().flatten() {
        let Some(address) = instruction.address() else { continue };
        let ty = instruction.accessed_type();
        let bytes = u64::from(ty.scalar_bits() / 8 * ty.length());
        match (Pattern::of(shapes.get(address), bytes), steps.of(address)) {
            (Pattern::Uniform, _) => {}
            (Pattern::Contiguous, step) if step.is_none_or(|step| step.unsigned_abs() >= FAR) => {
                far += 1
            }
            _ => others += 1,
        }
    }
    let phis = shapes.cfg.blocks[of.blocks.start].phis();
    let carried = phis.into_iter().filter(|&phi| shapes.get(phi) == Shape::Varying).count();
    far > others && carried <= 2 * far
}

/// How much values change from one iteration to the next.
struct Steps<'a> {
    shapes: &'a Shapes,
    of: &'a Loop,
    known: FxHashMap<Value, Option<i64>>,
}

impl Steps<'_> {
    /// Nothing if the step is no constant.
    fn of(&mut self, value: Value) -> Option<i64> {
        let block = value.is_instruction().then(|| self.shapes.cfg.number(value.block())).flatten();
        if !block.is_some_and(|block| self.of.blocks.contains(&block)) {
            return Some(0);
        }
        if let Some(&step) = self.known.get(&value) {
            return step;
        }
        let step = self.compute(value);
        self.known.insert(value, step);
        step
    }

    fn compute(&mut self, value: Value) -> Option<i64> {
        let operand = |index: usize| value.operand(index);
        match value.op() {
            Op::Phi => value.operands().find_map(|next| match next.op() {
                Op::Add if next.operand(0) == value => next.operand(1).as_int(),
                Op::Gep if next.operand(0) == value => Some(next.gep_terms())
                    .filter(|(_, terms)| terms.is_empty())
                    .map(|(bytes, _)| bytes),
                _ => None,
            }),
            Op::Add | Op::Or => self.of(operand(0))?.checked_add(self.of(operand(1))?),
            Op::Sub => self.of(operand(0))?.checked_sub(self.of(operand(1))?),
            Op::Mul => self.of(operand(0))?.checked_mul(operand(1).as_int()?),
            Op::Shl => self.of(operand(0))?.checked_shl(operand(1).as_int()? as u32),
            Op::Gep => value
                .gep_terms()
                .1
                .into_iter()
                .try_fold(self.of(operand(0))?, |sum, (index, scale)| {
                    sum.checked_add(self.of(index)?.checked_mul(scale)?)
                }),
            op if op.is_cast() || op == Op::Freeze => self.of(operand(0)),
            // A clamp or a choice moves as fast as its fastest operand.
            Op::Call | Op::Select | Op::ICmp | Op::And => value
                .operands()
                .try_fold(0, |most: i64, each| Some(most.max(self.of(each)?.checked_abs()?))),
            _ => None,
        }
    }
}
