//! Starting threads in someone else's process, and waiting without sleeping.

use std::io;
use std::mem::MaybeUninit;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long a thread looks for more work before it sleeps: a few times what waking it costs.
pub(super) const SPIN: Duration = Duration::from_micros(100);

/// After this long a spinning thread gives way, in case the one that it waits for needs this very
/// core. Doing so sooner would lose it a whole time slice on a busy machine.
const GIVE_WAY: Duration = Duration::from_micros(30);

/// Workers call the application's code, which may count on the usual size of stack.
const STACK_BYTES: usize = 8 << 20;

/// Signals that a thread raises against itself, and the one that profilers sample with.
const OWN_SIGNALS: [libc::c_int; 7] = [
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGPROF,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// Waits briefly for `condition`, and says whether it came true.
pub(super) fn spin_until(condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < SPIN {
        for _ in 0..64 {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.elapsed() > GIVE_WAY {
            thread::yield_now();
        }
    }
    condition()
}

/// The cores that workers may use. Left alone, they would inherit those of whichever thread
/// happened to start them, which may be pinned to one.
#[derive(Clone, Copy)]
pub(super) struct Affinity(Option<libc::cpu_set_t>);

impl Affinity {
    pub(super) fn of_this_thread() -> Self {
        let mut cores = MaybeUninit::zeroed();
        // SAFETY: the size is that of `cores`, for which all bits zero is a valid value.
        unsafe {
            let size = size_of::<libc::cpu_set_t>();
            let known = libc::sched_getaffinity(0, size, cores.as_mut_ptr()) == 0;
            Self(known.then(|| cores.assume_init()))
        }
    }

    fn adopt(self) {
        if let Some(cores) = self.0 {
            // SAFETY: the size is that of `cores`.
            unsafe { libc::sched_setaffinity(0, size_of_val(&cores), &cores) };
        }
    }
}

/// Starts a worker, which never receives a signal that is meant for the application.
pub(super) fn spawn(
    index: usize,
    affinity: Affinity,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<Thread> {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `blocked`, and `before` is only written.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for signal in OWN_SIGNALS {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let builder = thread::Builder::new().name(format!("weft-cpu-{index}")).stack_size(STACK_BYTES);
    let started = builder.spawn(move || {
        affinity.adopt();
        work();
    });
    // SAFETY: the call above initialised `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    started.map(|handle| handle.thread().clone())
}
