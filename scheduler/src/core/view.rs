//! A handle with its key filled in.

use std::fmt;
use std::ops::Deref;
use std::task::{Poll, Waker};

use super::handle::Handle;
use super::submit::Admission;
use crate::{Cause, Executor, Queue, Refused, Submission, Task, Wait};

/// An [`Executor`] that queues every task with one key, from [`Handle::key`].
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{PriorityQueue, Scheduler};
///
/// let executor = Scheduler::builder(PriorityQueue::unbounded()).build_threadless()?;
/// let (routine, urgent) = (executor.key(1), executor.key(9));
/// let (first, second) = (routine.spawn(|| ())?, urgent.spawn(|| ())?);
/// executor.run_queued(1);
/// assert!(second.is_finished() && !first.is_finished());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct View<Q: Queue> {
    handle: Handle<Q>,
    key: Q::Key,
}

impl<Q> Executor for View<Q>
where
    Q: Queue<Key: Clone + Send + Sync, Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    #[inline]
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.handle.submit_task(self.key.clone(), task, wait.into())
    }

    fn resubmit(&self, task: Task, cause: Cause) -> Result<(), Refused<Task>> {
        self.handle.submit_task(self.key.clone(), task, Admission::Again(cause))
    }

    fn poll_submit<'a>(
        &'a self,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        self.handle.poll_submit_task(|| self.key.clone(), submission, waker)
    }

    fn needs_this_thread(&self) -> bool {
        self.shared().needs_this_thread()
    }

    fn is_blocked_by_caller(&self) -> bool {
        self.shared().is_blocked_by_caller()
    }

    fn is_terminated(&self) -> bool {
        self.shared().is_terminated()
    }
}

impl<Q: Queue> Handle<Q> {
    /// An [`Executor`] that queues each task with `key`. [`View`] has an example.
    ///
    /// What the queue gives to a worker must show its task through `AsRef<Task>`, as a `Task` and
    /// any `(Task, _)` do. That is how the stats and a cancel keep track of it.
    #[inline]
    pub fn key(&self, key: Q::Key) -> View<Q>
    where
        Q: Queue<Item = Task, Output: AsRef<Task>>,
    {
        View { handle: self.clone(), key }
    }
}

impl<Q: Queue> View<Q> {
    pub(crate) fn map_key(self, change: impl FnOnce(Q::Key) -> Q::Key) -> Self {
        Self { handle: self.handle, key: change(self.key) }
    }
}

impl<Q: Queue> Deref for View<Q> {
    type Target = Handle<Q>;

    #[inline]
    fn deref(&self) -> &Handle<Q> {
        &self.handle
    }
}

impl<Q: Queue<Key: Clone>> Clone for View<Q> {
    #[inline]
    fn clone(&self) -> Self {
        Self { handle: self.handle.clone(), key: self.key.clone() }
    }
}

impl<Q: Queue<Key: fmt::Debug>> fmt::Debug for View<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("key", &self.key).field("handle", &self.handle).finish()
    }
}
