//! A queue under a [`Scheduler`]: it never hangs, and the counts agree with what happened.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use shiftwork_sync_queue::internal::watchdog::{Watchdog, check_promise};

use super::gate::Gate;
use super::no_backend::NoBackend;
use crate::{Executor, JoinError, JoinHandle, Queue, Runnable, Scheduler, Stats, Task, Wait};

/// How many items one thread submits in one go.
const BATCH: usize = if cfg!(miri) { 6 } else { 150 };

/// Checks that a [`Scheduler`] over a queue never hangs, and that its [`Stats`] agree with what became
/// of the items, through cancels, waits for idleness and both kinds of shutdown.
///
/// The queue is checked as it is, and behind a wrapper that does not forward [`Queue::backend`]. It
/// is given plain closures, tasks with handles, and items that the scheduler does not treat as tasks.
///
/// - `make` gives a new, empty queue, bounded or not.
/// - `key` gives the key of the item with this number, just before it is submitted. The item must be
///   ready at once, or else refused or discarded. To check discards, let some items expire: the
///   workers are held up while the first hundred or so are submitted.
///
/// With its backend hidden, only a queue that is built on a [`SyncQueue`](crate::SyncQueue) can tell
/// of an item that it discards and that is no task. Give any other queue keys that it keeps.
///
/// # Panics
///
/// If a promise is broken. The message says which, and how the queue was being used.
///
/// # Example
///
/// ```
/// use shiftwork_scheduler::testkit::check_scheduler;
/// use shiftwork_scheduler::{Deadline, DeadlineQueue, Late, ManualClock};
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicUsize, Ordering};
/// use std::time::Duration;
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let (time, discards) = (clock.clone(), Arc::new(AtomicUsize::new(0)));
/// let make = || {
///     let (jobs, discards) = (DeadlineQueue::builder(Late::DropExpired), discards.clone());
///     let count = move |_job, _reason| _ = discards.fetch_add(1, Ordering::Relaxed);
///     jobs.build().unwrap().with_clock(clock.clone()).on_discard(count)
/// };
/// check_scheduler(make, move |item| {
///     time.advance(second);
///     Deadline::within(if item % 2 == 0 { second } else { 3600 * second })
/// });
/// assert!(discards.load(Ordering::Relaxed) > 0);
/// ```
#[track_caller]
pub fn check_scheduler<Q>(
    make: impl Fn() -> Q,
    key: impl Fn(usize) -> Q::Key + Send + Sync + 'static,
) where
    Q: Queue<Key: Clone + Send + Sync, Item = Task, Output: Runnable> + Send + Sync + 'static,
{
    let key: Keys<Q> = Arc::new(key);
    check_each_way("as it is", &make, &key);
    check_each_way("with no backend", || NoBackend(make()), &key);
}

type Keys<Q> = Arc<dyn Fn(usize) -> <Q as Queue>::Key + Send + Sync>;

/// The queues that can be checked.
trait Checkable:
    Queue<Key: Clone + Send + Sync, Item = Task, Output: Runnable> + Send + Sync + 'static
{
}

impl<Q> Checkable for Q where
    Q: Queue<Key: Clone + Send + Sync, Item = Task, Output: Runnable> + Send + Sync + 'static
{
}

/// How the scheduler is built and fed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Usage {
    /// `build_running`, and submits.
    Pool,
    /// `build`, and submits.
    OwnLogic,
    /// `build`, and `push`, which takes items of any type and so does not look inside them.
    OpaqueItems,
}

#[track_caller]
fn check_each_way<Q: Checkable>(form: &str, make: impl Fn() -> Q, key: &Keys<Q>) {
    for usage in [Usage::Pool, Usage::OwnLogic, Usage::OpaqueItems] {
        for (ending, is_graceful) in [("shutdown", true), ("shutdown_now", false)] {
            let promise = format!(
                "a scheduler never hangs, and its counts add up ({form}, {usage:?}, {ending})"
            );
            let (builder, key) = (Scheduler::builder(make()).workers(2), Arc::clone(key));
            check_promise(&promise, move |watchdog| {
                let scheduler = match usage {
                    Usage::Pool => builder.build_running(),
                    Usage::OwnLogic | Usage::OpaqueItems => builder.build(|_| Runnable::run),
                };
                let scheduler = scheduler.expect("the workers start");
                Run { scheduler, usage, key, seen: Arc::default(), watchdog }.check(is_graceful);
            });
        }
    }
}

