//! A tokio runtime as an executor.

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::{Executor, Refused, Task, Wait};

/// An executor that runs each task on the runtime's workers, where it must not block. Once the
/// runtime has shut down, tasks are discarded as [dropped](crate::Reason::Dropped).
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
    FromTokio { runtime, blocking: false }
}

/// As [`from_tokio`], on the runtime's threads for blocking work.
pub fn from_tokio_blocking(runtime: Handle) -> FromTokio {
    FromTokio { runtime, blocking: true }
}

/// A tokio runtime as an executor, from [`from_tokio`] or [`from_tokio_blocking`].
#[derive(Clone, Debug)]
#[must_use]
pub struct FromTokio {
    runtime: Handle,
    blocking: bool,
}

impl Executor for FromTokio {
    fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
        if self.blocking {
            self.runtime.spawn_blocking(|| drop(task.run()));
        } else {
            self.runtime.spawn(async { drop(task.run()) });
        }
        Ok(())
    }

    /// A current-thread runtime runs nothing unless somebody drives it, and that may be the caller.
    fn needs_this_thread(&self) -> bool {
        let is_driven = self.runtime.runtime_flavor() == RuntimeFlavor::CurrentThread;
        let in_task = tokio::task::try_id().is_some()
            && Handle::try_current().is_ok_and(|current| current.id() == self.runtime.id());
        in_task || (is_driven && !self.blocking)
    }
}
