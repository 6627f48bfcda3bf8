//! The way into an executor.

use std::sync::Weak;
use std::time::Duration;

use shiftwork_sync_queue::internal::sync::Ordering;

use super::Handle;
use super::metrics::WorkerMetrics;
use super::shared::{Shared, TaskAccess};
use super::tracker::Way;
use crate::context::Role;
use crate::join::Owner;
use crate::task::panic::{catch, ignore_panic};
use crate::{Outcome, Queue, Reason, Refused, Task, Ticket, Wait, block};

/// A submit that has its room and has passed the door. However it ends, it is counted on drop.
pub(super) struct Entry<'a, Q: Queue> {
    shared: &'a Shared<Q>,
    route: Route,
    /// How many submits came this way before it.
    number: u64,
    /// If the queue panics, it has the item, and so that counts as accepted.
    accepted: bool,
}

#[derive(Clone, Copy)]
enum Route {
    /// A worker skips the door: its executor cannot be found spent while it is awake.
    Seat(usize),
    SubmitTracker(Way),
}

impl<Q: Queue> Entry<'_, Q> {
    /// Offers the item to the queue.
    #[inline(always)]
    pub(super) fn offer(
        mut self,
        key: Q::Key,
        item: Q::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Q::Item>> {
        match self.shared.queue.offer(key, item, self.shared.wait_in_queue(wait)) {
            Ok(ticket) => Ok(ticket),
            Err(refused) => {
                self.turn_back(refused.reason());
                Err(refused)
            }
        }
    }

    #[inline(always)]
    fn turn_back(&mut self, reason: Reason) {
        self.accepted = false;
        self.shared.turn_back(reason);
    }
}

impl<Q: Queue> Drop for Entry<'_, Q> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.route {
            Route::Seat(seat) if self.accepted => {
                self.shared.ledger.tally(Some(seat)).count_accepted()
            }
            Route::Seat(_) => {}
            Route::SubmitTracker(way) => {
                self.shared.ledger.door.leave(way, self.accepted);
                if !self.shared.life.is_open() || self.shared.queue_is_opaque {
                    self.shared.settle();
                }
            }
        }
    }
}

