//! The owner of an executor's threads.

use std::ops::Deref;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;
use std::{fmt, mem, thread};

use shiftwork_sync_queue::internal::deadline_after;
use shiftwork_sync_queue::internal::sync::Mutex;

use super::shared::Shared;
use super::worker::{ForTasks, Logic, Run};
use super::{Handle, SchedulerBuilder, Settings, threads};
use crate::{BuildError, Executor, Outcome, Queue, Refused, Task, Wait};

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
/// let lanes = Scheduler::builder(LaneQueue::weighted(&[4, 1])?)
///     .workers(2)
///     .build(|_index| |task: Task| task.run())?;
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
/// it in an `Arc`. Items pushed straight into it are served, but pass neither the bound nor the
/// check for shutdown. Take items out only through the scheduler, or they keep their room for good.
pub struct Scheduler<Q: Queue> {
    handle: Handle<Q>,
    /// `None` once a timed shutdown has let go of them.
    threads: Mutex<Option<Vec<thread::JoinHandle<()>>>>,
    /// The executor that this one wraps. It is kept after any threads have ended, for as long as a
    /// shutdown may wait, since only it can say whether that wait would be for the caller.
    host: Mutex<Option<Arc<dyn Executor>>>,
}

/// What a shutdown had not finished when its time ran out.
#[non_exhaustive]
#[must_use = "dropping this discards the tasks that never started"]
pub struct Unfinished<T = Task> {
    /// What was still queued.
    pub never_started: Vec<T>,
    /// How many tasks were still running.
    pub still_running: usize,
}

impl<Q: Queue + Send + Sync + 'static> Scheduler<Q> {
    /// The settings of an executor over `queue`.
    pub fn builder(queue: Q) -> SchedulerBuilder<Q> {
        SchedulerBuilder { queue, settings: Settings::default() }
    }

    /// An executor with no thread, whose tasks are run by [`Handle::run_queued`].
    #[doc(hidden)]
    pub fn without_threads(queue: Q, seats: usize, settings: &Settings) -> Self {
        let handle = Handle::new(Shared::new(queue, seats, settings));
        let host = Mutex::new(settings.host.as_ref().and_then(Weak::upgrade));
        Self { handle, threads: Mutex::new(Some(Vec::new())), host }
    }

    /// An executor of tasks. Each worker calls `make` on its own thread. The logic that it returns
    /// must not panic, and gives no outcome for a task that it passed to [`Handle::track`].
    #[doc(hidden)]
    pub fn of_tasks<L: FnMut(Q::Output) -> Option<Outcome>>(
        queue: Q,
        settings: &Settings,
        make: impl Fn(&Handle<Q>) -> L + Send + Sync + 'static,
    ) -> Result<Self, BuildError>
    where
        Q::Output: AsRef<Task>,
    {
        Self::start(queue, settings, move |_, handle| ForTasks(make(handle)))
    }

    /// An executor whose workers run tasks.
    #[doc(hidden)]
    pub fn running(queue: Q, settings: &Settings) -> Result<Self, BuildError>
    where
        Q: Queue<Output = Task>,
    {
        Self::start(queue, settings, |_, _| Run)
    }

    pub(super) fn start<L: Logic<Q>>(
        queue: Q,
        settings: &Settings,
        make: impl Fn(usize, &Handle<Q>) -> L + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        let workers = settings.check()?;
        let scheduler = Self::without_threads(queue, workers, settings);
        let make = Arc::new(make);
        let (started, reports) = mpsc::channel();
        let spawned = (0..workers).try_for_each(|seat| {
            let make = Arc::clone(&make);
            let make = move |handle: &Handle<Q>| make(seat, handle);
            let thread = threads::spawn(&scheduler, seat, settings, started.clone(), make)?;
            scheduler.threads.lock().get_or_insert_default().push(thread);
            Ok(())
        });
        drop(started);
        let ready = || reports.iter().try_for_each(|report| report.map_err(BuildError::Panicked));
        match spawned.and_then(|()| ready()) {
            Ok(()) => Ok(scheduler),
            Err(error) => {
                drop(scheduler.shutdown_now());
                Err(error)
            }
        }
    }
}

impl<Q: Queue> Scheduler<Q> {
    /// A cloneable, `'static` way in, which does not keep the threads running.
    #[must_use]
    pub fn handle(&self) -> Handle<Q> {
        self.handle.clone()
    }

    #[doc = crate::shutdown_doc!(graceful)]
    pub fn shutdown(&self) {
        self.finish_within(Duration::MAX);
    }

    #[doc = crate::shutdown_doc!(timed)]
    pub fn shutdown_timeout(&self, timeout: Duration) -> Unfinished<Q::Item> {
        if self.finish_within(timeout) {
            return Unfinished { never_started: Vec::new(), still_running: 0 };
        }
        let never_started = if self.needs_this_thread() {
            Vec::new()
        } else {
            self.let_go();
            self.shutdown_now()
        };
        Unfinished { never_started, still_running: self.stats().running as usize }
    }

    #[doc = crate::shutdown_doc!(now)]
    pub fn shutdown_now(&self) -> Vec<Q::Item> {
        self.shared().shutdown_now()
    }

    /// Whether the caller is one of the executor's own tasks.
    #[doc(hidden)]
    pub fn is_inside(&self) -> bool {
        self.shared().role().is_some()
    }

    /// Whether a shutdown has finished.
    #[doc(hidden)]
    pub fn is_over(&self) -> bool {
        self.shared().life.is_over()
    }

    /// Leaves nothing for a later drop to wait for.
    fn let_go(&self) {
        *self.threads.lock() = None;
        let host = self.host.lock().take();
        if let Some(host) = host {
            // It may be a pool, whose drop waits for the very tasks that are overdue.
            drop(thread::Builder::new().spawn(|| drop(host)));
        }
    }

    /// Begins a shutdown, and says whether it finished.
    fn finish_within(&self, timeout: Duration) -> bool {
        let deadline = deadline_after(timeout);
        let life = &self.shared().life;
        self.shared().begin_shutdown();
        let may_wait = !self.needs_this_thread() && self.threads.lock().is_some();
        let is_over = life.is_over() || (may_wait && life.watch(deadline, || life.is_over()));
        if is_over && may_wait {
            let threads = self.threads.lock().as_mut().map(mem::take).unwrap_or_default();
            // A thread-local's destructor may drop the executor on what was its own thread.
            let others = threads.into_iter().filter(|t| t.thread().id() != thread::current().id());
            others.for_each(|thread| drop(thread.join()));
        }
        is_over
    }
}

impl<Q: Queue> Drop for Scheduler<Q> {
    fn drop(&mut self) {
        self.shutdown();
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
    #[inline]
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.handle.submit(task, wait)
    }

    fn needs_this_thread(&self) -> bool {
        self.handle.needs_this_thread()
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
