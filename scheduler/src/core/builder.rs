//! The builder of every executor.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::config::{Config, OnJoin};
use super::error::BuildError;
use super::handle::Handle;
use super::metrics::WorkerMetrics;
use super::scheduler::Scheduler;
use super::shared::{Shared, TaskAccess};
use crate::{Executor, Outcome, Panic, Queue, Runnable, Task, delegate};

/// The settings of a [`Scheduler`]. The last call says who runs the queue's items:
///
/// | call | who | as in |
/// |---|---|---|
/// | [`build_running`](Self::build_running) | workers, which run tasks | every pool |
/// | [`build_forwarding`](Self::build_forwarding) | another executor, fed by one worker | `SchedulingAdaptor`, `DeadlineAdaptor` |
/// | [`build_dispatching`](Self::build_dispatching) | whoever your workers hand them to | `FiberThread` |
/// | [`build_hosted`](Self::build_hosted) | another executor, with no thread of its own | `SerialExecutor` |
/// | [`build_threadless`](Self::build_threadless) | the caller | `ManualExecutor` |
/// | [`build`](Self::build) | workers, with your logic, for items of any type | |
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
///
/// let (started, log) = std::sync::mpsc::channel();
/// let stopped = started.clone();
/// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded())
///     .workers(1)
///     .name("disk")
///     .on_thread_start(move |index| started.send(("start", index)).unwrap())
///     .on_thread_stop(move |index| stopped.send(("stop", index)).unwrap())
///     .build_running()?;
/// assert_eq!(pool.spawn(std::thread::current)?.join()?.name(), Some("disk-0"));
/// pool.shutdown();
/// assert!(log.try_iter().eq([("start", 0), ("stop", 0)]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct SchedulerBuilder<Q> {
    queue: Q,
    config: Config,
}

impl<Q: Queue + Send + Sync + 'static> Scheduler<Q> {
    /// The settings of an executor over `queue`.
    pub fn builder(queue: Q) -> SchedulerBuilder<Q> {
        SchedulerBuilder::new().queue(queue)
    }
}

impl SchedulerBuilder<()> {
    /// Creates the default settings, with no queue yet. They can be cloned, and kept in a builder of
    /// your own.
    ///
    /// ```
    /// use shiftwork_scheduler::{FifoQueue, SchedulerBuilder, StealQueue, Task};
    ///
    /// let settings = SchedulerBuilder::new().workers(3);
    /// let ordered = settings.clone().queue(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let fast = settings.queue(StealQueue::<Task>::new()).build_running()?;
    /// assert_eq!([ordered.workers(), fast.workers()], [3, 3]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new() -> Self {
        Self { queue: (), config: Config::default() }
    }

    /// Gives the settings their queue. [`new`](Self::new) has an example.
    pub fn queue<Q: Queue>(self, queue: Q) -> SchedulerBuilder<Q> {
        SchedulerBuilder { queue, config: self.config }
    }
}

impl Default for SchedulerBuilder<()> {
    fn default() -> Self {
        Self::new()
    }
}

impl<Q> SchedulerBuilder<Q> {
    fn with(mut self, change: impl FnOnce(&mut Config)) -> Self {
        change(&mut self.config);
        self
    }

    /// How many workers there are. The default is one for each available core, or one in all for an
    /// executor that has a host.
    pub fn workers(self, count: usize) -> Self {
        self.with(|config| config.workers = Some(count))
    }

