//! The priority queue that everyone writes: a `BinaryHeap`, a counter to break ties, and a lock.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use parking_lot::{Condvar, Mutex};

struct Entry<K, T> {
    rank: (K, Reverse<u64>),
    item: T,
}

impl<K: Ord, T> Ord for Entry<K, T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl<K: Ord, T> PartialOrd for Entry<K, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord, T> PartialEq for Entry<K, T> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl<K: Ord, T> Eq for Entry<K, T> {}

/// Greatest key first, and ties in arrival order.
pub(crate) struct StableHeap<K, T> {
    entries: BinaryHeap<Entry<K, T>>,
    arrivals: u64,
}

impl<K: Ord, T> StableHeap<K, T> {
    pub(crate) fn new() -> Self {
        Self { entries: BinaryHeap::new(), arrivals: 0 }
    }

    pub(crate) fn push(&mut self, key: K, item: T) {
        self.arrivals += 1;
        let rank = (key, Reverse(self.arrivals));
        self.entries.push(Entry { rank, item });
    }

    pub(crate) fn pop(&mut self) -> Option<T> {
        self.entries.pop().map(|entry| entry.item)
    }
}

/// A [`StableHeap`] that threads can wait on, for items or for room.
pub(crate) struct BlockingHeap<K, T> {
    heap: Mutex<StableHeap<K, T>>,
    capacity: usize,
    filled: Condvar,
    emptied: Condvar,
}

impl<K: Ord, T> BlockingHeap<K, T> {
    pub(crate) fn new(capacity: Option<usize>) -> Self {
        Self {
            heap: Mutex::new(StableHeap::new()),
            capacity: capacity.unwrap_or(usize::MAX),
            filled: Condvar::new(),
            emptied: Condvar::new(),
        }
    }

    pub(crate) fn push(&self, key: K, item: T) {
        let mut heap = self.heap.lock();
        (self.emptied).wait_while(&mut heap, |heap| heap.entries.len() >= self.capacity);
        heap.push(key, item);
        drop(heap);
        self.filled.notify_one();
    }

    pub(crate) fn pop(&self) -> T {
        let mut heap = self.heap.lock();
        loop {
            if let Some(item) = heap.pop() {
                drop(heap);
                self.emptied.notify_one();
                return item;
            }
            self.filled.wait(&mut heap);
        }
    }
}
