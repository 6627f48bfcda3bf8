//! Waiting and closing for a lock-free store.
//!
//! Close against push: `gate` holds a closed bit and the number of pushes under way. A push counts
//! itself in unless the bit is set, stores its item, and counts itself out. So once the gate reads
//! exactly `CLOSED`, every accepted item is in the store and no other will follow. A consumer that
//! reads that *and then* finds the store empty may say closed. Whoever brings the gate to that
//! value, the closer or the last push, wakes the consumers.
//!
//! The gate's high half, which all of that ignores, counts the pushes that have ended. If it is the
//! same before and after a pop that [scans](Store::SCANS), no item slipped in behind the scan.

use std::time::Duration;

use super::store::Store;
use crate::internal::sync::{
    AtomicBool, AtomicU64, CachePadded, Ordering, fence, fence_after_rmw, yield_now,
};
use crate::internal::{Rest, Signal, deadline_after};
use crate::{PopError, Queue, Reason, Refused, Ticket, Wait};

const CLOSED: u64 = 1;
const PUSHING: u64 = 2;
const PUSHED: u64 = 1 << 32;

type Entry<S> = (<S as Store>::Key, <S as Store>::Item);

pub(super) struct Blocking<S> {
    pub(super) store: S,
    gate: CachePadded<AtomicU64>,
    /// A copy of the gate's closed bit that waiting consumers can read without taking the gate's
    /// cache line from the producers. It is set first.
    closing: AtomicBool,
    items: Signal,
    room: Signal,
}

impl<S: Store> Blocking<S> {
    pub(super) fn new(store: S) -> Self {
        Self {
            store,
            gate: CachePadded::new(AtomicU64::new(0)),
            closing: AtomicBool::new(false),
            items: Signal::latest_first(),
            room: Signal::oldest_first(),
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        // Relaxed: a waiter that must see this is ordered by the lock in `notify_all`.
        // Acquire: pairs with the release that ends each push.
        self.closing.load(Ordering::Relaxed) && self.gate.load(Ordering::Acquire) & CLOSED != 0
    }

    /// Runs `push` as a push under way, unless the queue is closed.
    #[inline]
    fn through_gate<R>(&self, push: impl FnOnce() -> R) -> Option<R> {
        // Late pushes stay out altogether, or a stream of them could keep the gate from settling.
        if self.is_closed() {
            return None;
        }
        // Acquire: pairs with the release in `close`, so that a consumer woken by this push sees `closing`.
        let open = self.gate.fetch_add(PUSHING, Ordering::Acquire) & CLOSED == 0;
        let result = open.then(push);
        // Release: pairs with the acquire in `has_ended`, and publishes the item.
        if self.gate.fetch_add(PUSHED - PUSHING, Ordering::Release) % PUSHED == CLOSED | PUSHING {
            self.items.notify_all();
        }
        fence_after_rmw();
        self.items.notify();
        result
    }

    fn has_ended(&self) -> bool {
        // Acquire: see `through_gate`.
        self.is_closed() && self.gate.load(Ordering::Acquire) % PUSHED == CLOSED
    }

    /// How many pushes have ended, if a pop has to care.
    fn pushed(&self) -> Option<u64> {
        // Acquire: see `through_gate`.
        S::SCANS.then(|| self.gate.load(Ordering::Acquire) / PUSHED)
    }

    #[inline]
    fn try_put(&self, entry: &mut Option<Entry<S>>, admitted: bool) -> Result<(), Reason> {
        let stored = self.through_gate(|| {
            *entry = entry.take().and_then(|entry| self.store.push(entry, admitted).err());
            entry.is_none()
        });
        match stored {
            Some(true) => Ok(()),
            Some(false) => Err(Reason::Full),
            None => Err(Reason::Closed),
        }
    }

    #[inline]
    fn put(&self, entry: Entry<S>, wait: Wait) -> Result<(), Refused<Entry<S>>> {
        let mut entry = Some(entry);
        match self.try_put(&mut entry, wait.is_admitted()) {
            Ok(()) => Ok(()),
            Err(reason) => self.put_slowly(entry, wait, reason),
        }
    }

    #[cold]
    fn put_slowly(
        &self,
        mut entry: Option<Entry<S>>,
        wait: Wait,
        reason: Reason,
    ) -> Result<(), Refused<Entry<S>>> {
        let limit = wait.limit(Duration::MAX);
        let result = if reason == Reason::Closed {
            Some(Err(reason))
        } else if limit.is_zero() {
            None
        } else {
            let attempt =
                || Some(self.try_put(&mut entry, false)).filter(|r| *r != Err(Reason::Full));
            self.room.wait_for(deadline_after(limit), &(), attempt, || self.store.has_room())
        };
        result
            .unwrap_or(Err(wait.no_room()))
            .map_err(|reason| Refused::new(entry.expect("a refused entry stays in place"), reason))
    }

    /// Stores as many entries as fit with one pass through the gate, and waits only when none does.
    #[inline]
    pub(super) fn put_all(
        &self,
        entries: Vec<Entry<S>>,
        wait: Wait,
    ) -> Result<(), Refused<Vec<Entry<S>>>> {
        let mut rest = entries.into_iter();
        while rest.len() > 0 {
            let stuck = self.through_gate(|| rest.find_map(|e| self.store.push(e, false).err()));
            if let Some(entry) = stuck.unwrap_or_else(|| rest.next())
                && let Err(refused) = self.put(entry, wait)
            {
                return Err(refused.map(|entry| std::iter::once(entry).chain(rest).collect()));
            }
        }
        Ok(())
    }

    /// Follows a pop, which ends in a read-modify-write that a waiting producer will notice.
    #[inline]
    fn made_room(&self) {
        if self.store.capacity().is_some() {
            fence_after_rmw();
            self.room.notify();
        }
    }

    #[inline]
    fn take_resting(&self, wait: Wait, rest: &dyn Rest) -> Result<S::Item, PopError> {
        let item = match self.store.pop() {
            Some(item) => item,
            None => self.take_slowly(wait, rest)?,
        };
        self.made_room();
        Ok(item)
    }

    #[cold]
    fn take_slowly(&self, wait: Wait, rest: &dyn Rest) -> Result<S::Item, PopError> {
        let attempt = || {
            let ended = self.has_ended();
            self.store.pop().map(Ok).or(ended.then_some(Err(PopError::Closed)))
        };
        let limit = wait.limit(Duration::MAX);
        if !limit.is_zero()
            && let Some(taken) =
                self.items.wait_for(deadline_after(limit), rest, attempt, || self.store.len() > 0)
        {
            return taken;
        }
        loop {
            let pushed = self.pushed();
            match attempt() {
                Some(taken) => return taken,
                // A closed queue says so even to a consumer that will not wait: what holds up the
                // answer is a push in its last few instructions.
                None if self.is_closed() => yield_now(),
                None if self.pushed() == pushed => return Err(wait.no_item()),
                None => {}
            }
        }
    }
}

impl<S: Store> Queue for Blocking<S> {
    type Key = S::Key;
    type Item = S::Item;
    type Output = S::Item;

