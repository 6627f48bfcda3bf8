//! A mutex that is released with a plain store.
//!
//! An ordinary mutex unlocks with a read-modify-write, to learn for certain whether anybody sleeps.
//! That waits for every store of the critical section to reach the cache, and is a fifth of the cost
//! of a push. This one only reads a flag first, and so may miss a thread that is just going to sleep.
//! That thread therefore sleeps with a timeout. A miss costs it [`FAIR`], or as long again as it has
//! waited already.
//!
//! Only the first waiter sleeps like that, and the rest queue behind it on an ordinary mutex. Once it
//! has waited for [`FAIR`], the next unlock hands the lock to it, so a busy thread starves no other.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use crate::internal::sync::{self, AtomicBool, Condvar, MODEL, Ordering, UnsafeCell};

const FAIR: Duration = Duration::from_millis(1);

pub(super) struct Mutex<T> {
    is_held: AtomicBool,
    /// Whether the first waiter wants to be woken. Relaxed: its timeout makes up for a stale value.
    has_sleeper: AtomicBool,
    /// Held by the first waiter.
    queue: sync::Mutex<()>,
    first: sync::Mutex<Waiter>,
    released: Condvar,
    value: UnsafeCell<T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Waiter {
    /// It competes for the lock like any other thread, or there is none.
    Competing,
    Starving,
    /// The lock has been left held, for it.
    Granted,
}

// SAFETY: the value is only ever reached through a guard, of which there is one at a time.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            is_held: AtomicBool::new(false),
            has_sleeper: AtomicBool::new(false),
            queue: sync::Mutex::new(()),
            first: sync::Mutex::new(Waiter::Competing),
            released: Condvar::new(),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        // Acquire: pairs with the release in `release`.
        let taken =
            self.is_held.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed);
        taken.is_ok().then(|| MutexGuard(self, PhantomData))
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.lock_slowly())
    }

    #[cold]
    fn lock_slowly(&self) -> MutexGuard<'_, T> {
        let _queue = self.queue.lock();
        let (start, mut waiter) = (Instant::now(), self.first.lock());
        loop {
            self.has_sleeper.store(true, Ordering::Relaxed);
            let granted = (*waiter == Waiter::Granted).then(|| MutexGuard(self, PhantomData));
            if let Some(guard) = granted.or_else(|| self.try_lock()) {
                *waiter = Waiter::Competing;
                self.has_sleeper.store(false, Ordering::Relaxed);
                return guard;
            }
            let waited = start.elapsed();
            // A model must repeat exactly, so nothing in it may depend on the time.
            if MODEL || waited >= FAIR {
                *waiter = Waiter::Starving;
            }
            waiter = sync::wait_at_most(&self.released, &self.first, waiter, waited.max(FAIR));
        }
    }

    #[inline]
    fn release(&self) {
        self.is_held.store(false, Ordering::Release);
    }

    #[cold]
    fn unlock_and_wake(&self) {
        let mut waiter = self.first.lock();
        self.has_sleeper.store(false, Ordering::Relaxed);
        match *waiter {
            Waiter::Starving => *waiter = Waiter::Granted,
            _ => self.release(),
        }
        drop(waiter);
        self.released.notify_one();
    }
}

/// The lock, held. Like a `&mut T`, it can be shared only if `T` can.
pub(super) struct MutexGuard<'a, T>(&'a Mutex<T>, PhantomData<&'a mut T>);

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        self.0.value.with_mut(|value| unsafe { &*value })
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard, and it is borrowed uniquely.
        self.0.value.with_mut(|value| unsafe { &mut *value })
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.has_sleeper.load(Ordering::Relaxed) {
            self.0.unlock_and_wake();
        } else {
            self.0.release();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    #[cfg(shiftwork_loom)]
    fn model_each_holder_sees_what_the_last_did_however_it_got_the_lock() {
        sync::explore(3, || {
            let count = Arc::new(Mutex::new(0));
            let add_two = |count: &Mutex<u8>| (0..2).for_each(|_| *count.lock() += 1);
            let rival = sync::fork(&count, add_two);
            add_two(&count);
            rival.join().unwrap();
            assert_eq!(*count.lock(), 4);
        });
    }

    #[test]
    #[cfg(not(shiftwork_loom))]
    fn a_starving_waiter_gets_the_lock_before_its_holder_can_take_it_again() {
        let log = Arc::new(Mutex::new(Vec::new()));
        let (held, shared) = (log.lock(), Arc::clone(&log));
        let waiter = std::thread::spawn(move || shared.lock().push("waiter"));
        while *log.first.lock() != Waiter::Starving {
            std::thread::yield_now();
        }
        drop(held);
        log.lock().push("holder");
        waiter.join().unwrap();
        assert_eq!(*log.lock(), ["waiter", "holder"]);
    }
}
