//! What an executor's owner, handles and workers share, and the bookkeeping between them.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use shiftwork_sync_queue::internal::Keep;
use shiftwork_sync_queue::internal::sync::{AtomicBool, Ordering, fence, yield_now};

use super::Lifecycle;
use super::capacity::Capacity;
use super::config::{PanicHandler, Settings};
use super::handle::Shard;
use super::metrics::{Metrics, WorkerMetrics};
use crate::context::{self, Role};
use crate::task::panic::ignore_panic;
use crate::timers::Registry;
use crate::{Executor, Outcome, Panic, Queue, Reason, Task};

pub(crate) struct Shared<Q: Queue> {
    pub(crate) queue: Q,
    pub(crate) periodic: Registry,
    pub(super) life: Lifecycle,
    pub(super) ledger: Metrics,
    pub(super) room: Option<Capacity>,
    pub(super) max_wait: Duration,
    /// Whether the queue has a bound of its own, so that an offer may block.
    pub(super) queue_is_bounded: bool,
    /// Whether the queue cannot tell what is due, so that a submit under way counts as work.
    pub(super) queue_is_opaque: bool,
    /// Cleared once the queue has answered an offer with no ticket.
    pub(super) gives_tickets: AtomicBool,
    pub(super) tasks: OnceLock<TaskAccess<Q>>,
    pub(super) shards: Box<[OnceLock<Weak<Shard<Q>>>]>,
    pub(super) help_on_join: bool,
    pub(super) runs_fibers: bool,
    keep: Keep,
    on_panic: Option<PanicHandler>,
    host: Option<Weak<dyn Executor>>,
}

/// How to find the task in an item. The base takes items of any type, so it learns this from the
/// first submit of a task.
pub(super) struct TaskAccess<Q: Queue> {
    pub(super) in_output: fn(&Q::Output) -> &Task,
    pub(super) in_item: fn(&mut Q::Item) -> &mut Task,
    pub(super) is_tombstone: fn(&Q::Item) -> bool,
}

impl<Q: Queue + Send + Sync + 'static> Shared<Q> {
    pub(super) fn new(queue: Q, seats: usize, settings: &Settings) -> Arc<Self> {
        let shared = Arc::new(Self {
            periodic: Registry::new(),
            life: Lifecycle::new(),
            ledger: Metrics::new(seats, settings.time_every_task),
            room: settings.bound.map(|(capacity, _)| Capacity::new(capacity)),
            max_wait: (settings.bound.map(|(_, max_wait)| max_wait).or(settings.max_wait))
                .unwrap_or_else(|| queue.max_wait()),
            queue_is_bounded: queue.capacity().is_some(),
            queue_is_opaque: queue.has_due().is_none(),
            gives_tickets: AtomicBool::new(true),
            tasks: OnceLock::new(),
            shards: (0..seats).map(|_| OnceLock::new()).collect(),
            help_on_join: settings.help_on_join,
            runs_fibers: settings.runs_fibers,
            keep: if settings.wait_for_timers { Keep::Finite } else { Keep::Due },
            on_panic: settings.on_panic.clone(),
            host: settings.host.clone(),
            queue,
        });
        let weak = Arc::downgrade(&shared);
        shared.queue.intercept(Box::new(move |item, reason| match weak.upgrade() {
            Some(shared) => shared.thrown_out(item, reason),
            None => Some(item),
        }));
        shared
    }
}

impl<Q: Queue> Shared<Q> {
    #[inline]
    pub(super) fn role(&self) -> Option<Role> {
        context::role_in(&self.life)
    }

    #[inline]
    pub(super) fn seat(&self) -> Option<usize> {
        if let Some(Role::Seat(seat)) = self.role() { Some(seat) } else { None }
    }

    /// Calls `f` as one of the executor's own, so that a shutdown in it does not wait for the caller.
    #[inline]
    pub(super) fn as_guest<R>(&self, f: impl FnOnce() -> R) -> R {
        context::enter(&self.life, Role::Guest, f)
    }

    /// Whether the calling thread is one that the executor cannot finish its work without. With no
    /// seat of its own, any thread may be the one that is meant to run the tasks.
    pub(super) fn needs_this_thread(&self) -> bool {
        let host = || self.host.as_ref().and_then(Weak::upgrade);
        self.role().is_some()
            || self.ledger.seats() == 0
            || host().is_some_and(|host| host.needs_this_thread())
    }

