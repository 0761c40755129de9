//! How a running kernel reaches the host.

use crate::gpu::{Gpu, Result};
use std::sync::Arc;
use weft_device::{Launch, Outcome};
use weft_kernel::signature::KernelInfo;

/// The way to the host for one launch.
pub(crate) struct Channel;

/// Whether a kernel needs a channel. Such a kernel is neither recorded nor tuned.
pub(crate) fn is_needed(kernel: &KernelInfo) -> bool {
    kernel.prints
}

impl Channel {
    /// Called just before the launch goes into its stream, which may still hold earlier work.
    pub(crate) fn open(_gpu: &Arc<Gpu>, _kernel: &KernelInfo, _launch: &Launch) -> Result<Self> {
        Ok(Self)
    }

    /// [`weft_kernel::gpu::Grid::channel`]
    pub(crate) fn word(&self) -> u64 {
        0
    }

    /// Called when the kernel has ended well, before its event does. Otherwise this is dropped.
    pub(crate) fn close(self) -> Outcome {
        Ok(())
    }
}
