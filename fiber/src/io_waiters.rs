//! The fibers that wait to read from one source, and those that wait to write to it.
//!
//! An event does not say how many operations will succeed, and waking every waiter to find out is
//! a thundering herd. So an event notifies only the oldest waiter, and the notification moves down
//! the queue for as long as the source may still be ready:
//!
//! | the notified waiter | then |
//! |---|---|
//! | leaves, with a result, an error, a cancel or a panic | the next one is notified |
//! | gets `WouldBlock`, yet the source is still ready | the next one is notified |
//! | gets `WouldBlock`, and the source is not ready | the notification ends; a new event will come |
//!
//! A waiter stays in the queue until it leaves, so an attempt that fails does not cost its
//! position.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::fiber::Fiber;
use crate::state::WaitingFor;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

impl Direction {
    pub(crate) fn waiting_for(self) -> WaitingFor {
        match self {
            Self::Read => WaitingFor::Readable,
            Self::Write => WaitingFor::Writable,
        }
    }
}

#[derive(Default)]
pub(crate) struct IoWaiters {
    /// One for each direction.
    queues: [RefCell<Queue>; 2],
    arrivals: Cell<u64>,
    input: Cell<Input>,
}

/// Waiters by their order of arrival, which is their key.
#[derive(Default)]
struct Queue {
    /// One that found the queue empty. Most sources never have a second, and so never use the map.
    first: Option<(u64, Entry)>,
    rest: BTreeMap<u64, Entry>,
}

struct Entry {
    fiber: Fiber,
    notified: bool,
}

impl Queue {
    #[inline]
    fn push(&mut self, key: u64, entry: Entry) {
        if self.first.is_none() && self.rest.is_empty() {
            self.first = Some((key, entry));
        } else {
            self.rest.insert(key, entry);
        }
    }

    #[inline]
    fn remove(&mut self, key: u64) -> Option<Entry> {
        let first = self.first.take_if(|(first, _)| *first == key);
        first.map(|(_, entry)| entry).or_else(|| self.rest.remove(&key))
    }

    /// Returns the oldest entry whose key is at least `key`.
    #[inline]
    fn oldest_from(&mut self, key: u64) -> Option<&mut Entry> {
        match &mut self.first {
            Some((first, entry)) if *first >= key => Some(entry),
            _ if self.rest.is_empty() => None,
            _ => self.rest.range_mut(key..).next().map(|(_, entry)| entry),
        }
    }
}

/// What is known of a source's input.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Input {
    /// There may be some.
    #[default]
    Unknown,
    /// A short read took it all, and any more will bring an event.
    Drained,
    /// An event has told of its end, an error or urgent data. A read stops short of each of those,
    /// and no second event comes, so it never counts as drained again.
    Irregular,
}

impl IoWaiters {
    /// Adds `fiber` at the back, until the result is dropped.
    pub(crate) fn register(self: Rc<Self>, direction: Direction, fiber: &Fiber) -> IoWaiter {
        let key = self.arrivals.replace(self.arrivals.get() + 1);
        let entry = Entry { fiber: fiber.clone(), notified: false };
        self.queue(direction).borrow_mut().push(key, entry);
        IoWaiter { waiters: self, direction, key }
    }

    /// Reports an event to the oldest waiter.
    pub(crate) fn notify(&self, direction: Direction) {
        self.notify_from(direction, 0);
    }

    #[inline]
    pub(crate) fn is_drained(&self) -> bool {
        self.input.get() == Input::Drained
    }

    #[inline]
    pub(crate) fn set_drained(&self, drained: bool) {
        if self.input.get() != Input::Irregular {
            self.input.set(if drained { Input::Drained } else { Input::Unknown });
        }
    }

    pub(crate) fn set_irregular(&self) {
        self.input.set(Input::Irregular);
    }

    fn queue(&self, direction: Direction) -> &RefCell<Queue> {
        &self.queues[direction as usize]
    }

    fn notify_from(&self, direction: Direction, key: u64) {
        if let Some(entry) = self.queue(direction).borrow_mut().oldest_from(key) {
            entry.notified = true;
            entry.fiber.wake_if_waiting_for(direction.waiting_for());
        }
    }
}

/// One fiber's position among the [`IoWaiters`].
pub(crate) struct IoWaiter {
    waiters: Rc<IoWaiters>,
    direction: Direction,
    key: u64,
}

impl IoWaiter {
    /// Records an attempt that got `WouldBlock`. Another waiter's operation may differ from this
    /// one's, so it gets the notification if the source is `still_ready`.
    pub(crate) fn would_block(&self, still_ready: impl FnOnce() -> bool) {
        let mut queue = self.waiters.queue(self.direction).borrow_mut();
        let notified =
            queue.oldest_from(self.key).is_some_and(|own| std::mem::take(&mut own.notified));
        let has_next = queue.oldest_from(self.key + 1).is_some();
        drop(queue);
        if notified && has_next && still_ready() {
            self.notify_next();
        }
    }

    fn notify_next(&self) {
        self.waiters.notify_from(self.direction, self.key + 1);
    }
}

impl Drop for IoWaiter {
    fn drop(&mut self) {
        let own = self.waiters.queue(self.direction).borrow_mut().remove(self.key);
        if own.is_some_and(|own| own.notified) {
            self.notify_next();
        }
    }
}
