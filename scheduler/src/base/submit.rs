//! The way into an executor.

use std::sync::{Arc, Weak};

use shiftwork_sync_queue::internal::sync::Ordering;

use super::Handle;
use super::ledger::Tally;
use super::shared::{Shared, TaskAccess};
use crate::context::Role;
use crate::join::{Claim, Owner};
use crate::{Outcome, Queue, Reason, Refused, Task, Wait, block};

/// A submit that has its room and has passed the door. However it ends, it is counted on drop.
struct Entry<'a, Q: Queue> {
    shared: &'a Shared<Q>,
    /// A worker skips the door: its executor cannot be found spent while it is awake.
    seat: Option<Tally<'a>>,
    /// If the queue panics, it has the item, and so that counts as accepted.
    accepted: bool,
}

impl<Q: Queue> Drop for Entry<'_, Q> {
    #[inline]
    fn drop(&mut self) {
        match self.seat {
            Some(seat) if self.accepted => seat.count_accepted(),
            Some(_) => {}
            None => {
                self.shared.ledger.end_submit(self.accepted);
                if !self.shared.life.is_open() {
                    self.shared.settle();
                }
            }
        }
    }
}

impl<Q: Queue> Shared<Q> {
    /// Lets `item` past the bound and the door, and has `offer` queue it. `offer` is told how long
    /// it may wait, and the number of this submit among its thread's.
    #[inline]
    pub(super) fn admit<T>(
        &self,
        item: T,
        wait: Wait,
        offer: impl FnOnce(T, Wait, u64) -> Result<(), Refused<T>>,
    ) -> Result<(), Refused<T>> {
        let role = self.role();
        let is_open = || self.life.accepts(role.is_none());
        let claimed = match &self.room {
            // Late submits stay out of the door, or a stream of them could hold up a shutdown.
            _ if !is_open() => Err(Reason::Closed),
            Some(room) if !room.try_claim(&self.ledger) => {
                room.claim(&self.ledger, self.patience(wait, role), is_open)
            }
            _ => Ok(()),
        };
        if let Err(reason) = claimed {
            self.ledger.count_refused(reason);
            return Err(Refused::new(item, reason));
        }
        let seat = match role {
            Some(Role::Seat(seat)) => Some(self.ledger.tally(Some(seat))),
            _ => None,
        };
        let number = seat.map_or_else(|| self.ledger.begin_submit(), Tally::accepted);
        let mut entry = Entry { shared: self, seat, accepted: true };
        let offered = if is_open() {
            offer(
                item,
                if self.queue_is_bounded { self.patience(wait, role) } else { wait },
                number,
            )
        } else {
            Err(Refused::new(item, Reason::Closed))
        };
        if let Err(refused) = &offered {
            entry.accepted = false;
            self.turn_back(refused.reason());
        }
        offered
    }

    /// How long the caller may really wait. A worker would be waiting for itself, and a fiber would
    /// hold up all the others.
    fn patience(&self, wait: Wait, role: Option<Role>) -> Wait {
        if !wait.is_admitted() && (role.is_some() || block::in_fiber()) {
            Wait::NONE
        } else {
            wait.or_at_most(self.max_wait)
        }
    }

    #[cold]
    fn turn_back(&self, reason: Reason) {
        self.ledger.count_refused(reason);
        if let Some(room) = &self.room {
            room.unclaim();
        }
    }
}

impl<Q> Handle<Q>
where
    Q: Queue<Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    /// `Executor::submit`, with a key.
    #[doc(hidden)]
    #[inline]
    pub fn submit_with(&self, key: Q::Key, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        let shared = self.shared();
        shared.tasks.get_or_init(|| TaskAccess {
            in_output: AsRef::as_ref,
            in_item: |task| task,
            is_husk: |task| task.cell().is_some_and(|cell| cell.is_husk()),
        });
        shared.admit(task, wait, |mut task, wait, number| {
            let is_timed = shared.ledger.is_timed(number);
            task.stamp = is_timed.then(|| shared.ledger.stamp(shared.queue.delay(&key)));
            match task.cell() {
                None => shared.queue.offer(key, task, wait).map(drop),
                Some(_) => self.offer_joinable(key, task, wait),
            }
        })
    }

    /// Queues a task that its handle may cancel at any moment, even before this returns.
    fn offer_joinable(&self, key: Q::Key, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        let shared = self.shared();
        let cell = task.cell().expect("the task has a handle");
        let owner: Weak<dyn Owner> = self.owner();
        // Relaxed: a stale answer costs a spare clone, or leaves a husk to be popped.
        let gives_tickets = shared.gives_tickets.load(Ordering::Relaxed);
        let filing = gives_tickets.then(|| (Arc::<dyn Claim>::clone(cell), owner.as_ptr()));
        if !cell.attach(owner) {
            shared.write_off(&Outcome::Cancelled);
            return Ok(());
        }
        match (shared.queue.offer(key, task, wait), filing) {
            (Ok(Some(ticket)), Some((cell, owner))) => {
                if !cell.file(owner, ticket) && shared.queue.remove(ticket).is_some() {
                    shared.settle();
                }
            }
            (Ok(None), Some(_)) => shared.gives_tickets.store(false, Ordering::Relaxed),
            (Ok(_), None) => {}
            (Err(refused), _) => {
                let (reason, task) = (refused.reason(), refused.into_inner());
                // A husk was counted as cancelled, so it must count as accepted too.
                if task.detach() {
                    return Err(Refused::new(task, reason));
                }
            }
        }
        Ok(())
    }
}
