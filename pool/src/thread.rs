//! The work-stealing pool.

use shiftwork_scheduler::{Handle, OnJoin, Scheduler, SchedulerBuilder, delegate};

use crate::BuildError;
use crate::fork::ForkQueue;

/// The fastest pool, which promises no order. It uses work stealing: each worker keeps the tasks
/// that it spawns, and idle workers take them. Tasks may block, since what is queued behind a busy
/// worker goes to an idle one.
///
/// For divide and conquer over borrowed data it has [`join`](ThreadPoolHandle::join), and parallel
/// loops such as [`for_each`](ThreadPoolHandle::for_each).
///
/// It dereferences to its [handle](ThreadPoolHandle), and dropping it is a
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{ThreadPool, ThreadPoolHandle};
///
/// fn fibonacci(pool: ThreadPoolHandle, n: u64) -> u64 {
///     if n < 2 {
///         return n;
///     }
///     let child = pool.clone();
///     let first = pool.spawn(move || fibonacci(child, n - 1)).unwrap();
///     fibonacci(pool, n - 2) + first.join().unwrap()
/// }
///
/// let pool = ThreadPool::builder().workers(2).build()?;
/// assert_eq!(fibonacci(pool.handle(), 10), 55);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("work stealing", "ForkJoinPool", "newWorkStealingPool", "Runtime"))]
pub struct ThreadPool {
    scheduler: Scheduler<ForkQueue>,
    handle: ThreadPoolHandle,
}

delegate!(owner: ThreadPool => ThreadPoolHandle, workers);

impl ThreadPool {
    /// Starts an unbounded pool of `workers` threads.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::new(4)?;
    /// assert_eq!(pool.spawn(|| 6 * 7)?.join()?, 42);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `workers` is zero or more than 65,536, or the system refuses a thread.
    pub fn new(workers: usize) -> Result<Self, BuildError> {
        Self::builder().workers(workers).build()
    }

    /// The settings of an unbounded pool with a worker for each core. [`ThreadPoolBuilder`] has an
    /// example.
    pub fn builder() -> ThreadPoolBuilder {
        ThreadPoolBuilder { builder: SchedulerBuilder::new().on_join(OnJoin::Help) }
    }
}

/// A cheap, cloneable way into a [`ThreadPool`].
///
/// ```
/// use shiftwork_pool::ThreadPool;
/// use shiftwork_pool::prelude::*;
///
/// let pool = ThreadPool::new(2)?;
/// let handle = pool.handle();
/// let parent = pool.spawn(move || handle.spawn(|| 6).unwrap().join().unwrap() * 7)?;
/// assert_eq!(parent.join()?, 42);
/// pool.wait_idle();
/// assert_eq!(pool.stats().accepted, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ThreadPoolHandle(Handle<ForkQueue>);

delegate!(handle: ThreadPoolHandle);

impl ThreadPoolHandle {
    #[inline]
    pub(crate) fn queue(&self) -> &ForkQueue {
        self.0.queue()
    }

    pub(crate) fn run_as_helper(&self, f: impl FnOnce()) {
        self.0.run_as_helper(f);
    }
}

/// The settings of a [`ThreadPool`].
///
/// ```
/// use shiftwork_pool::ThreadPool;
/// use shiftwork_pool::prelude::*;
/// use std::time::Duration;
///
/// let pool = ThreadPool::builder()
///     .name("io")
///     .workers(1)
///     .max_workers(64)
///     .keep_alive(Duration::from_secs(5))
///     .bounded(1000, Duration::from_secs(1))
///     .build()?;
/// assert_eq!((pool.workers(), pool.capacity()), (1, Some(1000)));
/// assert!(pool.spawn(std::thread::current)?.join()?.name().unwrap().starts_with("io-"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ThreadPoolBuilder {
    builder: SchedulerBuilder<()>,
}

impl ThreadPoolBuilder {
    delegate!(builder: workers, threads, bounded, tasks);

    /// Whether a worker that joins an unstarted task of this pool runs that task itself, with its own
    /// locks held. The default is true, so nested joins always finish: the worker's stack grows as
    /// they deepen.
    ///
    /// ```
    /// use shiftwork_pool::prelude::*;
    /// use shiftwork_pool::{JoinError, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().workers(1).help_on_join(false).build()?;
    /// let handle = pool.handle();
    /// let parent = pool.spawn(move || handle.spawn(|| 42).unwrap().join())?;
    /// assert_eq!(parent.join()?, Err(JoinError::Deadlock));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn help_on_join(mut self, help: bool) -> Self {
        self.builder = self.builder.on_join(if help { OnJoin::Help } else { OnJoin::Wait });
        self
    }

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or a worker fails to start.
    pub fn build(self) -> Result<ThreadPool, BuildError> {
        let scheduler = self.builder.queue(ForkQueue::new()).build_running()?;
        Ok(ThreadPool { handle: ThreadPoolHandle(scheduler.handle()), scheduler })
    }
}
