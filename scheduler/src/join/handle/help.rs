//! The step that a join takes before it waits, for a caller that keeps the handle.

use super::JoinHandle;

impl<T> JoinHandle<T> {
    /// Runs the task if the caller may. False if the task cannot end while the caller waits.
    pub(crate) fn help(&self) -> bool {
        !self.would_deadlock()
    }
}
