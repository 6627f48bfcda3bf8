//! The settings and the handle of a periodic task.

use std::error::Error;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::deadline_after;

use super::series::{Rules, Schedule, Series, Timers, Work};
use crate::span::Span;
use crate::{Due, Handle, JoinError, JoinTimeoutError, Refused, Task, cascade};

/// The settings of a periodic task, from [`TimerHandle::every`](crate::TimerHandle::every).
///
/// Unless told otherwise, the first run is one period after the start. Later runs keep to that
/// grid however long each takes, ticks that were missed are skipped, and a panic is reported and the
/// series goes on. Runs never overlap. A series holds one place under a bound, but only its
/// first run can be refused.
///
/// ```
/// use shiftwork_scheduler::{DelayQueue, ManualClock, Scheduler, TimerHandle};
/// use std::time::Duration;
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let queue = DelayQueue::unbounded().with_clock(clock.clone());
/// let scheduler = Scheduler::builder(queue).build_running()?;
/// let timers = TimerHandle::new(scheduler.handle());
///
/// let (tick, ticks) = std::sync::mpsc::channel();
/// let every = timers.every(10 * second).first_after(second).catch_up();
/// every.start(move || tick.send(()).unwrap())?;
/// clock.advance(25 * second);
/// timers.wait_idle();
/// assert_eq!(ticks.try_iter().count(), 3); // Those due at 1, 11 and 21 seconds.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `start` is called"]
pub struct Every {
    timers: Handle<Timers>,
    rules: Rules,
    first: Due,
}

impl Every {
    pub(super) fn new(timers: Handle<Timers>, period: Duration) -> Self {
        let rules = Rules { period, schedule: Schedule::SkipMissed, stop_on_panic: false };
        Self { timers, rules, first: Due::After(period) }
    }

    /// Schedules the first run `delay` after the start, which may be zero.
    pub fn first_after(mut self, delay: Duration) -> Self {
        self.first = Due::After(delay);
        self
    }

    /// Schedules the first run at `time` on the executor's clock.
    pub fn first_at(mut self, time: Instant) -> Self {
        self.first = Due::At(time);
        self
    }

