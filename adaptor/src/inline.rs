//! The executor that is no executor.

use crate::{Executor, Refused, Task, Wait};

/// Runs each task inside its submit. A panic stays in the task, as on any executor.
///
/// ```
/// use shiftwork_adaptor::InlineExecutor;
/// use shiftwork_adaptor::prelude::*;
///
/// assert!(InlineExecutor.spawn(|| 6 * 7)?.is_finished());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[doc(alias = "directExecutor")]
pub struct InlineExecutor;

impl Executor for InlineExecutor {
    #[inline]
    fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
        task.run();
        Ok(())
    }
}
