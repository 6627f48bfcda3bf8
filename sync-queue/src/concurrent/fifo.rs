//! The first-in, first-out queue.

use super::block_list::BlockList;
use super::blocking::Blocking;
use super::store::Store;
use crate::future::offer_with;
use crate::wait::capacity::checked_capacity;
use crate::{Backend, PushFuture, Queue, Refused, Ticket, Wait};

/// A first-in, first-out MPMC queue: one for any number of producers and consumers.
///
/// There are no sender and receiver halves: share it by reference or in an `Arc`, and
/// [`close`](Self::close) it when the last item is in.
/// It gives no [tickets](Ticket).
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
#[doc(alias("channel", "mpmc", "mpsc", "SegQueue", "ArrayQueue", "LinkedBlockingQueue"))]
pub struct FifoQueue<T>(Blocking<BlockList<T>>);

impl<T> FifoQueue<T> {
    /// Creates a queue that is never full. It gives memory back as it empties.
    ///
    /// ```
    /// use shiftwork_sync_queue::FifoQueue;
    ///
    /// let queue = FifoQueue::unbounded();
    /// queue.try_push_batch(0..10_000)?;
    /// assert_eq!((queue.len(), queue.capacity()), (10_000, None));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "unbounded_channel")]
    pub fn unbounded() -> Self {
        Self(Blocking::new(BlockList::new(None)))
    }

    /// Creates a queue that is full at `capacity` items, so that producers feel backpressure. It takes
    /// memory as it fills, some 16 KiB at a time, and gives it back as it empties.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Reason};
    ///
    /// let queue = FifoQueue::bounded(1);
    /// queue.push("fits")?;
    /// assert_eq!(queue.try_push("does not").unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("sync_channel", "backpressure"))]
    #[track_caller]
    pub fn bounded(capacity: usize) -> Self {
        Self(Blocking::new(BlockList::new(Some(checked_capacity(capacity)))))
    }

    crate::queue_methods! {
        push(; T) -> (),
        push_batch(T),
        pop -> T,
        push_doc: "This queue gives no [ticket](crate::Ticket).",
        refusals: "",
        example: [
            bounded,
            "FifoQueue",
            "let queue = FifoQueue::bounded(2);",
            "",
            "['a', 'b']",
            ""
        ],
    }

    /// Whether the queue has been closed. It may still hold items. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.0.store.is_closed()
    }

    #[inline]
    fn put_async(&self, item: T) -> PushFuture<'_, Self, ()> {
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
        self.0.put_items(items, wait)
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
