//! A point in time, named outright or by its distance.

use std::time::{Duration, Instant};

/// When something is due. The default is now, and a time in the past is due now too.
///
/// ```
/// use shiftwork_timed_queue::{DelayQueue, Due};
/// use std::time::Duration;
///
/// let queue = DelayQueue::unbounded();
/// queue.push(Due::After(Duration::from_secs(3600)), "in an hour")?;
/// queue.push(Due::At(queue.now()), "now")?;
/// assert_eq!([queue.try_pop().ok(), queue.try_pop().ok()], [Some("now"), None]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// This long after the push. A duration too large to add means never.
    After(Duration),
    /// At this time on the queue's clock.
    At(Instant),
}

impl Due {
    pub(crate) const NEVER: Self = Self::After(Duration::MAX);

    /// The time meant, or `None` for never. It calls `now` only if it needs to.
    ///
    /// ```
    /// use shiftwork_timed_queue::Due;
    /// use std::time::{Duration, Instant};
    ///
    /// let (now, second) = (Instant::now(), Duration::from_secs(1));
    /// assert_eq!(Due::After(second).time(|| now), Some(now + second));
    /// assert_eq!(Due::After(Duration::MAX).time(|| now), None);
    /// ```
    #[inline]
    pub fn time(self, now: impl FnOnce() -> Instant) -> Option<Instant> {
        match self {
            Self::At(time) => Some(time),
            Self::After(Duration::MAX) => None,
            Self::After(delay) => now().checked_add(delay),
        }
    }

    /// The same time in a form that no longer moves, however long the push then waits for room.
    #[inline]
    pub(crate) fn resolve(self, now: impl FnOnce() -> Instant) -> Self {
        self.time(now).map_or(Self::NEVER, Self::At)
    }
}

impl Default for Due {
    #[inline]
    fn default() -> Self {
        Self::After(Duration::ZERO)
    }
}

impl From<Duration> for Due {
    #[inline]
    fn from(delay: Duration) -> Self {
        Self::After(delay)
    }
}

impl From<Instant> for Due {
    #[inline]
    fn from(time: Instant) -> Self {
        Self::At(time)
    }
}
