//! The handle and the view that a deadline pool and a deadline adaptor share.

use std::time::{Duration, Instant};

use crate::{
    Deadline, DeadlineQueue, DeadlineStats, Due, Handle, Importance, Task, View, delegate,
};

type Jobs = DeadlineQueue<Task>;

/// A cheap, cloneable way into a `DeadlinePool` or a `DeadlineAdaptor`. A job submitted with no view
/// has the default deadline and medium importance.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{DeadlineHandle, DeadlineQueue, Late, Scheduler};
/// use std::time::Duration;
///
/// let scheduler = Scheduler::builder(DeadlineQueue::builder(Late::Run).build()?).build_threadless()?;
/// let (jobs, hour) = (DeadlineHandle::new(scheduler.handle()), Duration::from_secs(3600));
/// let later = jobs.within(2 * hour).spawn(|| ())?;
/// let sooner = jobs.by(jobs.now() + hour).spawn(|| ())?;
/// scheduler.run_queued(1);
/// assert!(sooner.is_finished() && !later.is_finished());
/// assert_eq!(jobs.deadline_stats().on_time, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct DeadlineHandle(Handle<Jobs>);

delegate!(handle: DeadlineHandle);

impl DeadlineHandle {
    /// Gives any executor over a [`DeadlineQueue`] the verbs for deadlines. The type has an example.
    #[must_use]
    pub fn new(handle: Handle<DeadlineQueue<Task>>) -> Self {
        Self(handle)
    }

    #[inline]
    fn view(&self) -> DeadlineView {
        DeadlineView(self.0.key(Deadline::default()))
    }

    /// An executor whose jobs must each be done within `limit` of their submit. The type has an
    /// example.
    #[inline]
    pub fn within(&self, limit: Duration) -> DeadlineView {
        self.view().within(limit)
    }

    /// An executor whose jobs must be done by `time` on this executor's clock. The type has an
    /// example.
    #[inline]
    pub fn by(&self, time: Instant) -> DeadlineView {
        self.view().by(time)
    }

    /// An executor whose jobs have this importance. [`DeadlineView`] has an example.
    #[inline]
    pub fn importance(&self, importance: Importance) -> DeadlineView {
        self.view().importance(importance)
    }

    /// An executor whose jobs are expected to run for `cost`. [`DeadlineView`] has an example.
    #[inline]
    pub fn cost(&self, cost: Duration) -> DeadlineView {
        self.view().cost(cost)
    }

    /// An executor whose jobs are of this [class](Deadline::class), whose run times are learned
    /// apart from the others. [`DeadlineView::class`] has an example.
    #[inline]
    pub fn class(&self, class: u32) -> DeadlineView {
        self.view().class(class)
    }

    /// The time on this executor's clock.
    #[must_use]
    pub fn now(&self) -> Instant {
        self.0.queue().now()
    }

    /// How many jobs were on time, late, shed and so on. One that did not complete is abandoned.
    /// The type has an example.
    #[must_use]
    pub fn deadline_stats(&self) -> DeadlineStats {
        self.0.queue().stats()
    }
}

/// A [`DeadlineHandle`] with the terms of its jobs filled in.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{DeadlineHandle, DeadlineQueue, Importance, Late, Reason, Scheduler};
/// use std::time::Duration;
///
/// let queue = DeadlineQueue::builder(Late::DropHopeless).shed_at(Importance::Low, 1).build()?;
/// let scheduler = Scheduler::builder(queue).build_threadless()?;
/// let (jobs, hour) = (DeadlineHandle::new(scheduler.handle()), Duration::from_secs(3600));
/// jobs.within(hour).execute(|| ())?;
///
/// let (optional, too_long) = (jobs.importance(Importance::Low), jobs.cost(2 * hour).within(hour));
/// assert_eq!(optional.execute(|| ()).unwrap_err().reason(), Reason::Shed);
/// assert_eq!(too_long.execute(|| ()).unwrap_err().reason(), Reason::TooLate);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DeadlineView(View<Jobs>);

delegate!(handle: DeadlineView);

impl DeadlineView {
    /// Each job must be done within `limit` of its submit.
    #[inline]
    pub fn within(self, limit: Duration) -> Self {
        Self(self.0.map_key(|terms| terms.due(Due::After(limit))))
    }

    /// Each job must be done by `time` on the executor's clock.
    #[inline]
    pub fn by(self, time: Instant) -> Self {
        Self(self.0.map_key(|terms| terms.due(Due::At(time))))
    }

    /// Says how much the jobs matter, which decides what is shed first.
    #[inline]
    pub fn importance(self, importance: Importance) -> Self {
        Self(self.0.map_key(|terms| terms.importance(importance)))
    }

    /// Says how long each job is expected to run, for the [policies](crate::Late) that go by that.
    #[inline]
    pub fn cost(self, cost: Duration) -> Self {
        Self(self.0.map_key(|terms| terms.cost(cost)))
    }

    /// Says what [class](Deadline::class) the jobs are of. Run times are learned for each class.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DeadlineHandle, DeadlineQueue, Importance, Late, Scheduler};
    /// use std::time::Duration;
    ///
    /// const SEARCH: u32 = 1;
    /// let scheduler = Scheduler::builder(DeadlineQueue::builder(Late::Triage).build()?).build_running()?;
    /// let gate = DeadlineHandle::new(scheduler.handle());
    /// let search = gate.class(SEARCH).within(Duration::from_secs(60)).importance(Importance::High);
    /// assert_eq!(search.try_spawn(|| "found")?.join()?, "found");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn class(self, class: u32) -> Self {
        Self(self.0.map_key(|terms| terms.class(class)))
    }
}
