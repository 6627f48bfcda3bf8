//! The handle and the view of an executor of timers.

use std::time::{Duration, Instant};

use super::every::Every;
use super::series::Timers;
use crate::{DelayQueue, Due, Handle, Task, View, delegate};

/// A cheap, cloneable way into a `ScheduledPool` or a `SchedulingAdaptor`. A task submitted with no
/// view is due now.
#[derive(Clone, Debug)]
pub struct TimerHandle(Handle<Timers>);

delegate!(handle: TimerHandle);

impl TimerHandle {
    /// Gives any executor over a [`DelayQueue`] the verbs for timers.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DelayQueue, Scheduler, TimerHandle};
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let timers = TimerHandle::new(scheduler.handle());
    /// assert_eq!(timers.after(Duration::from_millis(1)).spawn(|| "rang")?.join()?, "rang");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn new(handle: Handle<DelayQueue<Task>>) -> Self {
        Self(handle)
    }

    /// An executor whose tasks each start `delay` after their submit, and not before. A delay too
    /// large to add means never.
    #[inline]
    pub fn after(&self, delay: Duration) -> TimerView {
        TimerView(self.0.key(Due::After(delay)))
    }

    /// An executor whose tasks start at `time` on this executor's clock. A past time is now.
    #[inline]
    pub fn at(&self, time: Instant) -> TimerView {
        TimerView(self.0.key(Due::At(time)))
    }

    /// The settings of a task that runs once every `period`.
    pub fn every(&self, period: Duration) -> Every {
        Every::new(self.0.clone(), period)
    }

    /// The time on this executor's clock.
    #[must_use]
    pub fn now(&self) -> Instant {
        self.0.queue().now()
    }
}

/// A [`TimerHandle`] with the time of its tasks filled in.
#[derive(Clone, Debug)]
#[must_use]
pub struct TimerView(View<Timers>);

delegate!(handle: TimerView);
