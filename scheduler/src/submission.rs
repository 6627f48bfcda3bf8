//! A submit that is waiting for room.

use std::fmt;
use std::time::Instant;

use crate::{Task, Waiter};

/// A task on its way into an executor, with its place among those that wait for room. It is what
/// [`Executor::poll_submit`](crate::Executor::poll_submit) keeps from one poll to the next.
///
/// Dropping it drops the task, and passes its place on. Drop it as soon as the submit has ended.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, Scheduler, Submission, Task};
/// use std::task::{Poll, Waker};
/// use std::time::Duration;
///
/// let queue = FifoQueue::<Task>::unbounded();
/// let executor = Scheduler::builder(queue).bounded(1, Duration::MAX).build_threadless()?;
/// executor.execute(|| ())?;
///
/// let mut second = Submission::new(Task::new(|| ()));
/// assert!(executor.poll_submit(&mut second, Waker::noop()).is_pending());
/// executor.run_queued(1);
/// assert!(matches!(executor.poll_submit(&mut second, Waker::noop()), Poll::Ready(Ok(()))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "a task that is dropped never runs"]
pub struct Submission<'a> {
    task: Option<Task>,
    pub(crate) room: Waiter<'a>,
    pub(crate) timeout: Waiter<'a>,
    /// The time of the first attempt, on the queue's clock.
    pub(crate) since: Option<Instant>,
    /// When the wait ends, once it has begun.
    pub(crate) deadline: Option<Option<Instant>>,
}

impl Submission<'_> {
    /// Creates a submit of `task` that has not been tried. [`Submission`] has an example.
    pub fn new(task: Task) -> Self {
        let (room, timeout) = Default::default();
        Self { task: Some(task), room, timeout, since: None, deadline: None }
    }

    /// Takes the task out, for an executor that accepts or refuses it now.
    ///
    /// ```
    /// use shiftwork_scheduler::{Outcome, Submission, Task};
    ///
    /// assert_eq!(Submission::new(Task::new(|| ())).take_task().run(), Outcome::Completed);
    /// ```
    ///
    /// # Panics
    ///
    /// If it has been taken.
    pub fn take_task(&mut self) -> Task {
        self.task.take().expect("a `Submission` was used after it had ended")
    }

    pub(crate) fn put_back(&mut self, task: Task) {
        self.task = Some(task);
    }
}

impl fmt::Debug for Submission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission").field("task", &self.task).finish_non_exhaustive()
    }
}
