//! Time as a small number.

use std::time::{Duration, Instant};

use crate::Due;

/// Nanoseconds from a timeline's origin: half the size of an `Instant`, and quicker to compare.
pub(crate) type Tick = i64;

/// Any time from 292 years on.
pub(crate) const NEVER: Tick = Tick::MAX;

/// Converts between instants and ticks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin(Instant);

impl Origin {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    #[inline]
    pub(crate) fn tick(self, time: Instant) -> Tick {
        match time.checked_duration_since(self.0) {
            Some(since) => ticks(since),
            None => -ticks(self.0 - time),
        }
    }

    /// The time that `due` means. It calls `now` only if it needs to.
    #[inline]
    pub(crate) fn due(self, due: Due, now: impl FnOnce() -> Tick) -> Tick {
        match due {
            Due::At(time) => self.tick(time),
            Due::After(delay) => match ticks(delay) {
                NEVER => NEVER,
                delay => now().saturating_add(delay),
            },
        }
    }

    /// `None` for [`NEVER`].
    #[inline]
    pub(crate) fn time(self, tick: Tick) -> Option<Instant> {
        let distance = Duration::from_nanos(tick.unsigned_abs());
        match tick {
            NEVER => None,
            0.. => self.0.checked_add(distance),
            _ => self.0.checked_sub(distance),
        }
    }
}

#[inline]
pub(crate) fn ticks(duration: Duration) -> Tick {
    Tick::try_from(duration.as_nanos()).unwrap_or(NEVER)
}
