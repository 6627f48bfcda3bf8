//! What every executor can do.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{JoinHandle, Refused, Task, Wait};

/// Something that runs tasks. The verbs for closures are in [`ExecutorExt`].
///
/// # Contract
///
/// - A task that is accepted ends exactly once: it is run, or else discarded or dropped, which
///   tells its handle.
/// - A task that is refused is given back untouched, with the reason.
/// - A submit waits no longer than its [`Wait`] allows, and never fails for mere contention.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{Refused, Task, Wait};
///
/// struct ThreadPerTask;
///
/// impl Executor for ThreadPerTask {
///     fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
///         std::thread::spawn(|| task.run());
///         Ok(())
///     }
/// }
///
/// let executor: &dyn Executor = &ThreadPerTask;
/// assert_eq!(executor.spawn(|| 6 * 7)?.join()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Executor: Send + Sync {
    /// Takes a task, waiting for room as `wait` allows.
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>>;

    /// Whether this executor may need the calling thread in order to run its tasks, as when the
    /// caller is one of its workers. An adaptor over it does not then wait in a shutdown.
    fn needs_this_thread(&self) -> bool {
        false
    }
}

impl fmt::Debug for dyn Executor + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").finish_non_exhaustive()
    }
}

macro_rules! through_pointer {
    ($($Pointer:ty),*) => {$(
        impl<E: Executor + ?Sized> Executor for $Pointer {
            #[inline]
            fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
                (**self).submit(task, wait)
            }

            fn needs_this_thread(&self) -> bool {
                (**self).needs_this_thread()
            }
        }
    )*};
}

through_pointer!(&E, Box<E>, Arc<E>);

/// The verbs of every [`Executor`].
///
/// | waits for room | no handle | with a [`JoinHandle`] |
/// |---|---|---|
/// | the executor's `max_wait` | [`execute`](Self::execute) | [`spawn`](Self::spawn) |
/// | not at all | [`try_execute`](Self::try_execute) | [`try_spawn`](Self::try_spawn) |
/// | as long as told | [`execute_timeout`](Self::execute_timeout) | [`spawn_timeout`](Self::spawn_timeout) |
///
/// A refusal gives the work back as a [`Task`], to run on the spot or to submit elsewhere.
pub trait ExecutorExt: Executor {
    /// Has `work` run. A closure of up to 40 bytes costs no allocation.
    #[inline]
    fn execute(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Refused<Task>> {
        self.submit(Task::new(work), Wait::DEFAULT)
    }

    /// Has `work` run, if there is room now.
    #[inline]
    fn try_execute(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Refused<Task>> {
        self.submit(Task::new(work), Wait::NONE)
    }

    /// Has `work` run, waiting for room for at most `timeout` of real time.
    fn execute_timeout(
        &self,
        work: impl FnOnce() + Send + 'static,
        timeout: Duration,
    ) -> Result<(), Refused<Task>> {
        self.submit(Task::new(work), Wait::at_most(timeout))
    }

    /// Has `work` run, and gives a handle to its result.
    #[inline]
    fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Refused<Task>> {
        spawn(self, work, Wait::DEFAULT)
    }

    /// As [`spawn`](Self::spawn), if there is room now.
    #[inline]
    fn try_spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<JoinHandle<T>, Refused<Task>> {
        spawn(self, work, Wait::NONE)
    }

    /// As [`spawn`](Self::spawn), waiting for room for at most `timeout` of real time.
    fn spawn_timeout<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        timeout: Duration,
    ) -> Result<JoinHandle<T>, Refused<Task>> {
        spawn(self, work, Wait::at_most(timeout))
    }
}

impl<E: Executor + ?Sized> ExecutorExt for E {}

#[inline]
fn spawn<T: Send + 'static>(
    executor: &(impl Executor + ?Sized),
    work: impl FnOnce() -> T + Send + 'static,
    wait: Wait,
) -> Result<JoinHandle<T>, Refused<Task>> {
    let (task, handle) = Task::with_handle(work);
    executor.submit(task, wait).map(|()| handle)
}
