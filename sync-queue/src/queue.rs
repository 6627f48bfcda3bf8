//! The contract of a concurrent queue.

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;
use std::time::Duration;

use crate::internal::{Intercept, Keep, ParkHooks};
use crate::{PopError, Refused, Ticket, Wait};

/// A closable queue that many threads share.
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
pub trait Queue {
    /// What an item is offered with: `()`, a priority, a time.
    type Key;
    /// What is queued.
    type Item;
    /// What a consumer gets: the item, perhaps with something more.
    type Output;

    /// Adds an item, waiting for room as `wait` allows. A queue that can [`remove`](Self::remove)
    /// returns the item's ticket.
    fn offer(
        &self,
        key: Self::Key,
        item: Self::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Self::Item>>;

    /// Takes the next item, waiting for one as `wait` allows.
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

    /// Takes out the item that `ticket` names, if it is still queued.
    fn remove(&self, ticket: Ticket) -> Option<Self::Item> {
        let _ = ticket;
        None
    }

    /// Appends at most `max` items that are ready now.
    #[doc(hidden)]
    fn take_ready(&self, into: &mut Vec<Self::Output>, max: usize) {
        into.extend(std::iter::from_fn(|| self.take(Wait::NONE).ok()).take(max));
    }

    /// Tells the queue that the calling thread is worker `index` of its executor, for good.
    #[doc(hidden)]
    fn seat(&self, index: usize) {
        let _ = index;
    }

    /// A worker's `take`: it waits without limit, tells `rest` while it sleeps, and gives `None` at
    /// the end. A queue that overrides this takes nothing while the worker rests, and overrides
    /// `has_due` too.
    #[doc(hidden)]
    fn serve(&self, rest: &dyn ParkHooks) -> Option<Self::Output> {
        if let Ok(output) = self.take(Wait::NONE) {
            return Some(output);
        }
        rest.begin();
        let output = self.take(Wait::DEFAULT);
        rest.end();
        output.ok()
    }

    /// Puts an item where the calling worker has it at hand, if there is such a place and `permit`
    /// then gives something. Otherwise the item comes back. It is tried before each task's `offer`.
    #[doc(hidden)]
    #[inline(always)]
    fn offer_quickly<P>(
        &self,
        item: Self::Item,
        permit: impl FnOnce() -> Option<P>,
    ) -> Result<P, Self::Item>
    where
        Self: Sized,
    {
        let _ = permit;
        Err(item)
    }

    /// An item that the calling worker has at hand, if any. It is tried before each `serve`.
    #[doc(hidden)]
    #[inline]
    fn serve_quickly(&self) -> Option<Self::Output> {
        None
    }

    /// Whether a worker may find an item now. `None` if the queue cannot tell.
    #[doc(hidden)]
    fn has_due(&self) -> Option<bool> {
        None
    }

    /// Gives `intercept` the first look at each item that the queue throws out.
    #[doc(hidden)]
    fn intercept(&self, intercept: Intercept<Self::Item>) {
        drop(intercept);
    }

    /// Throws out, now and from now on, the delayed items that a shutdown does not wait for.
    #[doc(hidden)]
    fn cut_off(&self, keep: Keep) {
        let _ = keep;
    }

    /// How long an executor's submit waits for room in this queue unless told.
    #[doc(hidden)]
    fn max_wait(&self) -> Duration {
        Duration::ZERO
    }

    /// How long an item offered now with `key` would be held back on purpose.
    #[doc(hidden)]
    fn delay(&self, key: &Self::Key) -> Duration {
        let _ = key;
        Duration::ZERO
    }

    /// Drops items that the calling worker pushed last, for as long as they are `spent`.
    #[doc(hidden)]
    fn tidy(&self, spent: fn(&Self::Item) -> bool) {
        let _ = spent;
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

    fn seat(&self, index: usize) {
        (**self).seat(index);
    }

    fn max_wait(&self) -> Duration {
        (**self).max_wait()
    }

    fn delay(&self, key: &Self::Key) -> Duration {
        (**self).delay(key)
    }

    fn tidy(&self, spent: fn(&Self::Item) -> bool) {
        (**self).tidy(spent);
    }
}

/// Pops from a queue, waiting for each item, until the queue is closed and empty.
#[must_use = "iterators are lazy"]
pub struct Iter<'a, Q: ?Sized>(&'a Q);

impl<'a, Q: Queue + ?Sized> Iter<'a, Q> {
    /// Iterates over `queue`.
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
