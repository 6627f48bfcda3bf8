//! Several first-in, first-out lanes that open and close as one.

use std::ops::Deref;

use super::block_list::BlockList;
use super::store::Store;

pub(super) struct LaneSet<T>(Box<[BlockList<T>]>);

impl<T> LaneSet<T> {
    pub(super) fn new(lanes: usize) -> Self {
        Self((0..lanes).map(|_| BlockList::new(None)).collect())
    }

    /// Gives the item back if the set is closed.
    #[inline(always)]
    pub(super) fn push(&self, lane: usize, item: T) -> Result<(), T> {
        self.0[lane].push(((), item), true).map_err(|(((), item), _)| {
            // Whoever is refused may count on every lane being closed.
            self.close();
            item
        })
    }

    /// Takes no lock if the lane is empty.
    #[inline]
    pub(super) fn pop(&self, lane: usize) -> Option<T> {
        let lane = &self.0[lane];
        if lane.is_ready() { lane.pop() } else { None }
    }

    /// A search looks at one lane after another, so it misses an item that is pushed behind it while
    /// those ahead of it are taken. That cannot have happened if no push ended meanwhile.
    /// Nor does a search wait for a push that is under way, which `has_items` does.
    pub(super) fn pop_linearizable(&self, search: impl Fn() -> Option<T>) -> Option<T> {
        loop {
            let pushed = self.pushed();
            let item = search();
            if item.is_some() || !self.has_items() && self.pushed() == pushed {
                return item;
            }
        }
    }

    pub(super) fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        self.0.iter().for_each(|lane| lane.purge(is_dead, into));
    }

    #[cold]
    pub(super) fn close(&self) {
        self.0.iter().for_each(Store::close);
    }

    /// The lanes close in order, so the last speaks for all.
    pub(super) fn is_closed(&self) -> bool {
        self.0.last().is_some_and(Store::is_closed)
    }

    pub(super) fn pushed(&self) -> u64 {
        self.0.iter().map(BlockList::pushed).sum()
    }

    pub(super) fn popped(&self) -> u64 {
        self.0.iter().map(BlockList::popped).sum()
    }

    pub(super) fn popped_so_far(&self) -> u64 {
        self.0.iter().map(BlockList::popped_so_far).sum()
    }

    /// How many items there are in all.
    pub(super) fn items(&self) -> usize {
        self.0.iter().map(Store::len).sum()
    }

    pub(super) fn has_items(&self) -> bool {
        self.0.iter().any(Store::has_items)
    }
}

impl<T> Deref for LaneSet<T> {
    type Target = [BlockList<T>];

    #[inline]
    fn deref(&self) -> &[BlockList<T>] {
        &self.0
    }
}
