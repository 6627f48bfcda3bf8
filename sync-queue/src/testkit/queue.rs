//! The promises of a queue.

use std::sync::Arc;

use super::subject::Subject;
use super::{backend, futures, racing, single_thread, waking};
use crate::Queue;
use crate::internal::watchdog::check_promise;

/// Checks a queue against the contract of [`Queue`]: alone, with sleeping threads, with waiting
/// futures, and in races. If it has a [`Backend`](crate::Backend), that is checked too.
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
    let promises: &[(&str, Check<Q>)] = &[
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
        ("a worker gets what is due, and hears of the end", backend::due),
        ("a worker that is held up on its way to sleep swallows no wake-up", backend::hooks),
        ("what a worker stores is counted, drained and stolen", backend::local),
        ("a conditional offer stores what is admitted, and no more", backend::conditional),
        ("a purge takes out only what is dead", backend::purge),
        ("a shutdown refuses waiting producers and keeps the backlog", backend::shutdown),
        ("each item wakes a future, though the others are not polled", futures::items),
        ("each free place wakes a future, though the others are not polled", futures::room),
        ("a future that is dropped passes its wake-up on", futures::dropped),
        ("a future that is never polled holds up no thread", futures::unpolled),
        ("close wakes every future that waits for an item", futures::close_wakes_consumers),
        ("close refuses every future that waits for room", futures::close_wakes_producers),
        ("a future that is registering misses no wake-up", futures::racing),
    ];
    let (key, finish) = (Arc::new(key), Arc::new(finish));
    for &(promise, check) in promises {
        let (queue, key, finish) = (make(), key.clone(), finish.clone());
        check_promise(promise, move |watchdog| {
            check(&Subject { queue, key: &*key, finish: &*finish, watchdog })
        });
    }
}

type Check<Q> = fn(&Subject<'_, Q>);
