//! A lock that counts the items that pass it, and that can be closed for good.
//!
//! One word holds the lock, the closed flag and the count. Locking is the only read-modify-write:
//! plain stores publish the new count and unlock. The count is published on a cache line of its own,
//! so a thread that polls it does not slow the next locking.
//!
//! Those stores are not fenced, so a notifier that checks for sleepers after them may look too early.
//! What is fenced is the locking. A thread on its way to sleep therefore either is seen by the
//! holder or sees the lock held, and then [waits for the outcome](SpinLock::count_beyond).

#![allow(unsafe_code)]

use crate::internal::sync::{AtomicU64, CachePadded, Ordering, UnsafeCell, fence_after_rmw};
use crate::wait::backoff::Backoff;

const HELD: u64 = 1;
const CLOSED: u64 = 2;
const ONE: u64 = 4;

/// Guards a `T`. Nobody wakes a thread that waits for it, so it is for short holds.
pub(super) struct SpinLock<T> {
    word: AtomicU64,
    /// The word as the latest holder left it. It is written first, so it is never behind.
    published: CachePadded<AtomicU64>,
    value: UnsafeCell<T>,
}

// SAFETY: as for any mutex, the value is only ever reached by the one thread that holds the lock.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub(super) fn new(value: T) -> Self {
        let (word, published) = (AtomicU64::new(0), CachePadded::new(AtomicU64::new(0)));
        Self { word, published, value: UnsafeCell::new(value) }
    }

    #[inline]
    fn load(&self) -> u64 {
        // Acquire: pairs with the release in `Guard::drop`.
        self.published.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        // Acquire: pairs with the release in `Guard::drop`, and shows what that holder published.
        self.word.load(Ordering::Acquire) & HELD != 0
    }

    /// Takes the lock, unless the lock is closed.
    #[inline]
    pub(super) fn lock(&self) -> Option<Guard<'_, T>> {
        let word = self.try_lock().or_else(|| self.lock_contended())?;
        // Pairs with the fence of a waiter that prepares: see the top of this file.
        fence_after_rmw();
        Some(Guard { lock: self, found: word, word })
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

    /// The count, which is `mark` or less only if the lock has been seen free since the call began.
    #[inline]
    pub(super) fn count_beyond(&self, mark: u64) -> u64 {
        let mut backoff = Backoff::default();
        while self.count() <= mark && self.is_held() {
            backoff.snooze();
        }
        self.count()
    }
}

/// The lock, held. Dropping it unlocks.
pub(super) struct Guard<'a, T> {
    lock: &'a SpinLock<T>,
    /// What the word was before locking.
    found: u64,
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
        if self.word != self.found {
            // Release: pairs with the acquire in `load`.
            self.lock.published.store(self.word, Ordering::Release);
        }
        // Release: pairs with the acquires in `try_lock` and `is_held`.
        self.lock.word.store(self.word, Ordering::Release);
    }
}