    /// Counts each period from the end of the run before, in place of a grid.
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, ManualClock, Scheduler, TimerHandle};
    /// use std::time::Duration;
    ///
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let queue = DelayQueue::unbounded().with_clock(clock.clone());
    /// let scheduler = Scheduler::builder(queue).build_running()?;
    /// let (timers, start) = (TimerHandle::new(scheduler.handle()), scheduler.queue().now());
    ///
    /// let every = timers.every(10 * second).first_after(Duration::ZERO).fixed_delay();
    /// every.start(move || clock.advance(3 * second))?; // Each run takes three seconds.
    /// timers.wait_idle();
    /// assert_eq!(scheduler.queue().next_due(), Some(start + 13 * second));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("scheduleWithFixedDelay", "execute_with_fixed_delay"))]
    pub fn fixed_delay(mut self) -> Self {
        self.rules.schedule = Schedule::FixedDelay;
        self
    }

    /// Keeps to the grid and makes up for every missed tick, one run straight after another.
    #[doc(alias = "MissedTickBehavior")]
    pub fn catch_up(mut self) -> Self {
        self.rules.schedule = Schedule::CatchUp;
        self
    }

    /// Ends the series at its first panic.
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, JoinError, Scheduler, TimerHandle};
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let every = TimerHandle::new(scheduler.handle()).every(Duration::from_millis(1));
    /// let flush = every.stop_on_panic().start(|| panic!("no disk"))?;
    /// assert!(matches!(flush.join(), Err(JoinError::Panicked(_))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stop_on_panic(mut self) -> Self {
        self.rules.stop_on_panic = true;
        self
    }

    /// Starts the series. It goes on until it is cancelled or its executor shuts down. The type has
    /// an example.
    ///
    /// # Errors
    ///
    /// If the period is zero, or the executor refuses the first run.
    pub fn start(self, mut work: impl FnMut() + Send + 'static) -> Result<Periodic, PeriodicError> {
        self.start_until(move || {
            work();
            ControlFlow::Continue(())
        })
    }

    /// Starts a series that also ends when `work` returns [`ControlFlow::Break`].
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, Scheduler, TimerHandle};
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let mut replies = ["busy", "busy", "ready"].into_iter();
    /// let every = TimerHandle::new(scheduler.handle()).every(Duration::from_millis(1));
    /// let poll = every.start_until(move || match replies.next() {
    ///     Some("busy") => ControlFlow::Continue(()),
    ///     _ => ControlFlow::Break(()),
    /// })?;
    /// assert_eq!(poll.join(), Ok(()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`start`](Self::start).
    pub fn start_until(
        self,
        mut work: impl FnMut() -> ControlFlow<()> + Send + 'static,
    ) -> Result<Periodic, PeriodicError> {
        self.start_series(move || work().map_continue(|()| None))
    }

    /// Starts a series in which each run returns the delay before the next, or `None` to end it.
    ///
    /// The delay may be zero. It counts from the end of the run or, with
    /// [`catch_up`](Self::catch_up), from the time at which the run was due. The period is the delay
    /// before the first run, and after a run that panics.
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, ManualClock, Scheduler, TimerHandle};
    /// use std::time::Duration;
    ///
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let queue = DelayQueue::unbounded().with_clock(clock.clone());
    /// let scheduler = Scheduler::builder(queue).build_running()?;
    /// let timers = TimerHandle::new(scheduler.handle());
    ///
    /// let mut backoff = [2 * second, 4 * second].into_iter();
    /// let retries = timers.every(second).start_dynamic(move || backoff.next())?;
    /// clock.advance_stepwise((1 + 2 + 4) * second, &[&timers]);
    /// assert_eq!((retries.join(), timers.stats().completed), (Ok(()), 3));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`start`](Self::start).
    #[doc(alias("execute_at_dynamic_rate", "execute_with_dynamic_delay", "backoff"))]
    pub fn start_dynamic(
        mut self,
        mut work: impl FnMut() -> Option<Duration> + Send + 'static,
    ) -> Result<Periodic, PeriodicError> {
        if let Schedule::SkipMissed = self.rules.schedule {
            self = self.fixed_delay();
        }
        self.start_series(move || match work() {
            None => ControlFlow::Break(()),
            delay => ControlFlow::Continue(delay),
        })
    }

    fn start_series(
        self,
        mut work: impl FnMut() -> ControlFlow<(), Option<Duration>> + Send + 'static,
    ) -> Result<Periodic, PeriodicError> {
        if self.rules.period.is_zero() {
            return Err(PeriodicError::ZeroPeriod);
        }
        let work: Work = match Span::current() {
            None => Box::new(work),
            Some(span) => Box::new(move || span.run(&mut work)),
        };
        let series = Series::start(&self.timers, self.rules, self.first, work);
        Ok(Periodic { series: series.map_err(PeriodicError::Refused)?, cancel_on_drop: false })
    }
}

/// A periodic task. Dropping this leaves it running, unless
/// [`cancel_on_drop`](Self::cancel_on_drop) was called.
///
/// ```
/// use shiftwork_scheduler::{DelayQueue, Scheduler, TimerHandle};
/// use std::time::Duration;
///
/// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
/// let hourly = TimerHandle::new(scheduler.handle()).every(Duration::from_secs(3600));
/// let backup = hourly.clone().start(|| println!("backup"))?;
/// assert!(backup.cancel() && backup.is_stopped());
///
/// drop(hourly.start(|| println!("report"))?.cancel_on_drop());
/// assert_eq!(scheduler.stats().queued, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("Interval", "ScheduledFuture"))]
pub struct Periodic {
    series: Arc<Series>,
    cancel_on_drop: bool,
}

