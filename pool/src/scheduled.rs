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
#[doc(alias("ScheduledThreadPool", "ScheduledThreadPoolExecutor", "timer"))]
pub struct ScheduledPool {
    scheduler: Scheduler<DelayQueue<Task>>,
    handle: TimerHandle,
}

delegate!(owner: ScheduledPool => TimerHandle, workers);

impl ScheduledPool {
    /// Starts an unbounded pool of `workers` threads, on the system's clock.
    ///
    /// ```
    /// use shiftwork_pool::ScheduledPool;
    /// use shiftwork_pool::prelude::*;
    /// use std::time::Duration;
    ///
    /// let timers = ScheduledPool::new(1)?;
    /// assert_eq!(timers.after(Duration::from_millis(1)).spawn(|| "rang")?.join()?, "rang");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`ThreadPool::new`](crate::ThreadPool::new).
    pub fn new(workers: usize) -> Result<Self, BuildError> {
        Self::builder().workers(workers).build()
    }
    /// The settings of an unbounded pool with a worker for each core, on the system's clock.
    pub fn builder() -> ScheduledPoolBuilder {
        ScheduledPoolBuilder { builder: SchedulerBuilder::new(), clock: AnyClock::default() }
    }
}

/// The settings of a [`ScheduledPool`].
///
/// ```
/// use shiftwork_pool::ScheduledPool;
/// use shiftwork_pool::prelude::*;
/// use std::time::Duration;
///
/// let timers = ScheduledPool::builder().workers(1).wait_for_timers(true).build()?;
/// let flush = timers.after(Duration::from_millis(2)).spawn(|| "flushed")?;
/// timers.shutdown();
/// assert_eq!(flush.join()?, "flushed");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ScheduledPoolBuilder {
    builder: SchedulerBuilder<()>,
    clock: AnyClock,
}

impl ScheduledPoolBuilder {
    delegate!(builder: workers, threads, bounded, tasks, clock, wait_for_timers);

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or a worker fails to start.
    pub fn build(self) -> Result<ScheduledPool, BuildError> {
        let queue = DelayQueue::unbounded().with_clock(self.clock);
        let scheduler = self.builder.queue(queue).timer_slack(Duration::ZERO).build_running()?;
        Ok(ScheduledPool { handle: TimerHandle::new(scheduler.handle()), scheduler })
    }
}
