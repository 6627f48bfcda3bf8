//! How the caller of a join or a scope waits for work that another thread has started.

use shiftwork_scheduler::internal::sync::{self, MODEL, Mutex, MutexGuard, Thread};

use crate::{JoinError, Task};

/// The moment that a thread spends looking before it sleeps.
#[derive(Default)]
pub(crate) struct Spin(u32);

impl Spin {
    const LOOKS: u32 = 512;
    /// A yield lets the awaited thread run, should the two share a core. But it takes as long as a
    /// whole hand-over, so a wait of a few microseconds has none.
    const YIELD_EVERY: u32 = 128;

    /// Lets a moment pass, or returns false when it is time to sleep.
    pub(crate) fn pause(&mut self) -> bool {
        if MODEL || self.0 == Self::LOOKS {
            return false;
        }
        self.0 += 1;
        if self.0.is_multiple_of(Self::YIELD_EVERY) {
            sync::yield_now();
        } else {
            std::hint::spin_loop();
        }
        true
    }
}

/// Takes a lock whose holds are over long before the yield with which the mutex would soon wait.
#[inline]
pub(crate) fn lock_eagerly<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    const TRIES: u32 = if MODEL { 0 } else { 32 };
    for _ in 0..TRIES {
        if let Some(guard) = mutex.try_lock() {
            return guard;
        }
        std::hint::spin_loop();
    }
    mutex.lock()
}

/// A thread or a fiber that is about to sleep, or does.
pub(crate) enum Sleeper {
    Thread(Thread),
    /// The fiber is joining this task.
    Fiber(Task),
}

impl Sleeper {
    /// Gives the caller to `register` and sleeps until woken, unless that returns false. It may
    /// return early. With `suspend`, a fiber lets the others of its thread run meanwhile.
    pub(crate) fn sleep(suspend: bool, mut register: impl FnMut(Self) -> bool) {
        if suspend {
            let (task, woken) = Task::with_handle(|| ());
            // A fiber that is cancelled or panicking may not suspend, but what it has lent out is
            // still in use. It blocks its thread.
            if !register(Self::Fiber(task)) || woken.join() != Err(JoinError::Interrupted) {
                return;
            }
        }
        if register(Self::Thread(sync::current())) {
            sync::park();
        }
    }

    pub(crate) fn wake(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            Self::Fiber(task) => drop(task),
        }
    }
}

/// A value behind a lock, for whose changes one thread or fiber at a time may wait.
#[derive(Default)]
pub(crate) struct Watched<T>(Mutex<(T, Option<Sleeper>)>);

impl<T> Watched<T> {
    /// For a read, or a change that nobody waits for.
    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
        f(&mut lock_eagerly(&self.0).0)
    }

    /// Makes a change, and wakes the waiter.
    pub(crate) fn update(&self, change: impl FnOnce(&mut T)) {
        let mut guard = lock_eagerly(&self.0);
        change(&mut guard.0);
        let sleeper = guard.1.take();
        drop(guard);
        sleeper.into_iter().for_each(Sleeper::wake);
    }

    /// Waits until `poll` gives something. `suspend` is that of [`Sleeper::sleep`].
    pub(crate) fn wait<R>(&self, suspend: bool, mut poll: impl FnMut(&mut T) -> Option<R>) -> R {
        let mut spin = Spin::default();
        let mut found = None;
        loop {
            if let Some(found) = found.take().or_else(|| self.with(&mut poll)) {
                return found;
            }
            if suspend || !spin.pause() {
                Sleeper::sleep(suspend, |sleeper| {
                    let mut guard = lock_eagerly(&self.0);
                    found = poll(&mut guard.0);
                    guard.1 = found.is_none().then_some(sleeper);
                    found.is_none()
                });
            }
        }
    }
}
