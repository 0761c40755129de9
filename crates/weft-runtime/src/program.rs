//! Programs: building, compiling, linking and binaries. Every step runs on the calling thread.

use crate::{Context, Error, Kernel, Result, ensure, fail, lock};
use std::sync::{Arc, Mutex};
use weft_build::binary::{self, Kind};
use weft_build::{Builder, Failure, options};
use weft_kernel::protocol::{Bitcode, Built, Goal, Header, Source};
use weft_khronos::*;

const NO_SOURCE: Error = Error::new(CL_INVALID_OPERATION, "the program has no source");

/// A program.
pub struct Program {
    origin: Origin,
    state: Mutex<State>,
    context: Arc<Context>,
}

enum Origin {
    Source(Vec<u8>),
    Binary(Bitcode),
    Link,
}

/// What the last build, compilation or link came to.
#[derive(Clone, Debug)]
pub struct BuildState {
    /// `CL_PROGRAM_BUILD_STATUS`
    pub status: cl_build_status,
    /// `CL_PROGRAM_BUILD_OPTIONS`
    pub options: Vec<u8>,
    /// `CL_PROGRAM_BUILD_LOG`
    pub log: String,
}

struct State {
    build: BuildState,
    product: Product,
}

enum Product {
    Nothing,
    Binary(Kind, Bitcode),
    Loaded(Arc<Executable>),
}

/// A program on its device. Only the program and its kernel objects refer to it.
pub(crate) struct Executable {
    pub(crate) built: Arc<Built>,
    pub(crate) kernels: Vec<Arc<dyn weft_device::Kernel>>,
}

/// The error codes of one of the three calls.
#[derive(Clone, Copy)]
struct Codes {
    options: cl_int,
    failure: cl_int,
}

/// Why a step made nothing.
enum Refusal {
    Options(Failure),
    Program(Failure),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::Program(failure)
    }
}

type Step = std::result::Result<(Kind, Built), Refusal>;

impl Program {
    fn new(context: Arc<Context>, origin: Origin, product: Product) -> Self {
        let build = BuildState { status: CL_BUILD_NONE, options: Vec::new(), log: String::new() };
        Self { origin, state: Mutex::new(State { build, product }), context }
    }

    /// Makes a program of OpenCL C.
    pub fn from_source(context: Arc<Context>, text: Vec<u8>) -> Self {
        Self::new(context, Origin::Source(text), Product::Nothing)
    }

    /// Makes a program of what [`Program::binary`] gave.
    pub fn from_binary(context: Arc<Context>, bytes: &[u8]) -> Result<Self> {
        ensure(!bytes.is_empty(), CL_INVALID_VALUE, "the binary is empty")?;
        let (kind, bitcode) = binary::decode(bytes).map_err(|why| {
            context.tell(&why.to_string());
            Error::new(CL_INVALID_BINARY, "the binary cannot be loaded")
        })?;
        Ok(Self::new(context, Origin::Binary(bitcode.clone()), Product::Binary(kind, bitcode)))
    }

    /// Builds an executable.
    pub fn build(&self, builder: &Builder, options: &[u8]) -> Result {
        let codes = Codes { options: CL_INVALID_BUILD_OPTIONS, failure: CL_BUILD_PROGRAM_FAILURE };
        match &self.origin {
            Origin::Source(text) => self.run(options, codes, || {
                compile(builder, text, Vec::new(), options, Kind::Executable)
            }),
            Origin::Binary(bitcode) => self.run(options, codes, || {
                options::compile(options).map_err(Refusal::Options)?;
                Ok((Kind::Executable, builder.link(vec![bitcode.clone()], Goal::Executable)?))
            }),
            Origin::Link => fail(CL_INVALID_OPERATION, "a linked program cannot be built"),
        }
    }

    /// Builds an executable's binary that the application has not built itself. Some drivers
    /// need no such build, so some programs leave it out.
    pub fn build_if_binary(&self, builder: &Builder) {
        if matches!(lock(&self.state).product, Product::Binary(Kind::Executable, _)) {
            // A failure leaves its log, and no executable.
            let _ = self.build(builder, &[]);
        }
    }

    /// Compiles an object. Each header is a name and a program that holds its text.
    pub fn compile(&self, builder: &Builder, options: &[u8], headers: &[(&[u8], &Self)]) -> Result {
        let text = self.source().ok_or(NO_SOURCE)?;
        let headers = headers.iter().map(|(name, header)| {
            self.context.admit(&header.context)?;
            Ok(Header { name: name.to_vec(), text: header.source().ok_or(NO_SOURCE)?.to_vec() })
        });
        let headers = headers.collect::<Result<_>>()?;
        let codes =
            Codes { options: CL_INVALID_COMPILER_OPTIONS, failure: CL_COMPILE_PROGRAM_FAILURE };
        self.run(options, codes, || compile(builder, text, headers, options, Kind::Object))
    }

