//! Moving a queued timer.

use super::handle::Handle;
use crate::{Backend, DelayQueue, Due, Task, Ticket};

impl Handle<DelayQueue<Task>> {
    /// Moves the timer that `ticket` names, and with it the time that the stats count its wait from.
    pub(crate) fn reschedule(&self, ticket: Ticket, due: Due) -> bool {
        let stamp = self.shared().metrics.stamp(self.queue().delay(&due));
        let restamp = |task: &mut Task| task.set_stamp(task.stamp().and(Some(stamp)));
        let is_moved = self.queue().reschedule_with(ticket, due, restamp);
        // It may have been all that was due.
        self.shared().check_idle();
        is_moved
    }
}
