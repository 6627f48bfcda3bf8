//! Tells whoever waits for a task that its deadline has passed, even if every worker is stuck.
//!
//! One thread does that. It starts when an item that somebody may wait for first has a deadline, sleeps
//! until the next one, and ends with the executor. If the system refuses the thread, late tasks are
//! still discarded when a worker reaches them.

use std::time::Instant;

use shiftwork_sync_queue::internal::sync::{Ordering, fence};

use super::alarms::{Alarm, Alarms};
use super::shared::Shared;
use crate::join::{Abort, Cell};
use crate::panic::ignore_panic;
use crate::{Panic, Queue, Reason, Task, Ticket};

impl<Q: Queue> Shared<Q> {
    /// Follows the offer of an item that expires at `time`.
    pub(super) fn expire_queued_at(&self, time: Instant) {
        ignore_panic(|| self.alarms().set_for_queue(time));
    }

    /// Discards a forwarded task at `time` unless it has started, or a future unless it has ended.
    pub(super) fn expire_forwarded_at(&self, time: Instant, cell: Cell) -> Option<Ticket> {
        Panic::catch(|| self.alarms().timers.push_at(time, Alarm::Forwarded(cell)).ok()).ok()?
    }

    pub(super) fn cancel_alarm(&self, ticket: Ticket) {
        self.expiry.get().map(|alarms| alarms.timers.remove(ticket));
    }

    /// Leaves a discarded task for the expiry thread to drop, or gives it back if there is none.
    pub(super) fn discard_later(&self, task: Task, reason: Reason) -> Result<(), Task> {
        let timers = &self.alarms().timers;
        let Ok(now) = Panic::catch(|| timers.now()) else { return Err(task) };
        self.lifecycle.wake();
        if let Err(refused) = timers.push_at(now, Alarm::Discarded(task, reason)) {
            self.ring(refused.into_inner());
        }
        Ok(())
    }

    /// Ends the expiry thread.
    pub(super) fn close_expiry(&self) {
        let Some(alarms) = self.expiry.get() else { return };
        alarms.timers.close();
        for alarm in alarms.timers.drain() {
            match alarm {
                Alarm::Discarded(..) => self.ring(alarm),
                _ => ignore_panic(|| drop(alarm)),
            }
        }
    }

    /// Starts the thread on the first call.
    fn alarms(&self) -> &Alarms {
        let mut is_new = false;
        let alarms = self.expiry.get_or_init(|| {
            is_new = true;
            let clock = self.queue.backend().map(|backend| backend.clock());
            Box::new(Alarms::new(clock.unwrap_or_default()))
        });
        if is_new {
            // Pairs with the fence in `Lifecycle::advance`: a close sees the alarms, or this sees it.
            fence(Ordering::SeqCst);
            if self.lifecycle.is_closed() || self.spawn_helper("expiry", Self::run_expiry).is_err()
            {
                self.close_expiry();
            }
        }
        alarms
    }

    /// The caller counts as awake before and after.
    fn run_expiry(&self) {
        let Some(alarms) = self.expiry.get() else { return };
        loop {
            ignore_panic(|| self.sleep());
            let due = Panic::catch(|| alarms.timers.pop());
            self.lifecycle.wake();
            match due {
                Ok(Ok(alarm)) => self.ring(alarm),
                Ok(Err(_closed)) => return,
                Err(of_the_clock) => self.report(&of_the_clock),
            }
        }
    }

    fn ring(&self, alarm: Alarm) {
        ignore_panic(|| match alarm {
            Alarm::Queue => {
                self.alarms().clear_for_queue();
                let next = self.queue.backend().and_then(|backend| backend.expire());
                next.inspect(|&time| self.expire_queued_at(time));
            }
            Alarm::Forwarded(cell) => _ = cell.revoke(Abort::Discarded(Reason::TooLate)),
            Alarm::Discarded(task, reason) => {
                self.as_guest(|| task.discard(reason));
                self.sleep();
            }
        });
    }
}
