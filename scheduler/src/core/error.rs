//! Why an executor could not be built.

use std::error::Error;
use std::{fmt, io};

use crate::{DeadlineError, KeyedError, Panic};

pub(super) const MAX_WORKERS: usize = 1 << 16;

/// Why an executor could not be built. Any threads that had started have been stopped.
#[derive(Debug)]
#[non_exhaustive]
pub enum BuildError {
    /// `workers` was given this number, which is zero or more than 65,536.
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
