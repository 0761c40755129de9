//! Programs of devices' built-in kernels.

use super::{Build, Executable, Program};
use crate::{Context, Error, Result, ensure};
use std::sync::Arc;
use weft_build::Builder;
use weft_device::DeviceError;
use weft_kernel::protocol::{Goal, Source};
use weft_khronos::*;

impl Program {
    /// Makes a program of the kernels in a list with `;` between, which each device must have.
    pub fn from_built_ins(
        context: Arc<Context>,
        devices: &[usize],
        builder: &Builder,
        list: &[u8],
    ) -> Result<Self> {
        let list = String::from_utf8_lossy(list);
        let mut names = Vec::new();
        for name in list.split(';').map(str::trim).filter(|name| !name.is_empty()) {
            let has =
                |&at: &usize| context.devices()[at].built_in_kernels().iter().any(|it| it == name);
            ensure(devices.iter().all(has), CL_INVALID_VALUE, "there is no such built-in kernel")?;
            names.extend((!names.contains(&name)).then_some(name));
        }
        ensure(!names.is_empty(), CL_INVALID_VALUE, "no kernel is named")?;
        let describe = |text: String| {
            let source =
                Source { text: text.into(), headers: Vec::new(), options: Default::default() };
            builder.compile(source, Goal::Executable).map_err(|why| DeviceError::Failed(why.log))
        };
        let build = |&device: &usize| {
            let loaded = context.devices()[device].load_built_ins(&names, &describe);
            let (built, kernels) = loaded.map_err(|error| context.report(error))?;
            let executable = Executable {
                device,
                candidates: vec![Default::default(); kernels.len()],
                built: Arc::new(built),
                kernels,
                variables: None,
            };
            Ok::<_, Error>(Build::of_built_ins(context.clone(), executable))
        };
        Self::from_builds(context.clone(), devices.iter().map(build).collect::<Result<_>>()?)
    }
}
