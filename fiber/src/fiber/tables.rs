//! The part of a loop that a [`Fiber`] reaches, from any fiber and after the loop has ended.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::list::{LIVE, List, READY};
use super::{Fiber, Header};
use crate::remote::Remotes;
use crate::state::State;

/// A sweep is not worth its cost for fewer tombstones than this.
const FEW_TOMBSTONES: usize = 64;

pub(crate) struct Tables {
    /// The fibers that wait for the thread, in order of arrival.
    pub(crate) ready: List<READY>,
    /// The fibers that have not ended, oldest first.
    pub(crate) live: List<LIVE>,
    /// How many fibers have been cancelled before their start since the last sweep.
    pub(super) tombstones: Cell<usize>,
    /// The live fibers whose ids have been given to other threads.
    published: RefCell<BTreeMap<u64, Fiber>>,
    pub(crate) remotes: Remotes,
}

impl Tables {
    pub(crate) fn new(remotes: Remotes) -> Self {
        Self {
            ready: List::default(),
            live: List::default(),
            tombstones: Cell::new(0),
            published: RefCell::default(),
            remotes,
        }
    }

    /// Returns the id of `fiber`, by which it can be [found](Self::find) until it ends.
    pub(crate) fn publish(&self, fiber: &Fiber) -> u64 {
        if fiber.state() != State::Dead && !fiber.header().published.replace(true) {
            self.published.borrow_mut().insert(fiber.id(), fiber.clone());
        }
        fiber.id()
    }

    pub(crate) fn find(&self, id: u64) -> Option<Fiber> {
        self.published.borrow().get(&id).cloned()
    }

    /// Removes a fiber that has ended.
    #[inline(always)]
    pub(crate) fn remove(&self, header: &Header) {
        if header.published.get() {
            self.unpublish(header.id);
        }
        self.live.remove(header);
    }

    #[cold]
    fn unpublish(&self, id: u64) {
        self.published.borrow_mut().remove(&id);
    }

    /// Returns whether enough fibers have been cancelled to pay for a sweep.
    #[inline(always)]
    pub(crate) fn needs_sweep(&self) -> bool {
        let tombstones = self.tombstones.get();
        tombstones > FEW_TOMBSTONES && tombstones > self.ready.len() / 2
    }

    /// Takes the fibers that were cancelled before they started out of the ready queue.
    pub(crate) fn sweep(&self) -> Vec<Fiber> {
        self.tombstones.set(0);
        let is_tombstone = |header: &Header| header.discarded.get() && !header.started.get();
        let removed: Vec<_> = self.ready.iter().filter(|it| is_tombstone(it.header())).collect();
        removed.iter().for_each(|fiber| drop(self.ready.remove(fiber.header())));
        removed
    }
}
