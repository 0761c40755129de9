//! SPIR-V, through LLVM's back end.

use crate::reach::Reach;
use crate::{answers, front};
use weft_llvm::{Machine, Module, Place};

/// The extensions that a module may come to declare. It does so only if a kernel needs them.
pub const LLVM_OPTION: &str = "-spirv-ext=+SPV_EXT_shader_atomic_float_add,\
    +SPV_EXT_shader_atomic_float16_add,+SPV_EXT_shader_atomic_float_min_max,\
    +SPV_EXT_relaxed_printf_string_address_space,+SPV_INTEL_subgroups,\
    +SPV_KHR_bit_instructions,+SPV_KHR_no_integer_wrap_decoration,+SPV_KHR_subgroup_rotate,\
    +SPV_KHR_uniform_group_instructions,+SPV_KHR_integer_dot_product,+SPV_KHR_shader_clock";

/// The consumer optimises. More than this would make types and intrinsics that SPIR-V lacks.
const TIDY: &str = "always-inline,globaldce,function(sroa<preserve-cfg>,early-cse,adce)";

pub fn emit(module: &Module, minor: u32) -> Result<Vec<u8>, String> {
    let machine = Machine::named(&format!("spirv64v1.{minor}-unknown-unknown"), "", "")?;
    for kernel in front::kernels(module) {
        if let Some(why) =
            Reach::of(kernel)?.functions.into_iter().find_map(super::survey::unportable)
        {
            return Err(format!("error: kernel '{}' {why}\n", kernel.name()));
        }
    }
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        function.instructions().into_iter().for_each(answers::fuse_multiply_add);
        function.remove_attribute(Place::Function, "optnone");
        if !function.is_kernel() {
            function.value().make_internal();
        }
    }
    module.strip_debug_info();
    machine.adopt(module);
    machine.run(module, TIDY);
    crate::checkpoint::verify(module, "program", "spirv")?;
    machine.emit(module)
}
