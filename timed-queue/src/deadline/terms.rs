//! What a job asks for, and what becomes of it if it cannot have that.

use std::time::{Duration, Instant};

use crate::Due;

/// What a deadline queue does with work that is late.
///
/// There is no default. Earliest-deadline-first is the best order until the first overload and the
/// worst after it, since the job at the head is then always about to be late.
///
/// ```
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock};
/// use std::time::Duration;
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// for (late, runs) in [(Late::Run, true), (Late::DropExpired, false)] {
///     let queue = DeadlineQueue::builder(late).build()?.with_clock(clock.clone());
///     queue.push(Deadline::within(second), "search")?;
///     clock.advance(2 * second);
///     assert_eq!(queue.try_pop().is_ok(), runs);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Late {
    /// Run it anyway.
    Run,
    /// Drop a job whose deadline has passed.
    DropExpired,
    /// Also drop a job that has less time left than it needs: its [cost](Deadline::cost), or else
    /// an estimate from the run times of its [class](Deadline::class). The estimate never drops the
    /// last job in the queue, so it goes on learning.
    DropHopeless,
    /// Also keep the backlog feasible. When the queued jobs cannot all finish in time, drop at once
    /// the least [important](Importance) of those in the way, and among them the costliest. The
    /// order is still by deadline.
    ///
    /// If that is the job being pushed, it is refused as [`Reason::Shed`](crate::Reason::Shed).
    /// Any other is discarded as [`Reason::TooLate`](crate::Reason::TooLate), on the thread that
    /// pushes or pops. Tell a queue that has no executor of its
    /// [`workers`](crate::DeadlineQueueBuilder::workers), or at first it plans for one.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late, Reason};
    /// use std::time::Duration;
    ///
    /// // There is time for two of these.
    /// let job = Deadline::within(Duration::from_secs(150)).cost(Duration::from_secs(60));
    /// let queue = DeadlineQueue::builder(Late::Triage).workers(1).build()?;
    /// queue.push(job.importance(Importance::Low), "prefetch")?;
    /// queue.push(job, "search")?;
    /// queue.push(job.importance(Importance::High), "checkout")?;
    /// assert_eq!(queue.push(job, "browse").unwrap_err().reason(), Reason::Shed);
    /// assert_eq!(queue.drain(), ["search", "checkout"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("load shedding", "admission control"))]
    Triage,
}

impl Late {
    /// Whether it goes by how long jobs run.
    #[inline]
    pub(super) fn uses_costs(self) -> bool {
        matches!(self, Self::DropHopeless | Self::Triage)
    }
}

/// Which work is shed first, by [`Late::Triage`] or when a queue is deep. It never affects order.
///
/// ```
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late, Reason};
///
/// let queue = DeadlineQueue::builder(Late::Run).shed_at(Importance::Low, 1).build()?;
/// let low = Deadline::default().importance(Importance::Low);
/// queue.push(low, "prefetch")?;
/// assert_eq!(queue.push(low, "another").unwrap_err().reason(), Reason::Shed);
/// queue.push(low.importance(Importance::High), "checkout")?;
/// assert_eq!(queue.pop()?.0, "prefetch");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late};
/// use std::time::Duration;
///
/// let second = Duration::from_secs(1);
/// let queue = DeadlineQueue::builder(Late::Run).build()?;
/// queue.push(Deadline::default(), "whenever")?;
/// queue.push(Deadline::within(60 * second).importance(Importance::Low).cost(second), "thumbnail")?;
/// assert_eq!(queue.drain(), ["thumbnail", "whenever"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Deadline {
    pub(super) due: Option<Due>,
    pub(super) importance: Importance,
    pub(super) cost: Option<Duration>,
    pub(super) class: u32,
    /// Whether it is a later poll of a future, which was counted and given its place at the first.
    pub(super) is_resumed: bool,
}

impl Deadline {
    /// Done within `limit` of the push. A limit too large to add is no deadline. The type has an
    /// example.
    #[inline]
    pub fn within(limit: Duration) -> Self {
        Self { due: Some(Due::After(limit)), ..Self::default() }
    }

    /// Done by `time` on the queue's clock.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late};
    /// use std::time::Duration;
    ///
    /// let queue = DeadlineQueue::builder(Late::Run).build()?;
    /// let time = queue.now() + Duration::from_secs(60);
    /// queue.push(Deadline::by(time), "report")?;
    /// assert_eq!(queue.pop()?.1.deadline(), Some(time));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn by(time: Instant) -> Self {
        Self { due: Some(Due::At(time)), ..Self::default() }
    }

    /// Changes when the job must be done, given as a `Duration` or an `Instant`, and keeps its other
    /// terms.
    ///
    /// ```
    /// use shiftwork_timed_queue::Deadline;
    /// use std::time::Duration;
    ///
    /// let (search, second) = (Deadline::default().class(1), Duration::from_secs(1));
    /// assert_eq!(search.due(second), Deadline::within(second).class(1));
    /// ```
    #[inline]
    pub fn due(self, due: impl Into<Due>) -> Self {
        Self { due: Some(due.into()), ..self }
    }

    /// Says how much the job matters. [`Importance`] has an example.
    #[inline]
    pub fn importance(self, importance: Importance) -> Self {
        Self { importance, ..self }
    }

    /// Says how long the job is expected to run, for [`Late::DropHopeless`] and [`Late::Triage`].
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, Reason};
    /// use std::time::Duration;
    ///
    /// let queue = DeadlineQueue::builder(Late::DropHopeless).build()?;
    /// let doomed = Deadline::within(Duration::from_secs(60)).cost(Duration::from_secs(90));
    /// assert_eq!(queue.push(doomed, "render").unwrap_err().reason(), Reason::TooLate);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn cost(self, cost: Duration) -> Self {
        Self { cost: Some(cost), ..self }
    }

    /// Says what kind of job it is, such as an endpoint or a range of sizes. The default is 0.
    ///
    /// Where a job has no [`cost`](Self::cost), [`Late::DropHopeless`] and [`Late::Triage`] go by
    /// the latest run times of its class. The 128 to 256 classes that ran last are remembered. A
    /// class that is new, or whose jobs are all being dropped, has one of them run now and then.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock};
    /// use std::time::Duration;
    ///
    /// const SEARCH: u32 = 1;
    /// const REPORT: u32 = 2;
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let queue = DeadlineQueue::builder(Late::DropHopeless).build()?.with_clock(clock.clone());
    /// for (class, run) in [(SEARCH, second), (REPORT, 60 * second)].repeat(2) {
    ///     queue.push(Deadline::default().class(class), "lesson")?;
    ///     let (_, receipt) = queue.pop()?;
    ///     clock.advance(run);
    ///     receipt.finish();
    /// }
    ///
    /// queue.push(Deadline::within(9 * second).class(REPORT), "report")?;
    /// queue.push(Deadline::within(9 * second).class(SEARCH), "search")?;
    /// assert_eq!(queue.pop()?.0, "search");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn class(self, class: u32) -> Self {
        Self { class, ..self }
    }
}
