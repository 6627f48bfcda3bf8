//! What every executor can do.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::{JoinHandle, Refused, Submission, Task, Wait};

/// Something that runs tasks. The verbs for closures are in [`ExecutorExt`], and those for futures in
/// [`SpawnFutureExt`](crate::SpawnFutureExt).
///
/// # Contract
///
/// - A task that is accepted ends exactly once: it is run, or else discarded or dropped, which
///   tells its handle.
/// - A task that is refused is given back untouched, with the reason.
/// - A submit waits no longer than its [`Wait`] allows, and never fails for mere contention.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{Refused, Task, Wait};
///
/// struct ThreadPerTask;
///
/// impl Executor for ThreadPerTask {
///     fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
///         std::thread::spawn(|| task.run());
///         Ok(())
///     }
/// }
///
/// let executor: &dyn Executor = &ThreadPerTask;
/// assert_eq!(executor.spawn(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "ExecutorService")]
pub trait Executor: Send + Sync {
    /// Takes a task, waiting for room as `wait` allows. The trait has an example.
    ///
    /// # Errors
    ///
    /// If the task is [refused](ExecutorExt#refusals).
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>>;

    /// Takes a task that has been admitted once already. It never waits, and Shiftwork's executors
    /// take it even when they are full. The default is a submit with [`Wait::ADMITTED`].
    ///
    /// [`Cause`] has an example.
    ///
    /// # Errors
    ///
    /// If the task is refused for another reason, as by an executor that has shut down.
    fn resubmit(&self, task: Task, cause: Cause) -> Result<(), Refused<Task>> {
        let _ = cause;
        self.submit(task, Wait::ADMITTED)
    }

    /// Takes a task without blocking. If it is full, it wakes `waker` when there may be room, and
    /// refuses the task once its `max_wait` has passed.
    ///
    /// The default is a submit with [`Wait::NONE`], which suits an executor that is never full. A
    /// wrapper should forward it. [`Submission`] has an example.
    fn poll_submit<'a>(
        &'a self,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        let _ = waker;
        Poll::Ready(self.submit(submission.take_task(), Wait::NONE))
    }

    /// Whether this executor may need the calling thread in order to run its tasks, as when the
    /// caller is one of its workers. An adaptor over it does not then wait in a shutdown.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let handle = pool.handle();
    /// assert!(!pool.needs_this_thread());
    /// assert!(pool.spawn(move || handle.needs_this_thread())?.join()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn needs_this_thread(&self) -> bool {
        false
    }

    /// Whether no task of this executor can start until the caller returns, as when the caller is
    /// its only worker. A join through an adaptor over it then reports a deadlock.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(1).build_running()?;
    /// let handle = pool.handle();
    /// assert!(!pool.is_blocked_by_caller());
    /// assert!(pool.spawn(move || handle.is_blocked_by_caller())?.join()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn is_blocked_by_caller(&self) -> bool {
        false
    }

    /// Whether this executor is known never to run another task. An adaptor over it then stops its
    /// periodic tasks and refuses new work, as it does once it has been refused as closed.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// pool.shutdown();
    /// assert!(pool.is_terminated());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "isTerminated")]
    fn is_terminated(&self) -> bool {
        false
    }
}

/// Why a task that has been admitted once is submitted again, by [`Executor::resubmit`].
///
/// | cause | passes a bound | passes a graceful shutdown | goes behind other work |
/// |---|---|---|---|
/// | `Forwarded` | yes | no | yes |
/// | `Resumed` | yes | yes | no |
/// | `Yielded` | yes | yes | yes |
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{Cause, FifoQueue, Scheduler, Task};
/// use std::time::Duration;
///
/// let queue = FifoQueue::<Task>::unbounded();
/// let executor = Scheduler::builder(queue).bounded(1, Duration::ZERO).build_threadless()?;
/// executor.execute(|| ())?;
/// assert!(executor.execute(|| ()).is_err());
/// assert!(executor.resubmit(Task::new(|| ()), Cause::Forwarded).is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// It was admitted elsewhere, as a timer that has fallen due was.
    Forwarded,
    /// It continues work of this executor that had to wait for something.
    Resumed,
    /// It continues work of this executor that gave way to the rest.
    Yielded,
}

