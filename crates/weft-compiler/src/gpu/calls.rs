//! How a kernel reaches the host.

use weft_llvm::{Builder, Module, Value};

/// Runs on the isolated kernel, before the built-ins are linked.
pub fn prepare(_module: &Module) {}

/// Gives what stands for `call`. Nothing is printed, which `printf` reports with -1.
pub fn lower(_b: &Builder, _call: Value, _channel: Value) -> Value {
    Value::i32(-1)
}
