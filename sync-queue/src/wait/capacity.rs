//! A bound that is kept beside the items, for a container or an executor that has none itself.
//!
//! Producers count their claims here. Consumers write nothing but their own counts of items taken,
//! and a producer adds those up only when the limit that it last worked out has been reached.

use crate::internal::sync::{AtomicU64, CachePadded, Ordering};

/// Limits the claims made, less the items taken.
#[derive(Debug)]
pub struct Capacity {
    capacity: usize,
    claims: CachePadded<Claims>,
}

/// Relaxed throughout: they publish nothing, and a waiter fences before its last look.
#[derive(Debug, Default)]
struct Claims {
    made: AtomicU64,
    /// The capacity plus the items taken, as of some earlier time.
    limit: AtomicU64,
}

impl Capacity {
    /// Creates a bound of `capacity`, under which `made` claims have been made.
    pub fn new(capacity: usize, made: u64) -> Self {
        let claims = Claims { made: AtomicU64::new(made), limit: AtomicU64::new(0) };
        Self { capacity, claims: CachePadded::new(claims) }
    }

    /// How many items fill it.
    pub fn get(&self) -> usize {
        self.capacity
    }

    /// Claims room for one item, if there is any. `taken` counts the items that have ever left.
    #[inline]
    pub fn try_claim(&self, taken: impl Fn() -> u64) -> bool {
        let one_more = |made| self.fits(made, &taken).then_some(made + 1);
        self.claims.made.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
    }

    /// Claims room for an item that passes the bound.
    pub fn force_claim(&self) {
        self.claims.made.fetch_add(1, Ordering::Relaxed);
    }

    /// Gives back a claim whose item was refused after all.
    pub fn unclaim(&self) {
        self.claims.made.fetch_sub(1, Ordering::Relaxed);
    }

    /// Whether a claim would succeed.
    pub fn has_room(&self, taken: impl Fn() -> u64) -> bool {
        self.fits(self.claims.made.load(Ordering::Relaxed), taken)
    }

    #[inline]
    fn fits(&self, made: u64, taken: impl Fn() -> u64) -> bool {
        made < self.claims.limit.load(Ordering::Relaxed) || made < self.raise_limit(taken())
    }

    fn raise_limit(&self, taken: u64) -> u64 {
        // Items put straight into a shared queue are taken without a claim. That must not add room.
        if taken > self.claims.made.load(Ordering::Relaxed) {
            self.claims.made.fetch_max(taken, Ordering::Relaxed);
        }
        let limit = taken.saturating_add(self.capacity as u64);
        self.claims.limit.store(limit, Ordering::Relaxed);
        limit
    }
}

/// Checks the capacity of a bounded queue.
#[track_caller]
pub(crate) fn checked_capacity(capacity: usize) -> usize {
    assert!(capacity > 0, "a bounded queue needs a capacity of at least 1");
    capacity
}
