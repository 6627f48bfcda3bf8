//! The cheap, cloneable face of an executor.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use shiftwork_sync_queue::internal::deadline_after;

use super::shared::Shared;
use crate::context::{self, Role};
use crate::join::{Advice, Owner};
use crate::{Executor, Outcome, Queue, Refused, Stats, Task, Ticket, View, Wait, block};

/// A cheap, cloneable, `'static` way into a [`Scheduler`](crate::Scheduler). It does not keep the
/// threads running: once the scheduler has shut down, it gets refusals.
///
/// Over a queue of [`Task`]s it is an [`Executor`], with the default key or with the one given to
/// [`key`](Self::key). Items of any other type go in by [`push`](Self::push).
pub struct Handle<Q: Queue>(Arc<Shard<Q>>);

/// A reference count on a cache line of its own. Each worker has one, which the handles cloned on
/// its thread share, so tasks that spawn tasks write no line in common.
#[repr(align(128))]
pub(super) struct Shard<Q: Queue>(Arc<Shared<Q>>);

impl<Q: Queue> Handle<Q> {
    pub(super) fn new(shared: Arc<Shared<Q>>) -> Self {
        Self(Arc::new(Shard(shared)))
    }

    /// The handle that clones made in `seat` come from, for as long as it is kept.
    pub(super) fn for_seat(&self, seat: usize) -> Self {
        let handle = Self::new(Arc::clone(&self.0.0));
        self.shared().shards[seat].get_or_init(|| Arc::downgrade(&handle.0));
        handle
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared<Q> {
        &self.0.0
    }

    #[inline]
    fn local_shard(&self) -> Option<&Weak<Shard<Q>>> {
        self.shared().shards[self.shared().seat()?].get()
    }

    #[inline]
    pub(super) fn owner(&self) -> Weak<Shard<Q>> {
        self.local_shard().map_or_else(|| Arc::downgrade(&self.0), Weak::clone)
    }

    #[doc(hidden)]
    #[inline]
    pub fn queue(&self) -> &Q {
        &self.shared().queue
    }

    /// Queues an item, waiting for room for the builder's `max_wait`. A queue that can
    /// [`remove`](Self::remove) gives the item's ticket.
    #[inline]
    pub fn push(&self, key: Q::Key, item: Q::Item) -> Result<Option<Ticket>, Refused<Q::Item>> {
        self.put(key, item, Wait::DEFAULT)
    }

    /// Queues an item if there is room now.
    #[inline]
    pub fn try_push(&self, key: Q::Key, item: Q::Item) -> Result<Option<Ticket>, Refused<Q::Item>> {
        self.put(key, item, Wait::NONE)
    }

    /// Queues an item, waiting for room for at most `timeout` of real time.
    pub fn push_timeout(
        &self,
        key: Q::Key,
        item: Q::Item,
        timeout: Duration,
    ) -> Result<Option<Ticket>, Refused<Q::Item>> {
        self.put(key, item, Wait::at_most(timeout))
    }

    #[inline]
    fn put(
        &self,
        key: Q::Key,
        item: Q::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Q::Item>> {
        match self.shared().admit(wait) {
            Ok(entry) => entry.offer(key, item, wait),
            Err(reason) => Err(Refused::new(item, reason)),
        }
    }

    /// Takes back the item that `ticket` names if it is still queued, and counts it as cancelled.
    pub fn remove(&self, ticket: Ticket) -> Option<Q::Item> {
        let item = self.queue().remove(ticket)?;
        self.shared().write_off(&Outcome::Cancelled);
        self.shared().settle();
        Some(item)
    }

    /// An [`Executor`] that queues each task with `key`.
    ///
    /// What the queue gives to a worker must show its task through `AsRef<Task>`, as a `Task` and
    /// any `(Task, _)` do. That is how the stats and a cancel keep track of it.
    #[inline]
    pub fn key(&self, key: Q::Key) -> View<Q>
    where
        Q: Queue<Item = Task, Output: AsRef<Task>>,
    {
        View { handle: self.clone(), key }
    }

    /// The counts so far.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.shared().ledger.stats()
    }

    /// How many workers there are.
    #[must_use]
    pub fn workers(&self) -> usize {
        self.shared().ledger.seats()
    }

    /// How many queued items fill the executor, if it is bounded.
    #[must_use]
    pub fn capacity(&self) -> Option<usize> {
        let room = self.shared().room.as_ref().map(|room| room.capacity);
        room.into_iter().chain(self.queue().capacity()).min()
    }

    /// Whether a shutdown has begun, so that work from outside is refused.
    #[must_use]
    pub fn is_closed(&self) -> bool {
        !self.shared().life.is_open()
    }

    /// Waits until nothing runs and nothing is queued and due.
    ///
    /// # Panics
    ///
    /// If called from one of the executor's own tasks, which would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        let _ = self.wait_idle_timeout(Duration::MAX);
    }

