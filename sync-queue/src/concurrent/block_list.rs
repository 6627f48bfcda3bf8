//! The store of every queue in this module: blocks of slots, with a lock at each end.
//!
//! ```text
//!        head                              tail
//!         v                                 v
//! [ . . . a b c ] -> [ d e f g h i ] -> [ j . . . . . ]
//! ```
//!
//! Producers take turns at the tail and consumers at the head, and each [`SpinLock`] counts the
//! items that passed it. Item `n` belongs to the producers until the tail's count exceeds `n`, and
//! from then on to the consumers. Each end remembers how far the other's count lets it go, and reads
//! that count again only on getting there, so the ends seldom share a cache line.
//!
//! The capacity is only a limit on the difference of the counts, so an admitted item may pass it.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::vec;

use super::spin_lock::{Guard, SpinLock};
use super::store::Store;
use crate::Reason;
use crate::internal::sync::{MODEL, Mutex, UnsafeCell};
use crate::wait::backoff::Backoff;

/// The size of a block's slots together, unless the capacity needs fewer or one item needs more.
const BLOCK_BYTES: usize = 16 << 10;

/// Even the least capacity gets this many slots to a block, so that blocks seldom change hands. So
/// does a queue with no bound at first, of which a program may have thousands.
const FEWEST_SLOTS: usize = if MODEL { 1 } else { 64 };

/// How many items one end lets the other get ahead in a stream.
const HEAD_START: usize = if MODEL { 0 } else { 64 };

type Slot<T> = UnsafeCell<MaybeUninit<T>>;

struct Block<T> {
    slots: Box<[Slot<T>]>,
    /// Written just before the next block's first item, and published with it.
    next: UnsafeCell<NonNull<Block<T>>>,
}

impl<T> Block<T> {
    fn new(slots: usize) -> Box<Self> {
        let slots = (0..slots).map(|_| UnsafeCell::new(MaybeUninit::uninit())).collect();
        Box::new(Self { slots, next: UnsafeCell::new(NonNull::dangling()) })
    }
}

/// Where one end stands.
struct Cursor<T> {
    /// From `Box::leak`. The head frees it on following `next`, by when the tail has left it too.
    block: NonNull<Block<T>>,
    /// How many of the block's slots this end has passed.
    passed: usize,
    /// The count that this end may reach without a look at the other.
    limit: u64,
}

impl<T> Cursor<T> {
    #[inline]
    fn block(&self) -> &Block<T> {
        // SAFETY: no block is freed while a cursor points at it: see the field.
        unsafe { self.block.as_ref() }
    }

    /// The slots of this block that are still ahead.
    #[inline]
    fn ahead(&self) -> &[Slot<T>] {
        &self.block().slots[self.passed..]
    }
}

pub(super) struct BlockList<T> {
    head: SpinLock<Cursor<T>>,
    tail: SpinLock<Cursor<T>>,
    capacity: Option<usize>,
    /// The last block that the head left, for the tail to use again.
    spare: Mutex<Option<Box<Block<T>>>>,
}

// SAFETY: the list owns its blocks, and the items in them.
unsafe impl<T: Send> Send for BlockList<T> {}
// SAFETY: items are moved in and out but never shared, and each cursor is behind its lock.
unsafe impl<T: Send> Sync for BlockList<T> {}

impl<T> BlockList<T> {
    const MOST_SLOTS: usize = if MODEL {
        2
    } else {
        BLOCK_BYTES.div_ceil(if size_of::<T>() == 0 { 1 } else { size_of::<T>() })
    };

    pub(super) fn new(capacity: Option<usize>) -> Self {
        let slots = capacity.unwrap_or(0).max(FEWEST_SLOTS).min(Self::MOST_SLOTS);
        let block = NonNull::from(Box::leak(Block::new(slots)));
        let end = || SpinLock::new(Cursor { block, passed: 0, limit: 0 });
        Self { head: end(), tail: end(), capacity, spare: Mutex::new(None) }
    }

    /// How many of `wanted` items fit.
    #[inline]
    fn room(&self, tail: &mut Guard<'_, Cursor<T>>, wanted: usize) -> usize {
        let pushed = tail.count();
        let limit = &mut tail.value().limit;
        if *limit < pushed + wanted as u64 {
            *limit = self.tail_limit();
            if self.gives_head_start(&self.head, limit.saturating_sub(pushed)) {
                *limit = self.tail_limit();
            }
        }
        limit.saturating_sub(pushed).min(wanted as u64) as usize
    }

