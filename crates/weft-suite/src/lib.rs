//! What the end-to-end tests share.
//!
//! The tests load the driver and start the compiler that `cargo build` left in the current
//! profile's folder, so build after a change. `WEFT_COMPILER` names another compiler, and
//! `WEFT_TEST_DRIVER` another driver.

mod child;
mod paths;
mod server;

pub use child::{Child, in_child};
pub use paths::{built, driver, scratch};
pub use server::Server;

/// A seeded generator: `Rng::with_seed(1).u32(..10)`.
pub use fastrand::Rng;

use weft_cl::{Arg, Context, Device, Kernel, Platform, Pod, Queue, Range};

/// The platform under test.
pub fn platform() -> Platform {
    Platform::open(driver()).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

/// A context and an in-order queue on a platform's first device.
pub struct Setup {
    /// The platform.
    pub platform: Platform,
    /// The device.
    pub device: Device,
    /// The context.
    pub context: Context,
    /// The queue.
    pub queue: Queue,
}

/// A fresh context and queue on the platform under test.
pub fn setup() -> Setup {
    Setup::on(platform())
}

impl Setup {
    /// A fresh context and queue on `platform`.
    pub fn on(platform: Platform) -> Self {
        let device = platform.devices().unwrap()[0];
        let context = Context::new(&device).unwrap();
        let queue = context.queue(0).unwrap();
        Self { platform, device, context, queue }
    }

    /// Builds `source` and gives its kernel `name`. Panics with the log if the build fails.
    pub fn kernel(&self, source: &str, options: &str, name: &str) -> Kernel {
        let program = self.context.build(source, options).unwrap_or_else(|error| panic!("{error}"));
        program.kernel(name).unwrap()
    }

    /// Runs a kernel whose first argument starts as `data`, and gives what that became.
    pub fn apply<T: Pod>(
        &self,
        kernel: &Kernel,
        data: &[T],
        more: &[&dyn Arg],
        range: Range,
    ) -> Vec<T> {
        let buffer = self.context.buffer_from(data).unwrap();
        self.queue.run(kernel, &[&[&buffer as &dyn Arg], more].concat(), range).unwrap();
        self.queue.read(&buffer).unwrap()
    }
}
