//! Why an executor could not be built or resized.

use std::error::Error;
use std::{fmt, io};

use super::config::MAX_WORKERS;
use crate::{DeadlineError, KeyedError, Panic};

/// Why an executor could not be built. Any threads that had started have been stopped.
///
/// ```
/// use shiftwork_scheduler::{BuildError, FifoQueue, Scheduler, Task};
///
/// let built = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(0).build_running();
/// assert!(matches!(built, Err(BuildError::Workers(0))));
/// ```
#[derive(Debug)]
#[non_exhaustive]
#[doc(alias = "ThreadPoolBuildError")]
pub enum BuildError {
    /// `workers` was given this number, which is more than 65,536, or zero with no `max_workers`.
    Workers(usize),
    /// `name` contains a NUL, which a thread's name cannot.
    NulInName,
    /// `bounded` was given a capacity of zero.
    ZeroCapacity,
    /// `max_in_flight` was given zero.
    ZeroInFlight,
    /// The settings of a deadline queue do not fit together.
    Deadline(DeadlineError),
    /// The settings for keys are out of range or do not fit together.
    Keyed(KeyedError),
    /// The system would not start a thread.
    Spawn(io::Error),
    /// The start hook, or the closure that makes a worker's logic, panicked.
    Panicked(Panic),
    /// `max_workers` was given this number, which is zero, less than `workers` or more than 65,536.
    MaxWorkers(usize),
}

impl From<DeadlineError> for BuildError {
    fn from(error: DeadlineError) -> Self {
        match error {
            DeadlineError::ZeroCapacity => Self::ZeroCapacity,
            DeadlineError::ZeroInFlight => Self::ZeroInFlight,
            other => Self::Deadline(other),
        }
    }
}

impl From<KeyedError> for BuildError {
    fn from(error: KeyedError) -> Self {
        match error {
            KeyedError::ZeroCapacity => Self::ZeroCapacity,
            KeyedError::ZeroInFlight => Self::ZeroInFlight,
            other => Self::Keyed(other),
        }
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workers(count) => {
                write!(f, "`workers` must be from 1 to {MAX_WORKERS}, not {count}")
            }
            Self::MaxWorkers(count) => write!(
                f,
                "`max_workers` must be from 1 to {MAX_WORKERS} and at least `workers`, not {count}"
            ),
            Self::NulInName => f.write_str("`name` must not contain a NUL"),
            Self::ZeroCapacity => DeadlineError::ZeroCapacity.fmt(f),
            Self::ZeroInFlight => DeadlineError::ZeroInFlight.fmt(f),
            Self::Deadline(error) => error.fmt(f),
            Self::Keyed(error) => error.fmt(f),
            Self::Spawn(error) => write!(f, "a worker thread could not be started: {error}"),
            Self::Panicked(panic) => write!(f, "a worker's start-up {panic}"),
        }
    }
}

impl Error for BuildError {}

/// Why [`set_workers`](crate::Scheduler::set_workers) failed. The executor carries on as it was,
/// except after [`Spawn`](Self::Spawn).
///
/// ```
/// use shiftwork_scheduler::{FifoQueue, ResizeError, Scheduler, Task};
///
/// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(2).build_running()?;
/// assert!(matches!(pool.set_workers(3), Err(ResizeError::OutOfRange { max: 2, .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum ResizeError {
    /// The number is not one that the executor was built for.
    #[non_exhaustive]
    OutOfRange {
        /// The number that was asked for.
        workers: usize,
        /// Zero if the builder was given `max_workers`, and otherwise one.
        min: usize,
        /// The builder's `max_workers`, or else its `workers`.
        max: usize,
    },
    /// The executor has no threads, or has logic of your own and was built with no `max_workers`.
    NotResizable,
    /// The executor has shut down.
    Closed,
    /// The system would not start a thread. The executor carries on with those that it has.
    Spawn(io::Error),
}

impl fmt::Display for ResizeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange { workers, min, max } => write!(
                f,
                "this executor was built for {min} to {max} workers, not {workers}: see `max_workers`"
            ),
            Self::NotResizable => f.write_str(
                "this executor needs threads of its own and `max_workers` to be resized",
            ),
            Self::Closed => f.write_str("the executor has shut down"),
            Self::Spawn(error) => write!(f, "a worker thread could not be started: {error}"),
        }
    }
}

impl Error for ResizeError {}
