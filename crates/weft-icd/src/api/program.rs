//! Programs. Builds are synchronous, so a callback is called before its call returns.

use super::prelude::*;
use crate::entry;
use crate::ffi::check_callback;

type BuildCallback = Option<Callback<Handle<Program>>>;

creators!(
    fn clCreateProgramWithSource(
        context: Handle<Context>,
        count: u32,
        strings: In<In<u8>>,
        lengths: In<usize>,
    ) -> Result<Handle<Program>> {
        let context = context.get()?;
        let mut text = Vec::new();
        for (index, string) in strings.non_empty(count)?.iter().enumerate() {
            ensure(!string.is_null(), CL_INVALID_VALUE, "a source string is null")?;
            text.extend(match lengths.slice(count as usize).get(index) {
                None | Some(0) => string.text(),
                Some(length) => string.slice(*length),
            });
            // Lengths often count the terminator.
            while text.pop_if(|byte: &mut u8| *byte == 0).is_some() {}
        }
        let program = runtime::Program::from_source(context.context.clone(), text);
        Ok(Handle::new(Program { program, context }))
    }

    fn clCreateProgramWithBinary(
        context: Handle<Context>,
        count: u32,
        devices: In<DeviceId>,
        lengths: In<usize>,
        binaries: In<In<u8>>,
        statuses: Out<cl_int>,
    ) -> Result<Handle<Program>> {
        let context = context.get()?;
        check_devices(&context, devices.non_empty(count)?)?;
        let binaries = binaries.list(count)?.iter().zip(lengths.list(count)?);
        let load = |bytes: &[u8]| runtime::Program::from_binary(context.context.clone(), bytes);
        let loaded: Vec<_> = binaries.map(|(binary, length)| load(binary.slice(*length))).collect();
        let code = |result: &Result<_>| result.as_ref().map_or_else(|e| e.code, |_| CL_SUCCESS);
        statuses.set_all(&loaded.iter().map(code).collect::<Vec<_>>());
        // Every entry is for the context's one device.
        let program = loaded.into_iter().collect::<Result<Vec<_>>>()?.swap_remove(0);
        Ok(Handle::new(Program { program, context }))
    }
);

calls!(
    fn clBuildProgram(
        program: Handle<Program>,
        count: u32,
        devices: In<DeviceId>,
        options: In<u8>,
        callback: BuildCallback,
        data: Address,
    ) -> Result {
        let object = program.get()?;
        check_devices(&object.context, devices.list(count)?)?;
        check_callback(&callback, data)?;
        notify(object.program.build(driver::builder(), options.text()), program, callback, data)
    }

    fn clCompileProgram(
        program: Handle<Program>,
        count: u32,
        devices: In<DeviceId>,
        options: In<u8>,
        header_count: u32,
        headers: In<Handle<Program>>,
        names: In<In<u8>>,
        callback: BuildCallback,
        data: Address,
    ) -> Result {
        let object = program.get()?;
        check_devices(&object.context, devices.list(count)?)?;
        check_callback(&callback, data)?;
        let names = names.list(header_count)?;
        let texts = programs(headers.list(header_count)?)?;
        let pairs = names.iter().zip(&texts);
        let headers = pairs.map(|(name, text)| Ok((name.required_text()?, &text.program)));
        let headers = headers.collect::<Result<Vec<_>>>()?;
        let outcome = object.program.compile(driver::builder(), options.text(), &headers);
        notify(outcome, program, callback, data)
    }
);

/// Unlike other creators, this returns its object beside a failure, for the sake of the log.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn clLinkProgram(
    context: Handle<Context>,
    count: u32,
    devices: In<DeviceId>,
    options: In<u8>,
    input_count: u32,
    inputs: In<Handle<Program>>,
    callback: BuildCallback,
    data: Address,
    status: Out<cl_int>,
) -> Handle<Program> {
    let mut linked = Handle::default();
    status.set(entry::status("clLinkProgram", || {
        let context = context.get()?;
        check_devices(&context, devices.list(count)?)?;
        check_callback(&callback, data)?;
        let inputs = programs(inputs.list(input_count)?)?;
        let inputs: Vec<_> = inputs.iter().map(|input| &input.program).collect();
        let (owner, builder) = (context.context.clone(), driver::builder());
        let (program, outcome) = runtime::Program::link(owner, builder, options.text(), &inputs)?;
        linked = Handle::new(Program { program, context });
        notify(outcome, linked, callback, data)
    }));
    linked
}

pub fn check_devices(context: &Context, devices: &[DeviceId]) -> Result {
    devices.iter().try_for_each(|device| context.check_device(*device))
}

fn programs(handles: &[Handle<Program>]) -> Result<Vec<Ref<Program>>> {
    handles.iter().map(|handle| handle.get()).collect()
}

/// Calls the callback if the build got as far as the program's text.
fn notify(outcome: Result, program: Handle<Program>, call: BuildCallback, data: Address) -> Result {
    let ran = [CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];
    if let Some(call) = call.filter(|_| outcome.err().is_none_or(|e| ran.contains(&e.code))) {
        call(program, data);
    }
    outcome
}

queries!(
    fn clGetProgramInfo(reply: Reply, program: Handle<Program>, name: cl_program_info) -> Result {
        let object = program.get()?;
        let program = &object.program;
        match name {
            CL_PROGRAM_REFERENCE_COUNT => reply.value(object.count()),
            CL_PROGRAM_CONTEXT => reply.value(object.context.handle()),
            CL_PROGRAM_NUM_DEVICES => reply.value(1_u32),
            CL_PROGRAM_DEVICES => reply.value(object.context.device),
            CL_PROGRAM_SOURCE => reply.text(program.source().unwrap_or_default()),
            CL_PROGRAM_IL => reply.list::<u8>(&[]),
            CL_PROGRAM_BINARY_SIZES => reply.value(program.binary().len()),
            CL_PROGRAM_BINARIES => reply.through_pointer(&program.binary()),
            CL_PROGRAM_NUM_KERNELS => reply.value(program.kernels()?.len()),
            CL_PROGRAM_KERNEL_NAMES => {
                let kernels = program.kernels()?;
                let names: Vec<_> = kernels.iter().map(|kernel| &*kernel.info().name).collect();
                reply.text(names.join(";"))
            }
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
                reply.flag(false)
            }
            _ => reply.unknown(),
        }
    }

    fn clGetProgramBuildInfo(
        reply: Reply,
        program: Handle<Program>,
        device: DeviceId,
        name: cl_program_build_info,
    ) -> Result {
        let object = program.get()?;
        object.context.check_device(device)?;
        let state = object.program.build_state();
        match name {
            CL_PROGRAM_BUILD_STATUS => reply.value(state.status),
            CL_PROGRAM_BUILD_OPTIONS => reply.text(state.options),
            CL_PROGRAM_BUILD_LOG => reply.text(state.log),
            CL_PROGRAM_BINARY_TYPE => reply.value(object.program.binary_type()),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => reply.value(0_usize),
            _ => reply.unknown(),
        }
    }
);