    /// Counts an item as having left the queue, which frees its room.
    #[inline]
    pub(super) fn count_taken(&self, tally: WorkerMetrics<'_>) {
        tally.count_taken();
        if let Some(room) = &self.room {
            room.notify();
        }
    }

    #[inline]
    pub(super) fn count_ended(&self, tally: WorkerMetrics<'_>, outcome: &Outcome) {
        if let Outcome::Panicked(panic) = outcome {
            self.report(panic);
        }
        tally.count_ended(outcome);
    }

    #[cold]
    pub(super) fn report(&self, panic: &Panic) {
        if let Some(handler) = &self.on_panic {
            ignore_panic(|| handler(panic));
        }
    }

    /// Counts an item that ends without a worker having taken it.
    pub(super) fn write_off(&self, outcome: &Outcome) {
        let tally = self.ledger.tally(self.seat());
        self.count_taken(tally);
        self.count_ended(tally, outcome);
    }

    /// Takes an item that will not run off the books. False if it is a tombstone, which is off already.
    fn release(&self, item: &mut Q::Item, reason: Reason) -> bool {
        if let Some(access) = self.tasks.get() {
            let task = (access.in_item)(item);
            if !task.detach() {
                return false;
            }
            task.if_dropped(reason);
        }
        self.write_off(&Outcome::Discarded(reason));
        true
    }

    /// Counts an item that the queue threw out. A task is ended here, and any other item goes on to
    /// the queue's own hook.
    fn thrown_out(&self, mut item: Q::Item, reason: Reason) -> Option<Q::Item> {
        self.release(&mut item, reason);
        if self.tasks.get().is_none() {
            return Some(item);
        }
        context::enter(&self.life, Role::Sweeper, || ignore_panic(|| drop(item)));
        None
    }

    /// Empties the queue, and counts what it gives as discarded for `reason`.
    pub(super) fn drain(&self, reason: Reason) -> Vec<Q::Item> {
        let mut items = self.queue.drain();
        items.retain_mut(|item| self.release(item, reason));
        self.settle();
        items
    }

    /// Whether a worker may find an item. Of a queue that cannot tell, the counters are asked: its
    /// workers take an item before they count themselves awake. An item may also be taken before it
    /// is counted as accepted, and would then hide another.
    fn has_due(&self) -> bool {
        self.queue.has_due().unwrap_or_else(|| {
            self.ledger.door.is_in_use()
                || self.ledger.accepted() > self.ledger.taken()
                || !self.queue.is_empty()
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.life.quietly(|| !self.has_due())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.life.quietly(|| !self.has_due() && self.periodic.accounts_for(|| self.queue.len()))
    }

    /// Counts the caller out of those who are awake.
    pub(super) fn rest(&self) {
        if self.life.rest() {
            self.review();
        }
    }

    /// Follows any change that may have left the executor with nothing to do.
    pub(crate) fn settle(&self) {
        // See the top of `life.rs`.
        fence(Ordering::SeqCst);
        self.review();
    }

    fn review(&self) {
        let is_spent = || !self.ledger.door.is_in_use() && !self.has_due() && self.queue.is_empty();
        if self.life.is_draining() && self.life.quietly(is_spent) {
            self.close();
        }
        self.life.announce();
    }

    fn close(&self) {
        self.life.close();
        self.queue.close();
    }

    fn stop_intake(&self) {
        if let Some(room) = &self.room {
            room.wake_everyone();
        }
        context::enter(&self.life, Role::Sweeper, || self.periodic.stop_all());
    }

    /// Refuses outside work. The queue is closed by whoever finds the executor spent.
    pub(super) fn begin_shutdown(&self) {
        if self.life.begin_draining() {
            self.stop_intake();
            self.queue.cut_off(self.keep);
            self.ledger.door.outwait();
            self.settle();
        }
    }

    /// Refuses all work, and gives back all that has not started.
    pub(super) fn shutdown_now(&self) -> Vec<Q::Item> {
        self.close();
        self.stop_intake();
        // Each is about to succeed or fail, now that the queue is closed. A sweeper may be one itself.
        while self.ledger.door.is_in_use() && self.role() != Some(Role::Sweeper) {
            yield_now();
        }
        self.drain(Reason::Shutdown)
    }
}
