//! The handle and the view of an executor of timers.

use std::time::{Duration, Instant};

use super::every::Every;
use super::run_on::RunOn;
use super::series::Timers;
use crate::{DelayQueue, Due, Executor, Handle, JoinHandle, Task, View, delegate};

/// A cheap, cloneable way into a `ScheduledPool` or a `SchedulingAdaptor`. A task submitted with no
/// view is due now.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{DelayQueue, ManualClock, Scheduler, TimerHandle};
/// use std::time::Duration;
///
/// let (clock, minute) = (ManualClock::new(), Duration::from_secs(60));
/// let queue = DelayQueue::unbounded().with_clock(clock.clone());
/// let scheduler = Scheduler::builder(queue).build_running()?;
/// let timers = TimerHandle::new(scheduler.handle());
///
/// let tea = timers.after(3 * minute).spawn(|| ())?;
/// let egg = timers.at(timers.now() + 5 * minute).spawn(|| ())?;
/// clock.advance(4 * minute);
/// timers.wait_idle();
/// assert!(tea.is_finished() && !egg.is_finished());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct TimerHandle(Handle<Timers>);

delegate!(handle: TimerHandle);

impl TimerHandle {
    /// Gives any executor over a [`DelayQueue`] the verbs for timers. The type has an example.
    #[must_use]
    pub fn new(handle: Handle<DelayQueue<Task>>) -> Self {
        Self(handle)
    }

    /// An executor whose tasks each start `delay` after their submit, and not before. A delay too
    /// large to add means never. The type has an example.
    #[inline]
    #[doc(alias("schedule", "execute_after", "delay"))]
    pub fn after(&self, delay: Duration) -> TimerView {
        TimerView(self.0.key(Due::After(delay)))
    }

    /// An executor whose tasks start at `time` on this executor's clock. A past time is now.
    /// The type has an example.
    #[inline]
    pub fn at(&self, time: Instant) -> TimerView {
        TimerView(self.0.key(Due::At(time)))
    }

    /// The settings of a task that runs once every `period`. [`Every`] has an example.
    #[doc(alias("interval", "scheduleAtFixedRate", "execute_at_fixed_rate"))]
    pub fn every(&self, period: Duration) -> Every {
        Every::new(self.0.clone(), period)
    }

    /// Moves a pending timer to another time, given as a `Duration` from now or as an `Instant`, and
    /// says whether it did. It keeps its place by arrival among equal times.
    ///
    /// The result is false if the timer has fired or been cancelled, if it is another executor's, or
    /// if a shutdown has begun that would not wait for the new time. Of a future this moves the first
    /// poll, which is all that a timer delays.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DelayQueue, Scheduler, TimerHandle};
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let timers = TimerHandle::new(scheduler.handle());
    /// let flush = timers.after(Duration::from_secs(3600)).spawn(|| "flushed")?;
    /// assert!(timers.reschedule(&flush, Duration::ZERO));
    /// assert_eq!(flush.join()?, "flushed");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "reset")]
    pub fn reschedule<T>(&self, timer: &JoinHandle<T>, due: impl Into<Due>) -> bool {
        timer.ticket().is_some_and(|ticket| self.0.reschedule(ticket, due.into()))
    }

    /// The time on this executor's clock.
    #[must_use]
    pub fn now(&self) -> Instant {
        self.0.queue().now()
    }
}

/// A [`TimerHandle`] with the time of its tasks filled in.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{DelayQueue, Scheduler, TimerHandle};
/// use std::time::{Duration, Instant};
///
/// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
/// let (delay, start) = (Duration::from_millis(1), Instant::now());
/// let soon = TimerHandle::new(scheduler.handle()).after(delay);
/// assert!(soon.spawn(Instant::now)?.join()? >= start + delay);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct TimerView(View<Timers>);

delegate!(handle: TimerView);

impl TimerView {
    /// An executor whose tasks wait here for their time, and then run on `executor`.
    /// [`RunOn`] has the rules and an example.
    pub fn run_on<E: Executor + Clone + 'static>(&self, executor: E) -> RunOn<E> {
        RunOn::new(self.clone(), executor)
    }
}
