//! The items of a [`StealQueue`](crate::StealQueue): a few lanes, and a deque for each worker.
//!
//! Producers spread over the lanes by thread, so they seldom share a cache line. A worker keeps what
//! it submits itself in its own deque and takes the newest first, so a tree of tasks is walked depth
//! first and touches no shared line. With nothing there it moves a batch from the next lane that has
//! one, and failing that steals the oldest item of a peer. Every item is always where a thief can
//! get it, so a worker that blocks holds nothing up.
//!
//! Items move one way, from a lane to a deque, and the lane counts them as gone only once they have
//! arrived. So whoever looks at the lanes first and the deques after misses none.

use std::cell::Cell;
use std::sync::OnceLock;

use super::deque::{Deque, Local};
use crate::Reason;
use crate::concurrent::lane_set::LaneSet;
use crate::concurrent::store::Store;
use crate::internal::sync::{CachePadded, MODEL, thread_number};

const LANES: usize = if MODEL { 1 } else { 8 };

/// The most items taken from a lane at once. A deque holds that many without growing, which it must
/// not do under the lane's lock.
const BATCH: usize = 64;

pub(super) struct Stealing<T> {
    lanes: LaneSet<T>,
    deques: OnceLock<Box<[CachePadded<Deque<T>>]>>,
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
        Self { lanes: LaneSet::new(LANES), deques: OnceLock::new() }
    }

    pub(super) fn add_workers(&self, workers: usize) {
        self.deques.get_or_init(|| (0..workers).map(Deque::new).map(CachePadded::new).collect());
    }

    #[inline(always)]
    pub(super) fn deques(&self) -> &[CachePadded<Deque<T>>] {
        self.deques.get().map_or(&[], |deques| deques)
    }

    /// Takes the oldest item of the next lane that has one.
    pub(super) fn pop_lane(&self, last: &Cell<usize>) -> Option<T> {
        rotate(last, LANES, |lane| self.lanes.pop(lane))
    }

    /// Takes an item from the next lane that has one, and moves more to the worker's empty deque.
    pub(super) fn pop_batch(&self, local: &Local<T>) -> Option<T> {
        let item = rotate(&local.lane, LANES, |lane| {
            let lane = Some(&self.lanes[lane]).filter(|lane| lane.has_items())?;
            lane.pop_and_move(BATCH - 1, |item| local.items.push(item))
        });
        local.is_behind.set(local.items.len() >= BATCH / 4);
        item
    }

    /// Takes the oldest item of the next deque that has one.
    pub(super) fn steal(&self, victim: &Cell<usize>) -> Option<T> {
        let deques = self.deques();
        rotate(victim, deques.len(), |worker| deques[worker].steal())
    }
}

impl<T> Store for Stealing<T> {
    type Key = ();
    type Item = T;

    #[inline(always)]
    fn push(&self, ((), item): ((), T), _: bool) -> Result<(), (((), T), Reason)> {
        self.lanes.push(thread_number() % LANES, item).map_err(|item| (((), item), Reason::Closed))
    }

    /// For a consumer that is no worker, and so has no place in the rotation of its own.
    fn pop(&self) -> Option<T> {
        let turn = Cell::new(self.lanes.popped() as usize % LANES);
        self.pop_lane(&turn).or_else(|| self.steal(&turn))
    }

    fn pop_surely(&self) -> Option<T> {
        self.lanes.pop_surely(|| self.pop())
    }

    fn pop_some(&self, into: &mut Vec<T>, max: usize) {
        let end = into.len().saturating_add(max);
        self.lanes.iter().for_each(|lane| lane.pop_some(into, end - into.len()));
        for deque in self.deques() {
            into.extend(std::iter::from_fn(|| deque.steal()).take(end - into.len()));
        }
    }

    /// The deques are short, so dead items cannot pile up there.
    fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        self.lanes.purge(is_dead, into);
    }

    fn close(&self) {
        self.lanes.close();
    }

    fn is_closed(&self) -> bool {
        self.lanes.is_closed()
    }

    fn len(&self) -> usize {
        self.lanes.items() + self.deques().iter().map(|deque| deque.len()).sum::<usize>()
    }

    fn capacity(&self) -> Option<usize> {
        None
    }

    fn has_items(&self) -> bool {
        self.lanes.has_items() || self.deques().iter().any(|deque| !deque.is_empty())
    }

    fn has_room(&self) -> bool {
        true
    }
}
