//! Where producers collect items into batches, which consumers take whole.
//!
//! A batch changes hands by swapping two vectors, so a consumer takes the producers' lock once for
//! hundreds of items and copies none. It takes a batch that is still filling too, so no item waits
//! for its producer to come back.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use crate::concurrent::spin_lock::{Guard, SpinLock};
use crate::internal::prefetch::prefetch_for_write;
use crate::internal::sync::{self, AtomicU64, MODEL, Ordering};

/// The size of a batch's items together, unless one item needs more.
const BATCH_BYTES: usize = 16 << 10;

/// How many full batches a producer may be ahead before it yields. So many stay in a core's cache.
const MAX_AHEAD: usize = 16;

/// How many empty batches are kept: enough for a producer to get that far ahead again.
const MAX_SPARE: usize = MAX_AHEAD;

/// How far ahead of a push the batch is prefetched.
const PREFETCH_BYTES: usize = 512;

/// A yield that takes this long has given away a time slice.
const SLOW_YIELD: Duration = Duration::from_millis(1);

/// How many batches one purge looks at.
const PURGE_BATCHES: usize = 8;

pub(super) struct Lane<T> {
    /// The lock's count is that of the items that were pushed.
    batches: SpinLock<Batches<T>>,
    /// How many items have left. Written under the lock.
    taken: AtomicU64,
}

struct Batches<T> {
    filling: Vec<T>,
    is_closed: bool,
    /// Oldest first. None is empty.
    full: VecDeque<Vec<T>>,
    spare: Vec<Vec<T>>,
    /// The number of full batches at which a producer yields.
    yield_at: usize,
    /// The full batch that the next purge starts at.
    purge_at: usize,
}

impl<T> Lane<T> {
    const BATCH: usize =
        if MODEL || size_of::<T>() == 0 { 2 } else { BATCH_BYTES.div_ceil(size_of::<T>()) };

    pub(super) fn new() -> Self {
        let batches = Batches {
            filling: Vec::new(),
            is_closed: false,
            full: VecDeque::new(),
            spare: Vec::new(),
            yield_at: MAX_AHEAD,
            purge_at: 0,
        };
        Self { batches: SpinLock::new(batches), taken: AtomicU64::new(0) }
    }

    #[inline(always)]
    fn lock(&self) -> Guard<'_, Batches<T>> {
        self.batches.lock().expect("only the lane closes, not its lock")
    }

    /// Gives the item back if the lane is closed, or `condition` says no. That is called under the lock.
    #[inline(always)]
    pub(super) fn push(&self, item: T, condition: impl FnOnce(&T) -> bool) -> Result<(), T> {
        let mut guard = self.lock();
        let Batches { filling, is_closed, .. } = guard.value();
        if *is_closed || !condition(&item) {
            return Err(item);
        }
        if filling.len() < filling.capacity() {
            // Otherwise the next push would wait for this one's cache line, as it locks.
            prefetch_for_write(filling.as_ptr_range().end.wrapping_byte_add(PREFETCH_BYTES));
            filling.push(item);
            guard.advance(1);
        } else {
            self.push_to_new_batch(guard, item);
        }
        Ok(())
    }

    #[cold]
    fn push_to_new_batch(&self, mut guard: Guard<'_, Batches<T>>, item: T) {
        let batches = guard.value();
        let mut next = batches.spare.pop().unwrap_or_else(|| Vec::with_capacity(Self::BATCH));
        next.push(item);
        let full = mem::replace(&mut batches.filling, next);
        if !full.is_empty() {
            batches.full.push_back(full);
        }
        let is_far_ahead = batches.full.len() >= batches.yield_at;
        guard.advance(1);
        drop(guard);
        if is_far_ahead {
            self.yield_to_consumers();
        }
    }

    /// A producer that is far ahead may be keeping the consumers off their cores, and its items
    /// leave the cache before they are taken. So it yields.
    ///
    /// If that costs it a time slice and the consumers are still behind, the items are slow ones and
    /// yielding does not help. It then lets the backlog double before it yields again.
    fn yield_to_consumers(&self) {
        let (start, taken) = (Instant::now(), self.taken());
        sync::yield_now();
        if start.elapsed() >= SLOW_YIELD && self.taken() - taken < (MAX_AHEAD * Self::BATCH) as u64
        {
            let mut guard = self.lock();
            let batches = guard.value();
            batches.yield_at = MAX_AHEAD.max(2 * batches.full.len());
        }
    }

    /// Swaps the oldest batch with the `empty` one, and says whether full batches are left. It calls
    /// `arrived` with the number of items before it counts them as taken.
    pub(super) fn swap(&self, empty: &mut Vec<T>, arrived: impl FnOnce(usize)) -> bool {
        let mut guard = self.lock();
        let batches = guard.value();
        let mut surplus = None;
        match batches.full.pop_front() {
            Some(full) if batches.spare.len() < MAX_SPARE && empty.capacity() > 0 => {
                batches.spare.push(mem::replace(empty, full));
            }
            Some(full) => surplus = Some(mem::replace(empty, full)),
            None => mem::swap(&mut batches.filling, empty),
        }
        batches.purge_at = batches.purge_at.saturating_sub(1);
        let has_backlog = !batches.full.is_empty();
        if !has_backlog {
            batches.yield_at = MAX_AHEAD;
            batches.full.shrink_to(2 * MAX_AHEAD);
        }
        arrived(empty.len());
        self.count_taken(empty.len());
        drop((guard, surplus));
        has_backlog
    }

    /// Frees the empty batches.
    pub(super) fn shrink(&self) {
        let _spare = mem::take(&mut self.lock().value().spare);
    }

    /// For the holder of the lock.
    fn count_taken(&self, items: usize) {
        // Release: pairs with the acquire in `taken`, and shows where the items went.
        self.taken.store(self.taken.load(Ordering::Relaxed) + items as u64, Ordering::Release);
    }

    /// Takes the dead items out of the next few batches, and merges those that then fit in one.
    pub(super) fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        let mut guard = self.lock();
        let Batches { filling, full, purge_at, .. } = guard.value();
        let mut purge = |batch: &mut Vec<T>| {
            for dead in batch.extract_if(.., |item| is_dead(item)) {
                into.push(dead);
                self.count_taken(1);
            }
        };
        for _ in 0..PURGE_BATCHES {
            let Some(batch) = full.get_mut(*purge_at) else {
                *purge_at = 0;
                return purge(filling);
            };
            purge(batch);
            let left = batch.len();
            let before = purge_at.checked_sub(1).filter(|&i| full[i].len() + left <= Self::BATCH);
            if left > 0 && before.is_none() {
                *purge_at += 1;
            } else if let (Some(mut batch), Some(before)) = (full.remove(*purge_at), before) {
                full[before].append(&mut batch);
            }
        }
    }

    /// Once it returns, the count of pushes is final.
    pub(super) fn close(&self) {
        self.lock().value().is_closed = true;
    }

    pub(super) fn pushed(&self) -> u64 {
        self.batches.count()
    }

    fn taken(&self) -> u64 {
        self.taken.load(Ordering::Acquire)
    }

    pub(super) fn len(&self) -> usize {
        let taken = self.taken();
        (self.pushed() - taken) as usize
    }

    /// It waits for a push that is under way, as a consumer must before it sleeps.
    #[inline]
    pub(super) fn has_items(&self) -> bool {
        let taken = self.taken();
        self.pushed() > taken || self.batches.count_beyond(taken) > taken
    }
}
