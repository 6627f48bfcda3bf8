//! The blocking queue of timers.

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::offer_with;
use shiftwork_sync_queue::{delegate_queue, queue_methods, queue_traits};

use super::order::Delay;
use crate::{
    AnyClock, Backend, Clock, DiscardHook, Discipline, Due, KeepTimers, ParkHooks, PushFuture,
    Queue, Reason, Refused, SyncQueue, Ticket, Wait, Waiter,
};

/// A queue whose items come out at their time and not before, equal times in arrival order.
///
/// Closing it does not hurry its items: they still come out at their time, unless
/// [`drain`](Self::drain) takes them. A delay counts from the call, even if that waits for room.
/// Every push gives a [`Ticket`].
///
/// ```
/// use shiftwork_timed_queue::DelayQueue;
/// use std::time::Duration;
///
/// let queue = DelayQueue::unbounded();
/// let timeout = queue.push_after(Duration::from_secs(30), "timeout")?;
/// let retry = queue.push_after(Duration::from_secs(10), "retry")?;
///
/// assert!(queue.reschedule(retry, Duration::from_millis(1)));
/// assert_eq!(queue.pop()?, "retry");
/// assert_eq!(queue.remove(timeout), Some("timeout"));
/// assert_eq!(queue.remove(timeout), None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("timer", "timer wheel"))]
pub struct DelayQueue<T>(SyncQueue<Delay<T>>);

impl<T> DelayQueue<T> {
    /// Creates a queue that is never full. It gives memory back as it empties. The type has an example.
    #[must_use]
    pub fn unbounded() -> Self {
        Self(SyncQueue::default())
    }

