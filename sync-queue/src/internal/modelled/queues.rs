//! A stand-in for crossbeam's queue, which loom cannot see inside.
//!
//! It keeps what the protocols rely on and no more: a push releases the tail, a pop acquires it and
//! advances the head, each by a read-modify-write, and "empty" comes from those two.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::AtomicUsize;

pub(crate) struct SegQueue<T> {
    head: AtomicUsize,
    tail: AtomicUsize,
    /// Behind std's lock, which to loom is neither a step nor an ordering.
    items: Mutex<VecDeque<T>>,
}

impl<T> SegQueue<T> {
    pub(crate) fn new() -> Self {
        let [head, tail] = [0; 2].map(AtomicUsize::new);
        Self { head, tail, items: Mutex::default() }
    }

    pub(crate) fn push(&self, item: T) {
        self.tail.fetch_add(1, Release);
        self.items.lock().unwrap().push_back(item);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        let next = |head| (head < self.tail.load(Acquire)).then_some(head + 1);
        self.head.fetch_update(Release, Acquire, next).ok()?;
        self.items.lock().unwrap().pop_front()
    }

    pub(crate) fn len(&self) -> usize {
        let head = self.head.load(Acquire);
        self.tail.load(Acquire) - head
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
