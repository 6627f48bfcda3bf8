//! The first-in, first-out queue.

use super::block_list::BlockList;
use super::blocking::Blocking;
use super::store::Store;
use crate::future::offer_with;
use crate::wait::capacity::checked_capacity;
use crate::{Backend, OfferFuture, Queue, Refused, Ticket, Wait};

/// A first-in, first-out queue for any number of producers and consumers.
///
/// There are no sender and receiver halves: share it by reference or in an `Arc`, and
/// [`close`](Self::close) it when the last item is in.
///
/// ```
/// use shiftwork_sync_queue::FifoQueue;
///
/// let queue = FifoQueue::bounded(16);
/// let sum: u32 = std::thread::scope(|s| {
///     s.spawn(|| {
///         queue.push_batch(1..=100).unwrap();
///         queue.close();
///     });
///     queue.iter().sum()
/// });
/// assert_eq!(sum, 5050);
/// ```
pub struct FifoQueue<T>(Blocking<BlockList<T>>);

impl<T> FifoQueue<T> {
    /// Creates a queue that is never full. It gives memory back as it empties.
    pub fn unbounded() -> Self {
        Self(Blocking::new(BlockList::new(None)))
    }

    /// Creates a queue that is full at `capacity` items. It takes memory as it fills, some 16 KiB at a time,
    /// and gives it back as it empties.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(capacity: usize) -> Self {
        Self(Blocking::new(BlockList::new(Some(checked_capacity(capacity)))))
    }

    crate::push_family!(; T => ());
    crate::batch_family!(T);
    crate::pop_family!(T => T);

    /// Whether the queue has been closed. It may still hold items.
    pub fn is_closed(&self) -> bool {
        self.0.store.is_closed()
    }

    #[inline]
    fn put_async(&self, item: T) -> OfferFuture<'_, Self, ()> {
        offer_with(self, ((), item), Wait::DEFAULT, |queue, ((), item), wait| {
            queue.put(item, wait).map_err(|refused| refused.map(|item| ((), item)))
        })
    }

    #[inline]
    fn put(&self, item: T, wait: Wait) -> Result<(), Refused<T>> {
        self.0.offer((), item, wait).map(drop)
    }

    #[inline]
    fn put_all(&self, items: Vec<T>, wait: Wait) -> Result<(), Refused<Vec<T>>> {
        self.0.put_all(items.into_iter().map(|item| ((), item)).collect(), wait).map_err(
            |refused| refused.map(|rest| rest.into_iter().map(|((), item)| item).collect()),
        )
    }
}

impl<T> Queue for FifoQueue<T> {
    type Key = ();
    type Item = T;
    type Output = T;

    #[inline]
    fn offer(&self, (): (), item: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        self.0.offer((), item, wait)
    }

    crate::delegate_queue!(self => self.0);

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<(), T>> {
        Some(&self.0)
    }
}

crate::queue_traits!([T] FifoQueue<T>);