    /// Links objects and libraries. If the link itself fails there is still a program, which
    /// holds the log, beside the error.
    pub fn link(
        context: Arc<Context>,
        builder: &Builder,
        options: &[u8],
        inputs: &[&Self],
    ) -> Result<(Self, Result)> {
        ensure(!inputs.is_empty(), CL_INVALID_VALUE, "there is nothing to link")?;
        let modules = inputs.iter().map(|input| {
            context.admit(&input.context)?;
            input.linkable()
        });
        let modules = modules.collect::<Result<_>>()?;
        let program = Self::new(context, Origin::Link, Product::Nothing);
        let codes = Codes { options: CL_INVALID_LINKER_OPTIONS, failure: CL_LINK_PROGRAM_FAILURE };
        let outcome = program.run(options, codes, || {
            let library = options::link(options).map_err(Refusal::Options)?.create_library;
            let kind = if library { Kind::Library } else { Kind::Executable };
            Ok((kind, builder.link(modules, kind.goal())?))
        });
        match outcome {
            Err(error) if error.code == codes.options => Err(error),
            _ => Ok((program, outcome)),
        }
    }

    fn linkable(&self) -> Result<Bitcode> {
        match &lock(&self.state).product {
            Product::Binary(Kind::Object | Kind::Library, bitcode) => Ok(bitcode.clone()),
            _ => fail(CL_INVALID_OPERATION, "an input is not a compiled object or a library"),
        }
    }

    /// Replaces the program's product with that of `step`, which runs with no lock held.
    fn run(&self, options: &[u8], codes: Codes, step: impl FnOnce() -> Step) -> Result {
        self.begin(options)?;
        let (product, log, result) = match step().and_then(|(kind, built)| self.load(kind, built)) {
            Ok((product, log)) => (product, log, Ok(())),
            Err(Refusal::Options(why)) => {
                self.context.tell(why.log.trim_end());
                (Product::Nothing, why.log, fail(codes.options, "an option is not valid"))
            }
            Err(Refusal::Program(why)) => {
                (Product::Nothing, why.log, fail(codes.failure, "the build log says why"))
            }
        };
        let mut state = lock(&self.state);
        state.product = product;
        state.build.log = log;
        state.build.status = if result.is_ok() { CL_BUILD_SUCCESS } else { CL_BUILD_ERROR };
        result
    }

    fn begin(&self, options: &[u8]) -> Result {
        let mut state = lock(&self.state);
        let idle = state.build.status != CL_BUILD_IN_PROGRESS;
        ensure(idle, CL_INVALID_OPERATION, "another build of the program has not ended")?;
        let attached = matches!(&state.product, Product::Loaded(e) if Arc::strong_count(e) > 1);
        ensure(!attached, CL_INVALID_OPERATION, "the program has kernel objects")?;
        state.product = Product::Nothing;
        state.build = BuildState {
            status: CL_BUILD_IN_PROGRESS,
            options: options.into(),
            log: String::new(),
        };
        Ok(())
    }

    fn load(&self, kind: Kind, built: Built) -> std::result::Result<(Product, String), Refusal> {
        if kind != Kind::Executable {
            return Ok((Product::Binary(kind, built.bitcode), built.log));
        }
        let (log, built) = (built.log.clone(), Arc::new(built));
        match self.context.device().load(&built) {
            Ok(kernels) => Ok((Product::Loaded(Arc::new(Executable { built, kernels })), log)),
            Err(error) => Err(Failure { log: format!("{log}error: {error}\n") }.into()),
        }
    }

    /// The source, if the program was made from one.
    pub fn source(&self) -> Option<&[u8]> {
        match &self.origin {
            Origin::Source(text) => Some(text),
            _ => None,
        }
    }

    /// What the last build, compilation or link came to.
    pub fn build_state(&self) -> BuildState {
        lock(&self.state).build.clone()
    }

    /// `CL_PROGRAM_BINARY_TYPE`
    pub fn binary_type(&self) -> cl_program_binary_type {
        let state = lock(&self.state);
        state.product.binary().map_or(CL_PROGRAM_BINARY_TYPE_NONE, |(kind, _)| kind as u32)
    }

    /// The binary, which is empty if there is none.
    pub fn binary(&self) -> Vec<u8> {
        let state = lock(&self.state);
        state.product.binary().map_or_else(Vec::new, |(kind, code)| binary::encode(kind, code))
    }

    fn executable(&self) -> Result<Arc<Executable>> {
        match &lock(&self.state).product {
            Product::Loaded(executable) => Ok(executable.clone()),
            _ => fail(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built"),
        }
    }

    /// A kernel object for each kernel, in source order.
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let executable = self.executable()?;
        let kernel = |index| Kernel::new(self.context.clone(), executable.clone(), index);
        Ok((0..executable.kernels.len()).map(kernel).collect())
    }

    /// A kernel object for the kernel `name`.
    pub fn kernel(&self, name: &[u8]) -> Result<Kernel> {
        let executable = self.executable()?;
        let index = executable.built.kernels.iter().position(|info| info.name.as_bytes() == name);
        let index = index.ok_or(Error::new(CL_INVALID_KERNEL_NAME, "there is no such kernel"))?;
        Ok(Kernel::new(self.context.clone(), executable, index))
    }
}

impl Product {
    fn binary(&self) -> Option<(Kind, &Bitcode)> {
        match self {
            Self::Nothing => None,
            Self::Binary(kind, bitcode) => Some((*kind, bitcode)),
            Self::Loaded(executable) => Some((Kind::Executable, &executable.built.bitcode)),
        }
    }
}

fn compile(builder: &Builder, text: &[u8], headers: Vec<Header>, flags: &[u8], kind: Kind) -> Step {
    let options = options::compile(flags).map_err(Refusal::Options)?;
    Ok((kind, builder.compile(Source { text: text.to_vec(), headers, options }, kind.goal())?))
}
