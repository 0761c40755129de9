//! The one clock behind profiles and timers.

use std::sync::LazyLock;
use std::time::Instant;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Nanoseconds on a monotonic clock. Never zero, which programs take for a missing time.
pub fn now() -> u64 {
    1 + EPOCH.elapsed().as_nanos() as u64
}

/// What [`now`] gave at `time`.
pub(crate) fn at(time: Instant) -> u64 {
    1 + time.saturating_duration_since(*EPOCH).as_nanos() as u64
}
