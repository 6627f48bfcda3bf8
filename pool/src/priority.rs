//! The pool that runs the most urgent task first.

use shiftwork_scheduler::{Handle, PriorityQueue, Scheduler, SchedulerBuilder, View, delegate};

use crate::{BuildError, JoinHandle, Task};

type Tasks = PriorityQueue<i32, Task>;

/// A pool whose workers take the task of the greatest priority first, and equal priorities in the
/// order that they were submitted. A task that has started is never interrupted.
///
/// It dereferences to its [handle](PriorityPoolHandle), and dropping it is a
/// [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_pool::PriorityPool;
/// use shiftwork_pool::prelude::*;
///
/// let jobs = PriorityPool::new(2)?;
/// let background = jobs.priority(-1);
/// background.execute(|| println!("reindexing"))?;
/// assert_eq!(jobs.priority(9).spawn(|| "urgent")?.join()?, "urgent");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "PriorityBlockingQueue")]
pub struct PriorityPool {
    scheduler: Scheduler<Tasks>,
    handle: PriorityPoolHandle,
}

delegate!(owner: PriorityPool => PriorityPoolHandle, workers);

impl PriorityPool {
    /// Starts an unbounded pool of `workers` threads. The type has an example.
    ///
    /// # Errors
    ///
    /// As [`ThreadPool::new`](crate::ThreadPool::new).
    pub fn new(workers: usize) -> Result<Self, BuildError> {
        Self::builder().workers(workers).build()
    }
    /// The settings of an unbounded pool with a worker for each core.
    pub fn builder() -> PriorityPoolBuilder {
        PriorityPoolBuilder { builder: SchedulerBuilder::new() }
    }
}

/// A cheap, cloneable way into a [`PriorityPool`]. A task submitted with no view has priority 0.
///
/// ```
/// use shiftwork_pool::PriorityPool;
/// use shiftwork_pool::prelude::*;
///
/// let jobs = PriorityPool::new(1)?;
/// let (handle, (log, lines)) = (jobs.handle(), std::sync::mpsc::channel());
/// // The only worker queues all three before it can start one.
/// jobs.execute(move || {
///     for priority in [-1, 9, 0] {
///         let log = log.clone();
///         handle.priority(priority).execute(move || log.send(priority).unwrap()).unwrap();
///     }
/// })?;
/// assert!(lines.iter().eq([9, 0, -1]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct PriorityPoolHandle(Handle<Tasks>);

delegate!(handle: PriorityPoolHandle);

impl PriorityPoolHandle {
    /// An executor whose tasks have this priority. The type has an example.
    #[inline]
    pub fn priority(&self, priority: i32) -> PriorityView {
        PriorityView(self.0.key(priority))
    }

    /// Gives a queued task another priority, and says whether it was still queued in this pool. It
    /// keeps its place by arrival among equal priorities.
    ///
    /// Of a future this moves the first poll only: later polls have the priority that it was spawned
    /// with, and once it has started the result is false.
    ///
    /// The call searches the queue under its lock, in a time linear in the backlog.
    ///
    /// ```
    /// use shiftwork_pool::PriorityPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let jobs = PriorityPool::builder().workers(1).build()?;
    /// let (resume, paused) = std::sync::mpsc::channel::<()>();
    /// jobs.priority(i32::MAX).execute(move || _ = paused.recv())?;
    /// let report = jobs.priority(1).spawn(|| "report")?;
    /// assert!(jobs.set_priority(&report, 9));
    ///
    /// drop(resume);
    /// jobs.wait_idle();
    /// assert!(!jobs.set_priority(&report, 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_priority<T>(&self, task: &JoinHandle<T>, priority: i32) -> bool {
        !task.is_finished() && self.0.queue().set_key(|queued| task.is_for(queued), priority)
    }
}

/// A [`PriorityPoolHandle`] with the priority of its tasks filled in.
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{PriorityPool, PriorityView};
///
/// struct Indexer {
///     background: PriorityView,
/// }
///
/// let jobs = PriorityPool::new(2)?;
/// let indexer = Indexer { background: jobs.priority(-1) };
/// assert_eq!(indexer.background.spawn(|| "indexed")?.join()?, "indexed");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PriorityView(View<Tasks>);

delegate!(handle: PriorityView);

/// The settings of a [`PriorityPool`].
///
/// ```
/// use shiftwork_pool::PriorityPool;
/// use shiftwork_pool::prelude::*;
///
/// let jobs = PriorityPool::builder().workers(1).name("jobs").build()?;
/// assert_eq!(jobs.spawn(std::thread::current)?.join()?.name(), Some("jobs-0"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PriorityPoolBuilder {
    builder: SchedulerBuilder<()>,
}

impl PriorityPoolBuilder {
    delegate!(builder: workers, threads, bounded, tasks);

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or a worker fails to start.
    pub fn build(self) -> Result<PriorityPool, BuildError> {
        let scheduler = self.builder.queue(Tasks::unbounded()).build_running()?;
        Ok(PriorityPool { handle: PriorityPoolHandle(scheduler.handle()), scheduler })
    }
}
