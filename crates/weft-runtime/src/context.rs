//! Contexts.

use crate::callbacks::Destructors;
use crate::svm::SharedMemory;
use crate::{Error, Result, ensure};
use std::sync::Arc;
use weft_config::Log;
use weft_device::{Device, DeviceError};
use weft_khronos::*;

/// Receives the cause of each failure that an error code cannot convey.
pub type Notify = Box<dyn Fn(&str) + Send + Sync>;

/// A device and the objects that belong with it.
///
/// With one device nothing can be stale. Memory reaches a command only through
/// `Memory::region` and `SharedMemory::find`, so those are where several devices' copies are to
/// be kept coherent.
pub struct Context {
    device: Arc<dyn Device>,
    log: Log,
    notify: Option<Notify>,
    pub(crate) shared: SharedMemory,
    destructors: Destructors,
}

impl Context {
    /// Makes a context.
    pub fn new(device: Arc<dyn Device>, log: Log, notify: Option<Notify>) -> Arc<Self> {
        let (shared, destructors) = Default::default();
        Arc::new(Self { device, log, notify, shared, destructors })
    }

    /// The context's device.
    pub fn device(&self) -> &Arc<dyn Device> {
        &self.device
    }

    /// Adds a call to make when the context and all its objects have gone.
    pub fn on_drop(&self, call: impl FnOnce() + Send + 'static) {
        self.destructors.push(call);
    }

    /// Checks that an object of the context `other` may be used in this one.
    pub(crate) fn admit(&self, other: &Self) -> Result {
        ensure(std::ptr::eq(self, other), CL_INVALID_CONTEXT, "an object is from another context")
    }

    /// Tells of a device's failure, and gives its code.
    pub(crate) fn report(&self, error: DeviceError) -> Error {
        self.tell(&error.to_string());
        Error::from(&error)
    }

    /// Gives the log and the application the cause of a failure.
    pub(crate) fn tell(&self, message: &str) {
        self.log.error(format_args!("{message}"));
        if let Some(notify) = &self.notify {
            notify(message);
        }
    }
}
