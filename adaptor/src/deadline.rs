//! Deadlines over any executor.

use shiftwork_scheduler::internal::available_cores;
use shiftwork_scheduler::{
    AnyClock, DeadlineQueue, DeadlineQueueBuilder, Scheduler, SchedulerBuilder, delegate,
};

use crate::{BuildError, DeadlineHandle, Executor, Late, Task};

/// A `DeadlinePool` whose workers are another executor's.
///
/// A thread forwards the job with the earliest deadline whenever fewer than `max_in_flight`
/// are unfinished. The rest stay here, where they can still be overtaken, shed or dropped. Under a
/// dropping policy, a forwarded job that has not started in time is dropped too.
/// Forwarding and shutdown go as in a [`SchedulingAdaptor`](crate::SchedulingAdaptor).
///
/// It dereferences to its [handle](DeadlineHandle), which has `within` and `by`. Dropping it is a
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{DeadlineAdaptor, Late, from_fn};
/// use std::time::Duration;
///
/// let thread_per_task = from_fn(|task| std::thread::spawn(|| task.run()));
/// let gate = DeadlineAdaptor::builder(Late::DropExpired).max_in_flight(4).build(thread_per_task)?;
/// gate.within(Duration::from_secs(60)).spawn(|| "page")?.join()?;
/// assert_eq!(gate.deadline_stats().on_time, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("load shedding", "admission control", "EDF"))]
pub struct DeadlineAdaptor {
    scheduler: Scheduler<DeadlineQueue<Task>>,
    handle: DeadlineHandle,
}

delegate!(owner: DeadlineAdaptor => DeadlineHandle);

impl DeadlineAdaptor {
    /// The settings of an unbounded adaptor that treats late work as `late` says.
    pub fn builder(late: Late) -> DeadlineAdaptorBuilder {
        let queue = DeadlineQueue::builder(late).max_in_flight(available_cores());
        DeadlineAdaptorBuilder {
            builder: SchedulerBuilder::new(),
            queue,
            clock: AnyClock::default(),
        }
    }
}

/// The settings of a [`DeadlineAdaptor`].
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{DeadlineAdaptor, Importance, InlineExecutor, Late, Reason};
///
/// let builder = DeadlineAdaptor::builder(Late::Triage).max_in_flight(4);
/// let gate = builder.shed_at(Importance::Low, 0).build(InlineExecutor)?;
/// assert_eq!(gate.importance(Importance::High).spawn(|| "paid")?.join()?, "paid");
/// let prefetch = gate.importance(Importance::Low).execute(|| ());
/// assert_eq!(prefetch.unwrap_err().reason(), Reason::Shed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DeadlineAdaptorBuilder {
    builder: SchedulerBuilder<()>,
    queue: DeadlineQueueBuilder<Task>,
    clock: AnyClock,
}

impl DeadlineAdaptorBuilder {
    delegate!(builder: threads, tasks, clock, deadlines);

    /// How many jobs may be forwarded and unfinished at once: best the wrapped executor's number of
    /// workers. The default is one for each available core.
    #[doc(alias("concurrency limit", "Semaphore"))]
    pub fn max_in_flight(mut self, jobs: usize) -> Self {
        self.queue = self.queue.max_in_flight(jobs);
        self
    }

    /// Starts the thread that forwards to `executor`.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, a depth is above the capacity, or the thread fails to start.
    pub fn build(self, executor: impl Executor + 'static) -> Result<DeadlineAdaptor, BuildError> {
        let queue = self.queue.build()?.with_clock(self.clock);
        let scheduler = self.builder.queue(queue).build_forwarding(executor)?;
        Ok(DeadlineAdaptor { handle: DeadlineHandle::new(scheduler.handle()), scheduler })
    }
}
