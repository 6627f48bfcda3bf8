//! A lock that counts the items that pass it, and that can be closed for good.
//!
//! Locking is the only read-modify-write: plain stores publish the new count and unlock. The count
//! is published on a cache line of its own, so a thread that polls it does not slow the next locking.
//!
//! Those stores are not fenced, so a notifier that checks for sleepers after them may look too early.
//! What is fenced is the locking. A thread on its way to sleep therefore either is seen by the
//! holder or sees the lock held, and then [waits for the outcome](SpinLock::count_beyond).

#![allow(unsafe_code)]

use crate::internal::sync::{
    AtomicBool, AtomicU64, CachePadded, Ordering, UnsafeCell, fence_after_rmw,
};
use crate::wait::backoff::Backoff;

/// A word is the count times `ONE`, with this flag in its lowest bit.
const CLOSED: u64 = 1;
const ONE: u64 = 2;

/// Guards a `T`. Nobody wakes a thread that waits for it, so it is for short holds.
pub(super) struct SpinLock<T> {
    is_held: AtomicBool,
    /// The holders' own copy of the word.
    word: UnsafeCell<u64>,
    published: CachePadded<AtomicU64>,
    value: UnsafeCell<T>,
}

// SAFETY: as for any mutex, the value is only ever reached by the one thread that holds the lock.
unsafe impl<T: Send> Sync for SpinLock<T> {}

impl<T> SpinLock<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            is_held: AtomicBool::new(false),
            word: UnsafeCell::new(0),
            published: CachePadded::new(AtomicU64::new(0)),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    fn load(&self) -> u64 {
        // Acquire: pairs with the release in `Guard::drop`.
        self.published.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn is_held(&self) -> bool {
        // Acquire: pairs with the release in `Guard::drop`, and shows what that holder published.
        self.is_held.load(Ordering::Acquire)
    }

    /// Takes the lock, unless the lock is closed.
    #[inline]
    pub(super) fn lock(&self) -> Option<Guard<'_, T>> {
        if !self.try_lock() && !self.lock_contended() {
            return None;
        }
        // Pairs with the fence of a waiter that prepares: see the top of this file.
        fence_after_rmw();
        // SAFETY: this thread holds the lock.
        let word = self.word.with_mut(|word| unsafe { *word });
        Some(Guard { lock: self, found: word, word }).filter(|_| word & CLOSED == 0)
    }

    #[inline]
    fn try_lock(&self) -> bool {
        // Acquire: pairs with the release in `Guard::drop`.
        self.is_held.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// The pauses are long, so that a thread gets many turns in a row while the lock is in its cache.
    #[cold]
    fn lock_contended(&self) -> bool {
        let mut backoff = Backoff::default();
        while !self.is_closed() {
            backoff.snooze();
            if self.try_lock() {
                return true;
            }
        }
        false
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

    /// The count, which is `mark` or less only if the lock has been seen free or closed since the
    /// call began.
    #[inline]
    pub(super) fn count_beyond(&self, mark: u64) -> u64 {
        let mut backoff = Backoff::default();
        loop {
            let word = self.load();
            if word / ONE > mark || word & CLOSED != 0 {
                return word / ONE;
            } else if !self.is_held() {
                return self.count();
            }
            backoff.snooze();
        }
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
            // SAFETY: this thread still holds the lock.
            self.lock.word.with_mut(|word| unsafe { *word = self.word });
            // Release: pairs with the acquire in `load`.
            self.lock.published.store(self.word, Ordering::Release);
        }
        // Release: pairs with the acquires in `try_lock` and `is_held`.
        self.lock.is_held.store(false, Ordering::Release);
    }
}
