//! The work-stealing queue. [`store`] says where its items lie, and this file which is taken next.
//!
//! Newest first would let an endless chain of children starve the rest. So now and then a worker
//! takes an item that came from a lane, and more rarely the oldest of each inbox and deque in turn.

mod deque;
mod inbox;
mod lane;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod store;
mod wait;

use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use self::deque::Local;
use self::inbox::Inbox;
use self::store::Stealing;
use super::blocking::Blocking;
use super::store::Store;
use crate::future::offer_with;
use crate::internal::sync::{MODEL, Ordering, fence};
use crate::{
    Backend, DiscardHook, ParkHooks, PushFuture, Queue, Reason, Refused, Ticket, Wait, Waiter,
};

/// Past this a worker's items go to a lane, since a deque copies them all as it grows.
const DEQUE_LIMIT: usize = 1024;
/// How many items a worker takes between two turns for the others.
const FAIRNESS_INTERVAL: u32 = 64;
/// The least time between two turns for a deque's oldest item. Each breaks off a depth-first walk.
/// A model must repeat exactly, so nothing in it may depend on the time.
const OLDEST_INTERVAL: Duration = if MODEL { Duration::MAX } else { Duration::from_millis(1) };

/// An unbounded work-stealing queue, which promises no order but starves no item: the queue of
/// `ThreadPool`.
///
/// Each worker of an executor keeps the items that it submits itself, and idle workers steal them.
/// That goes through its [`Backend`]. To any other thread it is a plain MPMC queue. A push never
/// waits, but a producer that is about 256 KB of items ahead now and then yields its core. It gives
/// no [tickets](Ticket).
///
/// ```
/// use shiftwork_sync_queue::{Queue, StealQueue};
/// use std::sync::Arc;
///
/// let queue = StealQueue::new();
/// let backend = queue.backend().unwrap();
/// backend.attach(1, Arc::new(|item, _| Some(item)));
/// backend.start_worker(0);
/// for child in ["older", "newer"] {
///     backend.offer_local(0, &(), child)?;
/// }
/// assert_eq!(backend.take_local(0), Some("newer"));
///
/// let stolen = std::thread::scope(|s| s.spawn(|| queue.pop()).join().unwrap());
/// assert_eq!(stolen, Ok("older"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("Injector", "work stealing"))]
pub struct StealQueue<T>(Blocking<Stealing<T>>);

impl<T> StealQueue<T> {
    /// Creates an empty queue. The type has an example.
    #[must_use]
    pub fn new() -> Self {
        Self(Blocking::new(Stealing::new()))
    }

    crate::queue_methods! {
        push(; T) -> (),
        push_batch(T),
        pop -> T,
        push_doc: "This queue is never full, and gives no [ticket](crate::Ticket).",
        refusals: "",
        example: [
            unbounded,
            "StealQueue",
            "let queue = StealQueue::new();",
            "",
            "['a', 'b']",
            ""
        ],
    }

    /// Whether the queue has been closed. It may still hold items. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.0.store.is_closed()
    }

    #[inline]
    fn put_async(&self, item: T) -> PushFuture<'_, Self, ()> {
        offer_with(self, ((), item), Wait::DEFAULT, |queue, ((), item), wait| {
            queue.put(item, wait).map_err(|refused| refused.map(|item| ((), item)))
        })
    }

    #[inline]
    fn put(&self, item: T, wait: Wait) -> Result<(), Refused<T>> {
        self.0.offer((), item, wait).map(drop)
    }

    fn put_all(&self, items: Vec<T>, wait: Wait) -> Result<(), Refused<Vec<T>>> {
        self.0.put_items(items, wait)
    }

    /// What `worker` has at hand, if that is the calling thread.
    #[inline(always)]
    fn local(&self, worker: usize) -> Option<(&Local<T>, &Inbox<T>)> {
        let items = self.0.store.workers().get(worker)?;
        Some((items.deque.local()?, &items.inbox))
    }

    /// Follows a push to a deque.
    #[inline(always)]
    fn notify(&self) {
        // Pairs with the fence of a consumer that prepares to sleep.
        fence(Ordering::SeqCst);
        self.0.items.notify();
    }

    fn take_fair(&self, local: &Local<T>, inbox: &Inbox<T>) -> Option<T> {
        // Every other turn at most, so that slow tasks leave the lanes their share.
        if local.tick.get().is_multiple_of(2 * FAIRNESS_INTERVAL) {
            let now = Instant::now();
            if now - local.served_oldest.get() >= OLDEST_INTERVAL {
                local.served_oldest.set(now);
                return self.0.store.steal(&local.victim);
            }
        }
        self.0.store.pop_for(inbox, local)
    }

    /// The next item, if `worker` can have it without waiting.
    fn at_once(&self, worker: usize) -> Option<T> {
        let (local, inbox) = self.local(worker)?;
        let is_fair_turn = local.tick.get().is_multiple_of(FAIRNESS_INTERVAL);
        (is_fair_turn.then(|| self.take_fair(local, inbox)).flatten())
            .or_else(|| local.items.pop())
            .or_else(|| inbox.pop())
            .or_else(|| local.has_backlog.get().then(|| self.search(worker)).flatten())
    }

    fn search(&self, worker: usize) -> Option<T> {
        let Some((local, inbox)) = self.local(worker) else { return self.0.store.pop() };
        let item = local.items.pop().or_else(|| self.0.store.pop_for(inbox, local));
        item.or_else(|| self.0.store.steal(&local.victim))
    }
}

