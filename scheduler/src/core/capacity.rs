//! The bound on an executor's queue.
//!
//! It is kept beside the queue, so that it works with any queue and a cancel frees room at once.
//! Submitters count their claims here. Workers write nothing but their own count of items taken,
//! and a submitter adds those up only when the limit that it last worked out has been reached.

use std::time::Duration;

use shiftwork_sync_queue::internal::sync::{AtomicU64, CachePadded, Ordering, fence};
use shiftwork_sync_queue::internal::{EventCount, deadline_after};

use super::metrics::Metrics;
use crate::{Reason, Wait};

pub(super) struct Capacity {
    pub(super) capacity: usize,
    claims: CachePadded<Claims>,
    freed: EventCount,
}

/// Relaxed throughout: they publish nothing, and a waiter fences before its last look.
#[derive(Default)]
struct Claims {
    made: AtomicU64,
    /// The capacity plus the items taken, as of some earlier time.
    limit: AtomicU64,
}

impl Capacity {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, claims: CachePadded::default(), freed: EventCount::oldest_first() }
    }

    #[inline]
    pub(super) fn try_claim(&self, ledger: &Metrics) -> bool {
        let one_more = |made| self.has_room(made, ledger).then_some(made + 1);
        self.claims.made.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
    }

    #[inline]
    fn has_room(&self, made: u64, ledger: &Metrics) -> bool {
        made < self.claims.limit.load(Ordering::Relaxed) || made < self.recount(ledger)
    }

    fn recount(&self, ledger: &Metrics) -> u64 {
        let taken = ledger.taken();
        // Items put straight into a shared queue are taken without a claim. That must not add room.
        if taken > self.claims.made.load(Ordering::Relaxed) {
            self.claims.made.fetch_max(taken, Ordering::Relaxed);
        }
        let limit = taken.saturating_add(self.capacity as u64);
        self.claims.limit.store(limit, Ordering::Relaxed);
        limit
    }

    /// Follows a `try_claim` that failed.
    #[cold]
    pub(super) fn claim(
        &self,
        ledger: &Metrics,
        wait: Wait,
        is_open: impl Fn() -> bool,
    ) -> Result<(), Reason> {
        if wait.is_admitted() {
            self.claims.made.fetch_add(1, Ordering::Relaxed);
            return Ok(());
        }
        let attempt = || match is_open() {
            true => self.try_claim(ledger).then_some(Ok(())),
            false => Some(Err(Reason::Closed)),
        };
        let more = || self.has_room(self.claims.made.load(Ordering::Relaxed), ledger);
        match wait.limit(Duration::ZERO) {
            Duration::ZERO => attempt(),
            limit => self.freed.wait_for(deadline_after(limit), &(), attempt, more),
        }
        .unwrap_or(Err(wait.no_room()))
    }

    /// Gives back a claim whose item was refused after all.
    pub(super) fn unclaim(&self) {
        self.claims.made.fetch_sub(1, Ordering::Relaxed);
        self.notify();
    }

    /// Follows the count of an item as taken.
    #[inline]
    pub(super) fn notify(&self) {
        // Pairs with the fence of a waiter that enlists.
        fence(Ordering::SeqCst);
        self.freed.notify();
    }

    pub(super) fn wake_everyone(&self) {
        self.freed.notify_all();
    }
}
