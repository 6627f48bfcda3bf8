//! A stand-in for crossbeam's work-stealing deque, which loom cannot see inside.
//!
//! It keeps what the protocols rely on and no more: a push releases the length without a fence, a
//! look acquires it, and each item is taken once.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Arc, Mutex};

use crossbeam_deque::Steal;

use super::AtomicUsize;

pub(crate) struct Stealer<T> {
    len: Arc<AtomicUsize>,
    /// Behind std's lock, which to loom is neither a step nor an ordering.
    items: Arc<Mutex<VecDeque<T>>>,
}

pub(crate) type Worker<T> = Stealer<T>;

impl<T> Stealer<T> {
    pub(crate) fn new_lifo() -> Self {
        Self { len: Arc::new(AtomicUsize::new(0)), items: Arc::default() }
    }

    pub(crate) fn stealer(&self) -> Self {
        Self { len: Arc::clone(&self.len), items: Arc::clone(&self.items) }
    }

    pub(crate) fn push(&self, item: T) {
        self.len.fetch_add(1, Release);
        self.items.lock().unwrap().push_back(item);
    }

    fn take(&self, end: fn(&mut VecDeque<T>) -> Option<T>) -> Option<T> {
        self.len.fetch_update(AcqRel, Acquire, |len| len.checked_sub(1)).ok()?;
        end(&mut self.items.lock().unwrap())
    }

    pub(crate) fn pop(&self) -> Option<T> {
        self.take(VecDeque::pop_back)
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        self.take(VecDeque::pop_front).map_or(Steal::Empty, Steal::Success)
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
