//! This crate's errors as [`io::Error`]s.

use std::io::{self, ErrorKind};

use crate::{LaneError, PopError, Reason, Refused};

/// The error holds the reason, for [`downcast`](io::Error::downcast).
///
/// | reason | kind |
/// |---|---|
/// | `Full`, `KeyFull` | `WouldBlock` |
/// | `TimedOut`, `TooLate` | `TimedOut` |
/// | `Shed` | `ResourceBusy` |
/// | `Closed`, `Shutdown` | `BrokenPipe` |
/// | `NoSuchLane` | `InvalidInput` |
/// | `OutOfResources` | `OutOfMemory` |
/// | `Dropped` | `Other` |
impl From<Reason> for io::Error {
    fn from(reason: Reason) -> Self {
        let kind = match reason {
            Reason::Full | Reason::KeyFull => ErrorKind::WouldBlock,
            Reason::TimedOut | Reason::TooLate => ErrorKind::TimedOut,
            Reason::Shed => ErrorKind::ResourceBusy,
            Reason::Closed | Reason::Shutdown => ErrorKind::BrokenPipe,
            Reason::NoSuchLane => ErrorKind::InvalidInput,
            Reason::OutOfResources => ErrorKind::OutOfMemory,
            Reason::Dropped => ErrorKind::Other,
        };
        Self::new(kind, reason)
    }
}

/// Drops the item, and converts the [`Reason`].
///
/// ```
/// use shiftwork_sync_queue::FifoQueue;
/// use std::io;
///
/// let queue = FifoQueue::bounded(1);
/// let send = |line| -> io::Result<()> { Ok(queue.try_push(line)?) };
/// assert!(send("a").is_ok());
/// assert_eq!(send("b").unwrap_err().kind(), io::ErrorKind::WouldBlock);
/// ```
impl<T> From<Refused<T>> for io::Error {
    fn from(refused: Refused<T>) -> Self {
        refused.reason().into()
    }
}

/// The kinds are `WouldBlock`, `TimedOut` and, for a closed queue, `BrokenPipe`.
impl From<PopError> for io::Error {
    fn from(error: PopError) -> Self {
        let kind = match error {
            PopError::Empty => ErrorKind::WouldBlock,
            PopError::TimedOut => ErrorKind::TimedOut,
            PopError::Closed => ErrorKind::BrokenPipe,
        };
        Self::new(kind, error)
    }
}

/// The kind is `InvalidInput`.
impl From<LaneError> for io::Error {
    fn from(error: LaneError) -> Self {
        Self::new(ErrorKind::InvalidInput, error)
    }
}
