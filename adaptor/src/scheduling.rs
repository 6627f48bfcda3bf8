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
#[doc(alias("ScheduledExecutorService", "delayedExecutor", "timer"))]
pub struct SchedulingAdaptor {
    scheduler: Scheduler<DelayQueue<Task>>,
    handle: TimerHandle,
}

delegate!(owner: SchedulingAdaptor => TimerHandle);

impl SchedulingAdaptor {
    /// Creates an unbounded adaptor over `executor`, on the system's clock. The type has an example.
    ///
    /// # Errors
    ///
    /// If the system refuses its thread.
    pub fn new(executor: impl Executor + 'static) -> Result<Self, BuildError> {
        Self::builder().build(executor)
    }

    /// The settings of an adaptor.
    pub fn builder() -> SchedulingAdaptorBuilder {
        SchedulingAdaptorBuilder { builder: SchedulerBuilder::new(), clock: AnyClock::default() }
    }
}

/// The settings of a [`SchedulingAdaptor`].
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{InlineExecutor, ManualClock, SchedulingAdaptor};
/// use std::time::Duration;
///
/// let (clock, day) = (ManualClock::new(), Duration::from_secs(86_400));
/// let timers = SchedulingAdaptor::builder().clock(clock.clone()).build(InlineExecutor)?;
/// let renewal = timers.after(30 * day).spawn(|| "renewed")?;
/// clock.advance(30 * day);
/// assert_eq!(renewal.join()?, "renewed");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SchedulingAdaptorBuilder {
    builder: SchedulerBuilder<()>,
    clock: AnyClock,
}

impl SchedulingAdaptorBuilder {
    delegate!(builder: threads, bounded, tasks, clock, wait_for_timers);

    /// Starts the thread that forwards to `executor`.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or the thread fails to start.
    pub fn build(self, executor: impl Executor + 'static) -> Result<SchedulingAdaptor, BuildError> {
        let queue = DelayQueue::unbounded().with_clock(self.clock);
        let builder = self.builder.queue(queue).timer_slack(Duration::ZERO);
        let scheduler = builder.build_forwarding(executor)?;
        Ok(SchedulingAdaptor { handle: TimerHandle::new(scheduler.handle()), scheduler })
    }
}
