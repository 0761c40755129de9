//! Addresses in the initialisers of a SPIR-V module.
//!
//! LLVM 22 gives an address inside a variable as an access chain with the indices 0 and the offset
//! in bytes, which is right only if the variable is an array of bytes. It also puts addresses of
//! any type into one table.

use rustc_hash::{FxHashMap, FxHashSet};

const HEADER_WORDS: usize = 5;

/// The place in the header of the first id that is not used.
const BOUND: usize = 3;

const TYPE_ARRAY: u32 = 28;
const TYPE_STRUCT: u32 = 30;
const TYPE_POINTER: u32 = 32;
const CONSTANT_COMPOSITE: u32 = 44;
const SPEC_CONSTANT_COMPOSITE: u32 = 51;
const SPEC_CONSTANT_OP: u32 = 52;
const IN_BOUNDS_PTR_ACCESS_CHAIN: u32 = 70;
const BITCAST: u32 = 124;

#[derive(Default)]
struct Mender {
    words: Vec<u32>,
    /// The types of a structure's members, or the one of an array's.
    members: FxHashMap<u32, Vec<u32>>,
    pointer_types: FxHashSet<u32>,
    /// The constants that are worked out when the module is loaded.
    computed: FxHashSet<u32>,
}

pub fn mend(module: &[u8]) -> Vec<u8> {
    let words: Vec<u32> = module.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let (header, mut rest) = words.split_at(HEADER_WORDS);
    let mut mender = Mender { words: header.to_vec(), ..Mender::default() };
    while let Some(&first) = rest.first() {
        let instruction;
        (instruction, rest) = rest.split_at((first >> 16).max(1) as usize);
        mender.take(first & 0xffff, &instruction[1..]);
    }
    mender.words.into_iter().flat_map(u32::to_le_bytes).collect()
}

impl Mender {
    fn take(&mut self, op: u32, operands: &[u32]) {
        match (op, operands) {
            (TYPE_ARRAY, &[id, element, _]) => drop(self.members.insert(id, vec![element])),
            (TYPE_STRUCT, [id, members @ ..]) => drop(self.members.insert(*id, members.into())),
            (TYPE_POINTER, [id, ..]) => drop(self.pointer_types.insert(*id)),
            (SPEC_CONSTANT_OP, &[ty, id, chain @ IN_BOUNDS_PTR_ACCESS_CHAIN, base, _, offset]) => {
                // Its own type is that of a pointer to bytes.
                let bytes = self.cast(base, ty);
                return self.put(op, &[ty, id, chain, bytes, offset]);
            }
            (CONSTANT_COMPOSITE, [ty, id, parts @ ..])
                if parts.iter().any(|part| self.computed.contains(part)) =>
            {
                let (types, mut mended) = (self.members.get(ty).cloned(), vec![*ty, *id]);
                let mut types = types.iter().flatten().copied().cycle();
                for &part in parts {
                    let is_address =
                        |ty: &u32| self.pointer_types.contains(ty) && self.computed.contains(&part);
                    mended.push(
                        types.next().filter(is_address).map_or(part, |ty| self.cast(part, ty)),
                    );
                }
                return self.put(SPEC_CONSTANT_COMPOSITE, &mended);
            }
            _ => {}
        }
        self.put(op, operands);
    }

    fn cast(&mut self, pointer: u32, ty: u32) -> u32 {
        let id = self.words[BOUND];
        self.words[BOUND] += 1;
        self.put(SPEC_CONSTANT_OP, &[ty, id, BITCAST, pointer]);
        id
    }

    fn put(&mut self, op: u32, operands: &[u32]) {
        if let (SPEC_CONSTANT_OP | SPEC_CONSTANT_COMPOSITE, [_, id, ..]) = (op, operands) {
            self.computed.insert(*id);
        }
        self.words.push((operands.len() as u32 + 1) << 16 | op);
        self.words.extend(operands);
    }
}
