//! The queues that everyone writes: a standard collection behind a lock.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use dary_heap::QuaternaryHeap;
use parking_lot::{Condvar, Mutex};

/// A collection that decides which of its items leaves next.
pub(crate) trait Store: Default {
    type Item;

    fn put(&mut self, item: Self::Item);
    fn take(&mut self) -> Option<Self::Item>;
    fn count(&self) -> usize;
}

/// A collection, the bound on its items, and its names for `put` and `take`.
macro_rules! store {
    ($collection:ident<T $(: $bound:ident)?>, $put:ident, $take:ident) => {
        impl<T $(: $bound)?> Store for $collection<T> {
            type Item = T;

            fn put(&mut self, item: T) {
                self.$put(item);
            }

            fn take(&mut self) -> Option<T> {
                self.$take()
            }

            fn count(&self) -> usize {
                self.len()
            }
        }
    };
}

store!(VecDeque<T>, push_back, pop_front);
store!(BinaryHeap<T: Ord>, push, pop);
store!(QuaternaryHeap<T: Ord>, push, pop);

pub(crate) struct Entry<K, T> {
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

/// A heap of keys and items: greatest key first, and ties in arrival order.
#[derive(Default)]
pub(crate) struct Stable<H> {
    entries: H,
    arrivals: u64,
}

pub(crate) type StableBinaryHeap<K, T> = Stable<BinaryHeap<Entry<K, T>>>;
pub(crate) type StableQuaternaryHeap<K, T> = Stable<QuaternaryHeap<Entry<K, T>>>;

impl<K, T, H: Store<Item = Entry<K, T>>> Store for Stable<H> {
    type Item = (K, T);

    fn put(&mut self, (key, item): (K, T)) {
        self.arrivals += 1;
        self.entries.put(Entry { rank: (key, Reverse(self.arrivals)), item });
    }

    fn take(&mut self) -> Option<(K, T)> {
        self.entries.take().map(|entry| (entry.rank.0, entry.item))
    }

    fn count(&self) -> usize {
        self.entries.count()
    }
}

/// A [`Store`] that threads can wait on, for items or for room.
pub(crate) struct Blocking<S> {
    store: Mutex<S>,
    capacity: usize,
    not_empty: Condvar,
    not_full: Condvar,
}

impl<S: Store> Blocking<S> {
    pub(crate) fn new(capacity: Option<usize>) -> Self {
        Self {
            store: Mutex::default(),
            capacity: capacity.unwrap_or(usize::MAX),
            not_empty: Condvar::new(),
            not_full: Condvar::new(),
        }
    }

    pub(crate) fn push(&self, item: S::Item) {
        let mut store = self.store.lock();
        self.not_full.wait_while(&mut store, |store| store.count() >= self.capacity);
        store.put(item);
        drop(store);
        self.not_empty.notify_one();
    }

    pub(crate) fn pop(&self) -> S::Item {
        let mut store = self.store.lock();
        loop {
            if let Some(item) = store.take() {
                drop(store);
                self.not_full.notify_one();
                return item;
            }
            self.not_empty.wait(&mut store);
        }
    }
}
