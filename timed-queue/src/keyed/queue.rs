//! The blocking queue of keys.

use std::borrow::Borrow;
use std::hash::Hash;
use std::task::{Poll, Waker};
use std::time::Instant;

use shiftwork_sync_queue::internal::offer_with;
use shiftwork_sync_queue::{delegate_queue, queue_methods, queue_traits};

use super::key::{ItemKey, hash_of};
use super::order::Keyed;
use crate::{
    AnyClock, Backend, Clock, DiscardHook, InFlight, KeepTimers, ParkHooks, PushFuture, Queue,
    Reason, Refused, SyncQueue, Ticket, Wait, Waiter,
};

/// A fair queue: it keeps each key's items in order, shares time between the keys by weight, and
/// can limit how many items of a key run, are queued, and start in a period.
///
/// A push gives a [`Ticket`], and a pop gives the item with an [`InFlight`]. The item *runs* until
/// that is dropped and the queue is next used. **Bind it to a name while you work**:
/// `let (item, _) = queue.pop()?` drops it at once, and lets the key's next item out.
///
/// The key that has run for the least time goes next, so slow items buy no more than quick ones. A
/// key with nothing queued or running is idle: it neither saves up time nor owes any. Unless it has
/// a weight, it is forgotten once its rate limit has recovered, by a later pop or by a thread that is
/// waiting in one.
///
/// Operations take amortised O(log keys). Keys are hashed as in a `HashMap`. They are compared and
/// dropped under the queue's lock, so neither may use the queue.
///
/// ```
/// use shiftwork_timed_queue::KeyedQueue;
///
/// let queue = KeyedQueue::builder().running_per_key(1).build()?;
/// queue.push_batch([("acme", "create"), ("acme", "delete"), ("zenith", "rename")])?;
///
/// let (first, turn) = queue.pop()?;
/// assert_eq!([first, queue.pop()?.0], ["create", "rename"]);
/// assert!(queue.try_pop().is_err());
/// drop(turn);
/// assert_eq!(queue.pop()?.0, "delete");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("FairQueue", "RateLimiter"))]
pub struct KeyedQueue<K: Eq + Hash, T> {
    pub(super) items: SyncQueue<Keyed<K, T>>,
    pub(super) max_in_flight: Option<usize>,
}

