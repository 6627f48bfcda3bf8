//! Why a join gave no value.

use std::error::Error;
use std::fmt;

use crate::{Outcome, Panic, Reason};

/// Why a task gave no value.
///
/// ```
/// use shiftwork_scheduler::{JoinError, Task};
///
/// let (task, handle) = Task::with_handle(|| panic!("no disk"));
/// task.run();
/// let Err(JoinError::Panicked(panic)) = handle.join() else { unreachable!() };
/// assert_eq!(panic.message(), Some("no disk"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("ExecutionException", "CancellationException"))]
pub enum JoinError {
    /// It panicked.
    Panicked(Panic),
    /// It was cancelled before it started or, if it is a future, before it was ready.
    Cancelled,
    /// It was discarded before it started or, if it is a future, before it was ready.
    Discarded(Reason),
    /// The task cannot end while the caller waits: the caller is that task, or holds the only worker
    /// or the last place in flight that it could use. The task is left alone.
    /// [`join_unless_stuck`](crate::JoinHandle::join_unless_stuck) finds longer cycles too.
    Deadlock,
    /// The caller is a fiber that may not wait, because it was cancelled or is panicking. The task
    /// is left alone.
    Interrupted,
}

impl JoinError {
    /// The outcome of a task that ended with this error.
    pub(super) fn outcome(&self) -> Outcome {
        match self {
            Self::Panicked(panic) => Outcome::Panicked(panic.clone()),
            Self::Discarded(reason) => Outcome::Discarded(*reason),
            _ => Outcome::Cancelled,
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => write!(f, "the task {panic}"),
            Self::Cancelled => f.write_str("the task was cancelled"),
            Self::Discarded(reason) => write!(f, "the task was discarded: {reason}"),
            Self::Deadlock => {
                f.write_str("this join would deadlock: the task cannot end while the caller waits")
            }
            Self::Interrupted => f.write_str("the joining fiber was cancelled or is panicking"),
        }
    }
}

impl Error for JoinError {}
