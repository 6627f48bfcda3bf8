//! The contract of a concurrent queue.

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

use crate::backend::Backend;
use crate::clock::Clock;
use crate::error::{PopError, Refused};
use crate::future::{PopFuture, PushFuture, offer_with};
use crate::ticket::Ticket;
use crate::wait::Wait;

/// A closable MPMC queue: any number of threads may add and take items.
///
/// Shiftwork's queues have `push`, `pop` and their kin as methods of their own, so this trait is
/// only for generic code and for queues of your own. If all you want is another order, a
/// [`Discipline`](crate::Discipline) is far less to write.
///
/// # Contract
///
/// - Every accepted item leaves exactly once. A refused item is given back.
/// - A call fails only after its [`Wait`] has run out, never for mere contention. If an item is
///   ready, [`take`](Self::take) gives it whatever the wait.
/// - Once [`close`](Self::close) has returned, every offer is refused as [closed](crate::Reason::Closed), and
///   so are those that were waiting for room.
/// - `take` says [`PopError::Closed`] only when the queue is closed *and* empty, and then every
///   waiting consumer says so. An offer that races with `close` is either refused or found by a
///   consumer.
///
/// # Example
///
/// ```
/// use shiftwork_sync_queue::{FifoQueue, PriorityQueue, Queue, Wait};
///
/// fn round_trip<Q: Queue<Item = u8, Output = u8>>(queue: &Q, key: Q::Key) -> u8 {
///     queue.offer(key, 7, Wait::NONE).unwrap();
///     queue.take(Wait::NONE).unwrap()
/// }
/// assert_eq!(round_trip(&FifoQueue::unbounded(), ()), 7);
/// assert_eq!(round_trip(&PriorityQueue::unbounded(), "urgent"), 7);
/// ```
#[doc(alias = "BlockingQueue")]
pub trait Queue {
    /// What an item is offered with: `()`, a priority, a time.
    type Key;
    /// What is queued.
    type Item;
    /// What a consumer gets: the item, perhaps with something more.
    type Output;

    /// Adds an item, waiting for room as `wait` allows. A queue that can [`remove`](Self::remove)
    /// returns the item's [`Ticket`].
    ///
    /// # Errors
    ///
    /// Gives the item back with the reason: [`wait.no_room()`](Wait::no_room),
    /// [`Closed`](crate::Reason::Closed), or one of the queue's own.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Queue, Reason, Wait};
    ///
    /// let queue = FifoQueue::bounded(1);
    /// assert_eq!(queue.offer((), "fits", Wait::NONE), Ok(None));
    /// assert_eq!(queue.offer((), "does not", Wait::NONE).unwrap_err().reason(), Reason::Full);
    /// ```
    fn offer(
        &self,
        key: Self::Key,
        item: Self::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Self::Item>>;

    /// Takes the next item, waiting for one as `wait` allows.
    ///
    /// # Errors
    ///
    /// [`Closed`](PopError::Closed) once the queue is closed and empty, and otherwise
    /// [`wait.no_item()`](Wait::no_item).
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, PopError, Queue, Wait};
    ///
    /// let queue = FifoQueue::<u8>::unbounded();
    /// assert_eq!(queue.take(Wait::NONE), Err(PopError::Empty));
    /// queue.close();
    /// assert_eq!(queue.take(Wait::DEFAULT), Err(PopError::Closed));
    /// ```
    fn take(&self, wait: Wait) -> Result<Self::Output, PopError>;

    /// Refuses all further items and wakes every waiter. The items inside still come out.
    fn close(&self);

    /// Takes out every item now, ready or not.
    fn drain(&self) -> Vec<Self::Item>;

    /// How many items it holds, ready or not.
    fn len(&self) -> usize;

    /// Whether it holds no item.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many items fill it, if it is bounded.
    fn capacity(&self) -> Option<usize> {
        None
    }

    /// Takes out the item that `ticket` names, if it is still queued. [`Ticket`] says which queues
    /// can, and has an example.
    fn remove(&self, ticket: Ticket) -> Option<Self::Item> {
        let _ = ticket;
        None
    }

