//! Waiting for items and for room, around a store that does neither.

use std::time::Duration;

use super::store::{Entry, Store};
use crate::internal::{EventCount, ParkHooks, deadline_after};
use crate::{PopError, Queue, Reason, Refused, Ticket, Wait};

pub(super) struct Blocking<S> {
    pub(super) store: S,
    items: EventCount,
    room: EventCount,
}

impl<S: Store> Blocking<S> {
    pub(super) fn new(store: S) -> Self {
        Self { store, items: EventCount::latest_first(), room: EventCount::oldest_first() }
    }

    #[inline]
    fn put(&self, entry: Entry<S>, wait: Wait) -> Result<(), Refused<Entry<S>>> {
        if let Err((entry, reason)) = self.store.push(entry, wait.is_admitted()) {
            self.put_slowly(entry, wait, reason)?;
        }
        self.items.notify();
        Ok(())
    }

    #[cold]
    fn put_slowly(
        &self,
        entry: Entry<S>,
        wait: Wait,
        reason: Reason,
    ) -> Result<(), Refused<Entry<S>>> {
        let limit = wait.limit(Duration::MAX);
        let mut refused = Some((entry, reason));
        if reason == Reason::Full && !limit.is_zero() {
            let attempt = || {
                refused = refused.take().and_then(|(entry, _)| self.store.push(entry, false).err());
                (!matches!(refused, Some((_, Reason::Full)))).then_some(())
            };
            self.room.wait_for(deadline_after(limit), &(), attempt, || self.store.has_room());
        }
        match refused {
            None => Ok(()),
            Some((entry, Reason::Full)) => Err(Refused::new(entry, wait.no_room())),
            Some((entry, reason)) => Err(Refused::new(entry, reason)),
        }
    }

    /// Stores as many entries as fit in one go, and waits only when none does.
    #[inline]
    pub(super) fn put_all(
        &self,
        entries: Vec<Entry<S>>,
        wait: Wait,
    ) -> Result<(), Refused<Vec<Entry<S>>>> {
        let mut rest = entries.into_iter();
        loop {
            self.store.push_some(&mut rest);
            self.items.notify();
            let Some(entry) = rest.next() else { return Ok(()) };
            if let Err(refused) = self.put(entry, wait) {
                return Err(refused.map(|entry| std::iter::once(entry).chain(rest).collect()));
            }
        }
    }

    #[inline]
    fn take_resting(&self, wait: Wait, rest: &dyn ParkHooks) -> Result<S::Item, PopError> {
        let item = match self.store.pop() {
            Some(item) => item,
            None => self.take_slowly(wait, rest)?,
        };
        self.room.notify();
        Ok(item)
    }

    #[cold]
    fn take_slowly(&self, wait: Wait, rest: &dyn ParkHooks) -> Result<S::Item, PopError> {
        // In this order: a store that was closed and is then empty stays empty.
        let attempt = |pop: fn(&S) -> Option<S::Item>| {
            let closed = self.store.is_closed();
            pop(&self.store).map(Ok).or(closed.then_some(Err(PopError::Closed)))
        };
        let limit = wait.limit(Duration::MAX);
        let more = || self.store.has_items();
        if !limit.is_zero()
            && let Some(taken) =
                self.items.wait_for(deadline_after(limit), rest, || attempt(S::pop), more)
        {
            return taken;
        }
        attempt(S::pop_surely).unwrap_or(Err(wait.no_item()))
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
        self.store.close();
        self.items.notify_all();
        self.room.notify_all();
    }

    fn drain(&self) -> Vec<S::Item> {
        // After a close, the caller counts on nothing being left behind.
        let max = if self.store.is_closed() { usize::MAX } else { self.store.len() };
        let mut items = Vec::new();
        self.take_ready(&mut items, max);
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
        self.store.pop_some(into, max);
        self.room.notify();
    }

    #[inline]
    fn serve(&self, rest: &dyn ParkHooks) -> Option<S::Item> {
        self.take_resting(Wait::DEFAULT, rest).ok()
    }

    fn has_due(&self) -> Option<bool> {
        Some(self.store.has_items())
    }
}
