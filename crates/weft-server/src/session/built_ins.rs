//! Built-in kernels, under PoCL's names.

use super::failure::{Failure, Result};
use weft_khronos::CL_INVALID_VALUE;

/// Each kernel's name, the type of its elements, its inputs, and the value of `output[i]`.
const KERNELS: [(&str, &str, &[&str], &str); 5] = [
    ("pocl.add.i8", "char", &["input1", "input2"], "input1[i] + input2[i]"),
    ("pocl.add.i32", "int", &["input1", "input2"], "(uint)input1[i] + (uint)input2[i]"),
    ("pocl.mul.i32", "int", &["input1", "input2"], "(uint)input1[i] * (uint)input2[i]"),
    ("pocl.copy.i8", "char", &["input"], "input[i]"),
    ("pocl.abs.f32", "float", &["input"], "fabs(input[i])"),
];

/// `CL_DEVICE_BUILT_IN_KERNELS`
pub(super) fn names() -> String {
    KERNELS.map(|(name, ..)| name).join(";")
}

/// The function behind a built-in kernel's name.
pub(super) fn function(name: &str) -> String {
    name.replace('.', "_")
}

/// The name of the built-in kernel that `function` is behind.
pub(super) fn name(function: &str) -> String {
    function.replace('_', ".")
}

/// The source of the kernels in a list with `;` between.
pub(super) fn source(list: &[u8]) -> Result<Vec<u8>> {
    let list = String::from_utf8_lossy(list);
    let names = list.split([';', '\0']).map(str::trim).filter(|name| !name.is_empty());
    Ok(names.map(kernel).collect::<Result<String>>()?.into())
}

fn kernel(wanted: &str) -> Result<String> {
    let unknown = || Failure::new(CL_INVALID_VALUE, format!("{wanted} is not a built-in kernel"));
    let known = KERNELS.iter().find(|(name, ..)| function(name) == function(wanted));
    let (name, element, inputs, value) = known.ok_or_else(unknown)?;
    let inputs: String =
        inputs.iter().map(|input| format!("global const {element} *{input}, ")).collect();
    let head = format!("kernel void {}({inputs}global {element} *output)", function(name));
    Ok(format!("{head} {{ size_t i = get_global_id(0); output[i] = {value}; }}\n"))
}
