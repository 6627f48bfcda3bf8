//! A tokio runtime as an executor.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::{Executor, Refused, Task, Wait};

/// An executor that runs each task on the runtime's workers, where it must not block. Once the
/// runtime has shut down, tasks are discarded as [dropped](crate::Reason::Dropped), and an adaptor
/// over it closes.
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{SchedulingAdaptor, from_tokio};
/// use std::time::Duration;
///
/// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
/// let timers = SchedulingAdaptor::new(from_tokio(runtime.handle().clone()))?;
/// let rang = timers.after(Duration::from_millis(1)).spawn(|| "rang")?;
/// assert_eq!(runtime.block_on(rang)?, "rang");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn from_tokio(runtime: Handle) -> FromTokio {
    FromTokio { runtime, blocking: false, is_gone: Arc::default() }
}

/// As [`from_tokio`], on the runtime's threads for blocking work.
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{DeadlineAdaptor, Late, from_tokio_blocking};
/// use std::time::Duration;
///
/// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
/// let blocking = from_tokio_blocking(runtime.handle().clone());
/// let gate = DeadlineAdaptor::builder(Late::DropExpired).max_in_flight(4).build(blocking)?;
/// let hash = gate.within(Duration::from_secs(60)).spawn(|| "hashed")?;
/// assert_eq!(runtime.block_on(hash)?, "hashed");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias = "spawn_blocking")]
pub fn from_tokio_blocking(runtime: Handle) -> FromTokio {
    FromTokio { runtime, blocking: true, is_gone: Arc::default() }
}

/// A tokio runtime as an executor, from [`from_tokio`] or [`from_tokio_blocking`].
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{JoinError, Reason, from_tokio};
///
/// let runtime = tokio::runtime::Builder::new_current_thread().build()?;
/// let executor = from_tokio(runtime.handle().clone());
/// assert_eq!(runtime.block_on(executor.spawn(|| 42)?)?, 42);
/// drop(runtime);
/// assert_eq!(executor.spawn(|| 42)?.join(), Err(JoinError::Discarded(Reason::Dropped)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FromTokio {
    runtime: Handle,
    blocking: bool,
    /// Whether the runtime has dropped a task, as it does only once it is shutting down. Relaxed:
    /// it publishes nothing.
    is_gone: Arc<AtomicBool>,
}

thread_local! {
    /// Whether the caller is a task that a runtime polls, and not one on a thread for blocking work.
    static IS_POLLED: Cell<bool> = const { Cell::new(false) };
}

/// A task that the runtime holds.
struct Spawned {
    task: Option<Task>,
    is_gone: Arc<AtomicBool>,
}

impl Spawned {
    fn run(mut self, is_polled: bool) {
        let outer = IS_POLLED.replace(is_polled);
        self.task.take().map(Task::run);
        IS_POLLED.set(outer);
    }
}

impl Drop for Spawned {
    fn drop(&mut self) {
        if self.task.is_some() {
            self.is_gone.store(true, Ordering::Relaxed);
        }
    }
}

impl FromTokio {
    /// A current-thread runtime runs nothing unless somebody drives it.
    fn is_driven(&self) -> bool {
        !self.blocking && self.runtime.runtime_flavor() == RuntimeFlavor::CurrentThread
    }

    fn is_in_task(&self) -> bool {
        tokio::task::try_id().is_some()
            && Handle::try_current().is_ok_and(|current| current.id() == self.runtime.id())
    }
}

impl Executor for FromTokio {
    fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
        let spawned = Spawned { task: Some(task), is_gone: Arc::clone(&self.is_gone) };
        if self.blocking {
            self.runtime.spawn_blocking(|| spawned.run(false));
        } else {
            self.runtime.spawn(async { spawned.run(true) });
        }
        Ok(())
    }

    fn needs_this_thread(&self) -> bool {
        self.is_in_task() || self.is_driven()
    }

    fn is_blocked_by_caller(&self) -> bool {
        IS_POLLED.get() && self.is_driven() && self.is_in_task()
    }

    fn is_terminated(&self) -> bool {
        self.is_gone.load(Ordering::Relaxed)
    }
}
