//! The pool with one queue.

use shiftwork_scheduler::{FifoQueue, Handle, Scheduler, SchedulerBuilder, delegate};

use crate::{BuildError, Task};

/// A pool whose workers take tasks strictly in the order that they were submitted.
///
/// It dereferences to its [handle](FifoPoolHandle), and dropping it is a
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_pool::FifoPool;
/// use shiftwork_pool::prelude::*;
///
/// let pool = FifoPool::new(1)?;
/// let (log, lines) = std::sync::mpsc::channel();
/// for line in ["first", "second", "third"] {
///     let log = log.clone();
///     pool.execute(move || log.send(line).unwrap())?;
/// }
/// pool.wait_idle();
/// assert_eq!(lines.try_iter().collect::<Vec<_>>(), ["first", "second", "third"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("ThreadPoolExecutor", "newFixedThreadPool", "spawn_fifo"))]
pub struct FifoPool {
    scheduler: Scheduler<FifoQueue<Task>>,
    handle: FifoPoolHandle,
}

delegate!(owner: FifoPool => FifoPoolHandle, workers);

impl FifoPool {
    /// Starts an unbounded pool of `workers` threads. The type has an example.
    ///
    /// # Errors
    ///
    /// As [`ThreadPool::new`](crate::ThreadPool::new).
    pub fn new(workers: usize) -> Result<Self, BuildError> {
        Self::builder().workers(workers).build()
    }
    /// The settings of an unbounded pool with a worker for each core.
    pub fn builder() -> FifoPoolBuilder {
        FifoPoolBuilder { builder: SchedulerBuilder::new() }
    }
}

/// A cheap, cloneable way into a [`FifoPool`].
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{FifoPool, Reason};
///
/// let pool = FifoPool::new(2)?;
/// let handle = pool.handle();
/// assert_eq!(handle.spawn(|| 42)?.join()?, 42);
/// drop(pool);
/// assert_eq!(handle.execute(|| ()).unwrap_err().reason(), Reason::Closed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct FifoPoolHandle(Handle<FifoQueue<Task>>);

delegate!(handle: FifoPoolHandle);

/// The settings of a [`FifoPool`].
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{FifoPool, Reason};
/// use std::time::Duration;
///
/// let pool = FifoPool::builder().workers(1).bounded(1, Duration::MAX).build()?;
/// let (resume, paused) = std::sync::mpsc::channel::<()>();
/// pool.execute(move || _ = paused.recv())?;
/// pool.execute(|| ())?; // Waits until the worker has taken the first.
/// assert_eq!(pool.try_execute(|| ()).unwrap_err().reason(), Reason::Full);
/// drop(resume);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FifoPoolBuilder {
    builder: SchedulerBuilder<()>,
}

impl FifoPoolBuilder {
    delegate!(builder: workers, threads, bounded, tasks);

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or a worker fails to start.
    pub fn build(self) -> Result<FifoPool, BuildError> {
        let scheduler = self.builder.queue(FifoQueue::unbounded()).build_running()?;
        Ok(FifoPool { handle: FifoPoolHandle(scheduler.handle()), scheduler })
    }
}
