//! The items of a [`StealQueue`](crate::StealQueue): a few lanes, and an inbox and a deque for each
//! worker.
//!
//! ```text
//! producers ─▶ lane ─┐ a batch  ┌─▶ inbox ─▶ worker ◀─▶ deque
//! producers ─▶ lane ─┴──────────┴─▶ inbox ─▶ worker ◀─▶ deque
//! ```
//!
//! Producers spread over the lanes by thread, so they seldom share a cache line. A worker keeps what
//! it submits itself in its own deque and takes the newest first, so a tree of tasks is walked depth
//! first and touches no shared line. With nothing there it works through its inbox, which it refills
//! from each lane in turn, and failing that steals the oldest item of a peer. Before each refill it
//! checks one peer's inbox, and finishes that first if it has stalled. So a worker that blocks holds
//! nothing up.
//!
//! Items move one way, from a lane to an inbox, and the lane counts them as gone only once they have
//! arrived. So whoever looks at the lanes first and the inboxes after misses none.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use super::deque::{Deque, Local};
use super::inbox::Inbox;
use super::lane::Lane;
use crate::Reason;
use crate::concurrent::store::Store;
use crate::internal::sync::{AtomicBool, CachePadded, MODEL, Ordering, thread_number};

const LANES: usize = if MODEL { 1 } else { 8 };

pub(super) struct Stealing<T> {
    lanes: Box<[CachePadded<Lane<T>>; LANES]>,
    workers: OnceLock<Box<[CachePadded<WorkerItems<T>>]>>,
    /// For consumers that are not workers.
    shared: CachePadded<Inbox<T>>,
    /// The lane that they last took from. Relaxed, and not one of the models' atomics: any will do.
    shared_lane: CachePadded<AtomicUsize>,
    /// Set once every lane is closed.
    is_closed: AtomicBool,
}

pub(super) struct WorkerItems<T> {
    pub(super) deque: Deque<T>,
    pub(super) inbox: Inbox<T>,
}

/// Calls `look` with each index below `count`, starting after `last`, which is left at the first
/// index to give something.
#[inline]
fn rotate<R>(last: &Cell<usize>, count: usize, look: impl Fn(usize) -> Option<R>) -> Option<R> {
    (0..count).find_map(|_| {
        last.set(if last.get() + 1 < count { last.get() + 1 } else { 0 });
        look(last.get())
    })
}

