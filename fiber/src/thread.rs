//! A loop on a thread of its own, as an executor.

use std::sync::Arc;

use shiftwork_scheduler::{Handle, Scheduler, SchedulerBuilder, delegate};

use crate::pool::{self, TaskQueue};
use crate::{BuildError, EventLoop};

/// An executor that runs each task as a fiber, all on one thread of its own.
///
/// Tasks start in order of arrival, one after each round of the ready fibers. A task counts as
/// running until it ends, also while it is suspended, so a [bound](FiberThreadBuilder::bounded)
/// limits only those that have not started. One for which no stack can be mapped is discarded with
/// [`Reason::OutOfResources`](crate::Reason::OutOfResources).
///
/// The tasks are to this loop what `main` is to [`run`](crate::run): a graceful
/// [`shutdown`](Self::shutdown) waits for them, and then cancels and joins the other fibers.
/// [`shutdown_now`](Self::shutdown_now) cancels the tasks' fibers too. A
/// [`FiberPool`](crate::FiberPool) has several such threads.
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
    /// Returns the default settings: those of [`EventLoop::new`], and no bound.
    pub fn builder() -> FiberThreadBuilder {
        FiberThreadBuilder { builder: SchedulerBuilder::new(), event_loop: EventLoop::new() }
    }
}

delegate!(owner: FiberThread => FiberThreadHandle);

/// A cheap, cloneable, `'static` handle with which to submit to a [`FiberThread`].
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{FiberThread, prelude::*};
///
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// let thread = unsafe { FiberThread::builder().build() }?;
/// let handle = thread.handle();
/// let submitter = std::thread::spawn(move || handle.spawn(shiftwork_fiber::yield_now));
/// assert_eq!(submitter.join().unwrap()?.join()?, Ok(()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct FiberThreadHandle(Handle<Arc<TaskQueue>>);

delegate!(handle: FiberThreadHandle);

/// The settings of a [`FiberThread`].
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{EventLoop, FiberThread, prelude::*};
///
/// let large_stacks = EventLoop::new().stack_size(1 << 20);
/// let builder = FiberThread::builder().name("logic").event_loop(large_stacks);
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// let thread = unsafe { builder.build() }?;
/// assert_eq!(thread.spawn(std::thread::current)?.join()?.name(), Some("logic-0"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FiberThreadBuilder {
    builder: SchedulerBuilder<()>,
    event_loop: EventLoop,
}

impl FiberThreadBuilder {
    delegate!(builder: thread_hooks, bounded, tasks);

    /// Sets the size of the tasks' stacks, their slice, and the hook for stalls.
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
    /// A loop that cannot start is a [`BuildError::Spawn`] around its [`RunError`](crate::RunError).
    #[allow(unsafe_code)]
    pub unsafe fn build(self) -> Result<FiberThread, BuildError> {
        let scheduler = pool::start(self.builder, 1, &self.event_loop)?;
        Ok(FiberThread { handle: FiberThreadHandle(scheduler.handle()), scheduler })
    }
}
