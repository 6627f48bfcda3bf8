//! Stand-ins for crossbeam's queues, which loom cannot see inside.
//!
//! They keep what the protocols rely on and no more: a push releases the tail, a pop acquires it and
//! advances the head, each by a read-modify-write, and "full" and "empty" come from those two.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::AtomicUsize;

pub(crate) struct ArrayQueue<T> {
    head: AtomicUsize,
    tail: AtomicUsize,
    capacity: usize,
    /// Behind std's lock, which to loom is neither a step nor an ordering.
    items: Mutex<VecDeque<T>>,
}

impl<T> ArrayQueue<T> {
    pub(crate) fn new(capacity: usize) -> Self {
        let [head, tail] = [0; 2].map(AtomicUsize::new);
        Self { head, tail, capacity, items: Mutex::default() }
    }

    pub(crate) fn push(&self, item: T) -> Result<(), T> {
        let has_room = |tail: usize| tail.saturating_sub(self.head.load(Relaxed)) < self.capacity;
        match self.tail.fetch_update(Release, Relaxed, |tail| has_room(tail).then_some(tail + 1)) {
            Ok(_) => Ok(self.items.lock().unwrap().push_back(item)),
            Err(_) => Err(item),
        }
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

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }
}

pub(crate) struct SegQueue<T>(ArrayQueue<T>);

impl<T> SegQueue<T> {
    pub(crate) fn new() -> Self {
        Self(ArrayQueue::new(usize::MAX))
    }

    pub(crate) fn push(&self, item: T) {
        self.0.tail.fetch_add(1, Release);
        self.0.items.lock().unwrap().push_back(item);
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.0.pop()
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
