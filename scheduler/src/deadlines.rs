//! The handle and the view that a deadline pool and a deadline adaptor share.

use std::time::{Duration, Instant};

use crate::{
    Deadline, DeadlineQueue, DeadlineStats, Due, Handle, Importance, Task, View, delegate,
};

type Jobs = DeadlineQueue<Task>;

/// A cheap, cloneable way into a `DeadlinePool` or a `DeadlineAdaptor`. A job submitted with no view
/// has the default deadline and medium importance.
#[derive(Clone, Debug)]
pub struct DeadlineHandle(Handle<Jobs>);

delegate!(handle: DeadlineHandle);

impl DeadlineHandle {
    /// Gives any executor over a [`DeadlineQueue`] the verbs for deadlines.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DeadlineHandle, DeadlineQueue, Late, Scheduler};
    /// use std::time::Duration;
    ///
    /// let queue = DeadlineQueue::builder(Late::DropExpired).build()?;
    /// let scheduler = Scheduler::builder(queue).build_running()?;
    /// let jobs = DeadlineHandle::new(scheduler.handle());
    /// assert_eq!(jobs.within(Duration::from_secs(60)).spawn(|| "page")?.join()?, "page");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn new(handle: Handle<DeadlineQueue<Task>>) -> Self {
        Self(handle)
    }

    #[inline]
    fn view(&self) -> DeadlineView {
        DeadlineView(self.0.key(Deadline::default()))
    }

    /// An executor whose jobs must each be done within `limit` of their submit.
    #[inline]
    pub fn within(&self, limit: Duration) -> DeadlineView {
        self.view().within(limit)
    }

    /// An executor whose jobs must be done by `time` on this executor's clock.
    #[inline]
    pub fn by(&self, time: Instant) -> DeadlineView {
        self.view().by(time)
    }

    /// An executor whose jobs have this importance.
    #[inline]
    pub fn importance(&self, importance: Importance) -> DeadlineView {
        self.view().importance(importance)
    }

    /// An executor whose jobs are expected to run for `cost`.
    #[inline]
    pub fn cost(&self, cost: Duration) -> DeadlineView {
        self.view().cost(cost)
    }

    /// The time on this executor's clock.
    #[must_use]
    pub fn now(&self) -> Instant {
        self.0.queue().now()
    }

    /// How many jobs were on time, late, shed and so on. One that did not complete is abandoned.
    #[must_use]
    pub fn deadline_stats(&self) -> DeadlineStats {
        self.0.queue().stats()
    }
}

/// A [`DeadlineHandle`] with the terms of its jobs filled in.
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

    /// Says how long each job is expected to run, for [`Late::DropHopeless`](crate::Late).
    #[inline]
    pub fn cost(self, cost: Duration) -> Self {
        Self(self.0.map_key(|terms| terms.cost(cost)))
    }
}
