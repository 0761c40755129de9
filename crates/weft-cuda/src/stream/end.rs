//! Where tasks end in their stream.
//!
//! Marking that is a call of the driver, so it is put off until the mark is needed or more work is
//! about to follow. A launch that is awaited by its flag gets none, and launches whose events
//! nobody has share one.

use crate::driver::{self, Stream};
use crate::gpu::Gpu;
use crate::lock;
use crate::marks::Mark;
use std::sync::{Arc, Mutex, Weak};
use weft_device::{Tag, Ticket};

/// The most launches that share an end. Their buffers and code are kept until the last is done.
const MOST_SHARERS: u32 = 16;

pub(super) struct End {
    gpu: Arc<Gpu>,
    stream: Arc<Stream>,
    place: Mutex<Place>,
}

enum Place {
    /// The present end of the stream, with room for this many more tasks.
    Open(u32),
    /// It has no mark if the card was already past it.
    Fixed(driver::Result<Option<Arc<Mark>>>),
}

/// How far a task has come, as one that waits for it must know.
pub(super) enum Standing {
    Flying(Arc<End>),
    Done,
    Failed,
}

impl Standing {
    /// The tag of a task that has been issued: its end, or none if issuing it failed.
    pub(super) fn tag(end: Option<&Arc<End>>) -> Tag {
        end.map_or_else(Weak::<End>::new, Arc::downgrade)
    }

    /// Nothing while the task has yet to be issued.
    pub(super) fn of(task: &Ticket) -> Option<Self> {
        let ended = || task.succeeded().map(|well| if well { Self::Done } else { Self::Failed });
        ended().or_else(|| match task.tag()?.upgrade().and_then(|end| end.downcast().ok()) {
            Some(end) => Some(Self::Flying(end)),
            // A task keeps its end until it has ended, so one that has neither was never flying.
            None => Some(ended().unwrap_or(Self::Failed)),
        })
    }
}

impl End {
    /// The present end of `stream`. Before more work is added there, it must be fixed or `shared`.
    pub(super) fn open(gpu: &Arc<Gpu>, stream: &Arc<Stream>, shared: bool) -> Arc<Self> {
        let place = Mutex::new(Place::Open(if shared { MOST_SHARERS - 1 } else { 0 }));
        Arc::new(Self { gpu: gpu.clone(), stream: stream.clone(), place })
    }

    pub(super) fn is_in(&self, stream: &Arc<Stream>) -> bool {
        Arc::ptr_eq(&self.stream, stream)
    }

    pub(super) fn has_room(&self) -> bool {
        matches!(*lock(&self.place), Place::Open(1..))
    }

    /// Makes it the end of the work just added too, unless another thread has fixed it meanwhile.
    pub(super) fn join(&self, shared: bool) -> bool {
        let Place::Open(room @ 1..) = &mut *lock(&self.place) else { return false };
        *room = if shared { *room - 1 } else { 0 };
        true
    }

    /// Lets no more work join it.
    pub(super) fn close(&self) {
        if let Place::Open(room) = &mut *lock(&self.place) {
            *room = 0;
        }
    }

    /// Its mark, which is set now if it has none. There is none if the card is known to be past it.
    pub(super) fn fix(&self, timed: bool) -> driver::Result<Option<Arc<Mark>>> {
        let mut place = lock(&self.place);
        if let Place::Fixed(mark) = &*place {
            return mark.clone();
        }
        let mark = match self.gpu.marks.set(&self.stream, timed) {
            // The work still runs, so its end must be waited for some other way.
            Err(error) if !error.is_fault() => self.stream.synchronise().map(|()| None),
            mark => mark.map(|mark| Some(Arc::new(mark))),
        };
        *place = Place::Fixed(mark.clone());
        mark
    }

    /// Records that the card is past it.
    pub(super) fn pass(&self) {
        let mut place = lock(&self.place);
        if let Place::Open(_) = *place {
            *place = Place::Fixed(Ok(None));
        }
    }

    pub(super) fn is_reached(&self) -> driver::Result<bool> {
        self.fix(false)?.map_or(Ok(true), |mark| mark.event.is_reached())
    }
}
