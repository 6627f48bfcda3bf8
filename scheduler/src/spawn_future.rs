//! Futures as tasks.

use crate::executor::submit_async;
use crate::{Executor, JoinHandle, Refused, Task, Wait};

/// Runs futures on an executor. Every pool, adaptor, handle and view has it, and so does any
/// [`Executor`] that is `Clone + 'static`.
///
/// A future is one task from its first poll to its end: for the bound, the stats, a limit in flight,
/// serial order and its deadline. It holds a worker only while it is polled.
///
/// - Each wake queues it again with the same priority and the same deadline. A timer delays only
///   the first poll. Neither a bound nor a graceful shutdown refuses a wake.
/// - One that wakes itself goes behind the others. Wakes that come together cause one poll.
/// - [`cancel`](JoinHandle::cancel), a deadline under a dropping policy and `shutdown_now` drop a
///   suspended future at once, and one that is being polled when it next suspends.
/// - One that no waker is left to wake is discarded as [dropped](crate::Reason::Dropped).
/// - `wait_idle` does not wait for a suspended future. `wait_empty` and `shutdown` do.
///
/// Shiftwork drives no I/O and no timers for it. A future that needs a runtime's reactor must be
/// able to reach that runtime from the worker.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{PriorityQueue, Scheduler};
///
/// let jobs = Scheduler::builder(PriorityQueue::unbounded()).workers(1).build_running()?;
/// let background = jobs.key(0);
/// let urgent = jobs.key(9).spawn_future(async move {
///     // The only worker is free to run the child while this waits.
///     background.spawn(|| 6).unwrap().await.unwrap() * 7
/// })?;
/// assert_eq!(urgent.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait SpawnFutureExt: Executor {
    /// What a future keeps, to be [resubmitted](Executor::resubmit) to when it is woken.
    type Handle: Executor + 'static;

    /// A way into this executor for one future: a clone, or an owner's handle. It is kept until the
    /// future has ended and its [`JoinHandle`] and wakers are gone. The clone of an `Arc` of a pool
    /// shares its ownership for that long, so spawn on that pool's `handle()`.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// assert_eq!(pool.handle_for_future().spawn(|| 42)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn handle_for_future(&self) -> Self::Handle;

    /// Runs `future` on the executor, and gives a handle to its output. It blocks for room for at
    /// most the executor's `max_wait`. [`SpawnFutureExt`] has an example.
    ///
    /// # Errors
    ///
    /// A [refusal](crate::ExecutorExt#refusals) gives back the first poll as a [`Task`]. Wherever
    /// that is run, wakes still come to this executor.
    #[inline]
    fn spawn_future<F>(&self, future: F) -> Result<JoinHandle<F::Output>, Refused<Task>>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let (task, handle) = Task::of_future(self.handle_for_future(), future);
        self.submit(task, Wait::DEFAULT).map(|()| handle)
    }

    /// As [`spawn_future`](Self::spawn_future), if there is room now.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let queue = FifoQueue::<Task>::unbounded();
    /// let executor = Scheduler::builder(queue).bounded(1, Duration::MAX).build_threadless()?;
    /// executor.try_spawn_future(async {})?;
    /// assert_eq!(executor.try_spawn_future(async {}).unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `spawn_future`, and `Full` if there is no room.
    #[inline]
    fn try_spawn_future<F>(&self, future: F) -> Result<JoinHandle<F::Output>, Refused<Task>>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let (task, handle) = Task::of_future(self.handle_for_future(), future);
        self.submit(task, Wait::NONE).map(|()| handle)
    }

    /// As [`spawn_future`](Self::spawn_future), but it awaits room as
    /// [`execute_async`](crate::ExecutorExt::execute_async) does. Dropping it before it is ready
    /// drops `future` unpolled.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let queue = FifoQueue::<Task>::unbounded();
    /// let pool = Scheduler::builder(queue).bounded(1, Duration::MAX).build_running()?;
    /// let answer = futures_lite::future::block_on(async {
    ///     pool.spawn_future_async(async { 42 }).await.unwrap().await
    /// });
    /// assert_eq!(answer?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `spawn_future`.
    fn spawn_future_async<F>(
        &self,
        future: F,
    ) -> impl Future<Output = Result<JoinHandle<F::Output>, Refused<Task>>> + Send
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let (task, handle) = Task::of_future(self.handle_for_future(), future);
        submit_async(self, task, handle)
    }
}

impl<E: Executor + Clone + 'static> SpawnFutureExt for E {
    type Handle = Self;

    #[inline]
    fn handle_for_future(&self) -> Self {
        self.clone()
    }
}
