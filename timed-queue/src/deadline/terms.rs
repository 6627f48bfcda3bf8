//! What a job asks for, and what becomes of it if it cannot have that.

use std::time::{Duration, Instant};

use crate::Due;

/// What a deadline queue does with work that is late.
///
/// There is no default. Earliest-deadline-first is the best order until the first overload and the
/// worst after it, since the job at the head is then always about to be late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Late {
    /// Run it anyway.
    Run,
    /// Drop a job whose deadline has passed.
    DropExpired,
    /// Also drop a job that has less time left than it needs: its [cost](Deadline::cost), or else
    /// an estimate from the run times that the queue has seen. The estimate never drops the last
    /// job in the queue, so it goes on learning. This is the policy that holds up under overload.
    DropHopeless,
}

/// Which work is turned away first when a queue is deep. It never affects order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Importance {
    /// Shed first.
    Low,
    /// The default.
    #[default]
    Medium,
    /// Shed last.
    High,
}

impl Importance {
    pub(super) const ALL: [Self; 3] = [Self::Low, Self::Medium, Self::High];
}

/// When a job must be done, how much it matters, and what it is expected to cost.
///
/// The default names no time, and so gets the queue's
/// [default deadline](crate::DeadlineQueueBuilder::default_deadline).
///
/// ```
/// use shiftwork_timed_queue::{Deadline, Importance};
/// use std::time::Duration;
///
/// let thumbnail = Deadline::within(Duration::from_millis(200))
///     .importance(Importance::Low)
///     .cost(Duration::from_millis(30));
/// assert_ne!(thumbnail, Deadline::default());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Deadline {
    pub(super) due: Option<Due>,
    pub(super) importance: Importance,
    pub(super) cost: Option<Duration>,
    /// Whether it is a later poll of a future, which was counted and given its place at the first.
    pub(super) is_resumed: bool,
}

impl Deadline {
    /// Done within `limit` of the push. A limit too large to add is no deadline.
    #[inline]
    pub fn within(limit: Duration) -> Self {
        Self { due: Some(Due::After(limit)), ..Self::default() }
    }

    /// Done by `time` on the queue's clock.
    #[inline]
    pub fn by(time: Instant) -> Self {
        Self { due: Some(Due::At(time)), ..Self::default() }
    }

    /// Changes when the job must be done, and keeps its other terms.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, Due};
    /// use std::time::Duration;
    ///
    /// let second = Duration::from_secs(1);
    /// assert_eq!(Deadline::default().due(Due::After(second)), Deadline::within(second));
    /// ```
    #[inline]
    pub fn due(self, due: Due) -> Self {
        Self { due: Some(due), ..self }
    }

    /// Says how much the job matters.
    #[inline]
    pub fn importance(self, importance: Importance) -> Self {
        Self { importance, ..self }
    }

    /// Says how long the job is expected to run, for [`Late::DropHopeless`].
    #[inline]
    pub fn cost(self, cost: Duration) -> Self {
        Self { cost: Some(cost), ..self }
    }
}