    #[inline]
    fn offer(
        &self,
        key: S::Key,
        item: S::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<S::Item>> {
        self.put((key, item), wait).map(|()| None).map_err(|refused| refused.map(|(_, item)| item))
    }

    #[inline]
    fn take(&self, wait: Wait) -> Result<S::Item, PopError> {
        self.take_resting(wait, &())
    }

    fn close(&self) {
        // Relaxed: see `is_closed`.
        self.closing.store(true, Ordering::Relaxed);
        // Release: whoever acquires the bit from the gate finds its copy set too.
        self.gate.fetch_or(CLOSED, Ordering::Release);
        self.items.notify_all();
        self.room.notify_all();
    }

    fn drain(&self) -> Vec<S::Item> {
        // After a close, the caller counts on nothing being left behind.
        while self.is_closed() && !self.has_ended() {
            yield_now();
        }
        let mut items = Vec::new();
        self.take_ready(&mut items, self.store.len());
        items
    }

    fn len(&self) -> usize {
        self.store.len()
    }

    fn capacity(&self) -> Option<usize> {
        self.store.capacity()
    }

    #[inline]
    fn take_ready(&self, into: &mut Vec<S::Item>, max: usize) {
        into.extend(std::iter::from_fn(|| self.store.pop()).take(max));
        fence(Ordering::SeqCst);
        self.room.notify();
    }

    #[inline]
    fn serve(&self, rest: &dyn Rest) -> Option<S::Item> {
        self.take_resting(Wait::DEFAULT, rest).ok()
    }

    fn has_due(&self) -> Option<bool> {
        Some(self.store.len() > 0)
    }
}
