//! What every builder collects.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};
use std::time::Duration;

use shiftwork_sync_queue::internal::AnyClock;

use crate::{BuildError, Executor, Panic};

pub(super) const MAX_WORKERS: usize = 1 << 16;

pub(super) type ThreadHook = Arc<dyn Fn(usize) + Send + Sync>;
pub(super) type PanicHandler = Arc<dyn Fn(&Panic) + Send + Sync>;

/// The options of all executors. Each builder offers those that mean something to it, with
/// [`builder_options!`](crate::builder_options), where they are described.
#[allow(missing_docs)]
#[derive(Clone, Default)]
pub struct Settings {
    pub workers: Option<usize>,
    pub name: Option<String>,
    pub stack_size: Option<usize>,
    pub bound: Option<(usize, Duration)>,
    pub max_wait: Option<Duration>,
    pub on_thread_start: Option<ThreadHook>,
    pub on_thread_stop: Option<ThreadHook>,
    pub on_panic: Option<PanicHandler>,
    pub time_every_task: bool,
    pub wait_for_timers: bool,
    pub clock: AnyClock,
    /// Whether a worker that joins a queued task runs it.
    pub help_on_join: bool,
    /// Whether the worker goes on taking tasks while one of its fibers waits.
    pub runs_fibers: bool,
    /// Whether the threads ask the system for exact timed wake-ups.
    pub punctual: bool,
    /// The executor that this one forwards to.
    pub host: Option<Weak<dyn Executor>>,
}

impl Settings {
    /// Checks the options, and gives the number of workers.
    pub fn check(&self) -> Result<usize, BuildError> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let workers = self.workers.unwrap_or_else(cores);
        if !(1..=MAX_WORKERS).contains(&workers) {
            Err(BuildError::Workers(workers))
        } else if self.name.as_ref().is_some_and(|name| name.contains('\0')) {
            Err(BuildError::NulInName)
        } else if matches!(self.bound, Some((0, _))) {
            Err(BuildError::ZeroCapacity)
        } else {
            Ok(workers)
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("workers", &self.workers)
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .field("bound", &self.bound)
            .finish_non_exhaustive()
    }
}
