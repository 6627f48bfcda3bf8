//! Holds up an executor's workers, so that it has a backlog.

use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// Blocks every thread that [waits](Self::wait) at it until it is opened.
#[derive(Clone)]
pub(super) struct Gate {
    is_open: Arc<OnceLock<()>>,
    /// The thread that is to open it, on which an inline executor runs its tasks.
    opener: ThreadId,
}

impl Gate {
    pub(super) fn new() -> Self {
        Self { is_open: Arc::default(), opener: thread::current().id() }
    }

    /// Like any blocking call in user code, it may use up the thread's unpark token.
    pub(super) fn wait(&self) {
        if self.is_open.get().is_none() && thread::current().id() != self.opener {
            self.is_open.wait();
            thread::park_timeout(Duration::ZERO);
        }
    }

    /// A task's closure that waits here.
    pub(super) fn waiter(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.wait()
    }

    pub(super) fn open(&self) {
        self.is_open.get_or_init(|| ());
    }
}