    /// As [`wait_idle`](Self::wait_idle) for at most `timeout` of real time. Says whether it is idle.
    #[must_use]
    #[track_caller]
    pub fn wait_idle_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(timeout, Shared::is_idle)
    }

    /// As [`wait_idle`](Self::wait_idle), and also waits for the items that are not yet due.
    #[track_caller]
    pub fn wait_empty(&self) {
        let _ = self.wait_empty_timeout(Duration::MAX);
    }

    /// As [`wait_empty`](Self::wait_empty) for at most `timeout` of real time. Says whether it is empty.
    #[must_use]
    #[track_caller]
    pub fn wait_empty_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(timeout, Shared::is_empty)
    }

    #[track_caller]
    fn wait_until(&self, timeout: Duration, holds: fn(&Shared<Q>) -> bool) -> bool {
        let shared = self.shared();
        assert!(
            shared.role().is_none(),
            "a task cannot wait for its own executor to be idle: that would deadlock"
        );
        shared.life.watch(deadline_after(timeout), || holds(shared))
    }

    #[doc(hidden)]
    pub fn needs_this_thread(&self) -> bool {
        self.shared().needs_this_thread()
    }
}

impl<Q: Queue> Clone for Handle<Q> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.local_shard().and_then(Weak::upgrade).unwrap_or_else(|| Arc::clone(&self.0)))
    }
}

impl<Q> Executor for Handle<Q>
where
    Q: Queue<Key: Default, Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    #[inline(always)]
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.submit_with(Q::Key::default(), task, wait)
    }

    fn needs_this_thread(&self) -> bool {
        self.needs_this_thread()
    }
}

impl<Q: Queue + Send + Sync> Owner for Shard<Q> {
    fn remove(&self, ticket: Ticket) {
        self.0.queue.remove(ticket);
    }

    fn write_off(&self, outcome: &Outcome) {
        self.0.write_off(outcome);
        self.0.settle();
    }

    fn advise(&self) -> Advice {
        match self.0.seat() {
            Some(_) if self.0.runs_fibers && block::in_fiber() => Advice::Wait,
            // A task is not written for a fiber's small stack, nor to hold up the other fibers.
            Some(_) if self.0.help_on_join && !block::in_fiber() => Advice::Help,
            _ if self.0.ledger.seats() == 1 && context::is_seated_in(&self.0.life) => {
                Advice::Deadlock
            }
            _ => Advice::Wait,
        }
    }

    fn help(&self, run: &mut dyn FnMut() -> Outcome) {
        let shared = &*self.0;
        let seat = shared.seat();
        // Before the run, whose children would bury the tombstone.
        if let Some(access) = shared.tasks.get() {
            shared.queue.tidy(access.is_tombstone);
        }
        let role = seat.map_or(Role::Guest, Role::Seat);
        context::enter(&shared.life, role, || {
            shared.process(shared.ledger.tally(seat), None, || Some(run()));
        });
    }
}

impl<Q: Queue> fmt::Debug for Handle<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats { queued, running, .. } = self.stats();
        f.debug_struct("Handle")
            .field("workers", &self.workers())
            .field("queued", &queued)
            .field("running", &running)
            .field("closed", &self.is_closed())
            .finish()
    }
}
