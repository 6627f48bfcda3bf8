//! What an executor's owner, handles and workers share, and how they keep its counts.

use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};
use std::{io, mem};

use shiftwork_sync_queue::internal::sync::{AtomicBool, Mutex, Ordering, fence};
use shiftwork_sync_queue::internal::{Capacity, EventCount, Observer, observe_discards};

use super::alarms::Alarms;
use super::config::{Config, OnJoin};
use super::elastic::Launch;
use super::metrics::{Metrics, WorkerMetrics};
use super::periodic::Registry;
use super::size::Size;
use super::suspended::Suspended;
use super::tracker::SubmitTracker;
use super::workers::Workers;
use crate::context::{self, Role};
use crate::join::{BlockedWorkers, Cell, HomeRef, Owner};
use crate::lifecycle::{Arrivals, Lifecycle};
use crate::panic::ignore_panic;
use crate::{Executor, Outcome, Panic, Queue, Reason, Task, block};

pub(crate) struct Shared<Q: Queue> {
    pub(crate) queue: Q,
    pub(crate) periodic: Registry,
    pub(super) config: Config,
    pub(super) lifecycle: Lifecycle,
    pub(super) metrics: Metrics,
    pub(super) workers: Workers,
    pub(super) size: Size,
    /// `None` if it can start no more workers. It holds a handle, so the close must take it away.
    pub(super) launch: Mutex<Option<Launch>>,
    /// Whether its slots are for threads that are not its own.
    pub(super) is_borrowing: bool,
    pub(super) blocked: BlockedWorkers,
    pub(super) suspended: Suspended,
    /// The builder's bound. It is beside the queue, so that it works with any queue and a cancel
    /// frees room at once.
    pub(super) capacity: Option<Capacity>,
    /// Where submitters wait for room under that bound.
    pub(super) room: EventCount,
    pub(super) max_wait: Duration,
    /// Whether the queue has a bound of its own, so that an offer may block.
    pub(super) queue_is_bounded: bool,
    /// Whether there is neither bound.
    pub(super) is_unbounded: bool,
    /// Whether a submit has neither a bound to pass nor a worker to add.
    pub(super) has_fast_path: bool,
    /// Cleared once the queue has answered an offer with no ticket.
    pub(super) gives_tickets: AtomicBool,
    pub(super) tasks: OnceLock<TaskAccess<Q>>,
    /// For each worker, the reference count that handles cloned on its thread share.
    pub(super) local_refs: Box<[OnceLock<Weak<SharedRef<Q>>>]>,
    pub(super) idle: Arrivals,
    pub(super) empty: Arrivals,
    pub(super) expiry: OnceLock<Box<Alarms>>,
    /// The executor that this one runs its tasks on. The owner keeps it alive.
    pub(super) host: Option<Weak<dyn Executor>>,
    /// Hears of discards, if the queue has no backend to report them.
    observer: Option<Observer>,
    /// Whether the queue may hold a tombstone that takes up its room. Relaxed: a stale answer
    /// costs a needless purge, or one that is made at the next cancel.
    pub(super) has_tombstones: AtomicBool,
    this: Weak<Self>,
    spawn_helper: SpawnHelper<Q>,
}

/// A reference count on a cache line of its own. Each worker has one, so tasks that spawn tasks
/// write no line in common.
#[repr(align(128))]
pub(super) struct SharedRef<Q: Queue>(pub(super) Arc<Shared<Q>>);

/// How to find the task in an item. Every builder for tasks sets it. Only
/// [`build`](crate::SchedulerBuilder::build), whose items may be of any type, leaves it to the
/// first submit of a task.
pub(super) struct TaskAccess<Q: Queue> {
    pub(super) in_output: fn(&Q::Output) -> &Task,
    pub(super) in_item: fn(&mut Q::Item) -> &mut Task,
    pub(super) is_tombstone: fn(&Q::Item) -> bool,
    pub(super) as_owner: fn(Weak<SharedRef<Q>>) -> Weak<dyn Owner>,
    pub(super) as_home: fn(&Shared<Q>) -> HomeRef,
}

