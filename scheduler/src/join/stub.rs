//! What stands in a queue for a task that has a handle.

use std::sync::Arc;

use super::Claim;
use crate::task::panic::contain;
use crate::{Outcome, Reason};

pub(crate) struct Stub {
    /// `None` once it has been used.
    pub(crate) cell: Option<Arc<dyn Claim>>,
    pub(crate) if_dropped: Reason,
}

impl Stub {
    #[inline]
    pub(crate) fn new(cell: Arc<dyn Claim>) -> Self {
        Self { cell: Some(cell), if_dropped: Reason::Dropped }
    }

    pub(crate) fn run(mut self) -> Outcome {
        self.end(|cell| cell.run())
    }

    pub(crate) fn discard(mut self, reason: Reason) -> Outcome {
        self.end(|cell| cell.discard(reason))
    }

    #[inline]
    fn end(&mut self, end: impl FnOnce(&dyn Claim) -> Option<Outcome>) -> Outcome {
        let outcome = self.cell.as_deref().and_then(end);
        // If the handle is gone, the task's result is dropped here.
        contain(|| self.cell = None);
        outcome.unwrap_or(Outcome::Cancelled)
    }
}

impl Drop for Stub {
    #[inline]
    fn drop(&mut self) {
        if self.cell.is_some() {
            let reason = self.if_dropped;
            self.end(|cell| cell.discard(reason));
        }
    }
}
