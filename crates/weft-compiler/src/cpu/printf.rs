//! `printf`: the arguments are packed into words, and the device formats them.

use crate::provided::space;
use crate::vectorise::scalars_of;
use std::mem::offset_of;
use weft_kernel::abi::{Launch, PrintfClass, PrintfTag};
use weft_llvm::{Builder, Op, Type, Value};

/// Emits the call of [`weft_kernel::abi::Printf`] that stands for `call`.
pub fn lower(b: &Builder, call: Value, launch: Value) -> Value {
    let arguments = call.arguments();
    let words: Vec<Value> = arguments[1..].iter().flat_map(|&value| pack(b, value)).collect();
    let buffer = b.slot(Type::int(64).array(words.len() as u64 + 1));
    for (&word, index) in words.iter().zip(0..) {
        b.store(word, b.offset_by(buffer, 8 * index), 8);
    }
    let [function, sink] = [offset_of!(Launch, printf), offset_of!(Launch, sink)]
        .map(|offset| b.load(Type::pointer(space::PRIVATE), b.offset_by(launch, offset as i64), 8));
    let arguments = [sink, arguments[0], buffer, Value::i32(words.len() as i64)];
    let ty = Type::function(Type::int(32), &arguments.map(Value::ty), false);
    b.call_pointer(ty, function, &arguments)
}

fn pack(b: &Builder, argument: Value) -> Vec<Value> {
    let ty = argument.ty();
    let class = match ty.scalar() {
        scalar if scalar.is_float() => PrintfClass::Float,
        scalar if scalar.is_pointer() => PrintfClass::Pointer,
        _ => PrintfClass::Integer,
    };
    let word = |scalar: Value| match class {
        PrintfClass::Float => b.to_bits(b.cast(Op::FpExt, scalar, Type::double())),
        _ => b.resize(b.to_bits(scalar), 64, false),
    };
    let words: Vec<Value> = scalars_of(b, argument).into_iter().map(word).collect();
    let tag =
        PrintfTag { class, bytes: (ty.scalar_bits() / 8) as u8, components: words.len() as u8 };
    [Value::i64(tag.pack() as i64)].into_iter().chain(words).collect()
}
