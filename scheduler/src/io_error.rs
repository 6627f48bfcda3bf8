//! This crate's errors as [`io::Error`]s.

use std::io::{self, ErrorKind};

use crate::{BuildError, JoinError, JoinTimeoutError, Panic, PeriodicError, Reason, ResizeError};

/// A bad setting is `InvalidInput`, a thread that did not start keeps the system's kind, and a
/// panic is `Other`.
impl From<BuildError> for io::Error {
    fn from(error: BuildError) -> Self {
        let kind = match &error {
            BuildError::Spawn(cause) => cause.kind(),
            BuildError::Panicked(_) => ErrorKind::Other,
            _ => ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

/// A thread that did not start keeps the system's kind, a closed executor has that of
/// [`Reason::Closed`], and the rest are `InvalidInput`.
impl From<ResizeError> for io::Error {
    fn from(error: ResizeError) -> Self {
        let kind = match &error {
            ResizeError::Spawn(cause) => cause.kind(),
            ResizeError::Closed => Self::from(Reason::Closed).kind(),
            ResizeError::OutOfRange { .. } | ResizeError::NotResizable => ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

/// A discard has the kind of its [`Reason`], a deadlock is `Deadlock`, and the rest
/// are `Other`. It is never `Interrupted`, which std's helpers would retry.
///
/// ```
/// use shiftwork_scheduler::{Reason, Task};
/// use std::io;
///
/// let (task, handle) = Task::with_handle(|| 42);
/// task.discard(Reason::TooLate);
/// assert_eq!(io::Error::from(handle.join().unwrap_err()).kind(), io::ErrorKind::TimedOut);
/// ```
impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        let kind = match error {
            JoinError::Discarded(reason) => Self::from(reason).kind(),
            JoinError::Deadlock => ErrorKind::Deadlock,
            JoinError::Panicked(_) | JoinError::Cancelled | JoinError::Interrupted => {
                ErrorKind::Other
            }
        };
        Self::new(kind, error)
    }
}

/// The kind is `TimedOut`.
impl From<JoinTimeoutError> for io::Error {
    fn from(error: JoinTimeoutError) -> Self {
        Self::new(ErrorKind::TimedOut, error)
    }
}

/// The kind is `Other`.
impl From<Panic> for io::Error {
    fn from(panic: Panic) -> Self {
        Self::other(panic)
    }
}

/// A zero period is `InvalidInput`. A refusal drops the task, and converts the
/// [`Reason`].
impl From<PeriodicError> for io::Error {
    fn from(error: PeriodicError) -> Self {
        match error {
            PeriodicError::ZeroPeriod => Self::new(ErrorKind::InvalidInput, error.to_string()),
            PeriodicError::Refused(refused) => refused.into(),
        }
    }
}
