//! The pool that sheds load with no deadlines.

use std::time::Duration;

use shiftwork_scheduler::{
    AnyClock, ControlledDelay, InFlightLimit, Scheduler, SchedulerBuilder, SyncQueue, delegate,
};

use crate::{BuildError, ControlledDelayHandle, Task};

/// A pool that runs tasks in order until it is overloaded, and then runs the newest and drops those
/// that have waited: see [`ControlledDelay`]. The handle of a dropped task says
/// [`Reason::TooLate`](crate::Reason::TooLate). A future that has started is never dropped.
///
/// It dereferences to its [handle](ControlledDelayHandle), and dropping it is a
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_pool::ControlledDelayPool;
/// use shiftwork_pool::prelude::*;
/// use std::time::Duration;
///
/// let (target, interval) = (Duration::from_secs(5), Duration::from_secs(20));
/// let pool = ControlledDelayPool::builder(target, interval).build()?;
/// assert_eq!(pool.spawn(|| "page")?.join()?, "page");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("CoDel", "load shedding"))]
pub struct ControlledDelayPool {
    scheduler: Scheduler<SyncQueue<InFlightLimit<ControlledDelay<Task>>>>,
    handle: ControlledDelayHandle,
}

delegate!(owner: ControlledDelayPool => ControlledDelayHandle, workers);

impl ControlledDelayPool {
    /// The settings of an unbounded pool with a worker for each core. Once its queue has not been
    /// empty for `interval`, it drops the tasks that have waited longer than `target`.
    pub fn builder(target: Duration, interval: Duration) -> ControlledDelayPoolBuilder {
        let (builder, clock) = Default::default();
        ControlledDelayPoolBuilder { builder, target, interval, capacity: None, clock }
    }
}

/// The settings of a [`ControlledDelayPool`].
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{ControlledDelayPool, JoinError, ManualClock, Reason};
/// use std::time::Duration;
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let builder = ControlledDelayPool::builder(second, 4 * second).clock(clock.clone());
/// let pool = builder.workers(1).build()?;
/// let handle = pool.handle();
/// let slow = pool.spawn(move || {
///     let behind = handle.spawn(|| "stale").unwrap();
///     clock.advance(5 * second);
///     behind
/// })?;
/// assert_eq!(slow.join()?.join(), Err(JoinError::Discarded(Reason::TooLate)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ControlledDelayPoolBuilder {
    builder: SchedulerBuilder<()>,
    target: Duration,
    interval: Duration,
    capacity: Option<usize>,
    clock: AnyClock,
}

impl ControlledDelayPoolBuilder {
    delegate!(builder: workers, threads, tasks, clock, controlled_delay);

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or a worker fails to start.
    pub fn build(self) -> Result<ControlledDelayPool, BuildError> {
        // No limit, but it keeps the later polls of futures from being dropped.
        let queue = self.queue(usize::MAX)?;
        let scheduler = self.builder.queue(queue).build_running()?;
        Ok(ControlledDelayPool {
            handle: ControlledDelayHandle::new(scheduler.handle()),
            scheduler,
        })
    }
}
