//! What a card's streams know of each other.

use super::end::End;
use super::flag::Flag;
use super::{CudaStream, Lane, monitor};
use crate::gpu::{Gpu, Result, Trouble};
use crate::recording::Recorded;
use crate::transfer::Staging;
use crate::{driver, launch, lock, patience};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, OnceLock};
use weft_device::{Command, DeviceError, Task, Ticket};

/// The most kernels that a fault's message names.
const MAX_SUSPECTS: usize = 8;

pub(crate) struct Traffic {
    pub(crate) gpu: Arc<Gpu>,
    pub(super) staging: Arc<Staging>,
    /// Has one more reference for each small read whose bytes have yet to reach the application,
    /// and for each launch whose calls to the host may write there.
    pub(super) landings: Arc<()>,
    table: Mutex<Table>,
    /// The streams that have had tasks flying since the monitor last looked.
    busy: Mutex<Vec<Arc<Lane>>>,
    fault: OnceLock<String>,
}

/// The tasks that have been issued, by their keys.
#[derive(Default)]
struct Table {
    tasks: FxHashMap<usize, (u64, Standing)>,
    serial: u64,
}

/// How far a task has come, as one that waits for it must know.
#[derive(Clone)]
pub(super) enum Standing {
    Flying { lane: usize, end: Arc<End> },
    Done,
    Failed,
}

impl Traffic {
    pub(crate) fn start(gpu: Arc<Gpu>) -> std::result::Result<Arc<Self>, DeviceError> {
        let (landings, table, busy, fault) = Default::default();
        let staging = Staging::new(gpu.clone());
        let traffic = Arc::new(Self { gpu, staging, landings, table, busy, fault });
        monitor::start(&traffic)?;
        Ok(traffic)
    }

    pub(crate) fn open(self: &Arc<Self>) -> std::result::Result<CudaStream, DeviceError> {
        let stream = driver::Stream::new(self.gpu.context).map_err(|e| self.explain(e.into()))?;
        let flag = Flag::new(&self.staging).map_err(|e| self.explain(e.into()))?;
        let (state, more, retiring) = Default::default();
        let (traffic, stream) = (self.clone(), Arc::new(stream));
        Ok(CudaStream(Arc::new(Lane { traffic, stream, flag, state, more, retiring })))
    }

    /// Nothing while the task has yet to be issued.
    pub(super) fn standing(&self, task: &Ticket) -> Option<Standing> {
        let ended =
            || task.succeeded().map(|well| if well { Standing::Done } else { Standing::Failed });
        ended().or_else(|| Some(lock(&self.table).tasks.get(&task.key())?.1.clone())).or_else(ended)
    }

    /// Records an issued task, and gives the record's serial number.
    pub(super) fn note(&self, key: usize, standing: Standing) -> u64 {
        let mut table = lock(&self.table);
        table.serial += 1;
        let serial = table.serial;
        table.tasks.insert(key, (serial, standing));
        serial
    }

    /// Drops what may be left of an earlier task that had the key of this new one.
    pub(super) fn admit(&self, task: &Task) {
        lock(&self.table).tasks.remove(&task.completion.key());
    }

    pub(super) fn forget(&self, key: usize, serial: u64) {
        let mut table = lock(&self.table);
        if table.tasks.get(&key).is_some_and(|(known, _)| *known == serial) {
            table.tasks.remove(&key);
        }
    }

    pub(super) fn has_landings(&self) -> bool {
        let any = Arc::strong_count(&self.landings) > 1;
        // The bytes of a landing that has gone must be seen too.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        any
    }

    /// Has the monitor look after a stream that has a task flying.
    pub(super) fn watch(&self, lane: &Arc<Lane>) {
        lock(&self.busy).push(lane.clone());
    }

    /// Ends what has been finished in any stream, and returns whether there was anything.
    pub(super) fn retire(&self) -> bool {
        let busy = lock(&self.busy).clone();
        busy.iter().filter(|lane| lane.retire()).count() > 0
    }

    /// Stops watching the streams that are drained, and returns whether that is all of them.
    pub(super) fn is_idle(&self) -> bool {
        let mut busy = lock(&self.busy);
        let drained: Vec<_> = busy.extract_if(.., |lane| lane.leave_if_drained()).collect();
        let idle = busy.is_empty();
        drop((busy, drained));
        idle
    }

    /// Runs `allocate`. If memory is short, tries again with what running tasks then let go of.
    pub(crate) fn with_room<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        // Running tasks may be waiting for this thread.
        let can_wait = || !super::flight::is_retiring() && !weft_calls::in_handler();
        match allocate() {
            Err(Trouble::Driver(driver::Error::OUT_OF_MEMORY)) if can_wait() => {
                let last = lock(&self.table).serial;
                patience::until(|| {
                    self.retire();
                    lock(&self.table).tasks.values().all(|(serial, _)| *serial > last).then_some(())
                });
                drop(self.gpu.take_rubbish(0));
                self.gpu.pool.trim()?;
                allocate()
            }
            other => other,
        }
    }

    /// The error to report. The driver does not say which kernel has faulted, so the message
    /// names those that had not been seen to end.
    pub(super) fn explain(&self, trouble: Trouble) -> DeviceError {
        let error = match trouble {
            Trouble::Driver(error) if error.is_fault() => error,
            other => return other.into(),
        };
        let message = self.fault.get_or_init(|| {
            let culprit = match &self.suspects()[..] {
                [] => "a kernel".into(),
                [only] => format!("kernel {only}"),
                several => format!("one of the kernels {}", several.join(", ")),
            };
            format!("{culprit} failed on the GPU: {error}. This process cannot use the card again")
        });
        DeviceError::Failed(message.clone())
    }

    fn suspects(&self) -> Vec<String> {
        let mut names = Vec::new();
        for lane in lock(&self.busy).clone() {
            let state = lock(&lane.state);
            for command in state.flying.iter().map(|flight| &flight.task.command) {
                let replayed = match command {
                    Command::Replay(recording) => Recorded::of(recording).ok(),
                    _ => None,
                };
                let replayed = replayed.into_iter().flat_map(|recorded| &recorded.kernels);
                for name in replayed.map(String::as_str).chain(launch::kernel_name(command)) {
                    if names.len() < MAX_SUSPECTS && !names.iter().any(|known| known == name) {
                        names.push(name.to_owned());
                    }
                }
            }
        }
        names
    }
}