    /// Creates a queue that is full at `capacity` items, due or not.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_timed_queue::{DelayQueue, Due, Reason};
    /// use std::time::Duration;
    ///
    /// let queue = DelayQueue::bounded(1);
    /// queue.push_after(Duration::from_secs(3600), "not due")?;
    /// assert_eq!(queue.try_push(Due::default(), "due").unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn bounded(capacity: usize) -> Self {
        Self(SyncQueue::bounded(Delay::new(), capacity))
    }

    /// Takes the time from `clock`. Timeouts stay in real time. [`push_after`](Self::push_after) has
    /// an example.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self(self.0.with_clock(clock))
    }

    /// The time on the queue's clock. [`push_at`](Self::push_at) has an example.
    #[inline]
    pub fn now(&self) -> Instant {
        self.0.clock().now()
    }

    /// Adds an item that is due after `delay`, waiting for room if the queue is full.
    ///
    /// # Errors
    ///
    /// As [`push`](Self::push).
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_timed_queue::{DelayQueue, ManualClock, PopError};
    /// use std::time::Duration;
    ///
    /// let (clock, minute) = (ManualClock::new(), Duration::from_secs(60));
    /// let queue = DelayQueue::unbounded().with_clock(clock.clone());
    /// queue.push_after(minute, "retry")?;
    /// assert_eq!(queue.try_pop(), Err(PopError::Empty));
    /// clock.advance(minute);
    /// assert_eq!(queue.try_pop(), Ok("retry"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "insert")]
    #[inline]
    pub fn push_after(&self, delay: Duration, item: T) -> Result<Ticket, Refused<T>> {
        self.push(Due::After(delay), item)
    }

    /// Adds an item that is due at `time`, waiting for room if the queue is full.
    ///
    /// # Errors
    ///
    /// As [`push`](Self::push).
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_timed_queue::DelayQueue;
    /// use std::time::Duration;
    ///
    /// let queue = DelayQueue::unbounded();
    /// let time = queue.now() + Duration::from_millis(2);
    /// queue.push_at(time, "ring")?;
    /// assert_eq!(queue.pop()?, "ring");
    /// assert!(queue.now() >= time);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "insert_at")]
    #[inline]
    pub fn push_at(&self, time: Instant, item: T) -> Result<Ticket, Refused<T>> {
        self.push(Due::At(time), item)
    }

    queue_methods! {
        push(due: Due; T) -> Ticket,
        push_batch((Due, T)),
        pop -> T,
        push_doc: "The ticket [removes](Self::remove) it again.",
        refusals: "",
        example: [
            bounded,
            "{DelayQueue, Due}",
            "let (queue, now) = (DelayQueue::bounded(2), Due::After(Duration::ZERO));",
            "now, ",
            "[(now, 'a'), (now, 'b')]",
            ""
        ],
    }

    /// Takes out the item that `ticket` names, if it is still queued.
    ///
    /// ```
    /// use shiftwork_timed_queue::DelayQueue;
    /// use std::time::Duration;
    ///
    /// let queue = DelayQueue::unbounded();
    /// let timeout = queue.push_after(Duration::from_secs(30), "timeout")?;
    /// assert_eq!([queue.remove(timeout), queue.remove(timeout)], [Some("timeout"), None]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("cancel", "try_remove"))]
    #[inline]
    pub fn remove(&self, ticket: Ticket) -> Option<T> {
        self.0.remove(ticket)
    }

    /// Moves an item to another time, given as a `Duration` or an `Instant`, and says whether it was
    /// still queued. It keeps its ticket, and its place by arrival among equal times.
    ///
    /// ```
    /// use shiftwork_timed_queue::DelayQueue;
    /// use std::time::Duration;
    ///
    /// let queue = DelayQueue::unbounded();
    /// let idle = queue.push_after(Duration::from_secs(30), "hang up")?;
    /// let later = queue.now() + Duration::from_secs(60);
    /// assert!(queue.reschedule(idle, later));
    /// assert_eq!(queue.next_due(), Some(later));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("reset", "reset_at"))]
    pub fn reschedule(&self, ticket: Ticket, due: impl Into<Due>) -> bool {
        self.reschedule_with(ticket, due, |_| ())
    }

    /// As [`reschedule`](Self::reschedule), and calls `update` on the item if it was moved. That runs
    /// under the queue's lock, so it must not block or use the queue.
    ///
    /// Once an executor over the queue is shutting down, neither call moves an item to a time that
    /// the shutdown would not wait for.
    ///
    /// ```
    /// use shiftwork_timed_queue::DelayQueue;
    /// use std::time::Duration;
    ///
    /// let queue = DelayQueue::unbounded();
    /// let timer = queue.push_after(Duration::from_secs(30), "timed out")?;
    /// assert!(queue.reschedule_with(timer, Duration::ZERO, |why| *why = "hurried"));
    /// assert_eq!(queue.try_pop()?, "hurried");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reschedule_with(
        &self,
        ticket: Ticket,
        due: impl Into<Due>,
        update: impl FnOnce(&mut T),
    ) -> bool {
        let time = due.into().time(|| self.now());
        self.0.update_with(|timers, cx| timers.reschedule(ticket, time, cx).map(update).is_some())
    }

    /// Removes the items for which `keep` returns false, due or not. The rest keep their times and
    /// their tickets.
    ///
    /// `keep` sees each item once, in no particular order. It runs under the queue's lock, so it must
    /// not block or use the queue. The removed items are dropped after unlocking. If `keep` panics,
    /// the queue stays usable, and may still hold some of those that it had rejected.
    ///
    /// ```
    /// use shiftwork_timed_queue::DelayQueue;
    /// use std::time::Duration;
    ///
    /// let retries = DelayQueue::unbounded();
    /// retries.push_after(Duration::from_secs(1), "gone.example")?;
    /// retries.push_after(Duration::from_secs(2), "slow.example")?;
    /// retries.retain(|&host| host != "gone.example");
    /// assert_eq!(retries.drain(), ["slow.example"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn retain(&self, mut keep: impl FnMut(&T) -> bool) {
        let mut removed = Vec::new();
        self.0.update(|timers| timers.retain(&mut keep, &mut removed));
    }

    /// When the earliest item is due, if any ever is. The time may have passed.
    ///
    /// ```
    /// use shiftwork_timed_queue::DelayQueue;
    /// use std::time::Duration;
    ///
    /// let queue = DelayQueue::unbounded();
    /// assert_eq!(queue.next_due(), None);
    /// let soon = queue.now() + Duration::from_secs(5);
    /// queue.push_at(soon, "ring")?;
    /// assert_eq!(queue.next_due(), Some(soon));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn next_due(&self) -> Option<Instant> {
        self.0.update(Delay::not_before)
    }

    /// Whether the queue has been closed. It may still hold items. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    #[inline]
    fn put_async(&self, due: Due, item: T) -> PushFuture<'_, Self, Ticket> {
        let due = due.resolve(|| self.now());
        offer_with(self, (due, item), Wait::DEFAULT, |queue, (due, item), wait| {
            queue.put(due, item, wait).map_err(|refused| refused.map(|item| (due, item)))
        })
    }

    #[inline]
    fn put(&self, due: Due, item: T, wait: Wait) -> Result<Ticket, Refused<T>> {
        self.offer(due, item, wait).map(|ticket| ticket.expect("every timer has a ticket"))
    }

    fn put_all(&self, mut all: Vec<(Due, T)>, wait: Wait) -> Result<(), Refused<Vec<(Due, T)>>> {
        let now = self.now();
        for (due, _) in &mut all {
            *due = due.resolve(|| now);
        }
        self.0.put_all(all, wait)
    }
}

