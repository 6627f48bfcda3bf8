//! A lock that counts the items that pass it, and that can be closed for good.
//!
//! One word holds the lock, the closed flag and the count. Locking is the only read-modify-write:
//! a plain store unlocks and publishes the new count at once.
//!
//! That store is not fenced, so a notifier that checks for sleepers after it may look too early.
//! What is fenced is the locking. A thread on its way to sleep therefore either is seen by the
//! holder or sees the lock held, and then [waits for the outcome](SpinLock::count_beyond).

#![allow(unsafe_code)]

use crate::internal::sync::{AtomicU64, MODEL, Ordering, UnsafeCell, fence_after_rmw};
use crate::wait::backoff::Backoff;

const HELD: u64 = 1;
const CLOSED: u64 = 2;
const ONE: u64 = 4;

/// A reader that finds a busy lock no further ahead than this pauses once. Otherwise it would
/// be back every few items, and take the word's cache line from the holder each time.
const HEAD_START: u64 = if MODEL { 0 } else { 64 };

/// Guards a `T`. Nobody wakes a thread that waits for it, so it is for short holds.
pub(super) struct SpinLock<T> {
    word: AtomicU64,
    value: UnsafeCell<T>,
}

// SAFETY: as for any mutex, the value is only ever reached by the one thread that holds the lock.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub(super) fn new(value: T) -> Self {
        Self { word: AtomicU64::new(0), value: UnsafeCell::new(value) }
    }

    #[inline]
    fn load(&self) -> u64 {
        // Acquire: pairs with the release in `Guard::drop`.
        self.word.load(Ordering::Acquire)
    }

    /// Takes the lock, unless the lock is closed.
    #[inline]
    pub(super) fn lock(&self) -> Option<Guard<'_, T>> {
        let word = self.try_lock().or_else(|| self.lock_contended())?;
        // Pairs with the fence of a waiter that prepares: see the top of this file.
        fence_after_rmw();
        Some(Guard { lock: self, word })
    }

    #[inline]
    fn try_lock(&self) -> Option<u64> {
        // Relaxed: only a guess, which the exchange checks.
        let free = self.word.load(Ordering::Relaxed) & !(HELD | CLOSED);
        // Acquire: pairs with the release in `Guard::drop`.
        self.word.compare_exchange(free, free | HELD, Ordering::Acquire, Ordering::Relaxed).ok()
    }

    /// The pauses are long, so that a thread gets many turns in a row while the word is in its cache.
    #[cold]
    fn lock_contended(&self) -> Option<u64> {
        let mut backoff = Backoff::default();
        while !self.is_closed() {
            backoff.snooze();
            if let Some(word) = self.try_lock() {
                return Some(word);
            }
        }
        None
    }

    /// Lets the present holder finish, and nobody in after it.
    pub(super) fn close(&self) {
        if let Some(mut guard) = self.lock() {
            guard.word |= CLOSED;
        }
    }

    /// Once it is, the count is final.
    pub(super) fn is_closed(&self) -> bool {
        self.load() & CLOSED != 0
    }

    /// How many items have passed. All that their holders wrote is visible to the caller.
    #[inline]
    pub(super) fn count(&self) -> u64 {
        self.load() / ONE
    }

    /// The count, which is `mark` or less only if nobody held the lock when it was read.
    #[inline]
    pub(super) fn count_beyond(&self, mark: u64) -> u64 {
        let word = self.load();
        if word & HELD == 0 || word / ONE > mark + HEAD_START {
            return word / ONE;
        }
        self.count_later(mark)
    }

    #[cold]
    fn count_later(&self, mark: u64) -> u64 {
        let mut backoff = Backoff::default();
        loop {
            backoff.snooze();
            let word = self.load();
            if word & HELD == 0 || word / ONE > mark {
                return word / ONE;
            }
        }
    }
}

/// The lock, held. Dropping it unlocks.
pub(super) struct Guard<'a, T> {
    lock: &'a SpinLock<T>,
    /// What the word will be after unlocking.
    word: u64,
}

impl<T> Guard<'_, T> {
    #[inline]
    pub(super) fn count(&self) -> u64 {
        self.word / ONE
    }

    /// Counts `items` more, from the unlocking on.
    #[inline]
    pub(super) fn advance(&mut self, items: usize) {
        self.word += items as u64 * ONE;
    }

    #[inline]
    pub(super) fn value(&mut self) -> &mut T {
        // SAFETY: a guard exists only while its thread holds the lock, and lends the value once.
        self.lock.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the acquires in `try_lock` and `load`.
        self.lock.word.store(self.word, Ordering::Release);
    }
}