impl fmt::Debug for dyn Executor + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").finish_non_exhaustive()
    }
}

impl<E: Executor + ?Sized> Executor for &E {
    crate::delegate!(executor: self => **self);
}

impl<E: Executor + ?Sized> Executor for Box<E> {
    crate::delegate!(executor: self => **self);
}

impl<E: Executor + ?Sized> Executor for Arc<E> {
    crate::delegate!(executor: self => **self);
}

/// The verbs of every [`Executor`].
///
/// | waits for room | no handle | with a [`JoinHandle`] |
/// |---|---|---|
/// | the executor's `max_wait` | [`execute`](Self::execute) | [`spawn`](Self::spawn) |
/// | not at all | [`try_execute`](Self::try_execute) | [`try_spawn`](Self::try_spawn) |
/// | as long as told | [`execute_timeout`](Self::execute_timeout) | [`spawn_timeout`](Self::spawn_timeout) |
/// | `max_wait`, as a future | [`execute_async`](Self::execute_async) | [`spawn_async`](Self::spawn_async) |
///
/// # Refusals
///
/// A refusal gives the work back as a [`Task`], to run on the spot or to submit elsewhere.
///
/// | [`Reason`](crate::Reason) | when |
/// |---|---|
/// | `Full`, `TimedOut` | a bounded executor has no room: with no wait, or after one |
/// | `Closed` | a shutdown has begun, or the executor that an adaptor wraps has closed |
/// | `Shed`, `TooLate` | an executor with deadlines is shedding load, or the deadline cannot be met |
/// | `KeyFull` | the task's key has its `queued_per_key` |
/// | `NoSuchLane` | the task's key names a lane that the queue does not have |
/// | `OutOfResources` | an elastic pool has no worker, and the system refuses a thread |
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
///
/// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
/// pool.shutdown();
/// let (reply, replies) = std::sync::mpsc::channel();
/// let refused = pool.execute(move || reply.send("run by the caller").unwrap()).unwrap_err();
/// assert_eq!(refused.reason(), Reason::Closed);
/// refused.into_inner().run();
/// assert_eq!(replies.try_recv()?, "run by the caller");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("RejectedExecutionHandler", "CallerRunsPolicy"))]
pub trait ExecutorExt: Executor {
    /// Runs `work` on the executor. A closure of up to 40 bytes costs no allocation.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let (reply, replies) = std::sync::mpsc::channel();
    /// pool.execute(move || reply.send(6 * 7).unwrap())?;
    /// assert_eq!(replies.recv()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task is [refused](ExecutorExt#refusals).
    #[inline]
    fn execute(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Refused<Task>> {
        self.submit(Task::new(work), Wait::DEFAULT)
    }

    /// Runs `work` on the executor, if there is room now.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let queue = FifoQueue::<Task>::unbounded();
    /// let executor = Scheduler::builder(queue).bounded(1, Duration::MAX).build_threadless()?;
    /// executor.try_execute(|| ())?;
    /// assert_eq!(executor.try_execute(|| ()).unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `Full` if there is none, or another [refusal](ExecutorExt#refusals).
    #[inline]
    fn try_execute(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Refused<Task>> {
        self.submit(Task::new(work), Wait::NONE)
    }

    /// Runs `work` on the executor, waiting for room for at most `timeout` of real time.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let (queue, moment) = (FifoQueue::<Task>::unbounded(), Duration::from_millis(1));
    /// let executor = Scheduler::builder(queue).bounded(1, Duration::MAX).build_threadless()?;
    /// executor.execute_timeout(|| (), moment)?;
    /// assert_eq!(executor.execute_timeout(|| (), moment).unwrap_err().reason(), Reason::TimedOut);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `TimedOut` if no room comes, or another [refusal](ExecutorExt#refusals).
    fn execute_timeout(
        &self,
        work: impl FnOnce() + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Refused<Task>> {
        self.submit(Task::new(work), Wait::at_most(timeout))
    }

    /// Runs `work` on the executor, and gives a handle to its result.
    ///
    /// If `work` returns a future, as `|| async { .. }` does, that future is the result and nothing
    /// polls it. Use [`spawn_future`](crate::SpawnFutureExt::spawn_future) to run one.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let answer = pool.spawn(|| 6 * 7)?;
    /// assert_eq!(answer.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task is [refused](ExecutorExt#refusals).
    #[inline]
    #[doc(alias("spawn_blocking", "supplyAsync"))]
    fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Refused<Task>> {
        spawn(self, work, Wait::DEFAULT)
    }

    /// As [`spawn`](Self::spawn), if there is room now.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let queue = FifoQueue::<Task>::unbounded();
    /// let executor = Scheduler::builder(queue).bounded(1, Duration::MAX).build_threadless()?;
    /// let first = executor.try_spawn(|| 1)?;
    /// assert_eq!(executor.try_spawn(|| 2).unwrap_err().reason(), Reason::Full);
    /// first.cancel();
    /// assert!(executor.try_spawn(|| 3).is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`try_execute`](Self::try_execute).
    #[inline]
    fn try_spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Refused<Task>> {
        spawn(self, work, Wait::NONE)
    }

    /// As [`spawn`](Self::spawn), waiting for room for at most `timeout` of real time.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let queue = FifoQueue::<Task>::unbounded();
    /// let pool = Scheduler::builder(queue).bounded(1, Duration::ZERO).build_running()?;
    /// let [first, second] = [1, 2].map(|n| pool.spawn_timeout(move || n, Duration::from_secs(60)));
    /// assert_eq!(first?.join()? + second?.join()?, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`execute_timeout`](Self::execute_timeout).
    fn spawn_timeout<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<JoinHandle<T>, Refused<Task>> {
        spawn(self, work, Wait::at_most(timeout))
    }

    /// As [`execute`](Self::execute), but it awaits room and blocks no thread. It needs no runtime.
    /// A future on this executor may await room in it too, since that holds no worker. If it has
    /// the only place, as in a serial executor, no room can come and it is refused as full.
    ///
    /// Nothing is submitted before the first poll. Dropping the future before it is ready drops
    /// `work` unrun, and leaves any room that it was offered to the next in line.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let queue = FifoQueue::<Task>::unbounded();
    /// let pool = Scheduler::builder(queue).bounded(1, Duration::MAX).build_running()?;
    /// futures_lite::future::block_on(async {
    ///     for _ in 0..100 {
    ///         pool.execute_async(|| ()).await.unwrap();
    ///     }
    /// });
    /// pool.wait_idle();
    /// assert_eq!((pool.stats().completed, pool.stats().refused), (100, 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task is [refused](ExecutorExt#refusals).
    fn execute_async(
        &self,
        work: impl FnOnce() + Send + 'static,
    ) -> impl Future<Output = Result<(), Refused<Task>>> + Send {
        submit_async(self, Task::new(work), ())
    }

    /// As [`spawn`](Self::spawn), but it awaits room as [`execute_async`](Self::execute_async) does.
    /// Dropping the future before it is ready drops `work` unrun.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let answer = futures_lite::future::block_on(async {
    ///     pool.spawn_async(|| 6 * 7).await.unwrap().await
    /// });
    /// assert_eq!(answer?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task is [refused](ExecutorExt#refusals).
    #[doc(alias = "spawn_blocking")]
    fn spawn_async<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = Result<JoinHandle<T>, Refused<Task>>> + Send {
        let (task, handle) = Task::with_handle(work);
        submit_async(self, task, handle)
    }
}

impl<E: Executor + ?Sized> ExecutorExt for E {}

#[inline]
fn spawn<T: Send + 'static>(
    executor: &(impl Executor + ?Sized),
    work: impl FnOnce() -> T + Send + 'static,
    wait: Wait,
) -> Result<JoinHandle<T>, Refused<Task>> {
    let (task, handle) = Task::with_handle(work);
    executor.submit(task, wait).map(|()| handle)
}

/// Gives `handle` once `executor` has accepted `task`.
pub(crate) async fn submit_async<H>(
    executor: &(impl Executor + ?Sized),
    task: Task,
    handle: H,
) -> Result<H, Refused<Task>> {
    let mut submission = Submission::new(task);
    let submit = std::future::poll_fn(|cx| executor.poll_submit(&mut submission, cx.waker()));
    submit.await.map(|()| handle)
}
