//! The batch that a consumer is working through. Any other consumer may take from it too.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::lane::Lane;
use crate::concurrent::spin_lock::{Guard, SpinLock};
use crate::internal::sync::{AtomicU64, Ordering};

pub(super) struct Inbox<T> {
    /// Oldest last. The lock's count is that of the items that have left.
    batch: SpinLock<Vec<T>>,
    /// How many items have arrived. Written under the lock.
    arrived: AtomicU64,
    /// How many have left if the owner has taken none since a peer last checked. Relaxed, and not one
    /// of the models' atomics: a wrong value only changes who takes an item.
    left_if_stalled: std::sync::atomic::AtomicU64,
}

impl<T> Inbox<T> {
    pub(super) fn new() -> Self {
        Self {
            batch: SpinLock::new(Vec::new()),
            arrived: AtomicU64::new(0),
            left_if_stalled: 0.into(),
        }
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

    /// Takes the oldest item for a peer, which does not count as progress.
    pub(super) fn steal(&self) -> Option<T> {
        self.pop().inspect(|_| _ = self.left_if_stalled.fetch_add(1, Ordering::Relaxed))
    }

    /// Steals, if the owner has taken nothing since the last call.
    pub(super) fn steal_if_stalled(&self) -> Option<T> {
        let left = (self.len() > 0).then(|| self.batch.count())?;
        (self.left_if_stalled.swap(left, Ordering::Relaxed) == left).then(|| self.steal())?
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
        let mut has_backlog = true;
        if batch.is_empty() {
            has_backlog = lane.swap(batch, arrived);
            // This also invalidates the producer's copy of each cache line, in one sweep. Measured, its
            // next pushes to this batch are several times slower while the lines are still shared.
            batch.reverse();
        }
        Self::take(guard).map(|item| (item, has_backlog))
    }

    pub(super) fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        let mut guard = self.lock();
        let before = into.len();
        let purged = catch_unwind(AssertUnwindSafe(|| {
            guard.value().extract_if(.., |item| is_dead(item)).for_each(|dead| into.push(dead));
        }));
        // The count stays true even if `is_dead` panics.
        guard.advance(into.len() - before);
        purged.unwrap_or_else(|panic| resume_unwind(panic));
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        let left = self.batch.count();
        (self.arrived.load(Ordering::Acquire) - left) as usize
    }
}
