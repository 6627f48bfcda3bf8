//! Submits from threads that have no seat, which a shutdown must wait for or refuse.
//!
//! A submit comes in with a read-modify-write and then reads the executor's state. A shutdown
//! changes the state, fences, and then looks here. So one of the two sees the other.
//!
//! There are two ways through. The *crowd* goes out with a second read-modify-write, and reads the
//! state again in case a shutdown now waits for it. One thread at a time, whose offer cannot block,
//! may instead *hold* the door and leave with a plain store, which saves a sixth of a submit. It may
//! then miss a shutdown that has just begun, so a shutdown first [waits that thread out](SubmitTracker::outwait).

use shiftwork_sync_queue::internal::sync::{
    AtomicU64, AtomicUsize, Ordering, fence_after_rmw, this_thread, yield_now,
};

#[derive(Default)]
pub(super) struct SubmitTracker {
    /// The thread that holds the door, or zero.
    holder: AtomicUsize,
    /// Written by the holder alone.
    accepted_of_holders: AtomicU64,
    entered: AtomicU64,
    accepted: AtomicU64,
    refused: AtomicU64,
}

#[derive(Clone, Copy)]
pub(super) enum Way {
    Held,
    Crowd,
}

impl SubmitTracker {
    /// Counts a submit as under way, and says how many went the same way before it.
    #[inline]
    pub(super) fn enter(&self, may_block: bool) -> (Way, u64) {
        // Acquire: pairs with the release in `leave`, and shows the last holder's count.
        let hold =
            || self.holder.compare_exchange(0, this_thread(), Ordering::Acquire, Ordering::Relaxed);
        let entered = if !may_block && hold().is_ok() {
            (Way::Held, self.accepted_of_holders.load(Ordering::Relaxed))
        } else {
            (Way::Crowd, self.entered.fetch_add(1, Ordering::Relaxed))
        };
        // Pairs with the fence in `Lifecycle::advance`.
        fence_after_rmw();
        entered
    }

    /// Each way ends in a release, which pairs with the acquires in `is_in_use` and publishes the push.
    #[inline]
    pub(super) fn leave(&self, way: Way, accepted: bool) {
        match way {
            Way::Held => {
                if accepted {
                    let count = self.accepted_of_holders.load(Ordering::Relaxed) + 1;
                    self.accepted_of_holders.store(count, Ordering::Release);
                }
                self.holder.store(0, Ordering::Release);
            }
            Way::Crowd => {
                if accepted { &self.accepted } else { &self.refused }
                    .fetch_add(1, Ordering::Release);
                // Pairs with the fence in `Lifecycle::advance`.
                fence_after_rmw();
            }
        }
    }

    /// Waits until no other thread holds the door. Whoever holds it later has seen the shutdown.
    pub(super) fn outwait(&self) {
        while ![0, this_thread()].contains(&self.holder.load(Ordering::Acquire)) {
            yield_now();
        }
    }

    pub(super) fn is_in_use(&self) -> bool {
        let left = self.accepted.load(Ordering::Acquire) + self.refused.load(Ordering::Acquire);
        self.entered.load(Ordering::Relaxed) != left || self.holder.load(Ordering::Acquire) != 0
    }

    pub(super) fn accepted(&self) -> u64 {
        self.accepted.load(Ordering::Acquire) + self.accepted_of_holders.load(Ordering::Acquire)
    }
}
