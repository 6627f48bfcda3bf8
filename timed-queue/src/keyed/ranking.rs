//! A heap of keys, from which any may leave. The entry of one that has left stays until it comes
//! to the top or such entries are the majority, so every operation is amortised O(log keys).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::shrunk;
use super::table::KeyId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) rank: u128,
    /// Orders equal ranks by arrival. The entry is live for as long as its key has this number.
    pub(super) serial: u64,
    pub(super) key: KeyId,
}

/// Its top is always live.
#[derive(Default)]
pub(super) struct Ranking {
    heap: BinaryHeap<Reverse<Entry>>,
    live: usize,
}

impl Ranking {
    #[inline]
    pub(super) fn first(&self) -> Option<Entry> {
        self.heap.peek().map(|entry| entry.0)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.live == 0
    }

    #[inline]
    pub(super) fn insert(&mut self, entry: Entry) {
        self.heap.push(Reverse(entry));
        self.live += 1;
    }

    /// Hears that one entry is no longer live.
    #[inline]
    pub(super) fn remove_one(&mut self, is_live: impl Fn(Entry) -> bool) {
        self.live -= 1;
        while self.heap.len() > self.live && self.first().is_some_and(|first| !is_live(first)) {
            self.heap.pop();
        }
        if self.heap.len() > 2 * self.live + 16 {
            self.heap.retain(|entry| is_live(entry.0));
        }
        if let Some(capacity) = shrunk(self.heap.len(), self.heap.capacity()) {
            self.heap.shrink_to(capacity);
        }
    }
}
