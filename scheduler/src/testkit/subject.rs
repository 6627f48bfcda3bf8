//! An executor as the checks see it.

use std::sync::Arc;
use std::thread;

use shiftwork_sync_queue::internal::watchdog::Watchdog;

use crate::{Executor, JoinError, JoinHandle, Reason, Task, Wait};

/// An executor under test.
pub(super) struct Subject<'a> {
    pub(super) executor: Arc<dyn Executor>,
    pub(super) watchdog: &'a Watchdog,
}

pub(super) fn is_busy(reason: Reason) -> bool {
    matches!(reason, Reason::Full | Reason::TimedOut | Reason::Shed)
}

impl Subject<'_> {
    /// Submits again for as long as the executor is too busy.
    pub(super) fn submit(&self, mut task: Task, wait: Wait) {
        while let Err(refused) = self.executor.submit(task, wait) {
            assert!(is_busy(refused.reason()), "a task was {refused}");
            task = refused.into_inner();
            thread::yield_now();
        }
        self.watchdog.progress();
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let (task, handle) = Task::with_handle(work);
        self.submit(task, Wait::DEFAULT);
        handle
    }

    pub(super) fn join<T>(&self, handle: JoinHandle<T>) -> Result<T, JoinError> {
        let result = handle.join();
        self.watchdog.progress();
        result
    }
}