/// Starts a thread of this name that is no worker, but that a shutdown waits for. It is a pointer so
/// that it can be called where nobody may ask for `Q: Send`, as in a drop.
pub(super) type SpawnHelper<Q> = fn(Arc<Shared<Q>>, &str, fn(&Shared<Q>)) -> io::Result<()>;

impl<Q: Queue + Send + Sync + 'static> Shared<Q> {
    pub(super) fn new(
        queue: Q,
        config: Config,
        workers: usize,
        has_threads: bool,
        host: Option<Weak<dyn Executor>>,
        spawn_helper: SpawnHelper<Q>,
    ) -> Arc<Self> {
        let slots = config.max_workers.unwrap_or(workers);
        let own_max_wait = config.bound.map(|(_, max_wait)| max_wait).or(config.max_wait);
        let max_wait = own_max_wait.or_else(|| queue.backend().map(|backend| backend.max_wait()));
        let is_unbounded = queue.capacity().is_none() && config.bound.is_none();
        let shared = Arc::new_cyclic(|weak: &Weak<Self>| Self {
            periodic: Registry::new(),
            lifecycle: Lifecycle::new(),
            metrics: Metrics::new(slots, SubmitTracker::new(has_threads), config.time_every_task),
            workers: Workers::new(slots),
            blocked: BlockedWorkers::default(),
            suspended: Suspended::default(),
            size: Size::new(workers, slots, config.keep_alive()),
            launch: Mutex::new(None),
            is_borrowing: !has_threads,
            capacity: config.bound.map(|(capacity, _)| Capacity::new(capacity, 0)),
            room: EventCount::oldest_first(),
            max_wait: max_wait.unwrap_or_default(),
            queue_is_bounded: queue.capacity().is_some(),
            is_unbounded,
            has_fast_path: is_unbounded && config.max_workers.is_none(),
            gives_tickets: AtomicBool::new(true),
            tasks: OnceLock::new(),
            local_refs: (0..slots).map(|_| OnceLock::new()).collect(),
            idle: Arrivals::default(),
            empty: Arrivals::default(),
            expiry: OnceLock::new(),
            observer: queue.backend().is_none().then(|| Self::observer(weak.clone())),
            has_tombstones: AtomicBool::new(false),
            this: weak.clone(),
            spawn_helper,
            host,
            config,
            queue,
        });
        if let Some(backend) = shared.queue.backend() {
            let weak = Arc::downgrade(&shared);
            backend.attach(
                slots,
                Arc::new(move |item, reason| match weak.upgrade() {
                    Some(shared) => shared.on_discard(item, reason),
                    None => Some(item),
                }),
            );
        }
        shared
    }

    /// In such a queue every task has a join cell, and counts itself as it is dropped.
    fn observer(weak: Weak<Self>) -> Observer {
        Arc::new(move |reason, dispose| {
            let Some(shared) = weak.upgrade() else { return dispose() };
            context::enter(&shared.lifecycle, Role::Discarding(reason), dispose);
            if shared.tasks.get().is_none() {
                shared.count_unqueued(&Outcome::Discarded(reason));
                shared.check_idle();
            }
        })
    }
}

/// Threads, and who the caller is.
impl<Q: Queue> Shared<Q> {
    /// Calls `run` on a new thread, which counts as awake.
    pub(super) fn spawn_helper(&self, name: &str, run: fn(&Self)) -> io::Result<()> {
        (self.spawn_helper)(self.to_arc(), name, run)
    }

