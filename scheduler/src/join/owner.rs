//! An executor, as the tasks in its queue see it.

use crate::{Outcome, Ticket};

pub(crate) trait Owner: Send + Sync {
    /// Takes a tombstone out of the queue.
    fn remove(&self, ticket: Ticket);
    /// Counts a queued task as ended, and frees its room.
    fn write_off(&self, outcome: &Outcome);
    /// What the calling thread should do about a queued task that it wants to join.
    fn advise(&self) -> Advice;
    /// Runs and counts a queued task on the calling worker.
    fn help(&self, run: &mut dyn FnMut() -> Outcome);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Advice {
    Wait,
    Help,
    Deadlock,
}
