//! What a task is made of.

use crate::{Outcome, Reason};

/// What a task is made of. Dropping it is a discard.
pub(super) trait Body: Send + 'static {
    /// Whether somebody hears how it ends, through a handle or a hook.
    const IS_OBSERVED: bool = true;

    /// Never unwinds.
    fn run(self) -> Outcome;

    /// Never unwinds.
    fn discard(self, reason: Reason) -> Outcome;

    /// Sets the reason that a drop reports, if anybody listens.
    fn if_dropped(&mut self, reason: Reason) {
        let _ = reason;
    }
}