impl<T> Default for StealQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Queue for StealQueue<T> {
    type Key = ();
    type Item = T;
    type Output = T;

    #[inline(always)]
    fn offer(&self, (): (), item: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        self.0.offer((), item, wait)
    }

    crate::delegate_queue!(self => self.0);

    #[inline(always)]
    fn backend(&self) -> Option<&dyn Backend<(), T>> {
        Some(self)
    }
}

impl<T> Backend<(), T> for StealQueue<T> {
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<T> {
        self.next_or(worker, hooks, || false).ok()
    }

    fn poll_room<'a>(&'a self, (): &(), _: &mut Waiter<'a>, _: &Waker) -> Poll<Result<(), Reason>> {
        Poll::Ready(Ok(()))
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        self.0.poll_item(waiter, waker)
    }

    fn has_due(&self) -> bool {
        self.0.has_due()
    }

    fn attach(&self, workers: usize, _: DiscardHook<T>) {
        self.0.store.add_workers(workers);
    }

    fn start_worker(&self, worker: usize) {
        self.0.store.workers().get(worker).inspect(|items| items.deque.acquire());
    }

    fn stop_worker(&self, worker: usize) {
        self.0.store.workers().get(worker).inspect(|items| items.deque.release());
    }

    #[inline(always)]
    fn offer_local(&self, worker: usize, (): &(), item: T) -> Result<(), T> {
        match self.local(worker) {
            Some((local, _)) if local.items.len() < DEQUE_LIMIT => local.items.push(item),
            _ => return Err(item),
        }
        self.notify();
        Ok(())
    }

    #[inline(always)]
    fn offer_if(&self, (): &(), item: T, condition: &dyn Fn(usize, &T) -> bool) -> Result<(), T> {
        self.0.store.push_if(item, condition)?;
        self.0.items.notify();
        Ok(())
    }

    #[inline(always)]
    fn take_local(&self, worker: usize) -> Option<T> {
        let (local, inbox) = self.local(worker)?;
        local.tick.set(local.tick.get().wrapping_add(1));
        if local.tick.get().is_multiple_of(FAIRNESS_INTERVAL) {
            None
        } else if local.items.is_empty() {
            inbox.pop()
        } else {
            local.items.pop()
        }
    }

    fn purge_local(&self, worker: usize, is_dead: &dyn Fn(&T) -> bool) {
        let mut newest = std::iter::from_fn(|| self.local(worker)?.0.items.pop());
        // A live item is out of sight for a moment, so its return is announced like a push.
        if let Some(live) = newest.find(|item| !is_dead(item))
            && let Err(live) = self.offer_local(worker, &(), live)
        {
            // Only an `is_dead` that stops its own worker gets here.
            drop(self.put(live, Wait::ADMITTED));
        }
    }

    fn purge(&self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
        self.0.purge(is_dead)
    }
}

/// Frees the memory of a backlog as a worker that has served it goes to sleep.
struct ShrinkOnPark<'a, T> {
    queue: &'a StealQueue<T>,
    worker: usize,
    hooks: &'a dyn ParkHooks,
}

impl<T> ParkHooks for ShrinkOnPark<'_, T> {
    fn begin(&self) {
        if self.queue.local(self.worker).is_some_and(|(local, _)| local.had_backlog.take()) {
            self.queue.0.store.shrink();
        }
        self.hooks.begin();
    }

    fn end(&self) {
        self.hooks.end();
    }

    fn deadline(&self) -> Option<Instant> {
        self.hooks.deadline()
    }
}

crate::queue_traits!([T] StealQueue<T>);
