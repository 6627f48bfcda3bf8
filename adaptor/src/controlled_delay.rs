//! Load shedding with no deadlines, over any executor.

use std::time::Duration;

use shiftwork_scheduler::internal::available_cores;
use shiftwork_scheduler::{
    AnyClock, ControlledDelay, InFlightLimit, Scheduler, SchedulerBuilder, SyncQueue, delegate,
};

use crate::{BuildError, ControlledDelayHandle, Executor, Task};

/// A `ControlledDelayPool` whose workers are another executor's.
///
/// Its one thread forwards a task whenever fewer than `max_in_flight` are unfinished. The rest stay
/// here, where [`ControlledDelay`] orders and drops them. Forwarding and shutdown go as in a
/// [`SchedulingAdaptor`](crate::SchedulingAdaptor).
///
/// It dereferences to its [handle](ControlledDelayHandle), and dropping it is a
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{ControlledDelayAdaptor, from_fn};
/// use std::time::Duration;
///
/// let thread_per_task = from_fn(|task| std::thread::spawn(|| task.run()));
/// let builder = ControlledDelayAdaptor::builder(Duration::from_secs(5), Duration::from_secs(20));
/// let gate = builder.max_in_flight(4).build(thread_per_task)?;
/// assert_eq!(gate.spawn(|| "page")?.join()?, "page");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("CoDel", "load shedding"))]
pub struct ControlledDelayAdaptor {
    scheduler: Scheduler<SyncQueue<InFlightLimit<ControlledDelay<Task>>>>,
    handle: ControlledDelayHandle,
}

delegate!(owner: ControlledDelayAdaptor => ControlledDelayHandle);

impl ControlledDelayAdaptor {
    /// The settings of an unbounded adaptor. Once its queue has not been empty for `interval`, it
    /// drops the tasks that have waited longer than `target`.
    pub fn builder(target: Duration, interval: Duration) -> ControlledDelayAdaptorBuilder {
        ControlledDelayAdaptorBuilder {
            builder: SchedulerBuilder::new(),
            target,
            interval,
            capacity: None,
            max_in_flight: available_cores(),
            clock: AnyClock::default(),
        }
    }
}

/// The settings of a [`ControlledDelayAdaptor`].
///
/// ```
/// use shiftwork_adaptor::{BuildError, ControlledDelayAdaptor, InlineExecutor};
/// use std::time::Duration;
///
/// let (target, interval) = (Duration::from_millis(5), Duration::from_millis(20));
/// let builder = ControlledDelayAdaptor::builder(target, interval).bounded(100, Duration::ZERO);
/// assert_eq!(builder.clone().max_in_flight(4).build(InlineExecutor)?.capacity(), Some(100));
/// assert!(matches!(builder.max_in_flight(0).build(InlineExecutor), Err(BuildError::ZeroInFlight)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ControlledDelayAdaptorBuilder {
    builder: SchedulerBuilder<()>,
    target: Duration,
    interval: Duration,
    capacity: Option<usize>,
    max_in_flight: usize,
    clock: AnyClock,
}

impl ControlledDelayAdaptorBuilder {
    delegate!(builder: threads, tasks, clock, controlled_delay);

    /// How many tasks may be forwarded and unfinished at once: best the wrapped executor's number of
    /// workers. The default is one for each available core.
    pub fn max_in_flight(self, tasks: usize) -> Self {
        Self { max_in_flight: tasks, ..self }
    }

    /// Starts the thread that forwards to `executor`.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the thread fails to start.
    pub fn build(
        self,
        executor: impl Executor + 'static,
    ) -> Result<ControlledDelayAdaptor, BuildError> {
        let queue = self.queue(self.max_in_flight)?;
        let scheduler = self.builder.queue(queue).build_forwarding(executor)?;
        Ok(ControlledDelayAdaptor {
            handle: ControlledDelayHandle::new(scheduler.handle()),
            scheduler,
        })
    }
}
