//! Specialisation constants. Setting one rewrites its default in the module.

use crate::Module;
use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};

/// A specialisation constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    /// Its `SpecId`. Several constants may have the same.
    pub id: u32,
    /// Its size in bytes. A boolean has one.
    pub size: usize,
    /// The bits of its value.
    pub value: u64,
    /// Where its instruction is.
    at: usize,
}

impl Module {
    /// The constants that have a `SpecId`, in the module's order.
    pub fn constants(&self) -> Vec<Constant> {
        let (mut ids, mut sizes) = (FxHashMap::default(), FxHashMap::default());
        let mut found = Vec::new();
        for instruction in self.instructions() {
            let mut add = |id: Option<&u32>, size: Option<usize>, value| {
                let constant = |(&id, size)| Constant { id, size, value, at: instruction.at };
                found.extend(id.zip(size).map(constant));
            };
            match (instruction.op(), instruction.words) {
                (Some(Op::Function), _) => break,
                (Some(Op::Decorate), &[target, kind, id]) if kind == Decoration::SpecId as u32 => {
                    ids.insert(target, id);
                }
                (Some(Op::GroupDecorate), [group, targets @ ..]) => {
                    if let Some(&id) = ids.get(group) {
                        ids.extend(targets.iter().map(|&target| (target, id)));
                    }
                }
                (Some(Op::TypeInt | Op::TypeFloat), &[ty, bits @ 1..=64, ..]) => {
                    sizes.insert(ty, bits.div_ceil(8) as usize);
                }
                (Some(Op::SpecConstantTrue), [_, result]) => add(ids.get(result), Some(1), 1),
                (Some(Op::SpecConstantFalse), [_, result]) => add(ids.get(result), Some(1), 0),
                (Some(Op::SpecConstant), [ty, result, low, high @ ..]) => {
                    let size = sizes.get(ty).copied().filter(|size| (size - 1) / 4 == high.len());
                    let bits = u64::from(*low) | u64::from(*high.first().unwrap_or(&0)) << 32;
                    add(ids.get(result), size, bits & u64::MAX >> (64 - 8 * size.unwrap_or(8)));
                }
                _ => {}
            }
        }
        found
    }

    /// Gives one of this module's constants the bits `value`.
    pub fn specialise(&mut self, constant: Constant, value: u64) {
        let first = &mut self.words[constant.at];
        if *first as u16 != Op::SpecConstant as u16 {
            let op = if value == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
            *first = *first & !0xffff | op as u32;
            return;
        }
        let words = [value as u32, (value >> 32) as u32];
        let count = constant.size.div_ceil(4);
        self.words[constant.at + 3..][..count].copy_from_slice(&words[..count]);
    }
}
