//! How long a call may block.

use std::time::{Duration, Instant};

use crate::error::{PopError, Reason};

/// How long one call on a queue or an executor may block, in real time.
///
/// ```
/// use shiftwork_sync_queue::Wait;
/// use std::time::Duration;
///
/// let own_default = Duration::from_secs(1);
/// assert_eq!(Wait::DEFAULT.limit(own_default), own_default);
/// assert_eq!(Wait::NONE.limit(own_default), Duration::ZERO);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Default,
    None,
    AtMost(Duration),
    Admitted,
}

impl Wait {
    /// Whatever the callee does unless told: an executor or a `DeadlineQueue` waits for room for the
    /// `max_wait` that it was built with, and any other wait has no limit.
    pub const DEFAULT: Self = Self(Kind::Default);

    /// No wait at all.
    pub const NONE: Self = Self(Kind::None);

    /// For work that passed a bound once already, such as a timer that has fallen due. It never
    /// waits, and Shiftwork's queues and executors take it even when they are full.
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Queue, Wait};
    ///
    /// let queue = FifoQueue::bounded(1);
    /// queue.push("backlog")?;
    /// queue.offer((), "timer", Wait::ADMITTED)?;
    /// assert_eq!(queue.len(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub const ADMITTED: Self = Self(Kind::Admitted);

    /// A wait of at most `limit`. A limit too large to add to the present time is no limit.
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, PopError, Queue, Wait};
    /// use std::time::Duration;
    ///
    /// let wait = Wait::at_most(Duration::from_millis(1));
    /// assert_eq!(FifoQueue::<u8>::unbounded().take(wait), Err(PopError::TimedOut));
    /// ```
    pub const fn at_most(limit: Duration) -> Self {
        Self(Kind::AtMost(limit))
    }

    /// How long to wait, given the callee's own default. The type has an example.
    #[inline]
    pub const fn limit(self, default: Duration) -> Duration {
        match self.0 {
            Kind::Default => default,
            Kind::AtMost(limit) => limit,
            Kind::None | Kind::Admitted => Duration::ZERO,
        }
    }

    /// Whether this is [`Wait::ADMITTED`].
    ///
    /// ```
    /// use shiftwork_sync_queue::Wait;
    ///
    /// assert!(Wait::ADMITTED.is_admitted() && !Wait::NONE.is_admitted());
    /// ```
    #[inline]
    pub const fn is_admitted(self) -> bool {
        matches!(self.0, Kind::Admitted)
    }

    /// This wait, with the callee's `default` filled in.
    ///
    /// ```
    /// use shiftwork_sync_queue::Wait;
    /// use std::time::Duration;
    ///
    /// let second = Duration::from_secs(1);
    /// assert_eq!(Wait::DEFAULT.or_at_most(second), Wait::at_most(second));
    /// assert_eq!(Wait::NONE.or_at_most(second), Wait::NONE);
    /// ```
    #[must_use]
    #[inline]
    pub const fn or_at_most(self, default: Duration) -> Self {
        match self.0 {
            Kind::Default if default.is_zero() => Self::NONE,
            Kind::Default => Self::at_most(default),
            _ => self,
        }
    }

    /// The reason to give when this wait has ended without room.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Reason, Wait};
    ///
    /// assert_eq!(Wait::NONE.no_room(), Reason::Full);
    /// assert_eq!(Wait::DEFAULT.no_room(), Reason::TimedOut);
    /// ```
    pub const fn no_room(self) -> Reason {
        match self.0 {
            Kind::None | Kind::Admitted => Reason::Full,
            Kind::Default | Kind::AtMost(_) => Reason::TimedOut,
        }
    }

    /// The error to give when this wait has ended without an item.
    ///
    /// ```
    /// use shiftwork_sync_queue::{PopError, Wait};
    ///
    /// assert_eq!(Wait::NONE.no_item(), PopError::Empty);
    /// assert_eq!(Wait::DEFAULT.no_item(), PopError::TimedOut);
    /// ```
    pub const fn no_item(self) -> PopError {
        match self.no_room() {
            Reason::Full => PopError::Empty,
            _ => PopError::TimedOut,
        }
    }
}

/// When a wait that starts now ends. `None` is never.
#[inline]
pub fn deadline_after(limit: Duration) -> Option<Instant> {
    if limit == Duration::MAX { None } else { Instant::now().checked_add(limit) }
}

/// What is left of a wait that ends at `deadline`. `None` is no limit.
pub fn time_left(deadline: Option<Instant>) -> Option<Duration> {
    deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
}

/// A wait that ends at `deadline`.
pub fn wait_until(deadline: Instant) -> Wait {
    Wait::at_most(deadline.saturating_duration_since(Instant::now()))
}
