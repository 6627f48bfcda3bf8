//! The settings of a deadline queue.

use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use super::order::EarliestDeadline;
use super::queue::DeadlineQueue;
use crate::{Due, Importance, Late, SyncQueue};

/// The settings of a [`DeadlineQueue`], from [`DeadlineQueue::builder`].
#[must_use]
pub struct DeadlineQueueBuilder<T> {
    late: Late,
    bound: Option<(usize, Duration)>,
    shed_at: [Option<usize>; 3],
    default_due: Due,
    max_in_flight: Option<usize>,
    items: PhantomData<fn() -> T>,
}

impl<T> DeadlineQueue<T> {
    /// The settings of an unbounded queue that treats late work as `late` says.
    pub fn builder(late: Late) -> DeadlineQueueBuilder<T> {
        DeadlineQueueBuilder {
            late,
            bound: None,
            shed_at: [None; 3],
            default_due: Due::NEVER,
            max_in_flight: None,
            items: PhantomData,
        }
    }
}

impl<T> DeadlineQueueBuilder<T> {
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

    /// Gives out a job only while fewer than `jobs` are unfinished, that is, have a live
    /// [`Receipt`](crate::Receipt). The rest stay queued, where they can be overtaken or dropped.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late};
    ///
    /// let queue = DeadlineQueue::builder(Late::Run).max_in_flight(1).build()?;
    /// queue.push_batch([(Deadline::default(), "first"), (Deadline::default(), "second")])?;
    /// let (_, receipt) = queue.pop()?;
    /// assert!(queue.try_pop().is_err());
    /// receipt.finish();
    /// assert_eq!(queue.try_pop()?.0, "second");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn max_in_flight(mut self, jobs: usize) -> Self {
        self.max_in_flight = Some(jobs);
        self
    }

    /// Creates the queue.
    pub fn build(self) -> Result<DeadlineQueue<T>, DeadlineError> {
        let capacity = self.bound.map_or(usize::MAX, |(capacity, _)| capacity);
        if capacity == 0 {
            return Err(DeadlineError::ZeroCapacity);
        }
        let Self { late, default_due, max_in_flight, .. } = self;
        if max_in_flight == Some(0) {
            return Err(DeadlineError::ZeroInFlight);
        }
        let mut order = EarliestDeadline::new(late);
        order.free_slots = max_in_flight;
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
        Ok(DeadlineQueue { jobs, max_wait, default_due, late, max_in_flight })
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
            .field("max_in_flight", &self.max_in_flight)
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
    /// `max_in_flight` was given zero.
    ZeroInFlight,
}

impl fmt::Display for DeadlineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroCapacity => f.write_str("`bounded` needs a capacity of at least 1"),
            Self::ZeroInFlight => f.write_str("`max_in_flight` must be at least 1"),
            Self::ShedAboveCapacity { depth, capacity } => {
                write!(f, "`shed_at` has a depth of {depth}, above the capacity of {capacity}")
            }
        }
    }
}

impl Error for DeadlineError {}

/// The kind is `InvalidInput`.
impl From<DeadlineError> for std::io::Error {
    fn from(error: DeadlineError) -> Self {
        Self::new(std::io::ErrorKind::InvalidInput, error)
    }
}