    #[doc = delegate!(@doc max_workers)]
    ///
    /// An item that is pushed straight into the [queue](Handle::queue) adds no worker.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    /// use std::sync::{Arc, Barrier};
    /// use std::time::Duration;
    ///
    /// let builder = Scheduler::builder(FifoQueue::<Task>::unbounded());
    /// let io = builder.workers(0).max_workers(8).keep_alive(Duration::from_secs(1)).build_running()?;
    /// assert_eq!(io.stats().live_workers, 0);
    ///
    /// let all_blocked = Arc::new(Barrier::new(8));
    /// for _ in 0..8 {
    ///     let all_blocked = Arc::clone(&all_blocked);
    ///     io.execute(move || _ = all_blocked.wait())?;
    /// }
    /// io.wait_idle();
    /// assert_eq!(io.stats().peak_workers, 8);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn max_workers(self, count: usize) -> Self {
        self.with(|config| config.max_workers = Some(count))
    }

    #[doc = delegate!(@doc keep_alive)]
    ///
    /// [`max_workers`](Self::max_workers) has an example.
    pub fn keep_alive(self, idle: Duration) -> Self {
        self.with(|config| config.keep_alive = Some(idle))
    }

    #[doc = delegate!(@doc name)]
    pub fn name(self, name: impl Into<String>) -> Self {
        self.with(|config| config.name = Some(name.into()))
    }

    /// The size of each thread's stack. The default is that of `std::thread`.
    pub fn stack_size(self, bytes: usize) -> Self {
        self.with(|config| config.stack_size = Some(bytes))
    }

    /// Calls `hook` on each worker's thread before its first item, with its index. If it panics,
    /// the build fails. On a thread that is added later, `on_panic` hears of it and the thread ends.
    pub fn on_thread_start(self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.with(|config| config.on_thread_start = Some(Arc::new(hook)))
    }

    /// Calls `hook` on each worker's thread after its last item, with its index.
    pub fn on_thread_stop(self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.with(|config| config.on_thread_stop = Some(Arc::new(hook)))
    }

    /// Applies backpressure at `capacity` queued items; running ones do not count. A submit then
    /// waits for room for at most `max_wait` of real time. The executor's own tasks and fibers never
    /// block for it: they are refused at once. Without this it is never full.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
    ///
    /// let (queue, max_wait) = (FifoQueue::<Task>::unbounded(), std::time::Duration::from_millis(1));
    /// let executor = Scheduler::builder(queue).bounded(1, max_wait).build_threadless()?;
    /// assert_eq!(executor.capacity(), Some(1));
    /// executor.execute(|| ())?;
    /// assert_eq!(executor.execute(|| ()).unwrap_err().reason(), Reason::TimedOut);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "backpressure")]
    pub fn bounded(self, capacity: usize, max_wait: Duration) -> Self {
        self.with(|config| config.bound = Some((capacity, max_wait)))
    }

    /// How long a submit waits for room in a queue that has a bound of its own, as one whose
    /// discipline makes room must. The default is not at all, or a `DeadlineQueue`'s own `max_wait`.
    /// [`bounded`](Self::bounded) overrides it.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
    ///
    /// let builder = Scheduler::builder(FifoQueue::<Task>::bounded(1));
    /// let executor = builder.max_wait(std::time::Duration::from_millis(1)).build_threadless()?;
    /// executor.execute(|| ())?;
    /// assert_eq!(executor.execute(|| ()).unwrap_err().reason(), Reason::TimedOut);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn max_wait(self, max_wait: Duration) -> Self {
        self.with(|config| config.max_wait = Some(max_wait))
    }

    /// Calls `handler` for each item whose run panics, on the thread that ran it.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let (report, reports) = std::sync::mpsc::channel();
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded())
    ///     .on_panic(move |panic| report.send(panic.to_string()).unwrap())
    ///     .build_running()?;
    /// pool.execute(|| panic!("no disk"))?;
    /// assert_eq!(reports.recv()?, "panicked: no disk");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_panic(self, handler: impl Fn(&Panic) + Send + Sync + 'static) -> Self {
        self.with(|config| config.on_panic = Some(Arc::new(handler)))
    }

    /// Whether the stats time every item, or one in 64. The default is false.
    ///
    /// ```
    /// use shiftwork_scheduler::{ExecutorExt, FifoQueue, Scheduler, Task};
    ///
    /// let builder = Scheduler::builder(FifoQueue::<Task>::unbounded());
    /// let pool = builder.time_every_task(true).build_running()?;
    /// (0..3).try_for_each(|_| pool.execute(|| ()))?;
    /// pool.wait_idle();
    /// assert_eq!(pool.stats().running_time.samples, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn time_every_task(self, every: bool) -> Self {
        self.with(|config| config.time_every_task = every)
    }

    /// Whether a graceful shutdown waits for the timers that are not yet due, or discards them. The
    /// default is false. An executor with no threads has nobody to wait, and always discards them.
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, ExecutorExt, Scheduler, TimerHandle};
    ///
    /// let pool = Scheduler::builder(DelayQueue::unbounded()).wait_for_timers(true).build_running()?;
    /// let delay = std::time::Duration::from_millis(10);
    /// let reply = TimerHandle::new(pool.handle()).after(delay).spawn(|| "sent")?;
    /// pool.shutdown();
    /// assert_eq!(reply.join()?, "sent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wait_for_timers(self, wait: bool) -> Self {
        self.with(|config| config.wait_for_timers = wait)
    }

    /// What a worker does when it joins a task that is still queued. [`OnJoin`] has an example.
    pub fn on_join(self, on_join: OnJoin) -> Self {
        self.with(|config| config.on_join = on_join)
    }

    /// The timer slack: how late the system may wake a worker that waits for a timer. On Linux the
    /// default is 50 µs, and elsewhere this does nothing. It holds only while the worker is parked,
    /// so tasks, and the threads and processes that they start, keep the usual slack.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DelayQueue, Due, Scheduler};
    /// use std::time::{Duration, Instant};
    ///
    /// let builder = Scheduler::builder(DelayQueue::unbounded()).timer_slack(Duration::ZERO);
    /// let timers = builder.build_running()?;
    /// let due = Instant::now() + Duration::from_millis(1);
    /// assert!(timers.key(Due::At(due)).spawn(Instant::now)?.join()? >= due);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn timer_slack(self, slack: Duration) -> Self {
        self.with(|config| config.timer_slack = Some(slack))
    }
}

