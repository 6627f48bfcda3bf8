//! The fibers that wait to read from one source, or to write to it.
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

use crate::fiber::Fiber;
use crate::state::WaitingFor;

pub(crate) struct IoWaiters {
    what: WaitingFor,
    /// By order of arrival.
    queue: RefCell<BTreeMap<u64, Entry>>,
    arrivals: Cell<u64>,
}

struct Entry {
    fiber: Fiber,
    notified: bool,
}

impl IoWaiters {
    pub(crate) fn new(what: WaitingFor) -> Self {
        Self { what, queue: RefCell::default(), arrivals: Cell::new(0) }
    }

    /// Adds `fiber` at the back, until the result is dropped.
    pub(crate) fn register(&self, fiber: &Fiber) -> IoWaiter<'_> {
        let key = self.arrivals.replace(self.arrivals.get() + 1);
        self.queue.borrow_mut().insert(key, Entry { fiber: fiber.clone(), notified: false });
        IoWaiter { waiters: self, key }
    }

    /// Reports an event to the oldest waiter.
    pub(crate) fn notify(&self) {
        self.notify_from(0);
    }

    fn notify_from(&self, key: u64) {
        if let Some((_, entry)) = self.queue.borrow_mut().range_mut(key..).next() {
            entry.notified = true;
            entry.fiber.wake_if_waiting_for(self.what);
        }
    }
}

/// One fiber's position among the [`IoWaiters`].
pub(crate) struct IoWaiter<'a> {
    waiters: &'a IoWaiters,
    key: u64,
}

impl IoWaiter<'_> {
    pub(crate) fn waiting_for(&self) -> WaitingFor {
        self.waiters.what
    }

    /// Records an attempt that got `WouldBlock`. Another waiter's operation may differ from this
    /// one's, so it gets the notification if the source is `still_ready`.
    pub(crate) fn would_block(&self, still_ready: impl FnOnce() -> bool) {
        let mut queue = self.waiters.queue.borrow_mut();
        let mut entries = queue.range_mut(self.key..);
        let notified = entries.next().is_some_and(|(_, own)| std::mem::take(&mut own.notified));
        let has_next = entries.next().is_some();
        drop(queue);
        if notified && has_next && still_ready() {
            self.waiters.notify_from(self.key + 1);
        }
    }
}

impl Drop for IoWaiter<'_> {
    fn drop(&mut self) {
        let own = self.waiters.queue.borrow_mut().remove(&self.key);
        if own.is_some_and(|own| own.notified) {
            self.waiters.notify_from(self.key + 1);
        }
    }
}
