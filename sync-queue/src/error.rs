//! Why an item did not go in, or none came out.

use std::error::Error;
use std::fmt;

/// Why an item was refused, or discarded after it had been accepted.
///
/// ```
/// use shiftwork_sync_queue::{FifoQueue, Reason};
///
/// let queue = FifoQueue::unbounded();
/// queue.close();
/// let reason = queue.push("late").unwrap_err().reason();
/// assert_eq!((reason, reason.to_string().as_str()), (Reason::Closed, "the queue is closed"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// There was no room, and the caller would not or may not wait.
    Full,
    /// No room appeared within the wait.
    TimedOut,
    /// Load shedding turned it away: the backlog is too deep for work of its importance.
    Shed,
    /// Its deadline has passed or can no longer be met, or it waited too long under controlled delay.
    TooLate,
    /// The queue is closed, or the executor takes no more work.
    Closed,
    /// Its key names a lane that the queue does not have.
    NoSuchLane,
    /// Its executor shut down before it could start.
    Shutdown,
    /// The system had no thread or stack to run it on.
    OutOfResources,
    /// Whoever held it dropped it.
    Dropped,
    /// Its key has as many items queued as one key may.
    KeyFull,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full => "the queue is full",
            Self::TimedOut => "the wait for room timed out",
            Self::Shed => "work of this importance is being shed",
            Self::TooLate => "its deadline cannot be met",
            Self::Closed => "the queue is closed",
            Self::NoSuchLane => "the queue has no such lane",
            Self::Shutdown => "the executor shut down",
            Self::OutOfResources => "there was no thread or stack to run it on",
            Self::Dropped => "it was dropped",
            Self::KeyFull => "its key's queue is full",
        })
    }
}

/// So that `.map_err(|refused| refused.reason())?` serves where the item is not `Sync` or `'static`.
impl Error for Reason {}

/// What a queue or an executor did not accept, and why.
///
/// ```
/// use shiftwork_sync_queue::{FifoQueue, Reason};
///
/// let queue = FifoQueue::bounded(1);
/// queue.push("a")?;
/// let refused = queue.try_push("b").unwrap_err();
/// assert_eq!(refused.reason(), Reason::Full);
/// assert_eq!(refused.into_inner(), "b");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("SendError", "TrySendError", "RejectedExecutionException"))]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Refused<T> {
    item: T,
    reason: Reason,
}

impl<T> Refused<T> {
    /// Creates a refusal, for a queue or an executor of your own. [`map`](Self::map) has an example.
    pub fn new(item: T, reason: Reason) -> Self {
        Self { item, reason }
    }

    /// Why the item was refused. The type has an example.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// Gives the item back. The type has an example.
    pub fn into_inner(self) -> T {
        self.item
    }

    /// Converts the item and keeps the reason.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Reason, Refused};
    ///
    /// let refused = Refused::new(("key", "item"), Reason::Full);
    /// assert_eq!(refused.map(|(_, item)| item), Refused::new("item", Reason::Full));
    /// ```
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Refused<U> {
        Refused::new(convert(self.item), self.reason)
    }
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused: {}", self.reason)
    }
}

impl<T> Error for Refused<T> {}

/// Why a pop gave no item.
///
/// ```
/// use shiftwork_sync_queue::{FifoQueue, PopError};
/// use std::time::Duration;
///
/// let queue = FifoQueue::<u8>::unbounded();
/// assert_eq!(queue.try_pop(), Err(PopError::Empty));
/// assert_eq!(queue.pop_timeout(Duration::ZERO), Err(PopError::TimedOut));
/// queue.close();
/// assert_eq!(queue.pop(), Err(PopError::Closed));
/// ```
#[doc(alias("RecvError", "TryRecvError", "RecvTimeoutError"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PopError {
    /// No item is ready, and the caller would not wait.
    Empty,
    /// No item became ready within the wait.
    TimedOut,
    /// The queue is closed and empty, so none will ever come.
    Closed,
}

impl fmt::Display for PopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "no item is ready",
            Self::TimedOut => "the wait for an item timed out",
            Self::Closed => "the queue is closed and empty",
        })
    }
}

impl Error for PopError {}
