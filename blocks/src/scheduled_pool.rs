//! A pool of timers: the same workers over another queue, with verbs for its key.

use std::time::Duration;

use shiftwork_scheduler::{
    BuildError, Clock, DelayQueue, Executor, Scheduler, SchedulerBuilder, Task, TimerHandle,
    delegate,
};

/// Starts each task at its time. Dropping it is a graceful shutdown.
#[derive(Debug)]
pub struct ScheduledPool(Scheduler<DelayQueue<Task>>);

impl ScheduledPool {
    /// Starts workers that go by `clock`.
    pub fn start(settings: SchedulerBuilder<()>, clock: impl Clock) -> Result<Self, BuildError> {
        let timers = DelayQueue::unbounded().with_clock(clock);
        // By default the system may wake a worker late, to save power.
        settings.timer_slack(Duration::ZERO).queue(timers).build_running().map(Self)
    }

    /// A cloneable handle with `after`, `at` and `every`.
    #[must_use]
    pub fn timers(&self) -> TimerHandle {
        TimerHandle::new(self.0.handle())
    }

    /// Finishes the tasks that are due, discards the other timers, and joins the threads.
    pub fn shutdown(&self) {
        self.0.shutdown();
    }
}

impl Executor for ScheduledPool {
    delegate!(executor: self => self.0);
}
