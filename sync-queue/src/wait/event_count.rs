//! Sleep and wake: the one protocol by which any Shiftwork thread waits for another.
//!
//! A thread that waits for a condition is in one of three states:
//!
//! - *outside*: the signal does not know of it;
//! - *enlisted*: it is in the list, and either checking once more or parked;
//! - *roused*: a notifier took it off the list, and it has not yet enlisted again or left.
//!
//! | the waiter | the notifier |
//! |---|---|
//! | enlists, which sets `wanted` | makes the condition true |
//! | fence | fence |
//! | checks the condition, and parks if it is false | reads `wanted`, and rouses a waiter if it is set |
//!
//! One of the two fences comes first, so either the waiter sees the condition or the notifier sees
//! the waiter. Where a lock guards the condition and the waiter enlists under it, that lock does the
//! work of the notifier's fence.
//!
//! `wanted` is also false while any waiter is roused. A burst of pushes therefore costs one system
//! call and not one each, and many workers on few cores do not all wake to search. The price is a
//! duty: a roused waiter stands for every notification that was skipped on its account, so when it
//! leaves it must look whether there is more to do, and notify in its turn. Leaving ends in a fence
//! too, so the same argument covers that look.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::backoff::{Backoff, Streak};
use crate::internal::sync::{self, AtomicBool, Mutex, Ordering, Thread, fence};
use crate::internal::{ParkHooks, time_left};

/// A place where threads sleep until a condition may have become true.
#[derive(Debug)]
pub struct EventCount {
    /// Whether a thread is enlisted and none is roused. Written under the lock.
    wanted: AtomicBool,
    list: Mutex<List>,
    oldest_first: bool,
}

#[derive(Debug, Default)]
struct List {
    enlisted: VecDeque<Thread>,
    roused: usize,
}

impl EventCount {
    /// Wakes the latest sleeper first, whose cache is warmest. For consumers.
    pub fn latest_first() -> Self {
        Self { wanted: AtomicBool::new(false), list: Mutex::default(), oldest_first: false }
    }

    /// Wakes the oldest sleeper first. For producers, each of which has an item of its own.
    pub fn oldest_first() -> Self {
        Self { oldest_first: true, ..Self::latest_first() }
    }

    /// Rouses one waiter, unless one is roused already. The caller has fenced, or has held the lock
    /// that waiters enlist under.
    #[inline]
    pub fn notify(&self) {
        if self.is_wanted() {
            self.rouse();
        }
    }

    /// Whether [`notify`](Self::notify) would rouse a waiter.
    #[inline]
    pub fn is_wanted(&self) -> bool {
        // Relaxed: ordered by the caller's fence, which pairs with the one in `Waiter::step`.
        self.wanted.load(Ordering::Relaxed)
    }

    #[cold]
    fn rouse(&self) {
        let thread = self.edit(|list| {
            if list.roused > 0 {
                return None;
            }
            let next = if self.oldest_first {
                list.enlisted.pop_front()
            } else {
                list.enlisted.pop_back()
            };
            next.inspect(|_| list.roused += 1)
        });
        if let Some(thread) = thread {
            thread.unpark();
        }
    }

    /// Rouses every enlisted waiter. It needs no fence, since it always takes the lock.
    pub fn notify_all(&self) {
        let threads = self.edit(|list| {
            list.roused += list.enlisted.len();
            std::mem::take(&mut list.enlisted)
        });
        threads.iter().for_each(Thread::unpark);
    }

    fn edit<R>(&self, change: impl FnOnce(&mut List) -> R) -> R {
        let mut list = self.list.lock();
        let result = change(&mut list);
        // Relaxed: see `is_wanted`.
        self.wanted.store(list.roused == 0 && !list.enlisted.is_empty(), Ordering::Relaxed);
        result
    }

    /// The calling thread's part in the protocol, outside to begin with.
    pub fn waiter(&self) -> Waiter<'_> {
        Waiter { signal: self, known: None }
    }

    /// Calls `attempt` until it gives something or `deadline` passes, spinning briefly and then
    /// sleeping in between. `more` says whether another waiter could now succeed.
    pub fn wait_for<T>(
        &self,
        deadline: Option<Instant>,
        rest: &dyn ParkHooks,
        mut attempt: impl FnMut() -> Option<T>,
        more: impl FnOnce() -> bool,
    ) -> Option<T> {
        let mut waiter = self.waiter();
        let streak = Streak::take();
        let mut spin = streak.spin();
        let found = loop {
            let left = time_left(deadline);
            let last = left == Some(Duration::ZERO);
            let sleepy = !last && !spin.pause();
            if sleepy {
                waiter.enlist();
            }
            let mut found = attempt();
            if sleepy && found.is_none() {
                rest.begin();
                let since = Instant::now();
                waiter.sleep(left);
                streak.slept(since.elapsed());
                rest.end();
                found = attempt();
                spin = Backoff::default();
            }
            if found.is_some() || last {
                break found;
            }
        };
        if waiter.leave() && more() {
            self.notify();
        }
        found
    }
}

/// One thread's part in a [`EventCount`]. Dropping it leaves.
#[derive(Debug)]
pub struct Waiter<'a> {
    signal: &'a EventCount,
    /// The thread, if it is enlisted or roused.
    known: Option<Thread>,
}

impl Waiter<'_> {
    /// Asks to be woken. The caller then checks its condition once more before it sleeps.
    pub fn enlist(&mut self) {
        self.step(Some(sync::current()));
    }

    /// Parks until roused, or for `limit`. It may return early.
    pub fn sleep(&self, limit: Option<Duration>) {
        match limit {
            None => sync::park(),
            Some(Duration::ZERO) => {}
            Some(limit) => sync::park_timeout(limit),
        }
    }

    /// Goes outside. If it returns true the thread was roused, and must pass on what it leaves undone.
    #[inline]
    pub fn leave(&mut self) -> bool {
        self.known.is_some() && self.step(None)
    }

    /// Ends the present state, and enlists as `next` if there is one. True if it had been roused.
    fn step(&mut self, next: Option<Thread>) -> bool {
        let previous = std::mem::replace(&mut self.known, next.clone());
        let was_roused = self.signal.edit(|list| {
            let was_roused = previous.is_some_and(|me| {
                let place = list.enlisted.iter().rposition(|thread| thread.id() == me.id());
                place.and_then(|place| list.enlisted.remove(place)).is_none()
            });
            // Not `-= usize::from(was_roused)`, a form that rustc 1.95 can optimise away.
            if was_roused {
                list.roused -= 1;
            }
            list.enlisted.extend(next);
            was_roused
        });
        // Pairs with the notifier's fence: see the top of this file.
        fence(Ordering::SeqCst);
        was_roused
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.leave() {
            self.signal.notify();
        }
    }
}
