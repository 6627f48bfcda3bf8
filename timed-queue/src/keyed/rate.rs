//! A rate limit with a burst, by the generic cell rate algorithm: a token bucket whose whole state
//! is the time at which it is full again.

use std::time::Duration;

use super::Nanos;

/// The default is no limit.
#[derive(Clone, Copy, Default)]
pub(super) struct Rate {
    /// How long one start takes to recover.
    interval: Nanos,
    /// How long before its bucket is full a key may start again.
    tolerance: Nanos,
}

impl Rate {
    /// Neither count is zero.
    pub(super) fn new(starts: u32, period: Duration, burst: u32) -> Self {
        let interval = period.as_nanos().div_ceil(starts.into());
        Self { interval, tolerance: interval * Nanos::from(burst - 1) }
    }

    /// When a key whose bucket is full at `full_at` may next start.
    #[inline]
    pub(super) fn next_start(self, full_at: Nanos) -> Nanos {
        full_at.saturating_sub(self.tolerance)
    }

    /// When the bucket is full after a start at `now`.
    #[inline]
    pub(super) fn after_start(self, full_at: Nanos, now: Nanos) -> Nanos {
        full_at.max(now) + self.interval
    }
}
