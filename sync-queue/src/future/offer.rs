//! The future that waits for room.

use std::cell::RefCell;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::retry::Retry;
use crate::{Queue, Reason, Refused, Ticket, Wait, Waiter};

type Entry<Q> = (<Q as Queue>::Key, <Q as Queue>::Item);

/// An offer that gives the key back with the item, so that keys need not be `Clone`.
type Put<Q, R> = fn(&Q, Entry<Q>, Wait) -> Result<R, Refused<Entry<Q>>>;

/// The future of `push_async` and [`Queue::offer_async`]. `R` is what an accepted item gives. It
/// needs no runtime, and is `Send` if the key and the item are and the queue is `Sync`.
///
/// # Cancel safety
///
/// The item enters the queue only in the poll that returns `Ok`, and no room is reserved before.
/// Dropping the future drops the item, and passes on a wake-up that it has had.
/// [`into_inner`](Self::into_inner) keeps the item.
///
/// # Panics
///
/// If it is polled after it has completed.
///
/// # Example
///
/// ```
/// use futures_lite::future::block_on;
/// use shiftwork_sync_queue::FifoQueue;
///
/// let queue = FifoQueue::bounded(1);
/// let sum: u32 = std::thread::scope(|s| {
///     let consumer = s.spawn(|| queue.iter().sum());
///     block_on(async {
///         for item in 1..=100 {
///             queue.push_async(item).await.unwrap();
///         }
///     });
///     queue.close();
///     consumer.join().unwrap()
/// });
/// assert_eq!(sum, 5050);
/// ```
#[doc(alias = "SendFut")]
#[must_use = "futures do nothing unless they are polled"]
pub struct PushFuture<'a, Q: Queue + ?Sized, R = Option<Ticket>> {
    queue: &'a Q,
    entry: Option<Entry<Q>>,
    put: Put<Q, R>,
    retry: Retry<'a>,
}

/// Creates the future that offers `entry` by means of `put`.
#[inline]
pub fn offer_with<Q: Queue + ?Sized, R>(
    queue: &Q,
    entry: Entry<Q>,
    wait: Wait,
    put: Put<Q, R>,
) -> PushFuture<'_, Q, R> {
    PushFuture { queue, entry: Some(entry), put, retry: Retry::new(wait) }
}

impl<Q: Queue + ?Sized, R> PushFuture<'_, Q, R> {
    /// Cancels the offer and gives the item back, unless the future has completed.
    ///
    /// ```
    /// use futures_lite::future::{block_on, poll_once};
    /// use shiftwork_sync_queue::FifoQueue;
    ///
    /// let queue = FifoQueue::bounded(1);
    /// queue.push("backlog")?;
    /// let mut push = queue.push_async("waiting");
    /// assert!(block_on(poll_once(&mut push)).is_none());
    /// assert_eq!(push.into_inner(), Some("waiting"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn into_inner(self) -> Option<Q::Item> {
        self.entry.map(|(_, item)| item)
    }
}

/// The key and the item are never pinned.
impl<Q: Queue + ?Sized, R> Unpin for PushFuture<'_, Q, R> {}

const COMPLETED: &str = "a push was polled after it had completed";

impl<'a, Q: Queue + ?Sized, R> Future for PushFuture<'a, Q, R> {
    type Output = Result<R, Refused<Q::Item>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { queue, entry, put, retry } = self.get_mut();
        let (queue, entry, waker) = (*queue, RefCell::new(entry), cx.waker());
        let at_once = if retry.wait.is_admitted() { Wait::ADMITTED } else { Wait::NONE };
        let attempt = || {
            let mut entry = entry.borrow_mut();
            let refused = match put(queue, entry.take().expect(COMPLETED), at_once) {
                Ok(accepted) => return Some(Ok(accepted)),
                Err(refused) => refused,
            };
            let reason = refused.reason();
            **entry = Some(refused.into_inner());
            (!matches!(reason, Reason::Full | Reason::TimedOut)).then_some(Err(reason))
        };
        let poll_room = |waiter: &mut Waiter<'a>| match (queue.backend(), &**entry.borrow()) {
            (Some(backend), Some((key, _))) => backend.poll_room(key, waiter, waker),
            _ => waiter.poll_later(waker),
        };
        retry.poll(waker, attempt, poll_room).map(|end| {
            end.and_then(|end| end).map_err(|reason| {
                let (_, item) = entry.borrow_mut().take().expect(COMPLETED);
                Refused::new(item, reason)
            })
        })
    }
}

impl<Q: Queue + ?Sized, R> fmt::Debug for PushFuture<'_, Q, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PushFuture").finish_non_exhaustive()
    }
}