    /// Pauses if the `other` end is busy and only a few items ahead. This end would otherwise be back
    /// every few items, and take a cache line from it each time. A lead of one item is a hand-off
    /// and not a stream, and in a small queue the other end would run out of work during the pause.
    #[inline]
    fn gives_head_start(&self, other: &SpinLock<Cursor<T>>, lead: u64) -> bool {
        let wanted = self.capacity.map_or(HEAD_START, |capacity| HEAD_START.min(capacity / 16));
        (2..wanted as u64).contains(&lead) && other.is_held() && Backoff::default().pause()
    }

    /// How many items have ever been pushed.
    pub(super) fn pushed(&self) -> u64 {
        self.tail.count()
    }

    /// How many items have ever left. It waits for a pop that is under way, as a waiter must.
    pub(super) fn popped(&self) -> u64 {
        self.head.count_beyond(self.head.count())
    }

    /// As [`popped`](Self::popped), but it ignores a pop that is under way.
    pub(super) fn popped_so_far(&self) -> u64 {
        self.head.count()
    }

    /// The count at which the tail must stop.
    #[inline]
    fn tail_limit(&self) -> u64 {
        self.capacity.map_or(u64::MAX, |capacity| self.head.count().saturating_add(capacity as u64))
    }

    /// Whether a pop would find an item. Unlike `has_items`, it ignores a push that is under way.
    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        self.head.count() < self.tail.count()
    }

    /// Stores at most `max` of `items`, stopping at the end of a block.
    #[inline(always)]
    fn write(&self, tail: &mut Guard<'_, Cursor<T>>, items: impl Iterator<Item = T>, max: usize) {
        let cursor = tail.value();
        if cursor.ahead().is_empty() {
            self.link_block(cursor, max);
        }
        let slots = cursor.ahead();
        let mut written = 0;
        for (slot, item) in slots[..max.min(slots.len())].iter().zip(items) {
            // SAFETY: the slot is beyond the tail's count, so only the tail's holder touches it.
            slot.with_mut(|slot| unsafe { slot.write(MaybeUninit::new(item)) });
            written += 1;
        }
        cursor.passed += written;
        tail.advance(written);
    }

    /// Takes at most `max` items, stopping at the end of a block. Those that the caller does not
    /// iterate over are leaked.
    #[inline(always)]
    fn read<'a>(
        &self,
        head: &'a mut Guard<'_, Cursor<T>>,
        max: usize,
    ) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator + use<'a, T> {
        let popped = head.count();
        let cursor = head.value();
        if cursor.limit - popped < max as u64 {
            cursor.limit = self.tail.count();
            if self.gives_head_start(&self.tail, cursor.limit - popped) {
                cursor.limit = self.tail.count();
            }
        }
        let ready = (cursor.limit - popped).min(max as u64) as usize;
        if ready > 0 && cursor.ahead().is_empty() {
            self.leave_block(cursor);
        }
        let taken = ready.min(cursor.ahead().len());
        let first = cursor.passed;
        cursor.passed += taken;
        head.advance(taken);
        head.value().block().slots[first..first + taken].iter().map(|slot| {
            // SAFETY: the tail's count has published the slot's item, and the head passes it once.
            slot.with_mut(|slot| unsafe { slot.read().assume_init() })
        })
    }

    #[cold]
    fn link_block(&self, tail: &mut Cursor<T>, batch: usize) {
        let mut spare = self.spare.lock().take();
        if let (Some(block), 1) = (&mut spare, batch) {
            // Takes the block's cache lines from the head's core in one sweep. Otherwise each push
            // would wait for one, at its next atomic step. A batch is such a sweep already.
            block.slots.fill_with(|| UnsafeCell::new(MaybeUninit::zeroed()));
        }
        // A backlog that outgrows its blocks gets larger ones.
        let larger = || Block::new((2 * tail.passed).min(Self::MOST_SLOTS));
        let next = NonNull::from(Box::leak(spare.unwrap_or_else(larger)));
        // SAFETY: the head reads the link only after the tail has counted an item beyond it.
        tail.block().next.with_mut(|link| unsafe { link.write(next) });
        (tail.block, tail.passed) = (next, 0);
    }

    /// For a head at the end of its block, with an item ready beyond it.
    #[cold]
    fn leave_block(&self, head: &mut Cursor<T>) {
        // SAFETY: the tail wrote the link before it counted that item.
        let next = head.block().next.with_mut(|link| unsafe { link.read() });
        let spent = std::mem::replace(&mut head.block, next);
        head.passed = 0;
        // SAFETY: both ends have now left the block, so this is the last pointer to it.
        *self.spare.lock() = Some(unsafe { Box::from_raw(spent.as_ptr()) });
    }
}

