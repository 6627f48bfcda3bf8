//! The settings of a keyed queue.

use std::error::Error;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;
use std::time::Duration;

use super::order::{Keyed, Limits};
use super::queue::KeyedQueue;
use super::rate::Rate;
use crate::{DeadlineError, SyncQueue};

/// The settings of a [`KeyedQueue`], from [`KeyedQueue::builder`].
///
/// ```
/// use shiftwork_timed_queue::KeyedQueue;
///
/// let queue = KeyedQueue::builder().bounded(1000).queued_per_key(10).running_per_key(1).build()?;
/// let refused = queue.push_batch((0..12).map(|item| ("acme", item))).unwrap_err();
/// assert_eq!(refused.into_inner(), [("acme", 10), ("acme", 11)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct KeyedQueueBuilder<K, T> {
    settings: Settings,
    entries: PhantomData<fn() -> (K, T)>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Settings {
    capacity: Option<usize>,
    max_in_flight: Option<usize>,
    running_per_key: Option<usize>,
    queued_per_key: Option<usize>,
    rate_per_key: Option<(u32, Duration)>,
    burst_per_key: Option<u32>,
}

impl<K: Eq + Hash, T> KeyedQueue<K, T> {
    /// The settings of a queue with no limits.
    ///
    /// ```
    /// use shiftwork_timed_queue::KeyedQueue;
    ///
    /// let queue = KeyedQueue::builder().build()?;
    /// queue.push("acme", 1)?;
    /// assert_eq!(queue.pop()?.0, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn builder() -> KeyedQueueBuilder<K, T> {
        KeyedQueueBuilder { settings: Settings::default(), entries: PhantomData }
    }
}

impl<K: Eq + Hash, T> KeyedQueueBuilder<K, T> {
    /// Gives out a key's item only while fewer than `items` of that key are running, that is, have
    /// a live [`InFlight`](crate::InFlight). With 1, each key's items run one at a time and in
    /// order. The default is no limit. [`KeyedQueue`] has an example.
    pub fn running_per_key(mut self, items: usize) -> Self {
        self.settings.running_per_key = Some(items);
        self
    }

    /// Refuses an item as [`KeyFull`](crate::Reason::KeyFull), without a wait, while its key has
    /// `items` queued. The default is no limit.
    ///
    /// ```
    /// use shiftwork_timed_queue::{KeyedQueue, Reason};
    ///
    /// let queue = KeyedQueue::builder().queued_per_key(1).build()?;
    /// queue.push("noisy", 1)?;
    /// assert_eq!(queue.push("noisy", 2).unwrap_err().reason(), Reason::KeyFull);
    /// assert!(queue.push("quiet", 3).is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn queued_per_key(mut self, items: usize) -> Self {
        self.settings.queued_per_key = Some(items);
        self
    }

    /// Sets a rate limit: at most `starts` items of each key leave in a `period` of the queue's
    /// clock, evenly spaced. The rest stay queued, even once the queue is closed.
    ///
    /// ```
    /// use shiftwork_timed_queue::{KeyedQueue, ManualClock};
    /// use std::time::Duration;
    ///
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let queue = KeyedQueue::builder().rate_per_key(2, second).build()?.with_clock(clock.clone());
    /// queue.push_batch([("acme", 1), ("acme", 2), ("zenith", 3)])?;
    /// assert_eq!([queue.try_pop()?.0, queue.try_pop()?.0], [1, 3]);
    /// assert!(queue.try_pop().is_err());
    /// clock.advance(second / 2);
    /// assert_eq!(queue.try_pop()?.0, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("throttle", "rate_limit"))]
    pub fn rate_per_key(mut self, starts: u32, period: Duration) -> Self {
        self.settings.rate_per_key = Some((starts, period));
        self
    }

    /// Lets a key that has stayed below its rate start this many items at once: the size of its
    /// token bucket. The default is 1.
    ///
    /// ```
    /// use shiftwork_timed_queue::{KeyedQueue, ManualClock};
    /// use std::time::Duration;
    ///
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let builder = KeyedQueue::builder().rate_per_key(10, second).burst_per_key(3);
    /// let queue = builder.build()?.with_clock(clock.clone());
    /// queue.push_batch((0..9).map(|item| ("acme", item)))?;
    /// assert_eq!(queue.try_pop_batch(&mut Vec::new(), 9)?, 3);
    /// clock.advance(second / 10);
    /// assert_eq!(queue.try_pop_batch(&mut Vec::new(), 9)?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn burst_per_key(mut self, starts: u32) -> Self {
        self.settings.burst_per_key = Some(starts);
        self
    }

    /// Makes the queue full at `capacity` items of all keys together. A `push` then waits for room.
    ///
    /// ```
    /// use shiftwork_timed_queue::{KeyedQueue, Reason};
    ///
    /// let queue = KeyedQueue::builder().bounded(1).build()?;
    /// queue.push("acme", 1)?;
    /// assert_eq!(queue.try_push("zenith", 2).unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn bounded(mut self, capacity: usize) -> Self {
        self.settings.capacity = Some(capacity);
        self
    }

    /// Gives out an item only while fewer than `items` of all keys together are running.
    ///
    /// ```
    /// use shiftwork_timed_queue::KeyedQueue;
    ///
    /// let queue = KeyedQueue::builder().max_in_flight(1).build()?;
    /// queue.push_batch([("acme", 1), ("zenith", 2)])?;
    /// let first = queue.pop()?;
    /// assert!(queue.try_pop().is_err());
    /// drop(first);
    /// assert_eq!(queue.try_pop()?.0, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn max_in_flight(mut self, items: usize) -> Self {
        self.settings.max_in_flight = Some(items);
        self
    }

    /// Creates the queue. [`KeyedError`] has an example.
    ///
    /// # Errors
    ///
    /// If a setting is zero, or there is a burst and no rate.
    pub fn build(self) -> Result<KeyedQueue<K, T>, KeyedError> {
        let Settings { capacity, max_in_flight, running_per_key, queued_per_key, .. } =
            self.settings;
        let counts = [
            (capacity, KeyedError::ZeroCapacity),
            (max_in_flight, KeyedError::ZeroInFlight),
            (running_per_key, KeyedError::ZeroRunning),
            (queued_per_key, KeyedError::ZeroQueued),
        ];
        if let Some((_, error)) = counts.into_iter().find(|(count, _)| *count == Some(0)) {
            return Err(error);
        }
        let rate = match (self.settings.rate_per_key, self.settings.burst_per_key) {
            (Some((0, _)), _) => return Err(KeyedError::ZeroRate),
            (Some((_, Duration::ZERO)), _) => return Err(KeyedError::ZeroPeriod),
            (_, Some(0)) => return Err(KeyedError::ZeroBurst),
            (None, Some(_)) => return Err(KeyedError::BurstWithoutRate),
            (None, None) => Rate::default(),
            (Some((starts, period)), burst) => Rate::new(starts, period, burst.unwrap_or(1)),
        };
        let order = Keyed::new(Limits {
            running_per_key: running_per_key.unwrap_or(usize::MAX),
            queued_per_key,
            in_flight: max_in_flight.unwrap_or(usize::MAX),
            rate,
        });
        let items = match capacity {
            Some(capacity) => SyncQueue::bounded(order, capacity),
            None => SyncQueue::new(order),
        };
        Ok(KeyedQueue { items, max_in_flight })
    }
}

