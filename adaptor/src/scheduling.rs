//! Timers over any executor.

use std::sync::Arc;

use shiftwork_scheduler::internal::{Settings, timer_queue};
use shiftwork_scheduler::{DelayQueue, Scheduler, builder_options, owner_methods};

use crate::host::host;
use crate::{BuildError, Executor, Task, TimerHandle};

/// Holds each task until its time, and then hands it to another executor. Its one thread only
/// forwards, so a slow task holds up no timer.
///
/// A timer that falls due passes the bound of a Shiftwork executor. If a closed or foreign one
/// refuses it, it is discarded with that reason. A forwarded task counts as running until it ends,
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

owner_methods!(SchedulingAdaptor => TimerHandle);

impl SchedulingAdaptor {
    /// An unbounded adaptor over `executor`, on the system's clock.
    pub fn new(executor: impl Executor + 'static) -> Result<Self, BuildError> {
        Self::builder().build(executor)
    }

    /// The settings of an adaptor.
    pub fn builder() -> SchedulingAdaptorBuilder {
        SchedulingAdaptorBuilder { settings: Settings::default() }
    }
}

/// The settings of a [`SchedulingAdaptor`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SchedulingAdaptorBuilder {
    settings: Settings,
}

impl SchedulingAdaptorBuilder {
    builder_options!(threads, bounded, tasks, clock, wait_for_timers);

    /// Starts the thread that forwards to `executor`.
    pub fn build(
        mut self,
        executor: impl Executor + 'static,
    ) -> Result<SchedulingAdaptor, BuildError> {
        let host = host(executor, &mut self.settings);
        let queue = timer_queue(&mut self.settings);
        let scheduler = Scheduler::of_tasks(queue, &self.settings, move |timers| {
            let (timers, host) = (timers.clone(), Arc::clone(&host));
            move |task| {
                timers.hand_over(timers.track(task), &*host);
                None
            }
        })?;
        Ok(SchedulingAdaptor { handle: TimerHandle::new(scheduler.handle()), scheduler })
    }
}
