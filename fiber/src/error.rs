//! Why a wait, a send, a spawn, a group or a loop failed.

use std::error::Error;
use std::{fmt, io};

use shiftwork_scheduler::Panic;

/// Why a fiber did not get what it waited for.
///
/// Any call that may suspend can fail with the first four. As an [`io::Error`] it keeps the kinds
/// `TimedOut` and `WouldBlock`, and is never `Interrupted`, which std's helpers would retry.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{self as fiber, WaitError};
/// use std::io;
///
/// assert_eq!(fiber::yield_now(), Err(WaitError::NotInFiber));
///
/// // A socket's failed wait is inside its `io::Error`.
/// let error = io::Error::from(WaitError::Cancelled);
/// assert_eq!(error.downcast().ok(), Some(WaitError::Cancelled));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitError {
    /// The calling fiber has been [cancelled](crate::Fiber::cancel), and should return. It can still
    /// wait inside a [`shield`](crate::shield()).
    Cancelled,
    /// The caller is not a fiber.
    NotInFiber,
    /// The thread is unwinding from a panic, during which no other fiber may run.
    Panicking,
    /// The wait could never end: the fiber waits for itself, or all fibers wait for each other.
    Deadlock,
    /// The timeout passed.
    TimedOut,
    /// A `try_` call would have had to wait.
    WouldBlock,
    /// The other end of the channel is gone.
    Closed,
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cancelled => "the waiting fiber was cancelled",
            Self::NotInFiber => "only a fiber can wait here, and the caller is not one",
            Self::Panicking => "a fiber cannot suspend during a panic",
            Self::Deadlock => "deadlock: nothing is left that could end this wait",
            Self::TimedOut => "the wait timed out",
            Self::WouldBlock => "the call would have to wait",
            Self::Closed => "the channel is closed",
        })
    }
}

impl Error for WaitError {}

impl From<WaitError> for io::Error {
    fn from(error: WaitError) -> Self {
        let kind = match error {
            WaitError::TimedOut => io::ErrorKind::TimedOut,
            WaitError::WouldBlock => io::ErrorKind::WouldBlock,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

/// An item that a channel did not take, and why.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{WaitError, channel};
///
/// let (sender, _) = channel(1);
/// let error = sender.try_send("job").unwrap_err();
/// assert_eq!(error.reason(), WaitError::Closed);
/// assert_eq!(error.into_inner(), "job");
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T> {
    item: T,
    reason: WaitError,
}

impl<T> SendError<T> {
    pub(crate) fn new(item: T, reason: WaitError) -> Self {
        Self { item, reason }
    }

    /// Returns why the item was not sent.
    #[must_use]
    pub fn reason(&self) -> WaitError {
        self.reason
    }

    /// Returns the item.
    #[must_use]
    pub fn into_inner(self) -> T {
        self.item
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError").field("reason", &self.reason).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not sent: {}", self.reason)
    }
}

impl<T> Error for SendError<T> {}

/// Drops the item, so that `?` works in a function that also waits.
impl<T> From<SendError<T>> for WaitError {
    fn from(error: SendError<T>) -> Self {
        error.reason
    }
}

/// Drops the item, and converts the [`WaitError`].
impl<T> From<SendError<T>> for io::Error {
    fn from(error: SendError<T>) -> Self {
        error.reason.into()
    }
}

/// Why a fiber was not spawned. Its closure has been dropped.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{self as fiber, SpawnError};
///
/// assert_eq!(fiber::spawn(|| ()).unwrap_err(), SpawnError::NotInFiber);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpawnError {
    /// The caller is not a fiber.
    NotInFiber,
    /// The loop has cancelled all its fibers, and only waits for them to end.
    Closed,
    /// The kernel has no guard regions, so each stack takes two mappings, and too few are left.
    #[non_exhaustive]
    MappingLimit {
        /// The value of `vm.max_map_count`.
        limit: usize,
    },
    /// The system refused the memory for a stack.
    #[non_exhaustive]
    NoStack {
        /// The size of the stack in bytes.
        size: usize,
    },
    /// The [`Group`](crate::Group) has been cancelled, or one of its fibers has failed.
    GroupCancelled,
}

impl fmt::Display for SpawnError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInFiber => {
                f.write_str("only a fiber can spawn one, and the caller is not one")
            }
            Self::Closed => f.write_str("the loop is ending, and starts no more fibers"),
            Self::MappingLimit { limit } => write!(
                f,
                "no more fiber stacks can be mapped: each takes two of the {limit} mappings that \
                 vm.max_map_count allows"
            ),
            Self::NoStack { size } => write!(
                f,
                "a fiber stack of {size} bytes cannot be mapped: the process is at its limit of \
                 address space (ulimit -v), memory or mappings"
            ),
            Self::GroupCancelled => {
                f.write_str("the group has been cancelled, and starts no more fibers")
            }
        }
    }
}

