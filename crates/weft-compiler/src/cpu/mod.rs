//! From portable IR to a shared object for this machine's CPU.

mod barrier;
mod calls;
mod coalesce;
mod cost;
mod division;
mod driver;
mod entry;
mod half;
mod item;
mod lower;
mod normal;
mod object;
mod order;
mod passes;
mod plan;
mod private;
mod regions;
mod saved;
mod steps;
mod sub_group;
mod waits;

use crate::vectorise::Simd;
use crate::{front, inline, library};
use item::Item;
use sub_group::SubGroups;
use weft_kernel::language::CPU_SUB_GROUP_SIZE;
use weft_kernel::protocol::{Bitcode, Reply};
use weft_kernel::signature::KernelInfo;
use weft_kernel::variant::{CpuCode, Variant};
use weft_llvm::{Effort, Machine, Module};

pub use passes::LLVM_OPTIONS;

/// All that the steps below may depend on.
struct Job<'a> {
    info: KernelInfo,
    variant: &'a Variant,
    machine: Machine,
    simd: Simd,
    sub_groups: SubGroups,
}

pub fn generate(program: &Bitcode, variant: &Variant) -> Result<Reply, String> {
    let module = Module::parse(&program.0)?;
    let kernel = front::kernels(&module).get(variant.kernel as usize).copied();
    let kernel = kernel.ok_or("error: the program has no such kernel\n")?;
    let (machine, simd) = host()?;
    let info = front::kernel_info(kernel)?;
    let sub_groups = SubGroups::unused(info.required_sub_group.unwrap_or(CPU_SUB_GROUP_SIZE));
    let mut job = Job { info, variant, machine, simd, sub_groups };

    library::isolate(&job.machine, &module, kernel);
    module.functions().into_iter().for_each(division::guard);
    let kernel = library::link(&job.machine, &module, &[])?;
    job.sub_groups = SubGroups::of(kernel, sub_groups.size, variant)?;
    let item = Item::around(&job, kernel)?;
    inline::flatten(&job.machine, &module, item.function);
    lower::provided_calls(&job, &item);
    job.machine.run(&module, passes::SCALAR);
    job.checkpoint(&module, "scalar")?;

    let plan = plan::choose(&job, item)?;
    let regions = regions::split(&job, &plan);
    job.checkpoint(&module, "regions")?;

    let driver = driver::emit(&job, &plan, &regions);
    let symbol = entry::emit(&job, &plan.item, &driver);
    job.checkpoint(&module, "driver")?;

    let object = object::finish(&job, &module, driver.function)?;
    let code = CpuCode {
        symbol,
        granule: driver.granule,
        axis: plan.axis as u8,
        preferred_run: driver.preferred_run,
        private_bytes: driver.private_bytes,
        width: plan.width,
        declined: plan.declined,
    };
    Ok(Reply::Cpu { code, object })
}

/// `WEFT_CPU_WITHOUT` lists features to leave unused, so that code for older CPUs can be tested.
fn host() -> Result<(Machine, Simd), String> {
    // LLVM would emulate gathers on some CPUs that have them, with a branch for each masked lane.
    let tuning = if cfg!(target_arch = "x86_64") { ",+fast-gather" } else { "" };
    let without = std::env::var("WEFT_CPU_WITHOUT").unwrap_or_default();
    let without: String = without.split_terminator(',').map(|name| format!(",-{name}")).collect();
    let machine = Machine::host(&format!("{tuning}{without}"), Effort::Full)?;
    let simd = if machine.has_feature("avx512bw") && machine.has_feature("avx512vl") {
        Simd { lanes: 16, registers: 32, mask_registers: true, gathers: true }
    } else if machine.has_feature("avx2") {
        Simd { lanes: 8, registers: 16, mask_registers: false, gathers: true }
    } else {
        Simd { lanes: 4, registers: 16, mask_registers: false, gathers: false }
    };
    Ok((machine, simd))
}

impl Job<'_> {
    /// The size of a group as the driver walks it, if that is known.
    fn team(&self) -> Option<[u32; 3]> {
        let flatten = |local: [u32; 3]| [local.iter().product(), 1, 1];
        self.variant.local.map(|local| if self.sub_groups.flat { flatten(local) } else { local })
    }

    fn checkpoint(&self, module: &Module, step: &str) -> Result<(), String> {
        crate::checkpoint::verify(module, &self.info.name, step)
    }
}
