//! Running a kernel.

mod calls;
mod code;
mod grid;
mod interleave;
mod kernel;
mod local_size;
mod scratch;
mod variants;

pub(crate) use code::Generator;
pub(crate) use interleave::join as interleave;
pub(crate) use kernel::Program;

use crate::pool::Pool;
use calls::Caller;
use code::Code;
use grid::Grid;
use kernel::CpuKernel;
use std::any::Any;
use weft_calls::Run;
use weft_device::{ArgumentBlock, DeviceError, Launch, Outcome, Outline, Region};
use weft_kernel::abi;
use weft_kernel::range::Part;

/// What generated code is told about a launch.
fn describe(
    launch: &Launch,
    part: &Part,
    local_bytes: u64,
    caller: Option<&Caller>,
) -> abi::Launch {
    let range = &launch.range;
    abi::Launch {
        global: range.global,
        local: part.local.map(u64::from),
        enqueued: range.local.map(u64::from),
        offset: range.offset,
        groups: range.groups(),
        dims: range.dims.into(),
        local_bytes,
        call_host: calls::call_host,
        caller: caller.map_or(std::ptr::null(), std::ptr::from_ref).cast(),
    }
}

fn kernel_and_items(launch: &Launch) -> Result<(&CpuKernel, u64), DeviceError> {
    let failed = |why: &str| DeviceError::Failed(why.into());
    let kernel = (&*launch.kernel as &dyn Any).downcast_ref();
    let items = launch.range.global.into_iter().try_fold(1, u64::checked_mul);
    Ok((
        kernel.ok_or_else(|| failed("the kernel belongs to another device"))?,
        items.ok_or_else(|| failed("the launch has 2^64 work-items or more"))?,
    ))
}

/// Whether the kernel's earlier launches say that this one will be over in a moment.
pub(crate) fn is_quick(launch: &Launch) -> bool {
    // A handler must not run inside the application's call that enqueues its kernel.
    launch.link.is_none()
        && kernel_and_items(launch).is_ok_and(|(kernel, items)| {
            kernel.cost.is_settled() && kernel.cost.of(items).is_some_and(|cost| cost < Pool::QUICK)
        })
}

/// Lays out a launch's arguments, which gives each buffer its memory.
fn pack(kernel: &CpuKernel, launch: &Launch) -> Result<(ArgumentBlock, Outline), DeviceError> {
    let locate =
        |region: &Region| region.storage.host_address().map(|at| at.expose_provenance().get());
    let arguments = ArgumentBlock::pack(&kernel.layout, launch, kernel.info().local_bytes, locate)?;
    let outline = Outline::of(launch, arguments.are_narrow(), arguments.are_disjoint());
    Ok((arguments, outline))
}

pub(crate) fn run(pool: &Pool, launch: &Launch) -> Outcome {
    if let Some(several) = (&*launch.kernel as &dyn Any).downcast_ref() {
        return interleave::run(pool, several, launch);
    }
    let (kernel, _) = kernel_and_items(launch)?;
    let (arguments, outline) = pack(kernel, launch)?;
    kernel.parts(&launch.range).try_for_each(|part| {
        let code = kernel.code(&outline, &part)?;
        run_part(pool, (launch, &part), kernel, &arguments, &code)
    })
}

fn run_part(
    pool: &Pool,
    (launch, part): (&Launch, &Part),
    kernel: &CpuKernel,
    arguments: &ArgumentBlock,
    code: &Code,
) -> Outcome {
    let items = part.extent().iter().product();
    let grid = Grid::new(part, launch.range.local, &code.about, pool.threads());
    let host = (kernel.info().prints || launch.link.is_some()).then(|| calls::begin(launch));
    let spent = pool.share(grid.units(), kernel.cost.of(items), &|units| {
        let caller = host.as_ref().map(Caller::new);
        let shared = describe(launch, part, arguments.local_bytes, caller.as_ref());
        scratch::run(arguments.local_bytes, code.about.private_bytes, |local, private| {
            let run = |span| {
                // SAFETY: the code was generated for these arguments and this kind of range, the
                // grid keeps to its granule, and both memories have the sizes that it asked for.
                unsafe { (code.entry)(arguments.start(), &shared, &span, local, private) }
            };
            calls::contain(|| grid.spans(units, run));
        })?;
        host.as_ref()
            .and_then(Run::failure)
            .map_or(Ok(()), |why| Err(DeviceError::Failed(why.into())))
    });
    host.map_or(Ok(()), |host| host.finish()).map_err(DeviceError::Failed)?;
    kernel.cost.record(items, spent?);
    Ok(())
}