impl Error for SpawnError {}

impl From<SpawnError> for io::Error {
    fn from(error: SpawnError) -> Self {
        Self::other(error)
    }
}

/// Why joining a [`Group`](crate::Group) gave no values.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Group, GroupError};
///
/// let main = || {
///     let group = Group::<(), ()>::new();
///     group.spawn(|| panic!("out of cheese")).unwrap();
///     assert!(matches!(group.join(), Err(GroupError::Panicked(_))));
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupError<E> {
    /// A fiber returned this error.
    Failed(E),
    /// A fiber panicked.
    Panicked(Panic),
    /// A fiber was cancelled before it started.
    Cancelled,
    /// The caller could not wait, or its timeout passed. The fibers run on.
    Wait(WaitError),
}

impl<E: fmt::Display> fmt::Display for GroupError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => write!(f, "a fiber of the group failed: {error}"),
            Self::Panicked(panic) => write!(f, "a fiber of the group {panic}"),
            Self::Cancelled => f.write_str("a fiber of the group was cancelled before it started"),
            Self::Wait(error) => error.fmt(f),
        }
    }
}

/// `E` need not be an [`Error`] itself, so `?` also works with a `String` or a `Box<dyn Error>`.
impl<E: fmt::Debug + fmt::Display> Error for GroupError<E> {}

/// Gives a fiber's own error as it is, and converts a [`WaitError`]. The rest are `Other`.
impl From<GroupError<io::Error>> for io::Error {
    fn from(error: GroupError<io::Error>) -> Self {
        match error {
            GroupError::Failed(error) => error,
            GroupError::Wait(error) => error.into(),
            GroupError::Panicked(_) | GroupError::Cancelled => Self::other(error),
        }
    }
}

/// Why a loop did not start.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{self as fiber, RunError};
///
/// // SAFETY: no fiber suspends.
/// let inner = unsafe { fiber::run(|| fiber::run(|| ())) }.unwrap();
/// assert!(matches!(inner, Err(RunError::Nested)));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum RunError {
    /// This thread runs a loop already.
    Nested,
    /// The [slice](crate::EventLoop::slice) is shorter than a millisecond.
    SliceTooShort,
    /// There is no stack for the first fiber.
    Spawn(SpawnError),
    /// The system refused a descriptor for polling, or the watchdog's thread.
    Io(io::Error),
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("cannot start a fiber loop: ")?;
        match self {
            Self::Nested => f.write_str("this thread runs one already"),
            Self::SliceTooShort => f.write_str("`slice` must be at least a millisecond"),
            Self::Spawn(error) => error.fmt(f),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl Error for RunError {}

/// A slice that is too short is `InvalidInput`, the system's refusal keeps its kind, and the rest
/// are `Other`.
impl From<RunError> for io::Error {
    fn from(error: RunError) -> Self {
        let kind = match &error {
            RunError::SliceTooShort => io::ErrorKind::InvalidInput,
            RunError::Io(cause) => cause.kind(),
            RunError::Nested | RunError::Spawn(_) => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
