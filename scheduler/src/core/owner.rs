//! What an executor does for the handle of a queued task: a cancel, and a join.

use std::sync::Weak;

use shiftwork_sync_queue::internal::sync::Ordering;

use super::config::OnJoin;
use super::metrics::WorkerMetrics;
use super::shared::{Shared, SharedRef, TaskAccess};
use crate::context::Role;
use crate::join::{Advice, Cell, Owner, StubPlace};
use crate::panic::ignore_panic;
use crate::span::SuspendedSpans;
use crate::{Outcome, Queue, Reason, Task, block, stack};

/// How many tasks leave the queue between two looks at whether it needs a purge. It is also how many
/// tombstones are never worth one.
const PURGE_EVERY: u64 = 64;

impl<Q> TaskAccess<Q>
where
    Q: Queue<Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    pub(super) fn new() -> Self {
        Self {
            in_output: AsRef::as_ref,
            in_item: |task| task,
            is_tombstone: |task| task.cell().is_some_and(|cell| cell.is_tombstone()),
            as_owner: |owner| owner as Weak<dyn Owner>,
            as_home: Shared::as_home,
        }
    }
}

impl<Q: Queue> Shared<Q> {
    /// Follows the making of a tombstone. Once two thirds of the queue are tombstones it purges
    /// them, so memory goes with the live tasks, at a constant cost for each.
    #[inline]
    fn purge_now_and_then(&self, counters: WorkerMetrics<'_>) {
        if counters.count_tombstone().is_multiple_of(PURGE_EVERY) {
            ignore_panic(|| self.purge_if_sparse());
        }
        if self.queue_is_bounded {
            self.has_tombstones.store(true, Ordering::Relaxed);
            self.purge_if_full();
        }
    }

    #[cold]
    fn purge_if_sparse(&self) {
        let queued = self.metrics.accepted().saturating_sub(self.metrics.taken());
        // Each future may have a step queued.
        let live = queued + self.suspended.len() as u64;
        if self.queue.len() as u64 > 3 * live + PURGE_EVERY {
            self.purge();
        }
    }

    /// A queue with a bound of its own counts its tombstones, which must keep no live task out.
    #[inline(never)]
    pub(super) fn purge_if_full(&self) {
        if self.has_tombstones.load(Ordering::Relaxed)
            && self.queue.capacity().is_some_and(|capacity| self.queue.len() >= capacity)
        {
            self.has_tombstones.store(false, Ordering::Relaxed);
            ignore_panic(|| self.purge());
        }
    }

    fn purge(&self) {
        if let (Some(backend), Some(access)) = (self.queue.backend(), self.tasks.get()) {
            drop(backend.purge(&access.is_tombstone));
        }
    }
}

impl<Q: Queue + Send + Sync> Owner for SharedRef<Q> {
    fn count_unqueued(&self, outcome: &Outcome, stub: StubPlace) {
        let shared = &*self.0;
        match stub {
            StubPlace::Queued(Some(ticket)) => ignore_panic(|| drop(shared.queue.remove(ticket))),
            StubPlace::Queued(None) => {
                shared.purge_now_and_then(shared.metrics.of(shared.worker()))
            }
            StubPlace::Gone => {}
        }
        shared.count_unqueued(outcome);
        shared.check_idle();
    }

    fn discard_reason(&self) -> Option<Reason> {
        if let Some(Role::Discarding(reason)) = self.0.role() { Some(reason) } else { None }
    }

    fn advise(&self, is_queued: bool, may_help: bool) -> Advice {
        let shared = &*self.0;
        let is_blocked = if !is_queued {
            shared.is_host_blocked_by_caller()
        // A task is not written for a fiber's small stack, nor to hold up the other fibers.
        } else if may_help
            && shared.config.on_join == OnJoin::Help
            && shared.host.is_none()
            && matches!(shared.role(), Some(Role::Worker(_) | Role::Helper))
            && !block::in_fiber()
        {
            return Advice::Help;
        } else {
            shared.is_blocked_by_caller()
        };
        if is_blocked { Advice::Deadlock } else { Advice::Wait }
    }

    fn help(&self, run: &mut dyn FnMut() -> Outcome) {
        let shared = &*self.0;
        let worker = shared.worker();
        let counters = shared.metrics.of(worker);
        // Before the run, whose children would come to lie on top of the tombstone.
        if let (Some(backend), Some(access), Some(worker)) =
            (shared.queue.backend(), shared.tasks.get(), worker)
        {
            backend.purge_local(worker, &access.is_tombstone);
        }
        shared.purge_now_and_then(counters);
        let _spans = SuspendedSpans::above(None);
        shared.count_taken(counters);
        stack::ensure_room(&mut || shared.count_ended(counters, &run()));
    }

    fn sleep_unless_stuck(&self, awaited: &Cell, sleep: &mut dyn FnMut()) {
        let shared = &*self.0;
        let blocks = shared.config.on_join == OnJoin::Wait && shared.host.is_none();
        let Some(worker) = shared.worker().filter(|_| blocks && !block::in_fiber()) else {
            return sleep();
        };
        if shared.blocked.insert(worker, shared.size.most(), awaited) {
            sleep();
            shared.blocked.remove(worker);
        }
    }
}