    pub(super) fn to_arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("the caller has a handle")
    }

    #[inline]
    pub(super) fn role(&self) -> Option<Role> {
        context::role_in(&self.lifecycle)
    }

    /// The caller's index, if it is a worker.
    #[inline]
    pub(super) fn worker(&self) -> Option<usize> {
        if let Some(Role::Worker(index)) = self.role() { Some(index) } else { None }
    }

    /// Calls `f` as one of the executor's own, so that a shutdown in it does not wait for the caller.
    #[inline]
    pub(super) fn as_guest<R>(&self, f: impl FnOnce() -> R) -> R {
        context::enter(&self.lifecycle, Role::Guest, f)
    }

    /// Whether the calling thread is in the middle of the executor's work.
    pub(super) fn is_inside(&self) -> bool {
        context::held_in(&self.lifecycle).anything
    }

    #[inline]
    pub(super) fn is_hosted(&self) -> bool {
        self.is_borrowing && self.host.is_some()
    }

    pub(super) fn host(&self) -> Option<Arc<dyn Executor>> {
        self.host.as_ref()?.upgrade()
    }

    /// Whether the calling thread is one that the executor cannot finish its work without. With no
    /// workers, any thread may be the one that is meant to run the tasks.
    pub(super) fn needs_this_thread(&self) -> bool {
        self.is_inside()
            || self.workers.count() == 0
            || self.host().is_some_and(|host| host.needs_this_thread())
    }

    /// Whether no queued task can start until the caller returns.
    pub(super) fn is_blocked_by_caller(&self) -> bool {
        self.is_only_worker_held() || self.is_every_place_held() || self.is_host_blocked_by_caller()
    }

    /// Whether no queued task can start until the calling task ends, even if it is a future that
    /// suspends.
    pub(super) fn is_every_place_held(&self) -> bool {
        let held = context::held_in(&self.lifecycle);
        let max_in_flight = self.queue.backend().and_then(|backend| backend.max_in_flight());
        max_in_flight.is_some_and(|limit| held.tasks.max(held.workers) >= limit)
            || self.is_hosted() && self.is_only_worker_held()
    }

    pub(super) fn is_only_worker_held(&self) -> bool {
        let frees_worker = self.config.on_join == OnJoin::Suspend && block::in_fiber();
        self.size.most() == 1 && context::held_in(&self.lifecycle).workers > 0 && !frees_worker
    }

    pub(super) fn is_host_blocked_by_caller(&self) -> bool {
        self.host().is_some_and(|host| host.is_blocked_by_caller())
    }
}

/// Counting.
impl<Q: Queue> Shared<Q> {
    /// Counts an item as having left the queue, which frees its room.
    #[inline]
    pub(super) fn count_taken(&self, counters: WorkerMetrics<'_>) {
        counters.count_taken();
        self.notify_room();
    }

    #[inline]
    pub(super) fn notify_room(&self) {
        if self.capacity.is_some() {
            // Pairs with the fence of a submitter that prepares to sleep.
            fence(Ordering::SeqCst);
            self.room.notify();
        }
    }

    #[inline]
    pub(super) fn count_ended(&self, counters: WorkerMetrics<'_>, outcome: &Outcome) {
        if let Outcome::Panicked(panic) = outcome {
            self.report(panic);
        }
        counters.count_ended(outcome);
    }

    #[cold]
    pub(super) fn report(&self, panic: &Panic) {
        if let Some(handler) = &self.config.on_panic {
            ignore_panic(|| handler(panic));
        }
    }

    /// Counts an item that ends without a worker having taken it.
    pub(super) fn count_unqueued(&self, outcome: &Outcome) {
        let counters = self.metrics.of(self.worker());
        self.count_taken(counters);
        self.count_ended(counters, outcome);
    }

    /// Counts an item that has left the queue and will not run. False if it is a tombstone, which
    /// has been counted already, or a step, whose future counts itself. `detach` says whether the task may still be cancelled.
    pub(super) fn count_removed(
        &self,
        item: &mut Q::Item,
        outcome: &Outcome,
        detach: fn(&Cell) -> bool,
    ) -> bool {
        if let Some(access) = self.tasks.get() {
            let task = (access.in_item)(item);
            if !task.cell().is_none_or(detach) {
                return false;
            }
            if let Outcome::Discarded(reason) = outcome {
                task.if_dropped(*reason);
            }
            if self.is_own_step(task) {
                return false;
            }
        }
        self.count_unqueued(outcome);
        true
    }

