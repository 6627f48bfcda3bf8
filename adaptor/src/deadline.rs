//! Deadlines over any executor.

use std::sync::Arc;

use shiftwork_scheduler::internal::sync::{AtomicUsize, Ordering, fence_after_rmw};
use shiftwork_scheduler::internal::{EventCount, Settings, deadline_queue, hand_in};
use shiftwork_scheduler::{
    DeadlineQueue, DeadlineQueueBuilder, Scheduler, builder_options, owner_methods,
};

use crate::host::host;
use crate::{BuildError, DeadlineHandle, Executor, Late, Task};

/// A `DeadlinePool` whose workers are another executor's.
///
/// Its one thread forwards the job with the earliest deadline whenever fewer than `max_in_flight`
/// are unfinished. The rest stay here, where they can still be overtaken, shed or dropped.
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
pub struct DeadlineAdaptor {
    scheduler: Scheduler<DeadlineQueue<Task>>,
    handle: DeadlineHandle,
}

owner_methods!(DeadlineAdaptor => DeadlineHandle);

impl DeadlineAdaptor {
    /// The settings of an unbounded adaptor that treats late work as `late` says.
    pub fn builder(late: Late) -> DeadlineAdaptorBuilder {
        let queue = DeadlineQueue::builder(late);
        DeadlineAdaptorBuilder { settings: Settings::default(), queue, max_in_flight: None }
    }
}

/// The settings of a [`DeadlineAdaptor`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DeadlineAdaptorBuilder {
    settings: Settings,
    queue: DeadlineQueueBuilder<Task>,
    max_in_flight: Option<usize>,
}

impl DeadlineAdaptorBuilder {
    builder_options!(threads, bounded, tasks, clock, deadlines);

    /// How many jobs may be forwarded and unfinished at once: best the wrapped executor's number of
    /// workers. The default is one for each available core.
    pub fn max_in_flight(mut self, jobs: usize) -> Self {
        self.max_in_flight = Some(jobs);
        self
    }

    /// Starts the thread that forwards to `executor`.
    pub fn build(
        mut self,
        executor: impl Executor + 'static,
    ) -> Result<DeadlineAdaptor, BuildError> {
        let slots = match self.max_in_flight {
            Some(0) => return Err(BuildError::ZeroInFlight),
            Some(slots) => slots,
            None => Settings::default().check()?,
        };
        let host = host(executor, &mut self.settings);
        let queue = deadline_queue(self.queue, &mut self.settings)?;
        let scheduler = Scheduler::of_tasks(queue, &self.settings, move |jobs| {
            let (jobs, host, slots) =
                (jobs.clone(), Arc::clone(&host), Arc::new(Slots::new(slots)));
            move |(task, receipt): (Task, _)| {
                let slot = slots.take();
                let task = task.on_finish(move |outcome| {
                    hand_in(receipt, outcome);
                    slot.give_back();
                });
                jobs.hand_over(jobs.track(task), &*host);
                slots.wait_for_one();
                None
            }
        })?;
        Ok(DeadlineAdaptor { handle: DeadlineHandle::new(scheduler.handle()), scheduler })
    }
}

/// A semaphore with one taker.
struct Slots {
    free: AtomicUsize,
    freed: EventCount,
}

impl Slots {
    fn new(count: usize) -> Self {
        Self { free: AtomicUsize::new(count), freed: EventCount::latest_first() }
    }

    fn take(self: &Arc<Self>) -> Arc<Self> {
        self.free.fetch_sub(1, Ordering::Relaxed);
        Arc::clone(self)
    }

    fn give_back(&self) {
        // Release: pairs with the acquire below, so that a job sees the one whose slot it got.
        self.free.fetch_add(1, Ordering::Release);
        fence_after_rmw();
        self.freed.notify();
    }

    fn wait_for_one(&self) {
        let attempt = || (self.free.load(Ordering::Acquire) > 0).then_some(());
        attempt().or_else(|| self.freed.wait_for(None, &(), attempt, || false));
    }
}
