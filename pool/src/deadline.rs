//! The pool of jobs with deadlines.

use shiftwork_scheduler::internal::{Settings, deadline_queue, hand_in};
use shiftwork_scheduler::{
    DeadlineQueue, DeadlineQueueBuilder, Scheduler, builder_options, owner_methods,
};

use crate::{BuildError, DeadlineHandle, Late, Task};

/// A pool that runs the job with the earliest deadline first, and under overload turns away or
/// drops what cannot be done in time. The handle of a dropped job says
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
pub struct DeadlinePool {
    scheduler: Scheduler<DeadlineQueue<Task>>,
    handle: DeadlineHandle,
}

owner_methods!(DeadlinePool => DeadlineHandle, workers);

impl DeadlinePool {
    /// The settings of an unbounded pool with a worker for each core, which treats late work as
    /// `late` says.
    pub fn builder(late: Late) -> DeadlinePoolBuilder {
        DeadlinePoolBuilder { settings: Settings::default(), queue: DeadlineQueue::builder(late) }
    }
}

/// The settings of a [`DeadlinePool`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DeadlinePoolBuilder {
    settings: Settings,
    queue: DeadlineQueueBuilder<Task>,
}

impl DeadlinePoolBuilder {
    builder_options!(workers, threads, bounded, tasks, clock, deadlines);

    /// Starts the workers.
    pub fn build(mut self) -> Result<DeadlinePool, BuildError> {
        let queue = deadline_queue(self.queue, &mut self.settings)?;
        let scheduler = Scheduler::of_tasks(queue, &self.settings, |_| {
            |(task, receipt): (Task, _)| Some(task.run()).inspect(|ended| hand_in(receipt, ended))
        })?;
        Ok(DeadlinePool { handle: DeadlineHandle::new(scheduler.handle()), scheduler })
    }
}
