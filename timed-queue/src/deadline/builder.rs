//! The settings of a deadline queue.

use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use crate::{DeadlineQueue, Due, EarliestDeadline, Importance, Late, SyncQueue};

/// The settings of a [`DeadlineQueue`], from [`DeadlineQueue::builder`].
#[must_use]
pub struct DeadlineQueueBuilder<T> {
    late: Late,
    bound: Option<(usize, Duration)>,
    shed_at: [Option<usize>; 3],
    default_due: Due,
    items: PhantomData<fn() -> T>,
}

impl<T> DeadlineQueueBuilder<T> {
    pub(super) fn new(late: Late) -> Self {
        Self { late, bound: None, shed_at: [None; 3], default_due: Due::NEVER, items: PhantomData }
    }

    /// Makes the queue full at `capacity` jobs. A `push` then waits for room for at most `max_wait`
    /// of real time, and no push waits past the job's deadline.
    pub fn bounded(mut self, capacity: usize, max_wait: Duration) -> Self {
        self.bound = Some((capacity, max_wait));
        self
    }

    /// Refuses jobs of this importance and lower, without a wait, while `depth` jobs or more are
    /// queued. Each importance may have a depth of its own.
    pub fn shed_at(mut self, importance: Importance, depth: usize) -> Self {
        self.shed_at[importance as usize] = Some(depth);
        self
    }

    /// The time allowed to a job that names no deadline. Unless told, such a job has none, and
    /// goes after all that have.
    pub fn default_deadline(mut self, limit: Duration) -> Self {
        self.default_due = Due::After(limit);
        self
    }

    /// Makes the queue.
    pub fn build(self) -> Result<DeadlineQueue<T>, DeadlineError> {
        let capacity = self.bound.map_or(usize::MAX, |(capacity, _)| capacity);
        if capacity == 0 {
            return Err(DeadlineError::ZeroCapacity);
        }
        let mut order = EarliestDeadline::new(self.late);
        for (importance, depth) in Importance::ALL.into_iter().zip(self.shed_at) {
            let Some(depth) = depth else { continue };
            if depth > capacity {
                return Err(DeadlineError::ShedAboveCapacity { depth, capacity });
            }
            order = order.shed_at(importance, depth);
        }
        let (jobs, max_wait) = match self.bound {
            Some((capacity, max_wait)) => (SyncQueue::bounded(order, capacity), max_wait),
            None => (SyncQueue::new(order), Duration::ZERO),
        };
        Ok(DeadlineQueue { jobs, max_wait, default_due: self.default_due })
    }
}

impl<T> Clone for DeadlineQueueBuilder<T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<T> fmt::Debug for DeadlineQueueBuilder<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeadlineQueueBuilder")
            .field("late", &self.late)
            .field("bound", &self.bound)
            .field("shed_at", &self.shed_at)
            .field("default_due", &self.default_due)
            .finish()
    }
}

/// Why a [`DeadlineQueue`] could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeadlineError {
    /// `bounded` was given a capacity of zero.
    ZeroCapacity,
    /// `shed_at` was given a depth that the queue can never reach.
    ShedAboveCapacity {
        /// The depth asked for.
        depth: usize,
        /// The queue's capacity.
        capacity: usize,
    },
}

impl fmt::Display for DeadlineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroCapacity => f.write_str("`bounded` needs a capacity of at least 1"),
            Self::ShedAboveCapacity { depth, capacity } => {
                write!(f, "`shed_at` has a depth of {depth}, above the capacity of {capacity}")
            }
        }
    }
}

impl Error for DeadlineError {}