impl<T> Stealing<T> {
    pub(super) fn new() -> Self {
        Self {
            lanes: Box::new(std::array::from_fn(|_| CachePadded::new(Lane::new()))),
            workers: OnceLock::new(),
            shared: CachePadded::new(Inbox::new()),
            shared_lane: CachePadded::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    pub(super) fn add_workers(&self, workers: usize) {
        let items = |index| WorkerItems { deque: Deque::new(index), inbox: Inbox::new() };
        self.workers.get_or_init(|| (0..workers).map(items).map(CachePadded::new).collect());
    }

    #[inline(always)]
    pub(super) fn workers(&self) -> &[CachePadded<WorkerItems<T>>] {
        self.workers.get().map_or(&[], |workers| workers)
    }

    fn inboxes(&self) -> impl Iterator<Item = &Inbox<T>> {
        self.workers().iter().map(|worker| &worker.inbox).chain([&*self.shared])
    }

    /// Stores an item in the caller's lane, unless that is closed or `condition`, given its index, says no.
    #[inline(always)]
    pub(super) fn push_if(
        &self,
        item: T,
        condition: impl FnOnce(usize, &T) -> bool,
    ) -> Result<(), T> {
        let lane = thread_number() % LANES;
        self.lanes[lane].push(item, |item| condition(lane, item))
    }

    /// Takes an item of the next lane that has one, and the rest of its batch with it. Also says
    /// whether that lane has full batches left.
    fn refill(&self, inbox: &Inbox<T>, last: &Cell<usize>) -> Option<(T, bool)> {
        rotate(last, LANES, |lane| {
            inbox.pop_or_refill(Some(&self.lanes[lane]).filter(|lane| lane.has_items())?)
        })
    }

    /// Takes the next item that came from a lane, for the worker that has this inbox.
    pub(super) fn pop_for(&self, inbox: &Inbox<T>, local: &Local<T>) -> Option<T> {
        inbox.pop().or_else(|| self.steal_stalled(&local.peer)).or_else(|| {
            let taken = self.refill(inbox, &local.lane);
            local.has_backlog.set(matches!(taken, Some((_, true))));
            local.had_backlog.set(local.had_backlog.get() || local.has_backlog.get());
            taken.map(|(item, _)| item)
        })
    }

    /// Takes an item of this peer's inbox if that has stalled, and otherwise moves on to the next.
    fn steal_stalled(&self, peer: &Cell<usize>) -> Option<T> {
        let workers = self.workers();
        let item =
            workers.get(peer.get()).map_or(&*self.shared, |peer| &peer.inbox).steal_if_stalled();
        if item.is_none() {
            peer.set(if peer.get() < workers.len() { peer.get() + 1 } else { 0 });
        }
        item
    }

    /// Takes the oldest item of the next inbox or deque that has one.
    pub(super) fn steal(&self, victim: &Cell<usize>) -> Option<T> {
        let workers = self.workers();
        rotate(victim, 2 * workers.len() + 1, |place| match workers.get(place / 2) {
            Some(worker) if place % 2 == 0 => worker.inbox.steal(),
            Some(worker) => worker.deque.steal(),
            None => self.shared.steal(),
        })
    }

    /// Frees what a backlog has left in the lanes.
    pub(super) fn shrink(&self) {
        self.lanes.iter().for_each(|lane| lane.shrink());
    }

    fn pushed(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.pushed()).sum()
    }
}

impl<T> Store for Stealing<T> {
    type Key = ();
    type Item = T;

    #[inline(always)]
    fn push(&self, ((), item): ((), T), _: bool) -> Result<(), (((), T), Reason)> {
        self.push_if(item, |_, _| true).map_err(|item| {
            // Whoever is refused may count on every lane being closed.
            self.close();
            (((), item), Reason::Closed)
        })
    }

    /// For a consumer that is no worker, and so has no place in the rotation of its own.
    fn pop(&self) -> Option<T> {
        self.shared.pop().or_else(|| {
            let turn = Cell::new(self.shared_lane.load(Ordering::Relaxed));
            let item = self.refill(&self.shared, &turn).map(|(item, _)| item);
            self.shared_lane.store(turn.get(), Ordering::Relaxed);
            item.or_else(|| self.steal(&turn))
        })
    }

    /// A search looks at one lane after another, so it misses an item that is pushed behind it while
    /// those ahead of it are taken. That cannot have happened if no push ended meanwhile.
    fn pop_linearizable(&self) -> Option<T> {
        loop {
            let pushed = self.pushed();
            let item = self.pop();
            if item.is_some() || self.pushed() == pushed {
                return item;
            }
        }
    }

    /// The deques are short, so dead items cannot pile up there.
    fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        self.lanes.iter().for_each(|lane| lane.purge(is_dead, into));
        self.inboxes().for_each(|inbox| inbox.purge(is_dead, into));
    }

    #[cold]
    fn close(&self) {
        self.lanes.iter().for_each(|lane| lane.close());
        // Release: pairs with the acquire in `is_closed`, and shows the lanes' last items.
        self.is_closed.store(true, Ordering::Release);
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    fn len(&self) -> usize {
        let lanes = self.lanes.iter().map(|lane| lane.len());
        let deques = self.workers().iter().map(|worker| worker.deque.len());
        lanes.chain(self.inboxes().map(Inbox::len)).chain(deques).sum()
    }

    fn capacity(&self) -> Option<usize> {
        None
    }

    fn has_items(&self) -> bool {
        self.lanes.iter().any(|lane| lane.has_items())
            || self.inboxes().any(|inbox| inbox.len() > 0)
            || self.workers().iter().any(|worker| !worker.deque.is_empty())
    }

    fn has_room(&self) -> bool {
        true
    }
}
