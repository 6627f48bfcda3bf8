//! The handle of a task.

mod help;
mod queued;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::deadline_after;

use super::owner::Advice;
use super::raw::{Cell, Reader};
use crate::block::{self, Blocked};
use crate::{JoinError, cascade, context};

/// The result of a task, to [`join`](Self::join) or to `.await`.
///
/// Dropping the handle leaves the task to run, unless [`cancel_on_drop`](Self::cancel_on_drop) was
/// called. It is not tied to any runtime.
///
/// ```
/// use shiftwork_scheduler::Task;
///
/// let (task, answer) = Task::with_handle(|| 42);
/// std::thread::spawn(|| task.run());
/// futures_lite::future::block_on(async { assert_eq!(answer.await, Ok(42)) });
/// ```
#[doc(alias("CompletableFuture", "AbortHandle"))]
pub struct JoinHandle<T>(Reader<T>);

impl<T> JoinHandle<T> {
    #[inline]
    pub(crate) fn new(reader: Reader<T>) -> Self {
        Self(reader)
    }

    /// Waits for the task to end. In a fiber, only that fiber waits.
    ///
    /// A `ThreadPool` worker that joins an unstarted task of its own pool runs the task itself.
    /// No other work is ever run while waiting, and no future: on a worker, `.await` the handle of one.
    ///
    /// ```
    /// use shiftwork_scheduler::Task;
    ///
    /// let (task, answer) = Task::with_handle(|| 6 * 7);
    /// std::thread::spawn(|| task.run());
    /// assert_eq!(answer.join(), Ok(42));
    /// ```
    ///
    /// # Errors
    ///
    /// If the task panicked, was cancelled or was discarded, or the caller cannot wait for it.
    #[inline]
    #[expect(clippy::missing_panics_doc, reason = "the wait has no deadline")]
    pub fn join(mut self) -> Result<T, JoinError> {
        if !self.is_finished() && self.would_deadlock() {
            return Err(JoinError::Deadlock);
        }
        self.wait(None).expect("a wait with no deadline does not time out")
    }

    /// As [`join`](Self::join), but it also gives [`JoinError::Deadlock`] to the last worker that is
    /// free: if every other worker of the task's executor sleeps in this method, and they and the
    /// caller all wait for tasks that are queued there or that one of them is running.
    ///
    /// `join` waits in that case, since a task may yet leave the queue without a worker: by a
    /// shutdown, by its deadline, or because the queue has another consumer.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, JoinError, Scheduler, Task};
    /// use std::sync::{Arc, Barrier};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(2).build_running()?;
    /// let both_running = Arc::new(Barrier::new(2));
    /// let parents = [(); 2].map(|()| {
    ///     let (children, both_running) = (pool.handle(), Arc::clone(&both_running));
    ///     pool.spawn(move || {
    ///         both_running.wait();
    ///         children.spawn(|| 7).unwrap().join_unless_stuck()
    ///     })
    /// });
    /// let joined = parents.map(|parent| parent.unwrap().join().unwrap());
    /// assert!(joined.contains(&Err(JoinError::Deadlock)) && joined.contains(&Ok(7)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `join`.
    pub fn join_unless_stuck(mut self) -> Result<T, JoinError> {
        if self.is_finished() {
            return self.join();
        }
        let (cell, mut result) = (self.0.cell().clone(), None);
        if !self.would_deadlock() {
            cell.sleep_unless_stuck(&mut || result = self.wait(None));
        }
        result.unwrap_or(Err(JoinError::Deadlock))
    }

    /// Helps if that is allowed, and otherwise says whether the wait could never end.
    fn would_deadlock(&self) -> bool {
        context::is_cancel_flag(&self.0.cell().cancelled)
            || self.0.cell().help() == Advice::Deadlock
    }

    /// As [`join`](Self::join) for at most `timeout` of real time. It never runs the task itself.
    ///
    /// ```
    /// use shiftwork_scheduler::Task;
    /// use std::time::Duration;
    ///
    /// let (task, answer) = Task::with_handle(|| 42);
    /// let answer = answer.join_timeout(Duration::from_millis(1)).unwrap_err();
    /// task.run();
    /// assert_eq!(answer.join_timeout(Duration::ZERO).unwrap(), Ok(42));
    /// ```
    ///
    /// # Errors
    ///
    /// The handle is given back if the task has not ended by then.
    pub fn join_timeout(mut self, timeout: Duration) -> Result<Result<T, JoinError>, Self> {
        self.wait(deadline_after(timeout)).ok_or(self)
    }

    #[inline]
    fn wait(&mut self, deadline: Option<Instant>) -> Option<Result<T, JoinError>> {
        if self.is_finished() || block::spin_until(deadline, || self.is_finished()) {
            return self.0.take();
        }
        let mut result = None;
        let blocked = block::block_on(deadline, &mut |waker| {
            result = self.take_or_listen(waker);
            result.is_some()
        });
        result.or((blocked == Blocked::Interrupted).then_some(Err(JoinError::Interrupted)))
    }

    fn take_or_listen(&mut self, waker: &Waker) -> Option<Result<T, JoinError>> {
        self.0.take().or_else(|| {
            self.0.cell().listen(waker);
            self.0.take()
        })
    }

    /// Cancels the task if it has not started, and says whether this call did. If so, it will never
    /// start, its closure has been dropped, and its room in its executor is free.
    ///
    /// A task that has started runs on, but [`current::is_cancelled`](crate::current::is_cancelled)
    /// is true in it from now on. A [future](crate::SpawnFutureExt) that has started is dropped: by
    /// this call if it is suspended, and otherwise when it next is. The result is still false.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinError, Task};
    ///
    /// let (_queued, answer) = Task::with_handle(|| 42);
    /// assert!(answer.cancel() && !answer.cancel());
    /// assert_eq!(answer.join(), Err(JoinError::Cancelled));
    /// ```
    #[doc(alias = "abort")]
    pub fn cancel(&self) -> bool {
        self.0.cell().cancel()
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task.
    ///
    /// That task may own another such handle, and so on to any depth. Past 16 deep, a cancel comes
    /// after the destructor that dropped the handle has returned, so as not to overflow the stack.
    /// All come before the first drop returns.
    ///
    /// ```
    /// use shiftwork_scheduler::{Outcome, Task};
    ///
    /// let (task, answer) = Task::with_handle(|| 42);
    /// drop(answer.cancel_on_drop());
    /// assert_eq!(task.run(), Outcome::Cancelled);
    /// ```
    #[must_use = "dropping the handle now cancels the task"]
    #[doc(alias = "AbortOnDropHandle")]
    pub fn cancel_on_drop(self) -> Self {
        self.0.set_cancel_on_drop();
        self
    }

    /// Whether the task has ended, so that a join would not wait.
    ///
    /// ```
    /// let (task, answer) = shiftwork_scheduler::Task::with_handle(|| 42);
    /// assert!(!answer.is_finished());
    /// task.run();
    /// assert!(answer.is_finished());
    /// ```
    #[must_use]
    #[inline]
    #[doc(alias = "isDone")]
    pub fn is_finished(&self) -> bool {
        self.0.cell().is_done()
    }
}

/// # Panics
///
/// If it is polled or joined again after it has given the result.
impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().take_or_listen(cx.waker()).map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.cancels_on_drop() {
            cascade::cancel(self.0.cell(), Cell::cancel);
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish()
    }
}
