//! Other people's executors as an [`Executor`].
//!
//! A bridge never refuses. What the other side cannot run it drops, and the task tells its handle.

#[cfg(feature = "rayon")]
pub(crate) mod rayon;
#[cfg(feature = "tokio")]
pub(crate) mod tokio;

use std::fmt;

use crate::{Executor, Refused, Task, Wait};

/// An executor that gives each task to `submit`, which should [run](Task::run) it somewhere.
/// If it drops the task, the task's handle says so. What it returns is dropped.
///
/// ```
/// use shiftwork_adaptor::from_fn;
/// use shiftwork_adaptor::prelude::*;
///
/// let thread_per_task = from_fn(|task| std::thread::spawn(|| task.run()));
/// assert_eq!(thread_per_task.spawn(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn from_fn<F: Fn(Task) -> R + Send + Sync, R>(submit: F) -> FromFn<F> {
    FromFn(submit)
}

/// A closure as an executor, from [`from_fn`].
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{JoinError, Reason, from_fn};
///
/// let loses_tasks = from_fn(drop);
/// assert_eq!(loses_tasks.spawn(|| 42)?.join(), Err(JoinError::Discarded(Reason::Dropped)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct FromFn<F>(F);

impl<F: Fn(Task) -> R + Send + Sync, R> Executor for FromFn<F> {
    #[inline]
    fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
        self.0(task);
        Ok(())
    }
}

impl<F> fmt::Debug for FromFn<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFn").finish_non_exhaustive()
    }
}
