//! The SPIR-V reader, up to the text that it gives LLVM.

#![no_main]

use weft_spirv::{Module, Roots};

// Most changes of single bytes break the stream of instructions, so most here are of whole words:
// an operand becomes a small number or another word, or an instruction gets another opcode.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let (words, mut rng) = (size / 4, fastrand::Rng::with_seed(seed.into()));
    if words < 8 || rng.u8(..8) == 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let all = data[..size].as_chunks_mut::<4>().0;
    for _ in 0..rng.usize(1..4) {
        let (at, other) = (rng.usize(5..words), u32::from_le_bytes(all[rng.usize(5..words)]));
        let word = u32::from_le_bytes(all[at]);
        let changed = match rng.u8(..4) {
            0 if word >> 16 != 0 => word & !0xffff | rng.u32(4400..6410),
            1 | 2 if word >> 16 != 0 => word & !0xffff | rng.u32(..410),
            0 => other,
            1 => word.wrapping_add_signed(rng.i32(-3..4)),
            _ => word & !0xffff | rng.u32(..210),
        };
        all[at] = changed.to_le_bytes();
    }
    size
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(mut module) = Module::decode(input) else { return };
    for constant in module.constants() {
        module.specialise(constant, constant.value ^ 1);
    }
    assert!(Module::decode(&module.encode()).is_ok());
    let _ = module.translate(Roots::Exports);
});
