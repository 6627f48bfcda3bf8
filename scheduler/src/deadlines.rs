//! The handle and the view that a deadline pool and a deadline adaptor share.

use std::time::{Duration, Instant};

use crate::core::Settings;
use crate::{
    BuildError, Deadline, DeadlineQueue, DeadlineQueueBuilder, DeadlineStats, Due, Handle,
    Importance, Outcome, Receipt, Task, View, handle_methods,
};

type Jobs = DeadlineQueue<Task>;

/// A cheap, cloneable way into a `DeadlinePool` or a `DeadlineAdaptor`. A job submitted with no view
/// has the default deadline and medium importance.
#[derive(Clone, Debug)]
pub struct DeadlineHandle(Handle<Jobs>);

handle_methods!(DeadlineHandle);

impl DeadlineHandle {
    #[doc(hidden)]
    pub fn new(handle: Handle<Jobs>) -> Self {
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

handle_methods!(DeadlineView);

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

/// Makes the queue of a deadline executor. The bound moves from `settings` into it, because only the
/// queue can make room by dropping expired jobs.
pub fn deadline_queue(
    mut queue: DeadlineQueueBuilder<Task>,
    settings: &mut Settings,
) -> Result<Jobs, BuildError> {
    if let Some((capacity, max_wait)) = settings.bound.take() {
        queue = queue.bounded(capacity, max_wait);
    }
    Ok(queue.build()?.with_any_clock(settings.clock.clone()))
}

/// Counts a job as on time or late if it completed, and otherwise as abandoned.
#[inline]
pub fn hand_in(receipt: Receipt, outcome: &Outcome) {
    if matches!(outcome, Outcome::Completed) {
        receipt.finish();
    }
}