impl<K: Eq + Hash, T> KeyedQueue<K, T> {
    /// Takes the time for rates and shares from `clock`. Timeouts stay in real time.
    /// [`set_weight`](Self::set_weight) has an example.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { items: self.items.with_clock(clock), ..self }
    }

    /// The time on the queue's clock.
    ///
    /// ```
    /// use shiftwork_timed_queue::{KeyedQueue, ManualClock};
    ///
    /// let clock = ManualClock::new();
    /// let queue = KeyedQueue::<u32, ()>::builder().build()?.with_clock(clock.clone());
    /// assert_eq!(queue.now(), clock.now());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn now(&self) -> Instant {
        self.items.clock().now()
    }

    queue_methods! {
        push(key: K; T) -> Ticket,
        push_batch((K, T)),
        pop -> (T, InFlight),
        push_doc: "The ticket [removes](Self::remove) it again.",
        refusals: "A key at its [limit](crate::KeyedQueueBuilder::queued_per_key) gives \
            [`KeyFull`](Reason::KeyFull).",
        example: [
            bounded,
            "KeyedQueue",
            "let (queue, tenant) = (KeyedQueue::builder().bounded(2).build()?, 7);",
            "tenant, ",
            "[(tenant, 'a'), (tenant, 'b')]",
            ".0"
        ],
    }

    /// Gives `key` that many times the share of a key with the default weight, 1. The queue
    /// remembers a key for as long as it has any other weight.
    ///
    /// # Panics
    ///
    /// If `weight` is zero.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_timed_queue::{KeyedQueue, ManualClock};
    ///
    /// let queue = KeyedQueue::builder().build()?.with_clock(ManualClock::new());
    /// queue.set_weight("paid", 3);
    /// queue.push_batch(["free", "paid"].repeat(100).into_iter().map(|plan| (plan, plan)))?;
    /// assert_eq!(queue.iter().take(40).filter(|(plan, _)| *plan == "paid").count(), 30);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn set_weight(&self, key: K, weight: u32) {
        assert!(weight > 0, "a key's weight must be at least 1");
        let key = ItemKey::from(key);
        self.items.update_with(|items, cx| items.set_weight(key, weight, cx));
    }

    /// How many items of `key` are queued. [`tickets`](Self::tickets) has an example.
    pub fn queued<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        let hash = hash_of(key);
        self.items.inspect(|items| items.queued(hash, key))
    }

    /// The tickets of the queued items of `key`, oldest first.
    ///
    /// ```
    /// use shiftwork_timed_queue::KeyedQueue;
    ///
    /// let queue = KeyedQueue::builder().build()?;
    /// queue.push_batch([("acme", 1), ("zenith", 2), ("acme", 3)])?;
    /// let removed = queue.tickets("acme").into_iter().filter_map(|ticket| queue.remove(ticket));
    /// assert_eq!(removed.collect::<Vec<_>>(), [1, 3]);
    /// assert_eq!([queue.queued("acme"), queue.queued("zenith")], [0, 1]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tickets<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Vec<Ticket>
    where
        K: Borrow<Q>,
    {
        let hash = hash_of(key);
        self.items.inspect(|items| items.tickets(hash, key))
    }

    /// Takes out the item that `ticket` names, if it is still queued. [`tickets`](Self::tickets)
    /// has an example.
    pub fn remove(&self, ticket: Ticket) -> Option<T> {
        self.items.remove(ticket)
    }

    /// Whether the queue has been closed. It may still hold items. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.items.is_closed()
    }

    #[inline]
    fn put_async(&self, key: K, item: T) -> PushFuture<'_, Self, Ticket> {
        offer_with(self, (key.into(), item), Wait::DEFAULT, Self::put_entry)
    }

    #[inline]
    fn put(&self, key: K, item: T, wait: Wait) -> Result<Ticket, Refused<T>> {
        self.put_entry((key.into(), item), wait).map_err(|refused| refused.map(|(_, item)| item))
    }

    #[inline]
    fn put_entry(
        &self,
        entry: (ItemKey<K>, T),
        wait: Wait,
    ) -> Result<Ticket, Refused<(ItemKey<K>, T)>> {
        self.items.put_at(None, entry, wait).map(|ticket| ticket.expect("a new item has a ticket"))
    }

    fn put_all(&self, all: Vec<(K, T)>, wait: Wait) -> Result<(), Refused<Vec<(K, T)>>> {
        let hashed = all.into_iter().map(|(key, item)| (key.into(), item)).collect();
        let plain = |(key, item): (ItemKey<K>, T)| Some((key.name?, item));
        let refused = self.items.put_all(hashed, wait);
        refused.map_err(|refused| refused.map(|rest| rest.into_iter().filter_map(plain).collect()))
    }
}

impl<K: Eq + Hash, T> Queue for KeyedQueue<K, T> {
    type Key = ItemKey<K>;
    type Item = T;
    type Output = (T, InFlight);

    #[inline]
    fn offer(&self, key: ItemKey<K>, item: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        self.items.offer(key, item, wait)
    }

    delegate_queue!(self => self.items);

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<ItemKey<K>, T, (T, InFlight)>> {
        Some(self)
    }
}

impl<K: Eq + Hash, T> Backend<ItemKey<K>, T, (T, InFlight)> for KeyedQueue<K, T> {
    #[inline]
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<(T, InFlight)> {
        self.items.next(worker, hooks)
    }

    fn poll_room<'a>(
        &'a self,
        key: &ItemKey<K>,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        self.items.poll_room(key, waiter, waker)
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        self.items.poll_item(waiter, waker)
    }

    fn has_due(&self) -> bool {
        self.items.has_due()
    }

    fn not_before(&self) -> Option<Instant> {
        self.items.not_before()
    }

    fn attach(&self, workers: usize, on_discard: DiscardHook<T>) {
        self.items.attach(workers, on_discard);
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        self.items.begin_shutdown(keep)
    }

    fn max_in_flight(&self) -> Option<usize> {
        self.max_in_flight
    }

    fn resume_key(&self, key: &ItemKey<K>) -> Option<ItemKey<K>> {
        self.items.resume_key(key)
    }

    fn clock(&self) -> AnyClock {
        self.items.clock().clone()
    }
}

queue_traits!([K: Eq + Hash, T] KeyedQueue<K, T>);
