//! The one clock behind profiles and timers.

use std::sync::LazyLock;
use std::time::Instant;

/// Nanoseconds on a monotonic clock. Never zero, which programs take for a missing time.
pub fn now() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    1 + EPOCH.elapsed().as_nanos() as u64
}
