//! The blocking priority queue.

use std::task::{Poll, Waker};

use super::sync_queue::SyncQueue;
use crate::future::offer_with;
use crate::{
    Backend, DiscardHook, KeepTimers, ParkHooks, PopError, Priority, PushFuture, Queue, Reason,
    Refused, Ticket, Wait, Waiter,
};

/// A queue that gives the item with the greatest key first, and equal keys in arrival order.
///
/// For least first, wrap the keys in [`Reverse`](std::cmp::Reverse). A key's `Ord` runs under the
/// queue's lock. If it panics, an item that was being pushed is dropped and all the others stay.
///
/// It gives no [tickets](Ticket). [`set_key`](Self::set_key) finds an item by searching.
///
/// ```
/// use shiftwork_sync_queue::PriorityQueue;
///
/// let queue = PriorityQueue::unbounded();
/// queue.push(1, "later")?;
/// queue.push(9, "first")?;
/// queue.push(9, "second")?;
///
/// assert_eq!(queue.peek_key(), Some(9));
/// assert_eq!(queue.pop()?, "first");
/// assert_eq!(queue.pop_with_key()?, (9, "second"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("PriorityBlockingQueue", "BinaryHeap"))]
pub struct PriorityQueue<K: Ord, T>(SyncQueue<Priority<K, T>>);

impl<K: Ord, T> PriorityQueue<K, T> {
    /// Creates a queue that is never full. The type has an example.
    pub fn unbounded() -> Self {
        Self(SyncQueue::default())
    }

    /// Creates a queue that is full at `capacity` items. Nothing is allocated for them in advance.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{PriorityQueue, Reason};
    ///
    /// let queue = PriorityQueue::bounded(1);
    /// queue.push(1, "fits")?;
    /// assert_eq!(queue.try_push(9, "does not").unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn bounded(capacity: usize) -> Self {
        Self(SyncQueue::bounded(Priority::new(), capacity))
    }

    crate::queue_methods! {
        push(key: K; T) -> (),
        push_batch((K, T)),
        pop -> T,
        push_doc: "This queue gives no [ticket](crate::Ticket).",
        refusals: "",
        example: [
            bounded,
            "PriorityQueue",
            "let (queue, priority) = (PriorityQueue::bounded(2), 9);",
            "priority, ",
            "[(priority, 'a'), (priority, 'b')]",
            ""
        ],
    }

    /// Takes the next item with its key, waiting for one. The type has an example.
    ///
    /// # Errors
    ///
    /// As [`pop`](Self::pop).
    #[inline]
    pub fn pop_with_key(&self) -> Result<(K, T), PopError> {
        self.0.pop()
    }

    /// Takes the next item with its key, if there is one now.
    ///
    /// # Errors
    ///
    /// As [`try_pop`](Self::try_pop).
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::PriorityQueue;
    /// use std::cmp::Reverse;
    ///
    /// let cheapest = PriorityQueue::unbounded();
    /// cheapest.push_batch([(Reverse(30), "train"), (Reverse(10), "bus")])?;
    /// assert_eq!(cheapest.try_pop_with_key()?, (Reverse(10), "bus"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn try_pop_with_key(&self) -> Result<(K, T), PopError> {
        self.0.try_pop()
    }

    /// A copy of the greatest key, made under the queue's lock. The type has an example.
    pub fn peek_key(&self) -> Option<K>
    where
        K: Clone,
    {
        self.0.update(|order| order.peek().map(|(key, _)| key.clone()))
    }

    /// Copies of the key and the item that leave next, made under the queue's lock.
    ///
    /// ```
    /// use shiftwork_sync_queue::PriorityQueue;
    ///
    /// let queue = PriorityQueue::unbounded();
    /// queue.push_batch([(1, "report"), (5, "mail")])?;
    /// assert_eq!((queue.peek(), queue.len()), (Some((5, "mail")), 2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn peek(&self) -> Option<(K, T)>
    where
        K: Clone,
        T: Clone,
    {
        self.0.update(|order| order.peek().map(|(key, item)| (key.clone(), item.clone())))
    }

    /// Gives `key` to one item that `matches`, and says whether there was one. The item keeps its
    /// place by arrival among equal keys.
    ///
    /// It searches the queue, in a time linear in its length, so that a push needs no index.
    /// `matches` runs under the queue's lock, so it must not block or use the queue.
    ///
    /// ```
    /// use shiftwork_sync_queue::PriorityQueue;
    ///
    /// let queue = PriorityQueue::unbounded();
    /// queue.push(1, "report")?;
    /// queue.push(5, "mail")?;
    /// assert!(queue.set_key(|&job| job == "report", 9));
    /// assert_eq!(queue.pop_with_key()?, (9, "report"));
    /// assert!(!queue.set_key(|&job| job == "report", 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "change_priority")]
    pub fn set_key(&self, matches: impl Fn(&T) -> bool, key: K) -> bool {
        // Whichever key is left over is dropped out here, after unlocking.
        let mut key = Some(key);
        self.0.update_with(|order, cx| order.swap_key(&matches, &mut key, cx))
    }

    /// Whether the queue has been closed. It may still hold items. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    #[inline]
    fn put_async(&self, key: K, item: T) -> PushFuture<'_, Self, ()> {
        offer_with(self, (key, item), Wait::DEFAULT, |queue, entry, wait| {
            queue.0.put_at(None, entry, wait).map(drop)
        })
    }

    #[inline]
    fn put(&self, key: K, item: T, wait: Wait) -> Result<(), Refused<T>> {
        self.0.offer(key, item, wait).map(drop)
    }

    fn put_all(&self, entries: Vec<(K, T)>, wait: Wait) -> Result<(), Refused<Vec<(K, T)>>> {
        self.0.put_all(entries, wait)
    }
}

impl<K: Ord, T> Queue for PriorityQueue<K, T> {
    type Key = K;
    type Item = T;
    type Output = T;

    #[inline]
    fn offer(&self, key: K, item: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        self.0.offer(key, item, wait)
    }

    crate::delegate_queue!(self => self.0, |(_, item)| item);

    fn drain(&self) -> Vec<T> {
        // The keys are dropped out here, after unlocking.
        self.0.update(Priority::take_all).collect()
    }

    fn take_ready(&self, into: &mut Vec<T>, max: usize) {
        // A key's destructor waits until the queue is unlocked.
        let mut keys = Vec::new();
        self.0.0.take_ready(into, max, |(key, item)| {
            keys.extend(std::mem::needs_drop::<K>().then_some(key));
            item
        });
    }

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<K, T>> {
        Some(self)
    }
}

impl<K: Ord, T> Backend<K, T> for PriorityQueue<K, T> {
    #[inline]
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<T> {
        self.0.next(worker, hooks).map(|(_, item)| item)
    }

    fn poll_room<'a>(
        &'a self,
        key: &K,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        self.0.poll_room(key, waiter, waker)
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        self.0.poll_item(waiter, waker)
    }

    fn has_due(&self) -> bool {
        self.0.has_due()
    }

    fn attach(&self, workers: usize, on_discard: DiscardHook<T>) {
        self.0.attach(workers, on_discard);
    }

    fn purge(&self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
        self.0.update(|order| order.take_dead(is_dead)).collect()
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        self.0.begin_shutdown(keep)
    }
}

crate::queue_traits!([K: Ord, T] PriorityQueue<K, T>);
