//! Waiting for items and for room, around a store that does neither.

use std::task::{Poll, Waker};
use std::time::Duration;

use super::store::{Entry, Store};
use crate::internal::sync::{AtomicBool, CachePadded, Ordering};
use crate::wait::backoff::Pace;
use crate::wait::block::Step;
use crate::wait::event_count::EventCount;
use crate::wait::limit::deadline_after;
use crate::{
    Backend, KeepTimers, ParkHooks, PopError, Queue, Reason, Refused, Ticket, Wait, Waiter,
};

pub(super) struct Blocking<S> {
    pub(super) store: S,
    pub(super) items: EventCount,
    room: EventCount,
    consumer_pace: CachePadded<Pace>,
    producer_pace: CachePadded<Pace>,
    /// Whether producers that wait for room are refused. Relaxed: ordered by `notify_all`.
    is_shutting_down: AtomicBool,
}

impl<S: Store> Blocking<S> {
    pub(super) fn new(store: S) -> Self {
        Self {
            store,
            items: EventCount::latest_first(),
            room: EventCount::oldest_first(),
            consumer_pace: CachePadded::default(),
            producer_pace: CachePadded::default(),
            is_shutting_down: AtomicBool::new(false),
        }
    }

    #[inline(always)]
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
                let (entry, _) = refused.take()?;
                refused = match self.is_shutting_down.load(Ordering::Relaxed) {
                    true => Some((entry, Reason::Closed)),
                    false => self.store.push(entry, false).err(),
                };
                (!matches!(refused, Some((_, Reason::Full)))).then_some(())
            };
            let backoff = self.producer_pace.backoff(self.store.taken(), self.store.capacity());
            let (deadline, is_ready) = (deadline_after(limit), || self.store.has_room());
            self.room.wait_until_ready(is_ready, backoff, deadline, &(), attempt);
        }
        // The caller may sleep on this refusal by means of its own, so it waits for a pop under way.
        while let Some((entry, _)) =
            refused.take_if(|(_, reason)| *reason == Reason::Full && self.store.has_room())
        {
            refused = self.store.push(entry, false).err();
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
            let before = rest.len();
            self.store.push_some(&mut rest);
            self.items.notify_many(before - rest.len());
            let Some(entry) = rest.next() else { return Ok(()) };
            if let Err(refused) = self.put(entry, wait) {
                return Err(refused.map(|entry| std::iter::once(entry).chain(rest).collect()));
            }
        }
    }

    #[inline]
    fn pop(&self, wait: Wait, hooks: &dyn ParkHooks) -> Result<S::Item, PopError> {
        let item = match self.store.pop() {
            Some(item) => item,
            None => self.wait_for_item(wait, hooks, || self.store.pop())?,
        };
        self.room.notify();
        Ok(item)
    }

    /// Calls `pop` until it gives an item, the store is closed and empty, or the wait is over.
    #[cold]
    pub(super) fn wait_for_item(
        &self,
        wait: Wait,
        hooks: &dyn ParkHooks,
        pop: impl Fn() -> Option<S::Item>,
    ) -> Result<S::Item, PopError> {
        // In this order: a store that was closed and is then empty stays empty.
        let attempt = |pop: &dyn Fn() -> Option<S::Item>| {
            let closed = self.store.is_closed();
            pop().map(Ok).or(closed.then_some(Err(PopError::Closed)))
        };
        let limit = wait.limit(Duration::MAX);
        if !limit.is_zero() {
            let backoff = self.consumer_pace.backoff(self.store.taken(), self.store.capacity());
            let (deadline, is_ready) = (deadline_after(limit), || self.store.has_items());
            let taken =
                self.items.wait_until_ready(is_ready, backoff, deadline, hooks, || attempt(&pop));
            if let Some(taken) = taken {
                return taken;
            }
        }
        attempt(&|| self.store.pop_linearizable()).unwrap_or(Err(wait.no_item()))
    }
}

impl<T, S: Store<Key = (), Item = T>> Blocking<S> {
    /// [`put_all`](Self::put_all), for a store with no keys.
    #[inline]
    pub(super) fn put_items(&self, items: Vec<T>, wait: Wait) -> Result<(), Refused<Vec<T>>> {
        self.put_all(items.into_iter().map(|item| ((), item)).collect(), wait).map_err(|refused| {
            refused.map(|rest| rest.into_iter().map(|((), item)| item).collect())
        })
    }
}

impl<S: Store> Queue for Blocking<S> {
    type Key = S::Key;
    type Item = S::Item;
    type Output = S::Item;

    #[inline(always)]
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
        self.pop(wait, &())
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
        let before = into.len();
        self.store.pop_some(into, max);
        self.room.notify_many(into.len() - before);
    }

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<S::Key, S::Item>> {
        Some(self)
    }
}

impl<S: Store> Backend<S::Key, S::Item> for Blocking<S> {
    #[inline]
    fn next(&self, _: usize, hooks: &dyn ParkHooks) -> Option<S::Item> {
        self.pop(Wait::DEFAULT, hooks).ok()
    }

    fn poll_room<'a>(
        &'a self,
        _: &S::Key,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        waiter.poll(waker, || {
            let prepared = self.room.prepare();
            if self.is_shutting_down.load(Ordering::Relaxed) || self.store.is_closed() {
                Step::Done(Err(Reason::Closed))
            } else if self.store.has_room() {
                Step::Done(Ok(()))
            } else {
                Step::Sleep(prepared, None)
            }
        })
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        waiter.poll(waker, || {
            let prepared = self.items.prepare();
            match self.store.is_closed() || self.store.has_items() {
                true => Step::Done(()),
                false => Step::Sleep(prepared, None),
            }
        })
    }

    fn has_due(&self) -> bool {
        self.store.has_items()
    }

    fn purge(&self, is_dead: &dyn Fn(&S::Item) -> bool) -> Vec<S::Item> {
        let mut dead = Vec::new();
        self.store.purge(is_dead, &mut dead);
        self.room.notify_many(dead.len());
        dead
    }

    fn begin_shutdown(&self, _: KeepTimers) -> bool {
        self.is_shutting_down.store(true, Ordering::Relaxed);
        self.room.notify_all();
        false
    }
}
