//! Which loop takes the next task.
//!
//! Tasks wait in one queue, and each loop decides between its rounds whether to take one. It does,
//! unless the whole backlog would fit on the loops that have fewer fibers without bringing any of
//! them above its own count. Then it *defers*. After [`PATIENCE`] it stops deferring to the busy
//! loops, which may be blocked, but not to the idle ones, which are sure to come.
//!
//! # Wake-ups
//!
//! A loop is *idle* from when it has nothing to run until it next runs a fiber. One rule keeps a
//! task from waiting behind a blocked loop: while the queue holds anything and some loop is idle,
//! an idle loop is about to look.
//!
//! | who | writes | then, after a fence |
//! |---|---|---|
//! | a submitter | its task | notifies the lightest idle loop |
//! | a loop that has nothing to run | that it is idle | looks at the queue |
//! | a loop that is about to run a fiber | that it is busy | notifies the lightest idle loop, if the queue holds anything |
//!
//! So a submitter that misses an idle loop is seen by it, and one that notifies a loop in vain has
//! its notification passed on. A loop that defers sleeps for no longer than `PATIENCE`.

use std::sync::Arc;
use std::time::Duration;

use shiftwork_sync_queue::internal::sync::{AtomicBool, AtomicUsize, CachePadded, Ordering, fence};

use crate::inbox::{Inbox, LoopWaker};

/// How long a loop leaves a task to a lighter loop that is busy.
pub(super) const PATIENCE: Duration = Duration::from_millis(2);

/// What the loops know of each other. All of it is `Relaxed`: a load only advises, and the fences
/// order the flags against the queue.
pub(super) struct Balancer<W = mio::Waker>(Box<[CachePadded<Loop<W>>]>);

struct Loop<W> {
    inbox: Arc<Inbox<W>>,
    /// How many fibers it has. Only the loop itself writes this and `idle`.
    load: AtomicUsize,
    idle: AtomicBool,
}

impl<W> Loop<W> {
    fn load(&self) -> usize {
        self.load.load(Ordering::Relaxed)
    }

    fn is_idle(&self) -> bool {
        self.idle.load(Ordering::Relaxed)
    }

    /// Returns whether that is a change.
    fn set_idle(&self, idle: bool) -> bool {
        let changed = self.is_idle() != idle;
        if changed {
            self.idle.store(idle, Ordering::Relaxed);
            // Pairs with the fence in `on_submit`, and with this one in other loops.
            fence(Ordering::SeqCst);
        }
        changed
    }
}

impl<W: LoopWaker> Balancer<W> {
    pub(super) fn new(inboxes: impl Iterator<Item = Arc<Inbox<W>>>) -> Self {
        let new = |inbox| Loop { inbox, load: AtomicUsize::new(0), idle: AtomicBool::new(true) };
        Self(inboxes.map(new).map(CachePadded::new).collect())
    }

    /// Follows the queueing of a task.
    #[inline]
    pub(super) fn on_submit(&self) {
        // Pairs with the fence in `set_idle`: this sees the flag, or that loop sees the task.
        fence(Ordering::SeqCst);
        self.notify_idle_below(usize::MAX);
    }

    pub(super) fn notify_all(&self) {
        self.0.iter().for_each(|each| each.inbox.notify());
    }

    pub(super) fn set_load(&self, index: usize, load: usize) {
        if self.0[index].load() != load {
            self.0[index].load.store(load, Ordering::Relaxed);
        }
    }

    /// Marks a loop as idle. If that is a change, it must look at the queue before it sleeps.
    pub(super) fn set_idle(&self, index: usize) -> bool {
        self.0[index].set_idle(true)
    }

    /// Marks a loop as busy, before it runs a fiber.
    pub(super) fn set_busy(&self, index: usize, has_backlog: impl FnOnce() -> bool) {
        self.0[index].set_idle(false);
        if self.0.len() > 1 && has_backlog() {
            self.notify_idle_below(usize::MAX);
        }
    }

    /// Returns how large a backlog a loop should leave to lighter ones. Those that are busy count
    /// only while it `is_patient`.
    pub(super) fn room_elsewhere(&self, index: usize, is_patient: bool) -> usize {
        let own = self.0[index].load();
        let peers = self.0.iter().filter(|peer| is_patient || peer.is_idle());
        peers.map(|peer| own.saturating_sub(peer.load())).sum()
    }

    /// Notifies one of the loops to which this one leaves the backlog.
    pub(super) fn defer(&self, index: usize) {
        self.notify_idle_below(self.0[index].load());
    }

    /// Notifies the lightest idle loop, if it has fewer fibers than `limit`.
    fn notify_idle_below(&self, limit: usize) {
        let idle = self.0.iter().filter(|each| each.is_idle()).map(|each| (each.load(), each));
        if let Some((load, lightest)) = idle.min_by_key(|&(load, _)| load)
            && load < limit
        {
            lightest.inbox.notify();
        }
    }
}

#[cfg(all(test, shiftwork_loom))]
mod model {
    use loom::thread;
    use shiftwork_sync_queue::internal::sync::{current, explore, park};

    use super::*;

    /// A relaxed flag stands for the task. Loop 0 is about to block for good, so loop 1 must find it.
    #[test]
    fn no_task_waits_behind_a_blocked_loop_while_another_sleeps() {
        explore(3, || {
            let inboxes = [(); 2].map(|()| Arc::new(Inbox::new(current())));
            let balancer = Arc::new(Balancer::new(inboxes.iter().cloned()));
            let task = Arc::new(AtomicBool::new(false));
            balancer.set_busy(1, || false);

            let (submitter, submitted) = (Arc::clone(&balancer), Arc::clone(&task));
            thread::spawn(move || {
                submitted.store(true, Ordering::Relaxed);
                submitter.on_submit();
            });
            let (blocked, backlog) = (Arc::clone(&balancer), Arc::clone(&task));
            thread::spawn(move || blocked.set_busy(0, || backlog.load(Ordering::Relaxed)));

            balancer.set_idle(1);
            while !task.load(Ordering::Relaxed) {
                inboxes[1].sleep_unless_notified(park);
                inboxes[1].take_messages();
                thread::yield_now();
            }
        });
    }
}
