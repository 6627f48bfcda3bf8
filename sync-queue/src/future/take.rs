//! The future that waits for an item.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::retry::Retry;
use crate::{PopError, Queue, Wait, Waiter};

/// The future of `pop_async` and [`Queue::take_async`]. It needs no runtime, and is `Send` if the
/// queue is `Sync`.
///
/// # Cancel safety
///
/// An item leaves the queue only in the poll that returns it. Dropping the future loses none, and
/// passes on a wake-up that it has had.
///
/// # Example
///
/// ```
/// use futures_lite::future::{block_on, poll_once};
/// use shiftwork_sync_queue::{FifoQueue, PopError};
///
/// let queue = FifoQueue::unbounded();
/// block_on(async {
///     let mut abandoned = queue.pop_async();
///     assert_eq!(poll_once(&mut abandoned).await, None);
///     queue.push("kept").unwrap();
///     drop(abandoned);
///
///     queue.close();
///     assert_eq!(queue.pop_async().await, Ok("kept"));
///     assert_eq!(queue.pop_async().await, Err(PopError::Closed));
/// });
/// ```
#[doc(alias = "RecvFut")]
#[must_use = "futures do nothing unless they are polled"]
pub struct PopFuture<'a, Q: ?Sized> {
    queue: &'a Q,
    retry: Retry<'a>,
}

impl<'a, Q: ?Sized> PopFuture<'a, Q> {
    #[inline]
    pub(crate) fn new(queue: &'a Q, wait: Wait) -> Self {
        Self { queue, retry: Retry::new(wait) }
    }
}

impl<'a, Q: Queue + ?Sized> Future for PopFuture<'a, Q> {
    type Output = Result<Q::Output, PopError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let (queue, wait, waker) = (self.queue, self.retry.wait, cx.waker());
        let attempt = || match queue.take(Wait::NONE) {
            Err(PopError::Empty | PopError::TimedOut) => None,
            taken => Some(taken),
        };
        let poll_item = |waiter: &mut Waiter<'a>| match queue.backend() {
            Some(backend) => backend.poll_item(waiter, waker).map(Ok),
            None => waiter.poll_later(waker),
        };
        self.retry.poll(waker, attempt, poll_item).map(|end| end.unwrap_or(Err(wait.no_item())))
    }
}

impl<Q: ?Sized> fmt::Debug for PopFuture<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PopFuture").finish_non_exhaustive()
    }
}
