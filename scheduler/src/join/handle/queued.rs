//! How a handle finds its task in a queue.

use std::ptr;

use super::JoinHandle;
use crate::{Task, Ticket};

impl<T> JoinHandle<T> {
    /// Whether `task` is this handle's task, and has not ended. For a future, it is the task that
    /// was submitted, and no later poll. It serves to find a task in a queue that gives no tickets.
    ///
    /// ```
    /// use shiftwork_scheduler::Task;
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// assert!(handle.is_for(&task) && !handle.is_for(&Task::new(|| ())));
    /// handle.cancel();
    /// assert!(!handle.is_for(&task));
    /// ```
    #[must_use]
    #[inline]
    pub fn is_for(&self, task: &Task) -> bool {
        let is_same = |cell: &crate::join::Cell| ptr::eq(&cell.cancelled, &self.0.cell().cancelled);
        task.cell().is_some_and(is_same) && !self.is_finished()
    }

    /// The ticket that the task is queued under, if it has not started and its executor's queue
    /// gives tickets, as the delay, deadline and keyed queues do. A ticket means nothing to any other
    /// queue, or once its task has left.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DelayQueue, Due, Scheduler};
    /// use std::time::Duration;
    ///
    /// let timers = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let timer = timers.key(Due::After(Duration::MAX)).spawn(|| 42)?;
    /// let task = timers.remove(timer.ticket().unwrap()).unwrap();
    /// assert_eq!(timer.ticket(), None);
    /// task.run();
    /// assert_eq!(timer.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn ticket(&self) -> Option<Ticket> {
        self.0.cell().ticket()
    }
}
