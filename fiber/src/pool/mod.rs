//! Several loops as one executor: a [`Scheduler`] whose workers each run a loop while they wait.

mod balancer;
mod queue;
mod worker;

use std::io;
use std::sync::Arc;

use shiftwork_scheduler::internal::{MAX_WORKERS, available_cores};
use shiftwork_scheduler::{Handle, OnJoin, Scheduler, SchedulerBuilder, delegate};
use shiftwork_sync_queue::internal::sync::Mutex;

pub(crate) use self::queue::TaskQueue;
use self::worker::Worker;
use crate::event_loop::Unstarted;
use crate::{BuildError, EventLoop};

/// An executor that runs each task as a fiber on one of several loops, each with its own thread.
///
/// A task starts on the loop with the fewest fibers and stays there, so it can share `Rc`s with the
/// fibers that it spawns: there is no work stealing. If that loop is busy for 2 ms, another starts
/// the task. Each poll of a future is a task of its own, so a future may move between loops.
///
/// In all else it is like a [`FiberThread`](crate::FiberThread), which is a pool of one. A task
/// counts as running until it ends, so a [bound](FiberPoolBuilder::bounded) limits only those that
/// have not started. A graceful [`shutdown`](Self::shutdown) waits for the tasks of all the loops,
/// and then cancels and joins the other fibers. [`shutdown_now`](Self::shutdown_now) cancels the
/// tasks' fibers too.
///
/// ```
/// use shiftwork_fiber::net::TcpStream;
/// use shiftwork_fiber::prelude::*;
/// use shiftwork_fiber::FiberPool;
/// use std::io::{self, Write};
///
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// let pool = unsafe { FiberPool::builder().workers(2).build() }?;
/// let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
/// let client = std::net::TcpStream::connect(listener.local_addr()?)?;
///
/// let (connection, _) = listener.accept()?;
/// pool.spawn(|| TcpStream::from_std(connection)?.write_all(b"hello"))?;
/// assert_eq!(io::read_to_string(client)?, "hello");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("LocalPoolHandle", "newVirtualThreadPerTaskExecutor", "EventLoopGroup"))]
pub struct FiberPool {
    handle: FiberPoolHandle,
    scheduler: Scheduler<Arc<TaskQueue>>,
}

impl FiberPool {
    /// Returns the default settings: a loop for each available core, and no bound.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{FiberPool, prelude::*};
    ///
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// let pool = unsafe { FiberPool::builder().build() }?;
    /// assert_eq!(pool.spawn(shiftwork_fiber::yield_now)?.join()?, Ok(()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn builder() -> FiberPoolBuilder {
        let builder = SchedulerBuilder::new();
        FiberPoolBuilder { builder, workers: None, event_loop: EventLoop::new() }
    }

    /// Returns how many loops it has. That never changes, since fibers cannot move.
    ///
    /// # Examples
    ///
    /// ```
    /// // SAFETY: nothing is submitted.
    /// let pool = unsafe { shiftwork_fiber::FiberPool::builder().workers(3).build() }?;
    /// assert_eq!(pool.workers(), 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn workers(&self) -> usize {
        self.scheduler.workers()
    }
}

delegate!(owner: FiberPool => FiberPoolHandle);

/// A cheap, cloneable, `'static` handle with which to submit to a [`FiberPool`].
///
/// ```
/// use shiftwork_fiber::{FiberPool, prelude::*};
///
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// let pool = unsafe { FiberPool::builder().build() }?;
/// let handle = pool.handle();
/// let parent = pool.spawn(move || handle.spawn(|| 42).unwrap().join())?;
/// assert_eq!(parent.join()?, Ok(42));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct FiberPoolHandle(Handle<Arc<TaskQueue>>);

delegate!(handle: FiberPoolHandle);

/// The settings of a [`FiberPool`].
///
/// ```
/// use shiftwork_fiber::FiberPool;
/// use std::time::Duration;
///
/// let builder = FiberPool::builder().name("net").bounded(1000, Duration::from_secs(1));
/// // SAFETY: nothing is submitted.
/// assert_eq!(unsafe { builder.build() }?.capacity(), Some(1000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FiberPoolBuilder {
    builder: SchedulerBuilder<()>,
    workers: Option<usize>,
    event_loop: EventLoop,
}

impl FiberPoolBuilder {
    delegate!(builder: thread_hooks, bounded, tasks);

    /// Sets how many loops to start. The default is one for each available core.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{BuildError, FiberPool};
    ///
    /// // SAFETY: nothing is submitted.
    /// let built = unsafe { FiberPool::builder().workers(0).build() };
    /// assert!(matches!(built, Err(BuildError::Workers(0))));
    /// ```
    #[doc(alias("num_threads", "worker_threads"))]
    pub fn workers(mut self, count: usize) -> Self {
        self.workers = Some(count);
        self
    }

    /// Sets the size of the tasks' stacks, their slice and the hook for stalls, for every loop.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{EventLoop, FiberPool, prelude::*};
    ///
    /// let builder = FiberPool::builder().event_loop(EventLoop::new().stack_size(8 << 20));
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// let pool = unsafe { builder.build() }?;
    /// assert_eq!(pool.spawn(|| std::hint::black_box([1u8; 1 << 20]).len())?.join()?, 1 << 20);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn event_loop(mut self, settings: EventLoop) -> Self {
        self.event_loop = settings;
        self
    }

    /// Starts the threads.
    ///
    /// # Safety
    ///
    /// As for [`run`](crate::run). The promise covers every task that will be submitted.
    ///
    /// # Errors
    ///
    /// See [`BuildError`]. A loop that cannot start is a [`BuildError::Spawn`] around its
    /// [`RunError`](crate::RunError).
    ///
    /// # Examples
    ///
    /// ```
    /// // SAFETY: nothing is submitted.
    /// let pool = unsafe { shiftwork_fiber::FiberPool::builder().workers(2).build() }?;
    /// assert_eq!(pool.stats().live_workers, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[allow(unsafe_code)]
    pub unsafe fn build(self) -> Result<FiberPool, BuildError> {
        let workers = self.workers.unwrap_or_else(available_cores);
        let scheduler = start(self.builder, workers, &self.event_loop)?;
        Ok(FiberPool { handle: FiberPoolHandle(scheduler.handle()), scheduler })
    }
}

/// Starts `workers` threads, each with a loop.
pub(crate) fn start(
    builder: SchedulerBuilder<()>,
    workers: usize,
    settings: &EventLoop,
) -> Result<Scheduler<Arc<TaskQueue>>, BuildError> {
    // The builder would say so only after all those loops had been opened.
    if workers > MAX_WORKERS {
        return Err(BuildError::Workers(workers));
    }
    let loops = (0..workers)
        .map(|_| Unstarted::new(settings.clone()))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| BuildError::Spawn(io::Error::other(error)))?;
    let queue = Arc::new(TaskQueue::new(loops.iter().map(|each| Arc::clone(&each.inbox))));
    let loops = Mutex::new(Vec::from_iter(loops.into_iter().map(Some)));
    let builder = builder.workers(workers).on_join(OnJoin::Suspend).queue(queue);
    builder.build_dispatching(move |index| {
        let unstarted = loops.lock()[index].take().expect("each worker starts once");
        let worker = Worker::install(index, unstarted.start());
        move |task| worker.start(task)
    })
}
