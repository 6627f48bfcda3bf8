//! What stands in a queue for a task that has a handle.

use super::body::Body;
use crate::join::Cell;
use crate::panic::ignore_panic;
use crate::{Outcome, Reason};

pub(super) struct Stub {
    /// `None` once it has been used.
    pub(super) cell: Option<Cell>,
    if_dropped: Reason,
}

impl Stub {
    #[inline]
    pub(super) fn new(cell: Cell) -> Self {
        Self { cell: Some(cell), if_dropped: Reason::Dropped }
    }

    #[inline]
    fn end(&mut self, end: impl FnOnce(&Cell) -> Option<Outcome>) -> Outcome {
        let outcome = self.cell.as_ref().and_then(end);
        // The last reference may drop a panic's payload, or a future's executor.
        ignore_panic(|| self.cell = None);
        outcome.unwrap_or(Outcome::Cancelled)
    }
}

impl Body for Stub {
    fn run(mut self) -> Outcome {
        self.end(Cell::run)
    }

    fn discard(mut self, reason: Reason) -> Outcome {
        self.end(|cell| cell.discard(reason))
    }

    fn if_dropped(&mut self, reason: Reason) {
        self.if_dropped = reason;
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
