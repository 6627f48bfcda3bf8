//! The batch that a consumer is working through. Any other consumer may take from it too.

use super::lane::Lane;
use crate::concurrent::spin_lock::{Guard, SpinLock};
use crate::internal::sync::{AtomicU64, Ordering};

pub(super) struct Inbox<T> {
    /// Oldest last. It counts the items that have left.
    batch: SpinLock<Vec<T>>,
    /// How many items have arrived. Written under the lock.
    arrived: AtomicU64,
}

impl<T> Inbox<T> {
    pub(super) fn new() -> Self {
        Self { batch: SpinLock::new(Vec::new()), arrived: AtomicU64::new(0) }
    }

    #[inline(always)]
    fn lock(&self) -> Guard<'_, Vec<T>> {
        self.batch.lock().expect("an inbox never closes")
    }

    /// Takes the oldest item. It takes no lock if there is none.
    #[inline(always)]
    pub(super) fn pop(&self) -> Option<T> {
        if self.len() == 0 { None } else { Self::take(self.lock()) }
    }

    #[inline(always)]
    fn take(mut guard: Guard<'_, Vec<T>>) -> Option<T> {
        if guard.value().is_empty() {
            return None;
        }
        guard.advance(1);
        guard.value().pop()
    }

    /// Takes the oldest item, from the next batch of `lane` if there is none here. Also says whether
    /// that lane has full batches left.
    pub(super) fn pop_or_refill(&self, lane: &Lane<T>) -> Option<(T, bool)> {
        let mut guard = self.lock();
        let (left, batch) = (guard.count(), guard.value());
        // Release: pairs with the acquire in `len`.
        let arrived = |items| self.arrived.store(left + items as u64, Ordering::Release);
        let mut is_behind = true;
        if batch.is_empty() {
            is_behind = lane.swap(batch, arrived);
            // This also writes to every cache line of the batch in one sweep, which takes it from the
            // producer. Lines that were only read here would stall each of its next pushes.
            batch.reverse();
        }
        Self::take(guard).map(|item| (item, is_behind))
    }

    pub(super) fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        let mut guard = self.lock();
        let before = into.len();
        into.extend(guard.value().extract_if(.., |item| is_dead(item)));
        guard.advance(into.len() - before);
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        let left = self.batch.count();
        (self.arrived.load(Ordering::Acquire) - left) as usize
    }
}
