//! Timers over any executor.

use std::time::Duration;

use shiftwork_scheduler::{AnyClock, DelayQueue, Scheduler, SchedulerBuilder, delegate};

use crate::{BuildError, Executor, Task, TimerHandle};

/// Holds each task until its time, and then hands it to another executor. Its one thread only
/// forwards, so a slow task holds up no timer.
///
/// A timer that falls due passes the bound of a Shiftwork executor. If a closed or foreign one
/// refuses it, it is discarded with that reason, and once it has seen that executor closed the
/// adaptor refuses new work. A forwarded task counts as running until it ends,
/// so `wait_idle` and a shutdown wait for it. Neither shuts down an executor behind a handle.
///
/// It dereferences to its [handle](TimerHandle), which has `after`, `at` and `every`. Dropping it is
/// a [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{SchedulingAdaptor, from_fn};
/// use std::time::Duration;
///
/// let timers = SchedulingAdaptor::new(from_fn(|task| {
///     std::thread::spawn(|| task.run());
/// }))?;
/// assert_eq!(timers.after(Duration::from_millis(1)).spawn(|| "rang")?.join()?, "rang");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SchedulingAdaptor {
    scheduler: Scheduler<DelayQueue<Task>>,
    handle: TimerHandle,
}

delegate!(owner: SchedulingAdaptor => TimerHandle);

impl SchedulingAdaptor {
    /// Creates an unbounded adaptor over `executor`, on the system's clock.
    pub fn new(executor: impl Executor + 'static) -> Result<Self, BuildError> {
        Self::builder().build(executor)
    }

    /// The settings of an adaptor.
    pub fn builder() -> SchedulingAdaptorBuilder {
        SchedulingAdaptorBuilder { builder: SchedulerBuilder::new(), clock: AnyClock::default() }
    }
}

/// The settings of a [`SchedulingAdaptor`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SchedulingAdaptorBuilder {
    builder: SchedulerBuilder<()>,
    clock: AnyClock,
}

impl SchedulingAdaptorBuilder {
    delegate!(builder: threads, bounded, tasks, clock, wait_for_timers);

    /// Starts the thread that forwards to `executor`.
    pub fn build(self, executor: impl Executor + 'static) -> Result<SchedulingAdaptor, BuildError> {
        let queue = DelayQueue::unbounded().with_clock(self.clock);
        let builder = self.builder.queue(queue).timer_slack(Duration::ZERO);
        let scheduler = builder.build_forwarding(executor)?;
        Ok(SchedulingAdaptor { handle: TimerHandle::new(scheduler.handle()), scheduler })
    }
}
