//! Closing, for containers that cannot be closed themselves.
//!
//! One word holds a closed bit and the number of pushes under way. A push counts itself in unless
//! the bit is set, stores its item, and counts itself out. So once the word reads exactly `CLOSED`,
//! every accepted item is in the container and no other will follow.
//!
//! The word's high half, which all of that ignores, counts the pushes that have ended.

use crate::internal::sync::{
    AtomicBool, AtomicU64, CachePadded, Ordering, fence_after_rmw, yield_now,
};

const CLOSED: u64 = 1;
const PUSHING: u64 = 2;
const PUSHED: u64 = 1 << 32;

pub(super) struct CloseGuard {
    word: CachePadded<AtomicU64>,
    /// A copy of the closed bit that waiting consumers can read without taking the word's cache line
    /// from the producers. It is set first.
    closing: AtomicBool,
}

impl CloseGuard {
    pub(super) fn new() -> Self {
        Self { word: CachePadded::new(AtomicU64::new(0)), closing: AtomicBool::new(false) }
    }

    #[inline]
    fn load(&self) -> u64 {
        // Acquire: pairs with the release that ends each push.
        self.word.load(Ordering::Acquire)
    }

    #[inline]
    fn is_shut(&self) -> bool {
        // Relaxed: a waiter that must see this is ordered by the lock in `EventCount::notify_all`.
        self.closing.load(Ordering::Relaxed) && self.load() & CLOSED != 0
    }

    /// Counts a push as under way for as long as the result lives, unless the gate is closed.
    #[inline]
    pub(super) fn enter(&self) -> Option<Pushing<'_>> {
        // Late pushes stay out altogether, or a stream of them could keep the word from settling.
        if self.is_shut() {
            return None;
        }
        // Acquire: pairs with the release in `close`, so that a refused producer sees `closing`.
        let open = self.word.fetch_add(PUSHING, Ordering::Acquire) & CLOSED == 0;
        let pushing = Pushing(self);
        open.then_some(pushing)
    }

    pub(super) fn close(&self) {
        // Relaxed: see `is_shut`.
        self.closing.store(true, Ordering::Relaxed);
        // Release: whoever acquires the bit from the word finds its copy set too.
        self.word.fetch_or(CLOSED, Ordering::Release);
    }

    /// Before it says yes, it waits for the pushes that are in their last few instructions.
    pub(super) fn is_closed(&self) -> bool {
        let shut = self.is_shut();
        while shut && self.load() % PUSHED != CLOSED {
            yield_now();
        }
        shut
    }

    /// A number that changes whenever a push ends.
    pub(super) fn pushed(&self) -> u64 {
        self.load() / PUSHED
    }
}

/// A push under way. Dropping it ends in a fence.
pub(super) struct Pushing<'a>(&'a CloseGuard);

impl Drop for Pushing<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the acquire in `load`, and publishes the item.
        self.0.word.fetch_add(PUSHED - PUSHING, Ordering::Release);
        fence_after_rmw();
    }
}