    /// Counts an item that the queue discarded. A task is ended here, and any other item goes on to
    /// the queue's own hook.
    fn on_discard(&self, mut item: Q::Item, reason: Reason) -> Option<Q::Item> {
        self.count_removed(&mut item, &Outcome::Discarded(reason), Cell::detach_to_discard);
        let Some(access) = self.tasks.get() else { return Some(item) };
        let mut task = Some(mem::replace((access.in_item)(&mut item), Task::without_span(|| ())));
        // A worker that forwards may be the only one, so no destructor may hold it up.
        if reason == Reason::TooLate && self.host.is_some() && self.worker().is_some() {
            task = task.and_then(|task| self.discard_later(task, reason).err());
        }
        context::enter(&self.lifecycle, Role::Discarding(reason), || ignore_panic(|| drop(task)));
        None
    }

    /// Makes a call on a queue that has no backend, and counts what it discards meanwhile.
    #[inline(never)]
    pub(super) fn observed<R>(&self, call: impl FnOnce() -> R) -> R {
        match &self.observer {
            Some(observer) => observe_discards(observer, call),
            None => call(),
        }
    }

    /// Empties the queue, and counts what it gives as discarded for `reason`.
    pub(super) fn drain(&self, reason: Reason, detach: fn(&Cell) -> bool) -> Vec<Q::Item> {
        let mut items = self.queue.drain();
        items.retain_mut(|item| self.count_removed(item, &Outcome::Discarded(reason), detach));
        self.check_idle();
        items
    }
}

/// Idleness: see [`Lifecycle`].
impl<Q: Queue> Shared<Q> {
    /// Whether a worker may find an item. With no backend, the counters are asked: the workers then
    /// take an item before they count themselves awake. An item may also be taken before it is
    /// counted as accepted, and would then hide another.
    pub(super) fn has_due(&self) -> bool {
        match self.queue.backend() {
            Some(backend) => backend.has_due(),
            None => {
                self.metrics.submits.is_in_use()
                    || self.metrics.accepted() > self.metrics.taken()
                    || !self.queue.is_empty()
            }
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.lifecycle.when_quiet(|| !self.has_due())
    }

    pub(super) fn is_empty(&self) -> bool {
        let only_periodic = || self.periodic.accounts_for(|| self.queue.len());
        self.lifecycle
            .when_quiet(|| !self.has_due() && self.suspended.len() == 0 && only_periodic())
    }

    /// Counts the caller out of those who are awake.
    pub(super) fn sleep(&self) {
        if self.lifecycle.sleep() {
            self.on_quiet();
        }
    }

    /// Follows any change that may have left the executor with nothing to do.
    pub(crate) fn check_idle(&self) {
        // See the top of `lifecycle.rs`.
        fence(Ordering::SeqCst);
        self.on_quiet();
    }

    fn on_quiet(&self) {
        let is_drained = || {
            !self.metrics.submits.is_in_use()
                && self.suspended.len() == 0
                && !self.has_due()
                && self.queue.is_empty()
        };
        if self.lifecycle.is_draining() && self.lifecycle.when_quiet(is_drained) {
            self.lifecycle.begin_closing();
            // If a submit got in meanwhile, the end of its work comes here again.
            if self.lifecycle.when_quiet(is_drained) {
                self.close();
            }
        }
        self.lifecycle.announce(|| {
            self.idle.release_if(|| self.is_idle());
            self.empty.release_if(|| self.is_empty());
        });
        self.lifecycle.announce_if_over();
    }

    /// Refuses all work, and lets the threads end once the queue is empty.
    pub(super) fn close(&self) {
        self.lifecycle.begin_closing();
        self.set_launch(None);
        self.lifecycle.close();
        self.queue.close();
        self.close_expiry();
    }

    /// Whether it refuses every submit, even from its own tasks.
    pub(super) fn is_terminated(&self) -> bool {
        !self.lifecycle.accepts(false)
    }

    /// Follows the end of the open state. False if periodic tasks are left to stop at `deadline`.
    pub(super) fn stop_intake(&self, deadline: Option<Instant>) -> bool {
        self.room.notify_all();
        !self.periodic.close() || self.stop_periodic(deadline)
    }

    pub(super) fn stop_periodic(&self, deadline: Option<Instant>) -> bool {
        let role = Role::Discarding(Reason::Shutdown);
        context::enter(&self.lifecycle, role, || self.periodic.stop_until(deadline))
    }
}
