//! A word of the host's memory by which the card tells of a task's end.
//!
//! Reading it is far quicker than asking the driver, but writing it holds the stream up for 2 µs.
//! So only a task that has found its stream empty raises it: that is the one likely to be awaited.

use crate::driver::{self, Stream};
use crate::memory::pointer;
use crate::transfer::{Block, Staging};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

pub(super) struct Flag {
    block: Block,
    /// How often it has been asked for.
    raised: AtomicU32,
    looks: AtomicU32,
}

/// A kernel that faults never raises the flag, so the driver is still asked after this many looks.
const LOOKS_PER_QUESTION: u32 = 64;

impl Flag {
    pub(super) fn new(staging: &Arc<Staging>) -> driver::Result<Self> {
        let (raised, looks) = Default::default();
        let flag = Self { block: staging.take(size_of::<u32>())?, raised, looks };
        flag.word().store(0, Ordering::Release);
        Ok(flag)
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: the block is aligned, and is this flag's for as long as it lives.
        unsafe { AtomicU32::from_ptr(pointer(self.block.address).cast()) }
    }

    /// Has the card raise the flag at the present end of `stream`, and gives the value to look for.
    pub(super) fn raise(&self, stream: &Stream) -> Option<u32> {
        let value = self.raised.fetch_add(1, Ordering::Relaxed).wrapping_add(1);
        stream.signal(self.block.address, value).ok().map(|()| value)
    }

    /// Whether it shows `value`, or nothing if the driver is to be asked.
    pub(super) fn shows(&self, value: u32) -> Option<bool> {
        let shown = self.word().load(Ordering::Acquire) == value;
        let looks = self.looks.fetch_add(1, Ordering::Relaxed);
        (shown || !looks.is_multiple_of(LOOKS_PER_QUESTION)).then_some(shown)
    }
}