impl<Q: Queue> Shared<Q> {
    /// Takes a submit past the bound and the door.
    #[inline(always)]
    pub(super) fn admit(&self, wait: Wait) -> Result<Entry<'_, Q>, Reason> {
        let role = self.role();
        let is_open = || self.life.accepts(role.is_none());
        // Late submits stay out of the door, or a stream of them could hold up a shutdown.
        if !is_open() || self.room.as_ref().is_some_and(|room| !room.try_claim(&self.ledger)) {
            self.admit_slowly(wait)?;
        }
        if let Some(Role::Seat(seat)) = role {
            let number = self.ledger.tally(Some(seat)).accepted();
            return Ok(Entry { shared: self, route: Route::Seat(seat), number, accepted: true });
        }
        let (way, number) = self.ledger.door.enter(self.queue_is_bounded);
        let mut entry =
            Entry { shared: self, route: Route::SubmitTracker(way), number, accepted: true };
        if !is_open() {
            entry.turn_back(Reason::Closed);
            return Err(Reason::Closed);
        }
        Ok(entry)
    }

    /// The calling worker's counters, if its next task need only be counted. Its first is timed, so
    /// `tasks` is set by then.
    #[inline(always)]
    fn wave_through(&self) -> Option<WorkerMetrics<'_>> {
        let seat = self.ledger.tally(Some(self.seat()?));
        (self.room.is_none() && self.life.accepts(false) && !self.ledger.is_timed(seat.accepted()))
            .then_some(seat)
    }

    /// For an executor that is full or closed.
    #[cold]
    fn admit_slowly(&self, wait: Wait) -> Result<(), Reason> {
        let outside = self.role().is_none();
        let is_open = || self.life.accepts(outside);
        match &self.room {
            Some(room) if is_open() => room.claim(&self.ledger, self.patience(wait), is_open),
            _ => Err(Reason::Closed),
        }
        .inspect_err(|&reason| self.ledger.count_refused(reason))
    }

    #[inline(always)]
    fn wait_in_queue(&self, wait: Wait) -> Wait {
        if self.queue_is_bounded { self.patience(wait) } else { wait }
    }

    /// How long the caller may really wait. A worker would be waiting for itself, and a fiber would
    /// hold up all the others.
    #[inline(never)]
    fn patience(&self, wait: Wait) -> Wait {
        if !wait.is_admitted() && (self.role().is_some() || block::in_fiber()) {
            Wait::NONE
        } else {
            wait.or_at_most(self.max_wait)
        }
    }

    /// How long an item of this key is held back, for the stats. It may read a user's clock, whose
    /// panic must not lose a task that is admitted and not yet queued.
    fn delay(&self, key: &Q::Key) -> Duration {
        catch(|| self.queue.delay(key)).inspect_err(|panic| self.report(panic)).unwrap_or_default()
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
    #[inline(always)]
    pub fn submit_with(&self, key: Q::Key, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        let (shared, is_plain) = (self.shared(), task.is_bare() && !wait.is_admitted());
        match shared.queue.offer_quickly(task, || is_plain.then(|| shared.wave_through())?) {
            Ok(seat) => {
                seat.count_accepted();
                Ok(())
            }
            Err(task) => self.submit_in_full(key, task, wait),
        }
    }

    #[inline(never)]
    fn submit_in_full(&self, key: Q::Key, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        let shared = self.shared();
        shared.tasks.get_or_init(|| TaskAccess {
            in_output: AsRef::as_ref,
            in_item: |task| task,
            is_tombstone: |task| task.cell().is_some_and(|cell| cell.is_tombstone()),
        });
        let entry = match shared.admit(wait) {
            Ok(entry) => entry,
            Err(reason) => return Err(Refused::new(task, reason)),
        };
        if task.is_bare() && !shared.ledger.is_timed(entry.number) {
            entry.offer(key, task, wait).map(drop)
        } else {
            self.offer_with_care(entry, key, task, wait)
        }
    }

    /// Queues a task that is timed, or whose handle may cancel it even before this returns.
    #[inline(never)]
    fn offer_with_care(
        &self,
        mut entry: Entry<'_, Q>,
        key: Q::Key,
        mut task: Task,
        wait: Wait,
    ) -> Result<(), Refused<Task>> {
        let shared = self.shared();
        let is_timed = shared.ledger.is_timed(entry.number);
        if is_timed || task.stamp().is_some() {
            task.set_stamp(is_timed.then(|| shared.ledger.stamp(shared.delay(&key))));
        }
        let Some(cell) = task.cell() else { return entry.offer(key, task, wait).map(drop) };
        let owner: Weak<dyn Owner> = self.owner();
        // Relaxed: a stale answer costs a spare clone, or leaves a tombstone to be popped.
        let gives_tickets = shared.gives_tickets.load(Ordering::Relaxed);
        let filing = gives_tickets.then(|| (cell.clone(), owner.as_ptr()));
        if !cell.attach(owner) {
            shared.write_off(&Outcome::Cancelled);
            return Ok(());
        }
        match (shared.queue.offer(key, task, shared.wait_in_queue(wait)), filing) {
            (Ok(ticket), Some((cell, owner))) => {
                match ticket {
                    None => shared.gives_tickets.store(false, Ordering::Relaxed),
                    Some(ticket) if cell.file(owner, ticket) => {}
                    Some(ticket) => {
                        shared.queue.remove(ticket);
                        shared.settle();
                    }
                }
                drop(entry);
                // The task may have run and its handle be gone, which leaves its result to this.
                ignore_panic(|| drop(cell));
            }
            (Ok(_), None) => {}
            (Err(refused), _) => {
                let (reason, task) = (refused.reason(), refused.into_inner());
                // A tombstone was counted as cancelled, so it must count as accepted too.
                if task.detach() {
                    entry.turn_back(reason);
                    return Err(Refused::new(task, reason));
                }
            }
        }
        Ok(())
    }
}
