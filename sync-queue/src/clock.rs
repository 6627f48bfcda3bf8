//! Sources of time.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::wait::event_count::EventCount;

/// A source of time for queues and executors.
///
/// Its methods are called under a queue's lock, so they must not use the queue.
///
/// A clock that can go back would fire timers twice or out of order, so giving one to a queue or a
/// builder fails to build:
///
/// ```compile_fail,E0080
/// # use shiftwork_sync_queue::{Clock, Fifo, SyncQueue};
/// # use std::time::Instant;
/// struct Wall;
/// impl Clock for Wall {
///     const STEADY: bool = false;
///     fn now(&self) -> Instant { Instant::now() }
/// }
/// let queue = SyncQueue::new(Fifo::<u8>::new()).with_clock(Wall);
/// ```
///
/// The same with `STEADY = true` builds:
///
/// ```
/// # use shiftwork_sync_queue::{Clock, Fifo, SyncQueue};
/// # use std::time::Instant;
/// struct Monotonic;
/// impl Clock for Monotonic {
///     const STEADY: bool = true;
///     fn now(&self) -> Instant { Instant::now() }
/// }
/// let queue = SyncQueue::new(Fifo::<u8>::new()).with_clock(Monotonic);
/// let start = Instant::now();
/// assert!(queue.clock().now() >= start);
/// ```
pub trait Clock: Send + Sync + 'static {
    /// Whether [`now`](Self::now) never goes back.
    const STEADY: bool;

    /// The present time.
    fn now(&self) -> Instant;

    /// How long to sleep, in real time, for this clock to reach `time`: zero if it has, and `None`
    /// if only an [`Alarm`] will tell. The default suits a clock that runs at the real rate.
    fn real_time_until(&self, time: Instant) -> Option<Duration> {
        Some(time.saturating_duration_since(self.now()))
    }

    /// Hands the clock an alarm to ring after each jump. The default suits a clock that never jumps.
    /// [`Alarm`] has an example.
    fn subscribe(&self, alarm: Alarm) {
        drop(alarm);
    }

    /// Erases this clock's type. The default suits every clock of your own.
    ///
    /// ```
    /// use shiftwork_sync_queue::{AnyClock, Clock, SystemClock};
    /// use std::time::Instant;
    ///
    /// let start = Instant::now();
    /// let clocks: [AnyClock; 2] = [SystemClock.into_any(), AnyClock::default()];
    /// assert!(clocks.iter().all(|clock| clock.now() >= start));
    /// ```
    fn into_any(self) -> AnyClock
    where
        Self: Sized,
    {
        const { assert!(Self::STEADY, "Shiftwork needs a steady clock: one that never goes back") };
        AnyClock(Some(Arc::new(self)))
    }
}

/// The system's steady clock, [`Instant::now`]. Every queue has it unless it is given another.
///
/// ```
/// use shiftwork_sync_queue::{Clock, SystemClock};
/// use std::time::{Duration, Instant};
///
/// let start = Instant::now();
/// assert!(SystemClock.now() >= start);
/// assert_eq!(SystemClock.real_time_until(start), Some(Duration::ZERO));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    const STEADY: bool = true;

    #[inline]
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn into_any(self) -> AnyClock {
        AnyClock::SYSTEM
    }
}

/// Tells the threads and futures that wait on one queue that its [`Clock`] has jumped.
///
/// A clock that can be put forward:
///
/// ```
/// use shiftwork_sync_queue::{Alarm, Clock, Fifo, SyncQueue};
/// use std::sync::{Arc, Mutex};
/// use std::time::{Duration, Instant};
///
/// #[derive(Clone, Default)]
/// struct Skewed(Arc<Mutex<(Duration, Vec<Alarm>)>>);
///
/// impl Clock for Skewed {
///     const STEADY: bool = true;
///
///     fn now(&self) -> Instant {
///         Instant::now() + self.0.lock().unwrap().0
///     }
///
///     fn subscribe(&self, alarm: Alarm) {
///         self.0.lock().unwrap().1.push(alarm);
///     }
/// }
///
/// impl Skewed {
///     fn jump(&self, step: Duration) {
///         let mut state = self.0.lock().unwrap();
///         state.0 += step;
///         state.1.retain(|alarm| !alarm.is_orphaned());
///         let alarms = state.1.clone();
///         drop(state);
///         alarms.iter().for_each(Alarm::ring);
///     }
/// }
///
/// let (clock, start, hour) = (Skewed::default(), Instant::now(), Duration::from_secs(3600));
/// let queue = SyncQueue::new(Fifo::<u8>::new()).with_clock(clock.clone());
/// clock.jump(hour);
/// assert!(queue.clock().now() >= start + hour);
/// drop(queue);
/// assert!(clock.0.lock().unwrap().1.iter().all(Alarm::is_orphaned));
/// ```
#[derive(Clone, Debug)]
pub struct Alarm(Weak<EventCount>);

impl Alarm {
    pub(crate) fn new(event: &Arc<EventCount>) -> Self {
        Self(Arc::downgrade(event))
    }

    /// Makes the waiters look at the clock again. Call it once the new time can be read.
    ///
    /// It runs wakers, so call it with no lock held, and so not from a method of [`Clock`].
    /// The type has an example.
    pub fn ring(&self) {
        if let Some(event) = self.0.upgrade() {
            event.notify_all();
        }
    }

    /// Whether the queue is gone, so that the clock can forget this alarm.
    /// The type has an example.
    pub fn is_orphaned(&self) -> bool {
        self.0.strong_count() == 0
    }
}

/// [`Clock`] without its constant, so that it can be a trait object.
trait Steady: Send + Sync {
    fn now(&self) -> Instant;
    fn real_time_until(&self, time: Instant) -> Option<Duration>;
    fn subscribe(&self, alarm: Alarm);
}

impl<C: Clock> Steady for C {
    fn now(&self) -> Instant {
        Clock::now(self)
    }

    fn real_time_until(&self, time: Instant) -> Option<Duration> {
        Clock::real_time_until(self, time)
    }

    fn subscribe(&self, alarm: Alarm) {
        Clock::subscribe(self, alarm);
    }
}

/// Any steady clock, from [`Clock::into_any`]: for a builder that holds one without being generic.
/// The default is the system's. Clones share one clock.
///
/// ```
/// use shiftwork_sync_queue::{AnyClock, Clock, Fifo, SyncQueue};
/// use std::time::Instant;
///
/// let start = Instant::now();
/// let queue = SyncQueue::new(Fifo::<u8>::new()).with_clock(AnyClock::default());
/// assert!(queue.clock().now() >= start);
/// ```
#[derive(Clone, Default)]
pub struct AnyClock(Option<Arc<dyn Steady>>);

impl AnyClock {
    /// It costs no allocation and no shared count.
    pub(crate) const SYSTEM: Self = Self(None);
}

impl Clock for AnyClock {
    const STEADY: bool = true;

    #[inline]
    fn now(&self) -> Instant {
        self.0.as_ref().map_or_else(Instant::now, |clock| clock.now())
    }

    fn real_time_until(&self, time: Instant) -> Option<Duration> {
        self.0.as_deref().unwrap_or(&SystemClock).real_time_until(time)
    }

    fn subscribe(&self, alarm: Alarm) {
        self.0.as_deref().unwrap_or(&SystemClock).subscribe(alarm);
    }

    fn into_any(self) -> Self {
        self
    }
}

impl fmt::Debug for AnyClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "CustomClock" } else { "SystemClock" })
    }
}