impl<Q: Queue + Send + Sync + 'static> SchedulerBuilder<Q> {
    /// Starts workers with logic of your own.
    ///
    /// `make_logic` is called once on each worker's own thread, with the worker's index, so it can
    /// make state that stays there. It returns what that worker does with each item. That logic
    /// returns an [`Outcome`] for the stats, as [`Task::run`](crate::Task::run) does, or `()` for
    /// completed. If it panics, the item counts as panicked and the worker goes on.
    ///
    /// [`Scheduler`] has an example.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or a worker fails to start.
    pub fn build<L, R>(
        self,
        make_logic: impl Fn(usize) -> L + Send + Sync + 'static,
    ) -> Result<Scheduler<Q>, BuildError>
    where
        L: FnMut(Q::Output) -> R,
        R: Into<Outcome>,
    {
        self.create(true, None)?.start(false, move |index| {
            let mut logic = make_logic(index);
            move |handle: &Handle<Q>, counters: WorkerMetrics<'_>, slot: &mut Option<_>| {
                if let Some(output) = slot.take() {
                    handle.shared().run_logic(counters, output, &mut logic);
                }
            }
        })
    }

    fn create(
        mut self,
        has_threads: bool,
        host: Option<Arc<dyn Executor>>,
    ) -> Result<Scheduler<Q>, BuildError> {
        self.config.wait_for_timers &= has_threads;
        self.config.max_workers = self.config.max_workers.filter(|_| has_threads);
        if host.is_some() || !has_threads {
            self.config.workers.get_or_insert(1);
        }
        let workers = self.config.check()?;
        let workers = if has_threads || host.is_some() { workers } else { 0 };
        Ok(Scheduler::new(self.queue, self.config, workers, has_threads, host))
    }
}

impl<Q: Queue + Send + Sync + 'static> Scheduler<Q> {
    /// It keeps `make` only if it may grow or `keeps_make`: a user's closure may hold something whose
    /// drop is waited for.
    fn start<L>(
        self,
        keeps_make: bool,
        make: impl Fn(usize) -> L + Send + Sync + 'static,
    ) -> Result<Self, BuildError>
    where
        L: FnMut(&Handle<Q>, WorkerMetrics<'_>, &mut Option<Q::Output>),
    {
        self.start_workers(keeps_make || self.shared().size.is_elastic(), make)
            .inspect_err(|_| drop(self.shutdown_now()))?;
        Ok(self)
    }
}

