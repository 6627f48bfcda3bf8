//! A clock for tests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync::Mutex;

use crate::{Alarm, Clock};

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
    /// Creates a clock that stands at the present time.
    #[must_use]
    pub fn new() -> Self {
        Self { start: Instant::now(), state: Arc::default() }
    }

    /// The clock's time.
    #[must_use]
    pub fn now(&self) -> Instant {
        self.start + self.elapsed()
    }

    /// How far it has been advanced in all.
    #[must_use]
    pub fn elapsed(&self) -> Duration {
        self.state.lock().elapsed
    }

    /// Moves the clock on, to 250 years at most, and wakes whatever is then due.
    pub fn advance(&self, step: Duration) {
        let mut state = self.state.lock();
        state.elapsed = state.elapsed.saturating_add(step).min(END);
        let alarms = state.alarms.clone();
        drop(state);
        // A waiter prepares before it reads the time, so it sees the new time or hears the alarm.
        alarms.iter().for_each(Alarm::ring);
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