impl<T> Store for BlockList<T> {
    type Key = ();
    type Item = T;

    #[inline(always)]
    fn push(&self, ((), item): ((), T), admitted: bool) -> Result<(), (((), T), Reason)> {
        let Some(mut tail) = self.tail.lock() else { return Err((((), item), Reason::Closed)) };
        if !admitted && self.room(&mut tail, 1) == 0 {
            return Err((((), item), Reason::Full));
        }
        self.write(&mut tail, std::iter::once(item), 1);
        Ok(())
    }

    #[inline]
    fn push_some(&self, entries: &mut vec::IntoIter<((), T)>) {
        let mut items = entries.map(|((), item)| item);
        while items.len() > 0
            && let Some(mut tail) = self.tail.lock()
            && let room @ 1.. = self.room(&mut tail, items.len())
        {
            self.write(&mut tail, &mut items, room);
        }
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        let mut head = self.head.lock()?;
        self.read(&mut head, 1).next()
    }

    fn pop_linearizable(&self) -> Option<T> {
        while self.has_items() {
            if let Some(item) = self.pop() {
                return Some(item);
            }
        }
        None
    }

    #[inline]
    fn pop_some(&self, into: &mut Vec<T>, mut max: usize) {
        while max > 0
            && let Some(mut head) = self.head.lock()
            && let items = self.read(&mut head, max)
            && items.len() > 0
        {
            max -= items.len();
            into.extend(items);
        }
    }

    /// Swaps the live items towards the tail, which leaves the dead ones at the head to be popped.
    fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        let Some(mut head) = self.head.lock() else { return };
        let len = (self.tail.count() - head.count()) as usize;
        let (mut block, mut skip) = (head.value().block, head.value().passed);
        let mut slots = Vec::with_capacity(len);
        loop {
            // SAFETY: only the head's holder frees a block, and this one is not behind the head.
            let Block { slots: all, next } = unsafe { block.as_ref() };
            slots.extend(all[skip..].iter().take(len - slots.len()));
            if slots.len() == len {
                break;
            }
            // SAFETY: the tail wrote the link before it counted an item beyond it.
            (block, skip) = (next.with_mut(|link| unsafe { link.read() }), 0);
        }
        let mut dead = len;
        for slot in slots.iter().rev() {
            // SAFETY: each slot holds a published item, which only the head's holder touches.
            if !slot.with_mut(|item| is_dead(unsafe { (*item).assume_init_ref() })) {
                dead -= 1;
                let to = slots[dead].with_mut(|item| item);
                // SAFETY: the same, and `swap` allows the two to be one.
                slot.with_mut(|from| unsafe { std::ptr::swap(from, to) });
            }
        }
        while dead > 0 {
            let items = self.read(&mut head, dead);
            dead -= items.len();
            into.extend(items);
        }
    }

    fn close(&self) {
        self.tail.close();
    }

    fn is_closed(&self) -> bool {
        self.tail.is_closed()
    }

    fn len(&self) -> usize {
        loop {
            let (pushed, popped) = (self.tail.count(), self.head.count());
            if self.tail.count() == pushed {
                return (pushed - popped) as usize;
            }
        }
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        self.capacity
    }

    fn has_items(&self) -> bool {
        let popped = self.head.count();
        self.tail.count_beyond(popped) > popped
    }

    fn has_room(&self) -> bool {
        let full_at = self.capacity.and_then(|room| self.tail.count().checked_sub(room as u64));
        full_at.is_none_or(|full_at| self.head.count_beyond(full_at) > full_at)
    }

    fn taken(&self) -> Option<u64> {
        Some(self.head.count())
    }
}

impl<T> Drop for BlockList<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
        if let Some(mut head) = self.head.lock() {
            // SAFETY: with no item left both ends are in this block, and neither is used again.
            drop(unsafe { Box::from_raw(head.value().block.as_ptr()) });
        }
    }
}
