//! The owner of an executor's threads.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use shiftwork_sync_queue::internal::deadline_after;
use shiftwork_sync_queue::internal::sync::{AtomicBool, Ordering};

use super::config::Config;
use super::error::ResizeError;
use super::handle::Handle;
use super::shared::Shared;
use super::start::spawn_helper;
use crate::{Executor, Queue, SpawnFutureExt, Task, delegate};

/// A queue plus workers: the base of every Shiftwork executor, and of yours.
///
/// The queue decides what runs next, and the workers' logic what running means. The scheduler adds
/// threads, a bound, stats, waiting for idleness and shutdown. It dereferences to its [`Handle`],
/// and dropping it is a [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{LaneQueue, Scheduler, Task};
///
/// let queue = LaneQueue::<Task>::weighted(&[4, 1])?;
/// let lanes = Scheduler::builder(queue).workers(2).build_running()?;
/// let background = lanes.key(1);
/// assert_eq!(background.spawn(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The items need not be tasks:
///
/// ```
/// use shiftwork_scheduler::{FifoQueue, Scheduler};
///
/// let (lengths, results) = std::sync::mpsc::channel();
/// let measure = Scheduler::builder(FifoQueue::unbounded()).build(move |_index| {
///     let lengths = lengths.clone();
///     move |word: String| lengths.send(word.len()).unwrap()
/// })?;
/// measure.push((), "four".to_owned())?;
/// assert_eq!(results.recv()?, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// To reach the queue from the logic, as for [`SyncQueue::update`](crate::SyncQueue::update), put
/// it in an `Arc`. [`Handle::queue`] says what may be done with it.
pub struct Scheduler<Q: Queue> {
    handle: Handle<Q>,
    /// The executor that this one wraps. It is kept after any threads have ended, for as long as a
    /// shutdown may wait, since only it can say whether that wait would be for the caller.
    host: Option<Arc<dyn Executor>>,
    /// How a shutdown runs the backlog, if nobody else will.
    pub(super) run_backlog: Option<RunBacklog<Q>>,
    /// Whether a shutdown has timed out, so that a drop does not wait. Relaxed: it publishes nothing.
    has_timed_out: AtomicBool,
    /// Set by [`detach`](Self::detach). It is a pointer because a drop may not ask for `Q: Send`.
    release_host: OnceLock<ReleaseHost<Q>>,
}

/// What a shutdown had not finished when its time ran out.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
/// use std::sync::{Arc, Barrier};
/// use std::time::Duration;
///
/// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(1).build_running()?;
/// let barrier = Arc::new(Barrier::new(2));
/// let in_task = Arc::clone(&barrier);
/// pool.execute(move || _ = (in_task.wait(), in_task.wait()))?;
/// pool.execute(|| println!("stuck behind it"))?;
/// barrier.wait(); // The first task has started.
///
/// let unfinished = pool.shutdown_timeout(Duration::from_millis(1));
/// assert_eq!((unfinished.still_running, unfinished.never_started.len()), (1, 1));
/// barrier.wait(); // It may end.
/// assert!(pool.shutdown_timeout(Duration::from_secs(60)).is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[non_exhaustive]
#[must_use = "dropping this discards the tasks that never started"]
pub struct Unfinished<T = Task> {
    /// What was still queued.
    pub never_started: Vec<T>,
    /// How many tasks were still running.
    pub still_running: usize,
}

impl<Q: Queue + Send + Sync + 'static> Scheduler<Q> {
    /// Creates an executor with slots for `workers`, and no thread yet.
    pub(super) fn new(
        queue: Q,
        config: Config,
        workers: usize,
        has_threads: bool,
        host: Option<Arc<dyn Executor>>,
    ) -> Self {
        let shared = Shared::new(
            queue,
            config,
            workers,
            has_threads,
            host.as_ref().map(Arc::downgrade),
            spawn_helper,
        );
        Self {
            handle: Handle::new(shared),
            host,
            run_backlog: None,
            has_timed_out: AtomicBool::new(false),
            release_host: OnceLock::new(),
        }
    }

    #[doc = delegate!(@doc detach)]
    ///
    /// An executor that is [threadless](crate::SchedulerBuilder::build_threadless) has nobody to
    /// finish its backlog, so the drop discards it.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let (reply, replied) = std::sync::mpsc::channel();
    /// let slow = pool.spawn(move || replied.recv())?;
    /// pool.detach();
    /// drop(pool);
    /// reply.send(42)?;
    /// assert_eq!(slow.join()?, Ok(42));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn detach(&self) {
        _ = self.release_host.set(|handle, host| {
            drop(handle.shared().config.thread("drop").spawn(move || {
                let lifecycle = &handle.shared().lifecycle;
                lifecycle.watch(None, || lifecycle.is_over());
                drop(host);
            }));
        });
    }
}

impl<Q: Queue> Scheduler<Q> {
    /// A cloneable, `'static` way in, which does not keep the threads running. [`Handle`] has an
    /// example.
    #[must_use]
    pub fn handle(&self) -> Handle<Q> {
        self.handle.clone()
    }

    #[doc = delegate!(@doc set_workers)]
    ///
    /// A worker that sleeps in a queue with no [`Backend`](crate::Backend) leaves after its next item.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(4).build_running()?;
    /// pool.set_workers(1)?;
    /// assert_eq!((pool.workers(), pool.spawn(|| 42)?.join()?), (1, 42));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `workers` is out of range, the executor cannot be resized or has shut down, or the system
    /// refuses a thread.
    pub fn set_workers(&self, workers: usize) -> Result<(), ResizeError> {
        self.shared().set_workers(workers)
    }

