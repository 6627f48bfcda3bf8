//! A worker's deque, and the check that only its own thread uses the owner's end.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::time::Instant;

use crossbeam_deque::Steal;

use crate::internal::sync::{AtomicUsize, Ordering, Stealer, Worker, this_thread};

pub(super) struct Deque<T> {
    /// The thread that may use `local`, or zero.
    owner: AtomicUsize,
    local: Local<T>,
    stealer: Stealer<T>,
}

/// What a worker keeps to itself.
pub(super) struct Local<T> {
    pub(super) items: Worker<T>,
    /// How many times it has looked for an item.
    pub(super) tick: Cell<u32>,
    /// The lane that it last took from.
    pub(super) lane: Cell<usize>,
    /// The peer whose inbox it checks next for a stall.
    pub(super) peer: Cell<usize>,
    /// Where it last stole from.
    pub(super) victim: Cell<usize>,
    /// When it last gave the oldest item of a deque a turn.
    pub(super) served_oldest: Cell<Instant>,
    /// Whether it left full batches in that lane. If not, it has caught up with the producers, and
    /// looking again at once would only take their cache lines.
    pub(super) has_backlog: Cell<bool>,
    /// Whether it has had a backlog since it last slept.
    pub(super) had_backlog: Cell<bool>,
}

// SAFETY: `local` is `Send`, and is only ever reached by the one thread that `owner` names.
unsafe impl<T: Send> Sync for Deque<T> {}

impl<T> Deque<T> {
    pub(super) fn new(index: usize) -> Self {
        let items = Worker::new_lifo();
        Self {
            owner: AtomicUsize::new(0),
            stealer: items.stealer(),
            local: Local {
                items,
                tick: Cell::new(0),
                lane: Cell::new(index),
                peer: Cell::new(index),
                victim: Cell::new(index),
                served_oldest: Cell::new(Instant::now()),
                has_backlog: Cell::new(false),
                had_backlog: Cell::new(false),
            },
        }
    }

    /// Makes the calling thread the owner, unless there is one.
    pub(super) fn acquire(&self) {
        // Acquire: pairs with the release in `release`, and shows what the last owner did.
        _ = self.owner.compare_exchange(0, this_thread(), Ordering::Acquire, Ordering::Relaxed);
    }

    pub(super) fn release(&self) {
        _ = self.owner.compare_exchange(this_thread(), 0, Ordering::Release, Ordering::Relaxed);
    }

    /// The owner's end, if the calling thread is the owner.
    ///
    /// Whoever runs user code, which might release the deque, must ask again before the next use.
    #[inline(always)]
    pub(super) fn local(&self) -> Option<&Local<T>> {
        // Relaxed: only this thread can have written its own id, or can take it away.
        (self.owner.load(Ordering::Relaxed) == this_thread()).then_some(&self.local)
    }

    /// Takes the oldest item.
    pub(super) fn steal(&self) -> Option<T> {
        while !self.is_empty() {
            // A retry means that another thread has taken an item, so this loop waits for nobody.
            if let Steal::Success(item) = self.stealer.steal() {
                return Some(item);
            }
        }
        None
    }

    pub(super) fn len(&self) -> usize {
        self.stealer.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.stealer.is_empty()
    }
}
