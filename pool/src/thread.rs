//! The work-stealing pool.

use shiftwork_scheduler::internal::Settings;
use shiftwork_scheduler::{Handle, Scheduler, builder_options, handle_methods, owner_methods};

use crate::BuildError;
use crate::steal::StealQueue;

/// The fastest pool, which promises no order. Each worker keeps the tasks that it spawns, and idle
/// workers steal them. Tasks may block: what is queued behind a busy worker goes to an idle one.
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
pub struct ThreadPool {
    scheduler: Scheduler<StealQueue>,
    handle: ThreadPoolHandle,
}

owner_methods!(ThreadPool => ThreadPoolHandle, workers);

impl ThreadPool {
    /// The settings of an unbounded pool with a worker for each core.
    pub fn builder() -> ThreadPoolBuilder {
        ThreadPoolBuilder { settings: Settings { help_on_join: true, ..Settings::default() } }
    }
}

/// A cheap, cloneable way into a [`ThreadPool`].
#[derive(Clone, Debug)]
pub struct ThreadPoolHandle(Handle<StealQueue>);

handle_methods!(ThreadPoolHandle);

/// The settings of a [`ThreadPool`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ThreadPoolBuilder {
    settings: Settings,
}

impl ThreadPoolBuilder {
    builder_options!(workers, threads, bounded, tasks);

    /// Whether a worker that joins an unstarted task of this pool runs that task itself, on its own
    /// stack and with its own locks held. The default is true, so nested joins always finish.
    pub fn help_on_join(mut self, help: bool) -> Self {
        self.settings.help_on_join = help;
        self
    }

    /// Starts the workers.
    pub fn build(mut self) -> Result<ThreadPool, BuildError> {
        let workers = *self.settings.workers.insert(self.settings.check()?);

        let scheduler = Scheduler::running(StealQueue::new(workers), &self.settings)?;
        Ok(ThreadPool { handle: ThreadPoolHandle(scheduler.handle()), scheduler })
    }
}
