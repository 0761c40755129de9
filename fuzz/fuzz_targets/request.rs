//! What a server decodes.

#![no_main]

mod check;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check::decoder::<weft_wire::Request>(input));
