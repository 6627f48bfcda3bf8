//! The pool of jobs with deadlines.

use shiftwork_scheduler::{
    AnyClock, DeadlineQueue, DeadlineQueueBuilder, Scheduler, SchedulerBuilder, delegate,
};

use crate::{BuildError, DeadlineHandle, Late, Task};

/// A pool that runs the job with the earliest deadline first. Under overload it does load
/// shedding: it refuses or drops what cannot be done in time. The handle of a dropped job says
/// [`Reason::TooLate`](crate::Reason::TooLate). No submit waits past its job's deadline.
///
/// It dereferences to its [handle](DeadlineHandle), which has `within` and `by`. Dropping it is a
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{DeadlinePool, Importance, Late, Reason};
/// use std::time::Duration;
///
/// let minute = Duration::from_secs(60);
/// let gate = DeadlinePool::builder(Late::DropHopeless)
///     .bounded(1000, Duration::from_millis(5))
///     .shed_at(Importance::Low, 800)
///     .build()?;
/// assert_eq!(gate.within(minute).spawn(|| "page")?.join()?, "page");
///
/// let hopeless = gate.within(minute).cost(2 * minute).spawn(|| "film");
/// assert_eq!(hopeless.unwrap_err().reason(), Reason::TooLate);
///
/// gate.wait_idle();
/// assert_eq!(gate.deadline_stats().on_time, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("load shedding", "admission control", "EDF"))]
pub struct DeadlinePool {
    scheduler: Scheduler<DeadlineQueue<Task>>,
    handle: DeadlineHandle,
}

delegate!(owner: DeadlinePool => DeadlineHandle, workers);

impl DeadlinePool {
    /// The settings of an unbounded pool with a worker for each core, which treats late work as
    /// `late` says.
    pub fn builder(late: Late) -> DeadlinePoolBuilder {
        DeadlinePoolBuilder {
            builder: SchedulerBuilder::new(),
            queue: DeadlineQueue::builder(late),
            clock: AnyClock::default(),
        }
    }
}

/// The settings of a [`DeadlinePool`].
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{DeadlinePool, Late, ManualClock, Reason};
/// use std::time::Duration;
///
/// let second = Duration::from_secs(1);
/// let builder = DeadlinePool::builder(Late::DropHopeless).clock(ManualClock::new());
/// let gate = builder.default_deadline(2 * second).build()?;
/// assert_eq!(gate.cost(second).spawn(|| "page")?.join()?, "page");
/// assert_eq!(gate.cost(3 * second).execute(|| ()).unwrap_err().reason(), Reason::TooLate);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DeadlinePoolBuilder {
    builder: SchedulerBuilder<()>,
    queue: DeadlineQueueBuilder<Task>,
    clock: AnyClock,
}

impl DeadlinePoolBuilder {
    delegate!(builder: workers, threads, tasks, clock, deadlines);

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, a depth is above the capacity, or a worker fails to start.
    pub fn build(self) -> Result<DeadlinePool, BuildError> {
        let queue = self.queue.build()?.with_clock(self.clock);
        let scheduler = self.builder.queue(queue).build_running()?;
        Ok(DeadlinePool { handle: DeadlineHandle::new(scheduler.handle()), scheduler })
    }
}
