//! A clock for tests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync::Mutex;

use crate::settle::settle_all;
use crate::{Alarm, Clock, Settle};

/// Where the clock stops, short of the times that count as never.
const END: Duration = Duration::from_secs(250 * 365 * 86_400);

/// A clock that moves only when it is told to. Its clones share one time.
///
/// ```
/// use shiftwork_timed_queue::{DelayQueue, ManualClock};
/// use std::time::Duration;
///
/// let clock = ManualClock::new();
/// let queue = DelayQueue::unbounded().with_clock(clock.clone());
/// queue.push_after(Duration::from_secs(3600), "an hour on")?;
/// assert!(queue.try_pop().is_err());
///
/// clock.advance(Duration::from_secs(3600));
/// assert_eq!(queue.try_pop()?, "an hour on");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("MockClock", "pause"))]
#[derive(Clone, Debug)]
pub struct ManualClock {
    start: Instant,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    elapsed: Duration,
    alarms: Vec<Alarm>,
}

impl ManualClock {
    /// Creates a clock that stands at the present time. The type has an example.
    #[must_use]
    pub fn new() -> Self {
        Self { start: Instant::now(), state: Arc::default() }
    }

    /// The clock's time. [`advance`](Self::advance) has an example.
    #[must_use]
    pub fn now(&self) -> Instant {
        self.start + self.elapsed()
    }

    /// How far it has been advanced in all. [`advance`](Self::advance) has an example.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        self.state.lock().elapsed
    }

    /// Moves the clock on, to 250 years at most, and wakes whatever is then due.
    ///
    /// ```
    /// use shiftwork_timed_queue::ManualClock;
    /// use std::time::Duration;
    ///
    /// let (clock, hour) = (ManualClock::new(), Duration::from_secs(3600));
    /// let start = clock.now();
    /// clock.clone().advance(hour);
    /// assert_eq!((clock.now(), clock.elapsed()), (start + hour, hour));
    /// ```
    pub fn advance(&self, step: Duration) {
        let mut state = self.state.lock();
        state.elapsed = state.elapsed.saturating_add(step).min(END);
        let alarms = state.alarms.clone();
        drop(state);
        // A waiter prepares before it reads the time, so it sees the new time or hears the alarm.
        alarms.iter().for_each(Alarm::ring);
    }

    /// Moves the clock on by `span`, and stops at each time at which one of `executors` has something
    /// due. At every stop, and at the start and the end, it waits until all of them have settled.
    /// So each timer runs at exactly its time, and so do the timers that it sets.
    ///
    /// List every executor that the tasks reach, also those with no clock. A task that sleeps until
    /// this clock moves keeps the call waiting, as does one that nobody runs; a suspended future does
    /// not. Deadlines are not stops. [`Settle`] has an example.
    ///
    /// # Panics
    ///
    /// If called from a task of one of `executors`, or if one of them goes by another clock and so
    /// does not start a timer whose time has come.
    #[track_caller]
    pub fn advance_stepwise(&self, span: Duration, executors: &[&dyn Settle]) {
        let end = self.start + self.elapsed().saturating_add(span).min(END);
        loop {
            let (due, now) = (settle_all(executors), self.now());
            assert!(
                due.is_none_or(|due| due > now),
                "an executor did not start a timer that is due: build it with this clock"
            );
            if now >= end {
                return;
            }
            self.advance(due.map_or(end, |due| due.min(end)) - now);
        }
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        self.now()
    }

    fn real_time_until(&self, time: Instant) -> Option<Duration> {
        (time <= self.now()).then_some(Duration::ZERO)
    }

    fn subscribe(&self, alarm: Alarm) {
        let alarms = &mut self.state.lock().alarms;
        alarms.retain(|alarm| !alarm.is_orphaned());
        alarms.push(alarm);
    }
}
