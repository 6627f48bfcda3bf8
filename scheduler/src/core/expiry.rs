//! Tells whoever waits for a task that its deadline has passed, even if every worker is stuck.
//!
//! One thread does that. It starts when a task with a handle or a hook first has a deadline, sleeps
//! until the next one, and ends with the executor. If the system refuses the thread, late tasks are
//! still discarded when a worker reaches them.

use std::time::Instant;

use shiftwork_sync_queue::internal::sync::{Mutex, Ordering, fence};

use super::handle::Handle;
use super::shared::{ExpiryTimers, Shared};
use crate::join::Cell;
use crate::panic::ignore_panic;
use crate::{DelayQueue, JoinError, Queue, Reason, Ticket};

impl ExpiryTimers {
    /// Makes sure of a look at the queue by `time`.
    fn look_by(&self, time: Instant) {
        let mut next = self.next_look.lock();
        *next = match *next {
            Some((sooner, _)) if sooner <= time => return,
            Some((_, ticket)) if self.timers.reschedule(ticket, time) => Some((time, ticket)),
            _ => self.timers.push_at(time, None).ok().map(|ticket| (time, ticket)),
        };
    }
}

impl<Q: Queue + Send + Sync + 'static> Handle<Q> {
    /// Follows the offer of a task that expires at `time`.
    pub(super) fn expire_queued_at(&self, time: Instant) {
        self.expiry_timers().look_by(time);
    }

    /// Discards a forwarded task at `time`, unless it has started.
    pub(super) fn expire_forwarded_at(&self, time: Instant, cell: Cell) -> Option<Ticket> {
        self.expiry_timers().timers.push_at(time, Some(cell)).ok()
    }

    fn expiry_timers(&self) -> &ExpiryTimers {
        let (shared, mut is_new) = (self.shared(), false);
        let expiry = shared.expiry.get_or_init(|| {
            is_new = true;
            let clock = shared.queue.backend().map(|backend| backend.clock()).unwrap_or_default();
            let timers = DelayQueue::unbounded().with_clock(clock);
            Box::new(ExpiryTimers { timers, next_look: Mutex::new(None) })
        });
        if is_new {
            // Pairs with the fence in `Lifecycle::advance`: a close sees the timers, or this sees it.
            fence(Ordering::SeqCst);
            if shared.is_closed() || self.spawn_helper("expiry", Shared::run_expiry).is_err() {
                expiry.close();
            }
        }
        expiry
    }
}

impl<Q: Queue> Shared<Q> {
    /// The caller counts as awake before and after.
    fn run_expiry(&self) {
        let Some(expiry) = self.expiry.get() else { return };
        let mut is_open = true;
        // A clock that panics must not end the thread.
        while is_open {
            let mut due = None;
            ignore_panic(|| self.sleep());
            ignore_panic(|| {
                due = expiry.timers.pop().ok();
                is_open = due.is_some();
            });
            self.lifecycle.wake();
            ignore_panic(|| match due {
                Some(Some(cell)) => _ = cell.revoke(JoinError::Discarded(Reason::TooLate)),
                Some(None) => {
                    *expiry.next_look.lock() = None;
                    let next = self.queue.backend().and_then(|backend| backend.expire());
                    next.inspect(|&time| expiry.look_by(time));
                }
                None => {}
            });
        }
    }
}