/// What the check saw for itself. Relaxed: each is read once the scheduler is idle.
#[derive(Default)]
struct Seen {
    accepted: AtomicU64,
    refused: AtomicU64,
    ran: AtomicU64,
    cancelled: AtomicU64,
}

fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Ordering::Relaxed);
}

struct Run<'a, Q: Queue> {
    scheduler: Scheduler<Q>,
    usage: Usage,
    key: Keys<Q>,
    /// Each closure has a reference to it, so its count says how many are alive.
    seen: Arc<Seen>,
    watchdog: &'a Watchdog,
}

impl<Q: Checkable> Run<'_, Q> {
    fn check(&self, is_graceful: bool) {
        let batch = |number: usize| number * BATCH..(number + 1) * BATCH;

        // A backlog, and then submitters that race with the workers.
        let gate = Gate::new();
        let handles = self.submit_all(batch(0), &gate);
        gate.open();
        self.scheduler.wait_idle();
        self.assert_all_ended(handles);
        let handles = self.watchdog.scope(|threads| {
            let gate = &gate;
            [1, 2, 3]
                .map(|n| threads.spawn(move || self.submit_all(batch(n), gate)))
                .map(|t| t.join())
        });
        self.scheduler.wait_idle();
        self.assert_all_ended(handles.into_iter().flatten());

        let gate = Gate::new();
        let handles = self.submit_all(batch(4), &gate);
        if !is_graceful {
            drop(self.scheduler.shutdown_now());
        }
        gate.open();
        self.scheduler.shutdown();
        self.assert_all_ended(handles);
    }

    /// Of every three items, one is a plain closure, one has a handle and one is cancelled.
    fn submit_all(&self, numbers: Range<usize>, gate: &Gate) -> Vec<JoinHandle<()>> {
        let submit = |number: usize| {
            let (seen, wait) = (Arc::clone(&self.seen), gate.waiter());
            let work = move || {
                wait();
                count(&seen.ran);
            };
            if number.is_multiple_of(3) || self.usage == Usage::OpaqueItems {
                self.submit(number, Task::new(work));
                return None;
            }
            let (task, handle) = Task::with_handle(work);
            let is_accepted = self.submit(number, task);
            if is_accepted && number % 3 == 1 && handle.cancel() {
                count(&self.seen.cancelled);
            }
            is_accepted.then_some(handle)
        };
        numbers.filter_map(submit).collect()
    }

    /// True if the task was accepted.
    fn submit(&self, number: usize, task: Task) -> bool {
        let key = (self.key)(number);
        let is_accepted = match self.usage {
            Usage::OpaqueItems => self.scheduler.try_push(key, task).is_ok(),
            _ => self.scheduler.key(key).submit(task, Wait::NONE).is_ok(),
        };
        count(if is_accepted { &self.seen.accepted } else { &self.seen.refused });
        self.watchdog.progress();
        is_accepted
    }

    fn assert_all_ended(&self, handles: impl IntoIterator<Item = JoinHandle<()>>) {
        let Seen { accepted, refused, ran, cancelled } = &*self.seen;
        let [accepted, refused, completed, cancelled] =
            [accepted, refused, ran, cancelled].map(|counter| counter.load(Ordering::Relaxed));
        let discarded = accepted - completed - cancelled;
        let stats = self.scheduler.stats();
        let (queued, running, panicked) = (0, 0, 0);
        let expected = Stats {
            accepted,
            refused,
            queued,
            running,
            completed,
            panicked,
            cancelled,
            discarded,
            ..stats
        };
        assert!(stats == expected, "the counts are wrong: {stats:?}\nand should be: {expected:?}");
        for result in handles.into_iter().map(JoinHandle::join) {
            let is_sound =
                matches!(result, Ok(()) | Err(JoinError::Cancelled | JoinError::Discarded(_)));
            assert!(is_sound, "a handle gave {result:?}");
        }
        assert!(Arc::strong_count(&self.seen) == 1, "closures outlived their tasks");
        self.watchdog.progress();
    }
}
