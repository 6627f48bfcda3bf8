//! The builder of a generic executor.

use std::fmt;
use std::time::Duration;

use super::Settings;
use super::worker::Custom;
use crate::{BuildError, Outcome, Queue, Scheduler};

/// The settings of a [`Scheduler`], from [`Scheduler::builder`].
#[must_use]
pub struct SchedulerBuilder<Q> {
    pub(super) queue: Q,
    pub(super) settings: Settings,
}

impl<Q: Queue + Send + Sync + 'static> SchedulerBuilder<Q> {
    crate::builder_options!(workers, threads, bounded, tasks, wait_for_timers);

    /// How long a submit waits for room in a queue that has a bound of its own, as one whose
    /// discipline makes room must. The default is not at all, or a `DeadlineQueue`'s own `max_wait`.
    /// [`bounded`](Self::bounded) overrides it.
    pub fn max_wait(mut self, max_wait: Duration) -> Self {
        self.settings.max_wait = Some(max_wait);
        self
    }

    /// Starts the workers.
    ///
    /// `make_logic` is called once on each worker's own thread, with the worker's index, so it can
    /// make state that stays there. It returns what that worker does with each item. That logic
    /// returns an [`Outcome`] for the stats, as [`Task::run`](crate::Task::run) does, or `()` for
    /// completed. If it panics, the item counts as panicked and the worker goes on.
    pub fn build<L, R>(
        self,
        make_logic: impl Fn(usize) -> L + Send + Sync + 'static,
    ) -> Result<Scheduler<Q>, BuildError>
    where
        L: FnMut(Q::Output) -> R,
        R: Into<Outcome>,
    {
        Scheduler::start(self.queue, &self.settings, move |seat, _| Custom(make_logic(seat)))
    }
}

impl<Q> fmt::Debug for SchedulerBuilder<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulerBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
