//! The promises of a queue, and the queue as the checks see it.

use std::ops::Range;
use std::sync::Arc;

use super::{racing, single_thread, waking};
use crate::internal::watchdog::{Watchdog, check_promise};
use crate::{PopError, Queue, Refused, Ticket, Wait};

/// The largest capacity that the checks fill.
const FILLABLE: usize = 100_000;

/// Checks a queue against the contract of [`Queue`]: alone, with sleeping threads, and in races.
///
/// - `make` gives a new, empty queue. If it has a capacity of at most 100,000, what a full queue
///   does is checked too, so call this once for a bounded queue and once for an unbounded one.
/// - `key` gives the key of an item: one that the queue admits, and under which the item is ready at
///   once and stays so.
/// - `finish` gets the item out of what a consumer took, and does whatever else a consumer owes the
///   queue.
///
/// # Panics
///
/// If the queue breaks a promise. The message says which.
///
/// # Example
///
/// ```
/// use shiftwork_sync_queue::testkit::check_queue;
/// use shiftwork_sync_queue::{Priority, SyncQueue};
///
/// check_queue(|| SyncQueue::bounded(Priority::new(), 4), |item| item % 3, |_, (_key, item)| item);
/// ```
#[track_caller]
pub fn check_queue<Q: Queue<Item = usize> + Send + Sync + 'static>(
    make: impl Fn() -> Q,
    key: impl Fn(usize) -> Q::Key + Send + Sync + 'static,
    finish: impl Fn(&Q, Q::Output) -> usize + Send + Sync + 'static,
) {
    let promises: [(&str, Check<Q>); _] = [
        ("an empty queue gives nothing, and says so only after the wait", single_thread::empty),
        ("an item that is ready is given once, whatever the wait", single_thread::ready),
        ("a full queue gives the item back, and only after the wait", single_thread::full),
        ("admitted work never waits, and takes no more than its own room", single_thread::admitted),
        ("a closed queue refuses new items and gives up all it holds", single_thread::closed),
        ("drain takes every item and leaves the queue open", single_thread::drained),
        ("a ticket removes its own item, once", single_thread::tickets),
        ("an offer wakes a waiting consumer", waking::offer_wakes_consumers),
        ("new room wakes a waiting producer", waking::room_wakes_producers),
        ("close refuses every waiting producer", waking::close_wakes_producers),
        ("close wakes every waiting consumer", waking::close_wakes_consumers),
        ("a thread on its way to sleep misses no wake-up", racing::sleep),
        ("a call that does not wait never fails for mere contention", racing::contention),
        ("an offer that races with close is refused or found, once", racing::close),
    ];
    let (key, finish) = (Arc::new(key), Arc::new(finish));
    for (promise, check) in promises {
        let (queue, key, finish) = (make(), key.clone(), finish.clone());
        check_promise(promise, move |watchdog| {
            check(&Subject { queue, key: &*key, finish: &*finish, watchdog })
        });
    }
}

type Check<Q> = fn(&Subject<'_, Q>);

/// The queues that can be checked.
pub(super) trait Checkable: Queue<Item = usize> + Sync {}

impl<Q: Queue<Item = usize> + Sync> Checkable for Q {}

/// A queue under test, which takes and gives bare numbers.
pub(super) struct Subject<'a, Q: Queue> {
    pub(super) queue: Q,
    key: &'a (dyn Fn(usize) -> Q::Key + Sync),
    finish: &'a (dyn Fn(&Q, Q::Output) -> usize + Sync),
    pub(super) watchdog: &'a Watchdog,
}

impl<Q: Checkable> Subject<'_, Q> {
    pub(super) fn offer(&self, item: usize, wait: Wait) -> Result<Option<Ticket>, Refused<usize>> {
        self.watchdog.progress();
        self.queue.offer((self.key)(item), item, wait).inspect_err(|refused| {
            assert_eq!(refused.into_inner(), item, "a refusal gave another item back");
        })
    }

    pub(super) fn take(&self, wait: Wait) -> Result<usize, PopError> {
        self.queue.take(wait).map(|output| self.finish(output))
    }

    pub(super) fn finish(&self, output: Q::Output) -> usize {
        self.watchdog.progress();
        (self.finish)(&self.queue, output)
    }

    /// Takes items until none is ready.
    pub(super) fn take_all(&self) -> Vec<usize> {
        std::iter::from_fn(|| self.take(Wait::NONE).ok()).take(2 * FILLABLE).collect()
    }

    /// Offers items that there is room for, and returns their tickets.
    pub(super) fn load(&self, items: Range<usize>) -> Vec<Option<Ticket>> {
        items.map(|item| self.offer(item, Wait::NONE).expect("there was room")).collect()
    }

    /// `wanted`, or the capacity if that is less.
    pub(super) fn room_for(&self, wanted: usize) -> usize {
        self.queue.capacity().map_or(wanted, |capacity| capacity.min(wanted))
    }

    /// The capacity, if the queue has one that can be filled.
    pub(super) fn fillable(&self) -> Option<usize> {
        self.queue.capacity().filter(|&capacity| capacity <= FILLABLE)
    }
}