impl Periodic {
    /// Ends the series, and says whether this call did. No run starts afterwards. The closure is
    /// dropped now, or when a run that is going on ends; that run can
    /// [see the cancel](crate::current::is_cancelled). The type has an example.
    pub fn cancel(&self) -> bool {
        self.series.cancel()
    }

    /// Waits until the series has ended, its last run has returned and its closure has been dropped.
    /// In a fiber, only that fiber waits. It may be called again, and from several threads.
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, JoinError, JoinTimeoutError, Scheduler, TimerHandle};
    /// use std::sync::Arc;
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let timers = TimerHandle::new(scheduler.handle());
    /// let file = Arc::new("journal");
    /// let shared = Arc::clone(&file);
    /// let flush = timers.every(Duration::from_millis(1)).start(move || println!("{shared}"))?;
    ///
    /// assert_eq!(flush.join_timeout(Duration::from_millis(5)), Err(JoinTimeoutError));
    /// flush.cancel();
    /// assert_eq!(flush.join(), Err(JoinError::Cancelled));
    /// assert_eq!(Arc::into_inner(file), Some("journal"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the closure itself asked to stop, the error says what ended the series: a cancel, a
    /// shutdown, or a panic under [`stop_on_panic`](Every::stop_on_panic).
    ///
    /// [`JoinError::Deadlock`] comes at once, and leaves the series alone. The caller is then the
    /// series' own run or its closure's destructor, or holds the only worker that could run it.
    #[expect(clippy::missing_panics_doc, reason = "the wait has no deadline")]
    pub fn join(&self) -> Result<(), JoinError> {
        self.series.join(None).expect("a wait with no deadline does not time out")
    }

    /// As [`join`](Self::join), which has an example, for at most `timeout` of real time.
    ///
    /// # Errors
    ///
    /// [`JoinTimeoutError`] if the series has not ended by then. It goes on.
    pub fn join_timeout(
        &self,
        timeout: Duration,
    ) -> Result<Result<(), JoinError>, JoinTimeoutError> {
        self.series.join(deadline_after(timeout)).ok_or(JoinTimeoutError)
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the series.
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, Scheduler, TimerHandle};
    /// use std::time::Duration;
    ///
    /// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let every = TimerHandle::new(scheduler.handle()).every(Duration::from_secs(3600));
    /// let heartbeat = every.start(|| ())?.cancel_on_drop();
    /// assert!(!heartbeat.is_stopped() && scheduler.stats().queued == 1);
    /// drop(heartbeat);
    /// assert_eq!(scheduler.stats().queued, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use = "dropping the handle now cancels the series"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }

    /// Whether the series has ended, though its last run may still be going on.
    #[must_use]
    pub fn is_stopped(&self) -> bool {
        self.series.is_stopped()
    }
}

impl Drop for Periodic {
    fn drop(&mut self) {
        if self.cancel_on_drop {
            cascade::cancel(&self.series, |series| series.cancel());
        }
    }
}

impl fmt::Debug for Periodic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodic").field("stopped", &self.is_stopped()).finish()
    }
}

/// Why a periodic task did not start.
///
/// ```
/// use shiftwork_scheduler::{DelayQueue, PeriodicError, Scheduler, TimerHandle};
/// use std::time::Duration;
///
/// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
/// let started = TimerHandle::new(scheduler.handle()).every(Duration::ZERO).start(|| ());
/// assert!(matches!(started, Err(PeriodicError::ZeroPeriod)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum PeriodicError {
    /// The period was zero.
    ZeroPeriod,
    /// The executor refused the first run. The task that it gives back calls the closure once.
    Refused(Refused<Task>),
}

impl fmt::Display for PeriodicError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroPeriod => f.write_str("`every` needs a period above zero"),
            Self::Refused(refused) => write!(f, "the first run was {refused}"),
        }
    }
}

impl Error for PeriodicError {}
