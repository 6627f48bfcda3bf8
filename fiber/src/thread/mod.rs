//! A loop on a thread of its own, as an executor.

mod queue;
mod worker;

use std::io;
use std::sync::Arc;

use shiftwork_scheduler::{Handle, OnJoin, Scheduler, SchedulerBuilder, delegate};
use shiftwork_sync_queue::internal::sync::Mutex;

use self::queue::TaskQueue;
use self::worker::Worker;
use crate::event_loop::Unstarted;
use crate::{BuildError, EventLoop, RunError};

/// An executor that runs each task as a fiber, all on one thread of its own.
///
/// Tasks start in order of arrival, one after each round of the ready fibers. A task counts as
/// running until it ends, also while it is suspended, so a [bound](FiberThreadBuilder::bounded)
/// limits only those that have not started. One for which no stack can be mapped is discarded with
/// [`Reason::OutOfResources`](crate::Reason::OutOfResources).
///
/// The tasks are to this loop what `main` is to [`run`](crate::run): a [`shutdown`](Self::shutdown)
/// waits for them, and then cancels and joins the other fibers. [`shutdown_now`](Self::shutdown_now)
/// cancels the tasks' fibers too.
///
/// ```
/// use shiftwork_fiber::prelude::*;
/// use shiftwork_fiber::{self as fiber, FiberThread};
///
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// let thread = unsafe { FiberThread::builder().name("logic").build() }?;
/// let second = thread.spawn(|| fiber::yield_now().map(|()| 6))?;
/// let first = thread.spawn(|| second.join().unwrap().unwrap() * 7)?;
/// assert_eq!(first.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct FiberThread {
    handle: FiberThreadHandle,
    scheduler: Scheduler<Arc<TaskQueue>>,
}

impl FiberThread {
    /// The settings of a fiber thread.
    pub fn builder() -> FiberThreadBuilder {
        let builder = SchedulerBuilder::new().workers(1).on_join(OnJoin::Suspend);
        FiberThreadBuilder { builder, event_loop: EventLoop::new() }
    }
}

delegate!(owner: FiberThread => FiberThreadHandle);

/// A cheap, cloneable, `'static` way into a [`FiberThread`].
#[derive(Clone, Debug)]
pub struct FiberThreadHandle(Handle<Arc<TaskQueue>>);

delegate!(handle: FiberThreadHandle);

/// The settings of a [`FiberThread`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FiberThreadBuilder {
    builder: SchedulerBuilder<()>,
    event_loop: EventLoop,
}

impl FiberThreadBuilder {
    delegate!(builder: thread_hooks, bounded, tasks);

    /// The size of the tasks' stacks, their slice, and the hook for stalls.
    pub fn event_loop(mut self, settings: EventLoop) -> Self {
        self.event_loop = settings;
        self
    }

    /// Starts the thread.
    ///
    /// # Safety
    ///
    /// As for [`run`](crate::run). The promise covers every task that will be submitted.
    ///
    /// # Errors
    ///
    /// A loop that cannot start is a [`BuildError::Spawn`] around its [`RunError`].
    #[allow(unsafe_code)]
    pub unsafe fn build(self) -> Result<FiberThread, BuildError> {
        let failed = |error: RunError| BuildError::Spawn(io::Error::other(error));
        let unstarted = Unstarted::new(self.event_loop).map_err(failed)?;
        let queue = Arc::new(TaskQueue::new(Arc::clone(&unstarted.inbox)));
        let unstarted = Mutex::new(Some(unstarted));
        let scheduler = self.builder.queue(Arc::clone(&queue)).build_dispatching(move |_| {
            let runtime = unstarted.lock().take().expect("there is one worker").start();
            let worker = Worker::install(runtime);
            move |task| worker.start(task)
        })?;
        Ok(FiberThread { handle: FiberThreadHandle(scheduler.handle()), scheduler })
    }
}
