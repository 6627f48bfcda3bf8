//! Submits from threads that are not workers, which a shutdown must wait for or refuse.
//!
//! A submit enters with a read-modify-write and then reads the executor's state. A shutdown changes
//! the state, fences, and then looks here. So one of the two sees the other. Threads spread over a
//! few shards, so that they seldom share a cache line.
//!
//! A shard can be entered in two ways. A *shared* submit leaves with a second read-modify-write, and
//! reads the state again in case a shutdown now waits for it. One thread at a time, whose offer
//! cannot block, may instead be *exclusive* and leave with a plain store, which saves a sixth of a
//! submit. It may then miss a shutdown that has just begun, so a shutdown first
//! [waits for it](SubmitTracker::wait_for_exclusive).
//!
//! A submit need not enter at all if it reads the state [under a lock of the queue's](crate::Backend::offer_if),
//! which saves another fifth. A shutdown waits for that lock as it looks whether anything is due.

use shiftwork_sync_queue::internal::Backoff;
use shiftwork_sync_queue::internal::sync::{
    AtomicU64, AtomicUsize, CachePadded, MODEL, Ordering, fence_after_rmw, this_thread,
    thread_number,
};

pub(super) struct SubmitTracker(Box<[CachePadded<Shard>]>);

#[derive(Default)]
struct Shard {
    /// The thread that is in it exclusively, or zero.
    exclusive: AtomicUsize,
    /// Written by that thread alone.
    accepted_exclusively: AtomicU64,
    /// Written under the queue's lock of this shard's number.
    accepted_by_queue: AtomicU64,
    /// Relaxed, and not one of the models' atomics: it only picks the tasks to time.
    submits: std::sync::atomic::AtomicU64,
    entered: AtomicU64,
    accepted: AtomicU64,
    refused: AtomicU64,
}

/// A submit that is under way.
#[derive(Clone, Copy)]
pub(super) struct Entered<'a> {
    shard: &'a Shard,
    is_exclusive: bool,
}

impl SubmitTracker {
    /// An executor with no threads gets one shard, since a program may have thousands of them.
    pub(super) fn new(has_threads: bool) -> Self {
        let shards = if has_threads && !MODEL { 8 } else { 1 };
        Self((0..shards).map(|_| CachePadded::default()).collect())
    }

    #[inline]
    fn shard(&self) -> &Shard {
        &self.0[thread_number() & (self.0.len() - 1)]
    }

    /// About how many submits this thread, and those that share its shard, have made before.
    #[inline]
    pub(super) fn next_number(&self) -> u64 {
        let submits = &self.shard().submits;
        let number = submits.load(Ordering::Relaxed);
        submits.store(number + 1, Ordering::Relaxed);
        number
    }

    /// Counts a submit as under way.
    #[inline]
    pub(super) fn enter(&self, may_block: bool) -> Entered<'_> {
        let shard = self.shard();
        // Acquire: pairs with the release in `leave`, and shows the last exclusive count.
        let is_exclusive = !may_block
            && (shard.exclusive)
                .compare_exchange(0, this_thread(), Ordering::Acquire, Ordering::Relaxed)
                .is_ok();
        if !is_exclusive {
            shard.entered.fetch_add(1, Ordering::Relaxed);
        }
        // Pairs with the fence in `Lifecycle::advance`.
        fence_after_rmw();
        Entered { shard, is_exclusive }
    }

    /// Counts a submit as accepted if `accept` returns true, for the holder of the queue's lock of this
    /// number. It does neither if there is no such shard.
    #[inline(always)]
    pub(super) fn count_if_accepted(&self, lock: usize, accept: impl FnOnce() -> bool) -> bool {
        let shard = self.0.get(lock).filter(|_| accept());
        shard.map(|shard| add_one(&shard.accepted_by_queue)).is_some()
    }

    /// Waits until no other thread is exclusive. Whoever is so later has seen the shutdown.
    pub(super) fn wait_for_exclusive(&self) {
        let mut backoff = Backoff::default();
        for shard in &self.0 {
            while ![0, this_thread()].contains(&shard.exclusive.load(Ordering::Acquire)) {
                backoff.snooze();
            }
        }
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.0.iter().any(|shard| {
            let left =
                shard.accepted.load(Ordering::Acquire) + shard.refused.load(Ordering::Acquire);
            shard.entered.load(Ordering::Relaxed) != left
                || shard.exclusive.load(Ordering::Acquire) != 0
        })
    }

    pub(super) fn accepted(&self) -> u64 {
        let counts = self.0.iter().flat_map(|shard| {
            [&shard.accepted, &shard.accepted_exclusively, &shard.accepted_by_queue]
        });
        counts.map(|count| count.load(Ordering::Acquire)).sum()
    }
}

impl Entered<'_> {
    /// Each way ends in a release, which pairs with the acquires in `is_in_use` and publishes the push.
    #[inline]
    pub(super) fn leave(self, accepted: bool) {
        let shard = self.shard;
        if self.is_exclusive {
            if accepted {
                add_one(&shard.accepted_exclusively);
            }
            shard.exclusive.store(0, Ordering::Release);
        } else {
            if accepted { &shard.accepted } else { &shard.refused }.fetch_add(1, Ordering::Release);
            // Pairs with the fence in `Lifecycle::advance`.
            fence_after_rmw();
        }
    }
}

/// For a count that one thread at a time writes.
#[inline]
fn add_one(count: &AtomicU64) {
    count.store(count.load(Ordering::Relaxed) + 1, Ordering::Release);
}