impl<K, T> Clone for KeyedQueueBuilder<K, T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<K, T> fmt::Debug for KeyedQueueBuilder<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KeyedQueueBuilder").field(&self.settings).finish()
    }
}

/// Why a [`KeyedQueue`] could not be made.
///
/// ```
/// use shiftwork_timed_queue::{KeyedError, KeyedQueue};
///
/// let error = KeyedQueue::<u64, ()>::builder().burst_per_key(5).build().unwrap_err();
/// assert_eq!(error, KeyedError::BurstWithoutRate);
/// assert_eq!(error.to_string(), "`burst_per_key` needs a `rate_per_key`");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyedError {
    /// `bounded` was given a capacity of zero.
    ZeroCapacity,
    /// `max_in_flight` was given zero.
    ZeroInFlight,
    /// `running_per_key` was given zero.
    ZeroRunning,
    /// `queued_per_key` was given zero.
    ZeroQueued,
    /// `rate_per_key` was given zero starts.
    ZeroRate,
    /// `rate_per_key` was given a period of zero.
    ZeroPeriod,
    /// `burst_per_key` was given zero.
    ZeroBurst,
    /// `burst_per_key` was called, and `rate_per_key` was not.
    BurstWithoutRate,
}

impl fmt::Display for KeyedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ZeroCapacity => return DeadlineError::ZeroCapacity.fmt(f),
            Self::ZeroInFlight => return DeadlineError::ZeroInFlight.fmt(f),
            Self::ZeroRunning => "`running_per_key` must be at least 1",
            Self::ZeroQueued => "`queued_per_key` must be at least 1",
            Self::ZeroRate => "`rate_per_key` must allow at least 1 start",
            Self::ZeroPeriod => "`rate_per_key` needs a period longer than zero",
            Self::ZeroBurst => "`burst_per_key` must be at least 1",
            Self::BurstWithoutRate => "`burst_per_key` needs a `rate_per_key`",
        })
    }
}

impl Error for KeyedError {}

/// The kind is `InvalidInput`.
impl From<KeyedError> for std::io::Error {
    fn from(error: KeyedError) -> Self {
        Self::new(std::io::ErrorKind::InvalidInput, error)
    }
}
