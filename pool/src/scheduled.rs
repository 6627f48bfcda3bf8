//! The pool of timers.

use std::time::Duration;

use shiftwork_scheduler::{AnyClock, DelayQueue, Scheduler, SchedulerBuilder, delegate};

use crate::{BuildError, Task, TimerHandle};

/// A pool that starts each task at its time, and not before. Cancelling a timer frees its closure
/// and its entry at once.
///
/// It dereferences to its [handle](TimerHandle), which has `after`, `at` and `every`. Dropping it is
/// a [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{ManualClock, ScheduledPool};
/// use std::time::Duration;
///
/// let minute = Duration::from_secs(60);
/// let clock = ManualClock::new();
/// let timers = ScheduledPool::builder().clock(clock.clone()).build()?;
/// let tea = timers.after(3 * minute).spawn(|| "ready")?;
/// let beat = timers.every(minute).catch_up().start(|| println!("tick"))?;
///
/// clock.advance(3 * minute);
/// timers.wait_idle();
/// assert_eq!(tea.join()?, "ready");
/// assert_eq!(timers.stats().completed, 1 + 3);
/// assert!(beat.cancel());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ScheduledPool {
    scheduler: Scheduler<DelayQueue<Task>>,
    handle: TimerHandle,
}

delegate!(owner: ScheduledPool => TimerHandle, workers);

impl ScheduledPool {
    /// The settings of an unbounded pool with a worker for each core, on the system's clock.
    pub fn builder() -> ScheduledPoolBuilder {
        ScheduledPoolBuilder { builder: SchedulerBuilder::new(), clock: AnyClock::default() }
    }
}

/// The settings of a [`ScheduledPool`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ScheduledPoolBuilder {
    builder: SchedulerBuilder<()>,
    clock: AnyClock,
}

impl ScheduledPoolBuilder {
    delegate!(builder: workers, threads, bounded, tasks, clock, wait_for_timers);

    /// Starts the workers.
    pub fn build(self) -> Result<ScheduledPool, BuildError> {
        let queue = DelayQueue::unbounded().with_clock(self.clock);
        let scheduler = self.builder.queue(queue).timer_slack(Duration::ZERO).build_running()?;
        Ok(ScheduledPool { handle: TimerHandle::new(scheduler.handle()), scheduler })
    }
}