impl<T> Queue for DelayQueue<T> {
    type Key = Due;
    type Item = T;
    type Output = T;

    #[inline]
    fn offer(&self, due: Due, item: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        self.0.offer(due.resolve(|| self.now()), item, wait)
    }

    delegate_queue!(self => self.0);

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<Due, T>> {
        Some(self)
    }
}

/// What an executor learns of the timers:
///
/// ```
/// use shiftwork_timed_queue::{DelayQueue, Due, KeepTimers, ManualClock, Queue};
/// use std::time::Duration;
///
/// let (clock, minute) = (ManualClock::new(), Duration::from_secs(60));
/// let queue = DelayQueue::unbounded().with_clock(clock.clone());
/// let (backend, due) = (queue.backend().unwrap(), clock.now() + minute);
/// assert_eq!(backend.delay(&Due::At(due)), minute);
/// assert_eq!(backend.key_as_of(Due::After(minute), clock.now()), Due::At(due));
///
/// queue.push_at(due, "timer")?;
/// assert_eq!((backend.has_due(), backend.not_before()), (false, Some(due)));
/// while backend.begin_shutdown(KeepTimers::Due) {}
/// assert!(queue.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl<T> Backend<Due, T> for DelayQueue<T> {
    #[inline]
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<T> {
        self.0.next(worker, hooks)
    }

    fn poll_room<'a>(
        &'a self,
        due: &Due,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        self.0.poll_room(due, waiter, waker)
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        self.0.poll_item(waiter, waker)
    }

    fn has_due(&self) -> bool {
        self.0.has_due()
    }

    fn not_before(&self) -> Option<Instant> {
        self.0.not_before()
    }

    fn attach(&self, workers: usize, on_discard: DiscardHook<T>) {
        self.0.attach(workers, on_discard);
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        self.0.begin_shutdown(keep)
    }

    fn key_as_of(&self, due: Due, since: Instant) -> Due {
        due.resolve(|| since)
    }

    fn resume_key(&self, due: &Due) -> Option<Due> {
        self.0.resume_key(due)
    }

    fn delay(&self, due: &Due) -> Duration {
        let now = self.now();
        due.time(|| now).map_or(Duration::MAX, |time| time.saturating_duration_since(now))
    }

    fn clock(&self) -> AnyClock {
        self.0.clock().clone()
    }
}

queue_traits!([T] DelayQueue<T>);
