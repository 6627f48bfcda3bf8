//! A queue as a stream.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

use super::PopFuture;
use crate::{Queue, Wait};

/// A [`Stream`] that pops from a queue until that is closed and empty. It needs the `stream` feature.
///
/// # Cancel safety
///
/// It holds no item, so dropping it, or the future of its `next`, loses none. Its place in the wait
/// list lasts until it gives an item or is dropped. Until then it may hold one item's wake-up, which
/// other futures go without, so drop a stream that you no longer poll.
///
/// # Example
///
/// ```
/// use futures_lite::{StreamExt, future::block_on};
/// use shiftwork_sync_queue::FifoQueue;
///
/// let queue = FifoQueue::unbounded();
/// queue.push_batch(1..=3)?;
/// queue.close();
/// assert_eq!(block_on(queue.stream().collect::<Vec<_>>()), [1, 2, 3]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "ReceiverStream")]
#[must_use = "streams do nothing unless they are polled"]
pub struct PopStream<'a, Q: ?Sized>(Option<PopFuture<'a, Q>>);

impl<'a, Q: Queue + ?Sized> PopStream<'a, Q> {
    /// Creates a stream over any queue, such as one of your own.
    ///
    /// ```
    /// use futures_lite::{StreamExt, future::block_on};
    /// use shiftwork_sync_queue::{FifoQueue, PopStream, Queue};
    ///
    /// let queue: &dyn Queue<Key = (), Item = u8, Output = u8> = &FifoQueue::unbounded();
    /// queue.close();
    /// assert_eq!(block_on(PopStream::new(queue).next()), None);
    /// ```
    pub fn new(queue: &'a Q) -> Self {
        Self(Some(PopFuture::new(queue, Wait::DEFAULT)))
    }
}

impl<Q: Queue + ?Sized> Stream for PopStream<'_, Q> {
    type Item = Q::Output;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Q::Output>> {
        let Some(take) = &mut self.0 else { return Poll::Ready(None) };
        let item = ready!(Pin::new(take).poll(cx)).ok();
        if item.is_none() {
            self.0 = None;
        }
        Poll::Ready(item)
    }
}

impl<Q: Queue + ?Sized> FusedStream for PopStream<'_, Q> {
    fn is_terminated(&self) -> bool {
        self.0.is_none()
    }
}

impl<Q: ?Sized> fmt::Debug for PopStream<'_, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PopStream").finish_non_exhaustive()
    }
}
