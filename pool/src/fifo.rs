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
/// let pool = FifoPool::builder().workers(1).build()?;
/// let (log, lines) = std::sync::mpsc::channel();
/// for line in ["first", "second", "third"] {
///     let log = log.clone();
///     pool.execute(move || log.send(line).unwrap())?;
/// }
/// pool.wait_idle();
/// assert_eq!(lines.try_iter().collect::<Vec<_>>(), ["first", "second", "third"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct FifoPool {
    scheduler: Scheduler<FifoQueue<Task>>,
    handle: FifoPoolHandle,
}

delegate!(owner: FifoPool => FifoPoolHandle, workers);

impl FifoPool {
    /// The settings of an unbounded pool with a worker for each core.
    pub fn builder() -> FifoPoolBuilder {
        FifoPoolBuilder { builder: SchedulerBuilder::new() }
    }
}

/// A cheap, cloneable way into a [`FifoPool`].
#[derive(Clone, Debug)]
pub struct FifoPoolHandle(Handle<FifoQueue<Task>>);

delegate!(handle: FifoPoolHandle);

/// The settings of a [`FifoPool`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FifoPoolBuilder {
    builder: SchedulerBuilder<()>,
}

impl FifoPoolBuilder {
    delegate!(builder: workers, threads, bounded, tasks);

    /// Starts the workers.
    pub fn build(self) -> Result<FifoPool, BuildError> {
        let scheduler = self.builder.queue(FifoQueue::unbounded()).build_running()?;
        Ok(FifoPool { handle: FifoPoolHandle(scheduler.handle()), scheduler })
    }
}
