//! An executor, as the tasks in its queue see it.

use super::Cell;
use crate::{Outcome, Reason, Ticket};

pub(crate) trait Owner: Send + Sync {
    /// Counts a queued task as ended, and frees its room. `stub` says what is left in the queue.
    fn count_unqueued(&self, outcome: &Outcome, stub: StubPlace);
    /// Why the calling thread is dropping one of the executor's tasks, if it knows.
    fn discard_reason(&self) -> Option<Reason>;
    /// What the calling thread should do about a task that it wants to join. The task is queued
    /// here, or else was forwarded from here.
    fn advise(&self, is_queued: bool, may_help: bool) -> Advice;
    /// Runs and counts a queued task on the calling worker.
    fn help(&self, run: &mut dyn FnMut() -> Outcome);
    /// Calls `sleep`, in which the caller waits for `awaited`, unless that would leave every worker
    /// waiting for good.
    fn sleep_unless_stuck(&self, awaited: &Cell, sleep: &mut dyn FnMut());
}

/// Where the stub of a task that has ended is.
#[derive(Clone, Copy)]
pub(crate) enum StubPlace {
    /// It has left the queue.
    Gone,
    /// It is queued, with this ticket if the queue gave one.
    Queued(Option<Ticket>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Advice {
    Wait,
    Help,
    Deadlock,
}