    #[doc = delegate!(@doc graceful)]
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let handle = pool.handle();
    /// pool.execute(move || handle.execute(|| println!("a child")).unwrap())?;
    /// pool.shutdown();
    /// assert_eq!(pool.stats().completed, 2);
    /// assert!(pool.execute(|| ()).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "graceful shutdown")]
    pub fn shutdown(&self) {
        self.finish_within(Duration::MAX);
    }

    #[doc = delegate!(@doc close)]
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let (reply, replied) = std::sync::mpsc::channel();
    /// let slow = pool.spawn(move || replied.recv())?;
    /// pool.close();
    /// assert!(pool.is_closed() && !slow.is_finished());
    /// reply.send(42)?;
    /// assert_eq!(slow.join()?, Ok(42));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn close(&self) {
        self.shared().begin_shutdown(Some(Instant::now()));
    }

    #[doc = delegate!(@doc timed)]
    ///
    /// [`Unfinished`] has an example.
    pub fn shutdown_timeout(&self, timeout: Duration) -> Unfinished<Q::Item> {
        if self.finish_within(timeout) {
            return Unfinished { never_started: Vec::new(), still_running: 0 };
        }
        // Counted first too, since closing the queue may end them, as it cancels a fiber's task.
        // Suspended futures are dropped, and so are not left running.
        let futures = self.shared().suspended.len();
        let overdue = (self.stats().running as usize).saturating_sub(futures);
        let never_started = if self.may_wait() {
            self.has_timed_out.store(true, Ordering::Relaxed);
            self.shutdown_now()
        } else {
            Vec::new()
        };
        Unfinished { never_started, still_running: overdue.max(self.stats().running as usize) }
    }

    #[doc = delegate!(@doc now)]
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, JoinError, Reason, Scheduler, Task};
    ///
    /// let executor = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_threadless()?;
    /// let (wanted, unwanted) = (executor.spawn(|| 1)?, executor.spawn(|| 2)?);
    /// let mut backlog = executor.shutdown_now();
    /// backlog.remove(0).run();
    /// drop(backlog);
    /// assert_eq!(wanted.join(), Ok(1));
    /// assert_eq!(unwanted.join(), Err(JoinError::Discarded(Reason::Shutdown)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown_now(&self) -> Vec<Q::Item> {
        self.shared().shutdown_now()
    }

    /// Whether a shutdown can finish while the caller waits for it.
    fn may_wait(&self) -> bool {
        match self.run_backlog {
            Some(_) => !self.shared().is_inside(),
            None => !self.shared().needs_this_thread(),
        }
    }

    /// Begins a shutdown, and says whether it finished.
    fn finish_within(&self, timeout: Duration) -> bool {
        let (shared, deadline) = (self.shared(), deadline_after(timeout));
        shared.begin_shutdown(deadline);
        let lifecycle = &shared.lifecycle;
        if !self.may_wait() {
            return lifecycle.is_over();
        }
        self.run_backlog.inspect(|run_backlog| run_backlog(shared, deadline));
        let is_over = lifecycle.is_over() || lifecycle.watch(deadline, || lifecycle.is_over());
        if is_over {
            shared.workers.join();
        }
        is_over
    }
}

impl<Q: Queue> Drop for Scheduler<Q> {
    fn drop(&mut self) {
        if let Some(release_host) = self.release_host.get() {
            match self.run_backlog {
                Some(_) => drop(self.shutdown_now()),
                None => self.close(),
            }
            self.host.take().into_iter().for_each(|host| release_host(self.handle(), host));
        } else if !self.has_timed_out.load(Ordering::Relaxed) {
            // A task that runs during a panic would poison every lock that it released.
            if self.run_backlog.is_some() && thread::panicking() {
                drop(self.shutdown_now());
            }
            self.shutdown();
        } else if let Some(host) = self.host.take() {
            // It may be a pool, whose drop waits for the very tasks that are overdue.
            drop(self.shared().config.thread("drop").spawn(|| drop(host)));
        }
    }
}

impl<Q: Queue> Deref for Scheduler<Q> {
    type Target = Handle<Q>;

    #[inline]
    fn deref(&self) -> &Handle<Q> {
        &self.handle
    }
}

impl<Q> Executor for Scheduler<Q>
where
    Q: Queue<Key: Default, Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    delegate!(executor: self => self.handle);
}

impl<Q> SpawnFutureExt for Scheduler<Q>
where
    Q: Queue<Key: Default, Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    type Handle = Handle<Q>;

    #[inline]
    fn handle_for_future(&self) -> Handle<Q> {
        self.handle()
    }
}

impl<Q: Queue> fmt::Debug for Scheduler<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scheduler").field(&self.handle).finish()
    }
}

impl<T> Unfinished<T> {
    /// Whether everything finished in time.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.never_started.is_empty() && self.still_running == 0
    }
}

impl<T> fmt::Debug for Unfinished<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unfinished")
            .field("never_started", &self.never_started.len())
            .field("still_running", &self.still_running)
            .finish()
    }
}

/// Runs an executor's queued tasks on the calling thread, until a deadline if there is one.
type RunBacklog<Q> = fn(&Shared<Q>, Option<Instant>);

/// Keeps a host until the shutdown of the executor over it has finished, and drops it on another
/// thread, since it may be a pool whose drop waits.
type ReleaseHost<Q> = fn(Handle<Q>, Arc<dyn Executor>);