impl<Q> SchedulerBuilder<Q>
where
    Q: Queue<Item = Task, Output: Runnable> + Send + Sync + 'static,
{
    fn create_for_tasks(
        self,
        has_threads: bool,
        host: Option<Arc<dyn Executor>>,
    ) -> Result<Scheduler<Q>, BuildError> {
        let scheduler = self.create(has_threads, host)?;
        scheduler.shared().tasks.get_or_init(TaskAccess::new);
        Ok(scheduler)
    }

    /// Starts workers that run each task: a thread pool.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{PriorityQueue, Scheduler};
    ///
    /// let pool = Scheduler::builder(PriorityQueue::unbounded()).build_running()?;
    /// assert_eq!(pool.key("urgent").spawn(|| 6 * 7)?.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build).
    pub fn build_running(self) -> Result<Scheduler<Q>, BuildError> {
        self.create_for_tasks(true, None)?.start(true, |_| {
            #[inline(always)]
            |handle: &Handle<Q>, counters: WorkerMetrics<'_>, slot: &mut Option<_>| {
                handle.shared().run_task(counters, slot);
            }
        })
    }

    /// Starts a worker that [hands](Handle::submit_to_host) each task to `host`: an adaptor. A task
    /// counts as running until it ends there, so `wait_idle` and a shutdown wait for it.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DelayQueue, Scheduler, StealQueue, Task};
    ///
    /// let pool = Scheduler::builder(StealQueue::<Task>::new()).build_running()?;
    /// let timers = Scheduler::builder(DelayQueue::unbounded()).build_forwarding(pool.handle())?;
    /// timers.execute(|| ())?;
    /// timers.wait_idle();
    /// assert_eq!((timers.stats().completed, pool.stats().accepted), (1, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build).
    pub fn build_forwarding(
        self,
        host: impl Executor + 'static,
    ) -> Result<Scheduler<Q>, BuildError> {
        let host: Arc<dyn Executor> = Arc::new(host);
        self.create_for_tasks(true, Some(Arc::clone(&host)))?.start(false, move |_| {
            let host = Arc::clone(&host);
            move |handle: &Handle<Q>, counters: WorkerMetrics<'_>, slot: &mut Option<_>| {
                // A worker may outlast the owner, so it too keeps the host alive.
                let _host = &host;
                if let Some(output) = slot.take() {
                    handle.dispatch(counters, output, |task| handle.submit_to_host(task));
                }
            }
        })
    }

    /// Starts workers that give each task to a closure of yours, which may run it later or elsewhere.
    /// The task counts as running until it ends, wherever that is.
    ///
    /// `make_dispatch` is called once on each worker's own thread, with the worker's index.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let builder = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(1);
    /// let thread_per_task = builder.build_dispatching(|_index| {
    ///     |task| drop(std::thread::spawn(|| task.run()))
    /// })?;
    /// thread_per_task.execute(|| ())?;
    /// thread_per_task.shutdown();
    /// assert_eq!(thread_per_task.stats().completed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build).
    pub fn build_dispatching<D: FnMut(Task)>(
        self,
        make_dispatch: impl Fn(usize) -> D + Send + Sync + 'static,
    ) -> Result<Scheduler<Q>, BuildError> {
        self.create_for_tasks(true, None)?.start(false, move |index| {
            let mut dispatch = make_dispatch(index);
            move |handle: &Handle<Q>, counters: WorkerMetrics<'_>, slot: &mut Option<_>| {
                if let Some(output) = slot.take() {
                    handle.dispatch(counters, output, &mut dispatch);
                }
            }
        })
    }

    /// Creates an executor that borrows the threads of `host`. You decide when: submit a task to the
    /// host that calls [`run_queued`](Handle::run_queued), at most [`workers`](Self::workers) at a
    /// time. A shutdown waits for those to finish the backlog.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, StealQueue, Task};
    ///
    /// let pool = Scheduler::builder(StealQueue::<Task>::new()).build_running()?;
    /// let batch = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_hosted(pool)?;
    /// let answer = batch.spawn(|| 6 * 7)?;
    ///
    /// let tasks = batch.handle();
    /// assert!(batch.host().is_some());
    /// batch.submit_to_host(Task::without_span(move || _ = tasks.run_queued(usize::MAX)));
    /// assert_eq!(answer.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn build_hosted(self, host: impl Executor + 'static) -> Result<Scheduler<Q>, BuildError> {
        self.create_for_tasks(false, Some(Arc::new(host)))
    }

    /// Creates an executor with no workers, whose tasks any thread may run with
    /// [`run_queued`](Handle::run_queued). A shutdown runs the backlog on the calling thread, and so
    /// does a drop, except during a panic, when it discards it.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let executor = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_threadless()?;
    /// let answer = executor.spawn(|| 6 * 7)?;
    /// assert_eq!(executor.run_queued(usize::MAX), 1);
    /// assert_eq!(answer.join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a setting is out of range.
    pub fn build_threadless(self) -> Result<Scheduler<Q>, BuildError> {
        let mut scheduler = self.create_for_tasks(false, None)?;
        scheduler.run_backlog = Some(Shared::run_backlog);
        Ok(scheduler)
    }
}

impl<Q> fmt::Debug for SchedulerBuilder<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulerBuilder").field("settings", &self.config).finish_non_exhaustive()
    }
}