    /// Appends at most `max` items that are ready now. A queue overrides it if a batch is cheaper.
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Queue};
    ///
    /// let (queue, mut batch) = (FifoQueue::unbounded(), Vec::new());
    /// queue.push_batch(1..=5)?;
    /// queue.take_ready(&mut batch, 3);
    /// assert_eq!(batch, [1, 2, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn take_ready(&self, into: &mut Vec<Self::Output>, max: usize) {
        into.extend(std::iter::from_fn(|| self.take(Wait::NONE).ok()).take(max));
    }

    /// As [`offer`](Self::offer), but awaits room. [`Wait::DEFAULT`] is no limit here, whatever the
    /// queue. Dropping the future drops the item, and loses no room and no wake-up.
    ///
    /// The future makes offers that do not wait, each with a clone of `key`. Between them it waits in
    /// [`Backend::poll_room`], or for about a millisecond if the queue has no backend.
    ///
    /// ```
    /// use futures_lite::future::block_on;
    /// use shiftwork_sync_queue::{FifoQueue, Queue, Reason, Wait};
    /// use std::time::Duration;
    ///
    /// let (queue, wait) = (FifoQueue::bounded(1), Wait::at_most(Duration::from_millis(2)));
    /// block_on(queue.offer_async((), "fits", wait))?;
    /// let refused = block_on(queue.offer_async((), "does not", wait)).unwrap_err();
    /// assert_eq!(refused.reason(), Reason::TimedOut);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn offer_async(&self, key: Self::Key, item: Self::Item, wait: Wait) -> PushFuture<'_, Self>
    where
        Self: Sized,
        Self::Key: Clone,
    {
        let key = match self.backend() {
            Some(backend) => backend.key_as_of(key, backend.clock().now()),
            None => key,
        };
        offer_with(self, (key, item), wait, |queue, (key, item), wait| {
            queue.offer(key.clone(), item, wait).map_err(|refused| refused.map(|item| (key, item)))
        })
    }

    /// As [`take`](Self::take), but awaits an item. Dropping the future loses no item and no wake-up.
    ///
    /// The future makes takes that do not wait. Between them it waits in [`Backend::poll_item`], or
    /// for about a millisecond if the queue has no backend.
    ///
    /// ```
    /// use futures_lite::future::block_on;
    /// use shiftwork_sync_queue::{FifoQueue, PopError, Queue, Wait};
    /// use std::time::Duration;
    ///
    /// let (queue, wait) = (FifoQueue::unbounded(), Wait::at_most(Duration::from_millis(2)));
    /// queue.push("ready")?;
    /// assert_eq!(block_on(queue.take_async(wait)), Ok("ready"));
    /// assert_eq!(block_on(queue.take_async(wait)), Err(PopError::TimedOut));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    fn take_async(&self, wait: Wait) -> PopFuture<'_, Self>
    where
        Self: Sized,
    {
        PopFuture::new(self, wait)
    }

    /// What an executor needs beyond the methods above. A wrapper forwards this too: see [`Backend`].
    ///
    /// An executor works without it, and its counts stay exact. But it is slower, it takes every
    /// queued item to be due, and its shutdown waits for timers and for submits that wait in the queue.
    #[inline]
    fn backend(&self) -> Option<&dyn Backend<Self::Key, Self::Item, Self::Output>> {
        None
    }
}

/// A shared queue is a queue, so that an executor and its workers' logic can both hold it.
impl<Q: Queue + ?Sized> Queue for Arc<Q> {
    type Key = Q::Key;
    type Item = Q::Item;
    type Output = Q::Output;

    #[inline]
    fn offer(
        &self,
        key: Q::Key,
        item: Q::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Q::Item>> {
        (**self).offer(key, item, wait)
    }

    crate::delegate_queue!(self => **self);

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<Q::Key, Q::Item, Q::Output>> {
        (**self).backend()
    }
}

/// Waits for one item and appends it, with others that are ready.
///
/// # Errors
///
/// As [`Queue::take`].
#[inline]
pub fn take_batch<Q: Queue>(
    queue: &Q,
    into: &mut Vec<Q::Output>,
    max: usize,
    wait: Wait,
) -> Result<usize, PopError> {
    let before = into.len();
    if max > 0 {
        into.push(queue.take(wait)?);
        queue.take_ready(into, max - 1);
    }
    Ok(into.len() - before)
}

/// Pops from a queue, waiting for each item, until the queue is closed and empty.
///
/// ```
/// use shiftwork_sync_queue::FifoQueue;
///
/// let queue = FifoQueue::unbounded();
/// queue.push_batch(1..=3)?;
/// queue.close();
/// assert_eq!(queue.iter().sum::<u32>(), 6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "iterators are lazy"]
pub struct Iter<'a, Q: ?Sized>(&'a Q);

impl<'a, Q: Queue + ?Sized> Iter<'a, Q> {
    /// Creates an iterator over any queue, such as one of your own.
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Iter, Queue, Wait};
    ///
    /// let queue: &dyn Queue<Key = (), Item = u8, Output = u8> = &FifoQueue::unbounded();
    /// queue.offer((), 7, Wait::NONE)?;
    /// assert_eq!(Iter::new(queue).next(), Some(7));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new(queue: &'a Q) -> Self {
        Self(queue)
    }
}

impl<Q: Queue + ?Sized> Iterator for Iter<'_, Q> {
    type Item = Q::Output;

    #[inline]
    fn next(&mut self) -> Option<Q::Output> {
        self.0.take(Wait::DEFAULT).ok()
    }
}

impl<Q: Queue + ?Sized> FusedIterator for Iter<'_, Q> {}

impl<Q: ?Sized> fmt::Debug for Iter<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter").finish_non_exhaustive()
    }
}
