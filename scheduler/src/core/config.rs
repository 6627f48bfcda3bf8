//! What a builder collects.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use super::error::BuildError;
use crate::Panic;

/// The limit that [`BuildError::Workers`] names.
pub const MAX_WORKERS: usize = 1 << 16;

/// The default number of workers, or of tasks in flight. It is 1 where the system does not tell.
#[must_use]
pub fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

pub(super) type ThreadHook = Arc<dyn Fn(usize) + Send + Sync>;
pub(super) type PanicHandler = Arc<dyn Fn(&Panic) + Send + Sync>;

/// What a worker does when it joins a task that is still queued in its own executor.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{JoinError, OnJoin, Scheduler, StealQueue, Task};
///
/// for (on_join, expected) in [(OnJoin::Help, Ok(42)), (OnJoin::Wait, Err(JoinError::Deadlock))] {
///     let queue = StealQueue::<Task>::new();
///     let pool = Scheduler::builder(queue).workers(1).on_join(on_join).build_running()?;
///     let handle = pool.handle();
///     assert_eq!(pool.spawn(move || handle.spawn(|| 42).unwrap().join())?.join()?, expected);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnJoin {
    /// It blocks. If it is the only worker, the join reports a deadlock.
    #[default]
    Wait,
    /// It runs that task itself, out of the queue's order, with its own locks held.
    Help,
    /// The joiner is suspended and the worker goes on taking tasks, as one that runs each task on a
    /// stack of its own can.
    Suspend,
}

/// Each option is described at its method of [`SchedulerBuilder`](crate::SchedulerBuilder).
#[derive(Clone, Default)]
pub(super) struct Config {
    pub(super) workers: Option<usize>,
    pub(super) max_workers: Option<usize>,
    pub(super) keep_alive: Option<Duration>,
    pub(super) name: Option<String>,
    pub(super) stack_size: Option<usize>,
    pub(super) bound: Option<(usize, Duration)>,
    pub(super) max_wait: Option<Duration>,
    pub(super) on_thread_start: Option<ThreadHook>,
    pub(super) on_thread_stop: Option<ThreadHook>,
    pub(super) on_panic: Option<PanicHandler>,
    pub(super) time_every_task: bool,
    pub(super) wait_for_timers: bool,
    pub(super) on_join: OnJoin,
    pub(super) timer_slack: Option<Duration>,
}

impl Config {
    /// Checks the options, and gives the number of workers.
    pub(super) fn check(&self) -> Result<usize, BuildError> {
        let most = self.max_workers.unwrap_or(MAX_WORKERS);
        let workers = self.workers.unwrap_or_else(|| available_cores().min(most));
        if !(usize::from(self.max_workers.is_none())..=MAX_WORKERS).contains(&workers) {
            Err(BuildError::Workers(workers))
        } else if !(workers.max(1)..=MAX_WORKERS).contains(&most) {
            Err(BuildError::MaxWorkers(most))
        } else if self.name.as_ref().is_some_and(|name| name.contains('\0')) {
            Err(BuildError::NulInName)
        } else if matches!(self.bound, Some((0, _))) {
            Err(BuildError::ZeroCapacity)
        } else {
            Ok(workers)
        }
    }

    /// How long a worker that it added stays idle, if the executor grows by itself.
    pub(super) fn keep_alive(&self) -> Option<Duration> {
        self.max_workers.map(|_| self.keep_alive.unwrap_or(Duration::from_secs(10)))
    }

    /// The settings of the executor's thread that is called `suffix`.
    pub(super) fn thread(&self, suffix: impl fmt::Display) -> std::thread::Builder {
        let name = self.name.as_deref().unwrap_or("shiftwork");
        let builder = std::thread::Builder::new().name(format!("{name}-{suffix}"));
        self.stack_size.into_iter().fold(builder, std::thread::Builder::stack_size)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("workers", &self.workers)
            .field("max_workers", &self.max_workers)
            .field("name", &self.name)
            .field("stack_size", &self.stack_size)
            .field("bound", &self.bound)
            .finish_non_exhaustive()
    }
}
