//! The settings of a deadline queue.

use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use super::order::EarliestDeadline;
use super::queue::DeadlineQueue;
use crate::{Due, Importance, Late, SyncQueue};

/// The settings of a [`DeadlineQueue`], from [`DeadlineQueue::builder`].
///
/// ```
/// use shiftwork_timed_queue::{DeadlineQueue, Late};
/// use std::time::Duration;
///
/// let settings = DeadlineQueue::<&str>::builder(Late::Triage).workers(4);
/// let queue = settings.bounded(100, Duration::from_millis(5)).build()?;
/// assert_eq!(queue.capacity(), Some(100));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct DeadlineQueueBuilder<T> {
    late: Late,
    bound: Option<(usize, Duration)>,
    shed_at: [Option<usize>; 3],
    default_due: Due,
    max_in_flight: Option<usize>,
    workers: Option<usize>,
    items: PhantomData<fn() -> T>,
}

impl<T> DeadlineQueue<T> {
    /// The settings of an unbounded queue that treats late work as `late` says. [`Late`] has an
    /// example.
    pub fn builder(late: Late) -> DeadlineQueueBuilder<T> {
        DeadlineQueueBuilder {
            late,
            bound: None,
            shed_at: [None; 3],
            default_due: Due::NEVER,
            max_in_flight: None,
            workers: None,
            items: PhantomData,
        }
    }
}

impl<T> DeadlineQueueBuilder<T> {
    /// Makes the queue full at `capacity` jobs. A `push` then waits for room for at most `max_wait`
    /// of real time, and no push waits past the job's deadline.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, Reason};
    /// use std::time::Duration;
    ///
    /// let queue = DeadlineQueue::builder(Late::Run).bounded(1, Duration::from_millis(1)).build()?;
    /// queue.push(Deadline::default(), "fits")?;
    /// assert_eq!(queue.push(Deadline::default(), "waits").unwrap_err().reason(), Reason::TimedOut);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "backpressure")]
    pub fn bounded(mut self, capacity: usize, max_wait: Duration) -> Self {
        self.bound = Some((capacity, max_wait));
        self
    }

    /// Refuses jobs of this importance and lower, without a wait, while `depth` jobs or more are
    /// queued. Each importance may have a depth of its own. [`Importance`] has an example.
    pub fn shed_at(mut self, importance: Importance, depth: usize) -> Self {
        self.shed_at[importance as usize] = Some(depth);
        self
    }

    /// The time allowed to a job that names no deadline. Unless told, such a job has none, and
    /// goes after all that have.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late};
    /// use std::time::Duration;
    ///
    /// let minute = Duration::from_secs(60);
    /// let queue = DeadlineQueue::builder(Late::Run).default_deadline(minute).build()?;
    /// queue.push(Deadline::within(60 * minute), "in an hour")?;
    /// queue.push(Deadline::default(), "in a minute")?;
    /// assert_eq!(queue.pop()?.0, "in a minute");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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

    /// How many consumers take jobs, which is how fast [`Late::Triage`] and [`Late::DropHopeless`]
    /// expect a backlog to be worked off. [`Late::Triage`] has an example.
    ///
    /// The default is [`max_in_flight`](Self::max_in_flight), or else the workers of the queue's
    /// executor, or else the most jobs that have been unfinished at once.
    pub fn workers(mut self, count: usize) -> Self {
        self.workers = Some(count);
        self
    }

    /// Creates the queue. [`DeadlineError`] has an example.
    ///
    /// # Errors
    ///
    /// If the capacity, `max_in_flight` or `workers` is zero, or a depth for `shed_at` is above the
    /// capacity.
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
        let workers = self.workers.or(max_in_flight);
        match workers {
            Some(0) => return Err(DeadlineError::ZeroWorkers),
            Some(count) => order = order.workers(count),
            None => {}
        }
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
        let follows_executor = late.uses_costs() && workers.is_none();
        Ok(DeadlineQueue { jobs, max_wait, default_due, late, max_in_flight, follows_executor })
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
            .field("workers", &self.workers)
            .finish()
    }
}

/// Why a [`DeadlineQueue`] could not be made.
///
/// ```
/// use shiftwork_timed_queue::{DeadlineError, DeadlineQueue, Importance, Late};
/// use std::time::Duration;
///
/// let settings = DeadlineQueue::<()>::builder(Late::Run).bounded(10, Duration::ZERO);
/// let error = settings.shed_at(Importance::Low, 50).build().unwrap_err();
/// assert_eq!(error, DeadlineError::ShedAboveCapacity { depth: 50, capacity: 10 });
/// ```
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
    /// `workers` was given zero.
    ZeroWorkers,
}

impl fmt::Display for DeadlineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ZeroCapacity => f.write_str("`bounded` needs a capacity of at least 1"),
            Self::ZeroInFlight => f.write_str("`max_in_flight` must be at least 1"),
            Self::ZeroWorkers => f.write_str("`workers` must be at least 1"),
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
