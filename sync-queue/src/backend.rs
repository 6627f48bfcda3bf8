//! What an executor needs from a queue, beyond what any consumer does.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crate::clock::AnyClock;
use crate::error::Reason;
use crate::wait::{ParkHooks, Waiter};

/// What an executor needs from a queue, beyond offering and taking. [`Queue::backend`] gives it.
/// `K`, `T` and `O` are the queue's key, item and output.
///
/// Every queue of Shiftwork has one. Two methods are required, and each of the others adds one
/// ability: per-worker storage, timers, expiry, waking futures, or freeing the places of cancelled tasks.
///
/// [`StealQueue`](crate::StealQueue) has an example of per-worker storage. `DelayQueue` and
/// `DeadlineQueue` have examples of timers and expiry, at their implementations of this trait.
///
/// # Contract
///
/// - [`attach`](Self::attach) comes first.
/// - A worker's index is below the number given there, and belongs to one thread from
///   [`start_worker`](Self::start_worker) to [`stop_worker`](Self::stop_worker). Methods that take
///   an index are called on that thread.
/// - Items that a worker stores locally are still the queue's: [`Queue::len`] counts them,
///   [`Queue::drain`] takes them, and other workers get them if their own is busy.
/// - Items go in and out here too, and so past a wrapper's [`Queue::offer`] and [`Queue::take`]. A
///   wrapper that must see each item implements this trait itself, or has no backend.
///
/// # Example
///
/// A wrapper forwards one method:
///
/// ```
/// use shiftwork_sync_queue::{Backend, FifoQueue, PopError, Queue, Refused, Ticket, Wait};
///
/// struct LogsClose(FifoQueue<u32>);
///
/// impl Queue for LogsClose {
///     type Key = ();
///     type Item = u32;
///     type Output = u32;
///
///     fn close(&self) {
///         println!("closed with {} queued", self.0.len());
///         self.0.close();
///     }
///
///     fn backend(&self) -> Option<&dyn Backend<(), u32, u32>> {
///         self.0.backend()
///     }
/// #   fn take(&self, wait: Wait) -> Result<u32, PopError> { self.0.take(wait) }
/// #   fn offer(&self, (): (), item: u32, wait: Wait) -> Result<Option<Ticket>, Refused<u32>> {
/// #       self.0.offer((), item, wait)
/// #   }
/// #   fn drain(&self) -> Vec<u32> { self.0.drain() }
/// #   fn len(&self) -> usize { self.0.len() }
///     // `offer`, `take`, `drain` and `len` are forwarded too.
/// }
///
/// let queue = LogsClose(FifoQueue::unbounded());
/// let backend = queue.backend().unwrap();
/// queue.offer((), 7, Wait::NONE)?;
/// assert!(backend.has_due());
/// assert_eq!(backend.next(0, &()), Some(7));
/// assert!(!backend.has_due());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// [`Queue::backend`]: crate::Queue::backend
/// [`Queue::len`]: crate::Queue::len
/// [`Queue::drain`]: crate::Queue::drain
/// [`Queue::offer`]: crate::Queue::offer
/// [`Queue::take`]: crate::Queue::take
pub trait Backend<K, T, O = T> {
    /// Takes the next item for `worker`, waiting without limit. Returns `None` once the queue is
    /// closed and empty, or at the hooks' [deadline](ParkHooks::deadline). If it does not heed that,
    /// an idle worker cannot leave its executor.
    ///
    /// Each sleep lies between [`hooks.begin()`](ParkHooks::begin) and `hooks.end()`, and no item is
    /// taken between the two. That is how an executor knows that it is idle.
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<O>;

    /// Whether there is work that an idle executor must not have: an item that is ready, or one
    /// that is only throttled. A timer that is not due does not count. It may err towards true only
    /// if a worker is about to look.
    fn has_due(&self) -> bool;

    /// The time on the queue's [clock](Self::clock) before which none of its items can leave unless
    /// something changes, if they all wait for a time. A manual clock steps to it.
    fn not_before(&self) -> Option<Instant> {
        None
    }

    /// Tells the queue of its executor, which has at most `workers` workers. A queue that discards
    /// items gives `on_discard` the first look at each, with no lock held.
    ///
    /// A queue that several executors share reports to the first.
    fn attach(&self, workers: usize, on_discard: DiscardHook<T>) {
        let _ = (workers, on_discard);
    }

    /// Tells the queue that its executor now runs at most `workers` items at once, which is no more
    /// than [`attach`](Self::attach) said. It is for a queue that plans ahead.
    fn set_workers(&self, workers: usize) {
        let _ = workers;
    }

    /// Makes the calling thread the worker of this index.
    fn start_worker(&self, worker: usize) {
        let _ = worker;
    }

    /// Frees the calling thread's index for another. Items that it has stored stay in the queue.
    fn stop_worker(&self, worker: usize) {
        let _ = worker;
    }

    /// Stores an item that `worker` itself submits where that worker has it at hand, without waiting.
    /// [`StealQueue`](crate::StealQueue) has an example.
    ///
    /// # Errors
    ///
    /// Gives back an item that it does not store, which then goes to
    /// [`Queue::offer`](crate::Queue::offer).
    #[inline]
    fn offer_local(&self, worker: usize, key: &K, item: T) -> Result<(), T> {
        let _ = (worker, key);
        Err(item)
    }

    /// Stores an item without waiting, if `condition` returns true. An executor checks there that
    /// it is still open, and so needs no atomic step of its own to order the submit against a
    /// shutdown.
    ///
    /// The queue promises that:
    ///
    /// - `condition` is called at most once, under a lock that was taken with a `SeqCst` fence;
    /// - its first argument is the number of that lock, from 0, so it may write to a counter of
    ///   that number with no other lock;
    /// - [`has_due`](Self::has_due) and [`Queue::close`](crate::Queue::close) wait for that lock;
    /// - the item is stored once `condition` has returned true.
    ///
    /// `condition` neither blocks nor uses the queue.
    ///
    /// # Errors
    ///
    /// Gives back an item that it does not store, which then goes to
    /// [`Queue::offer`](crate::Queue::offer). So must one that is to have a ticket or to expire.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{Queue, StealQueue};
    ///
    /// let queue = StealQueue::new();
    /// let backend = queue.backend().unwrap();
    /// assert_eq!(backend.offer_if(&(), "late", &|_lock, _item| false), Err("late"));
    /// assert_eq!(backend.offer_if(&(), "in time", &|_lock, _item| true), Ok(()));
    /// assert_eq!(queue.drain(), ["in time"]);
    /// ```
    #[inline]
    fn offer_if(&self, key: &K, item: T, condition: &dyn Fn(usize, &T) -> bool) -> Result<(), T> {
        let _ = (key, condition);
        Err(item)
    }

    /// Waits for room on behalf of a future. `Ok` says that an offer of `key` with
    /// [`Wait::NONE`](crate::Wait::NONE) is worth making. While it is pending, `waker` is woken when
    /// that may have changed, for as long as `waiter` lives.
    ///
    /// No room is reserved, so the caller offers, and calls this again if the queue is still full.
    ///
    /// The default is never ready, and wakes `waker` after about a millisecond. So the caller should
    /// offer each time that it is woken, before it asks here. [`Waiter`] has an example.
    ///
    /// # Errors
    ///
    /// The reason for which a waiting offer would be refused, such as [`Closed`](Reason::Closed)
    /// after [`begin_shutdown`](Self::begin_shutdown). The queue has counted that refusal, so the
    /// caller gives up without another offer.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Queue, Reason, Waiter};
    /// use std::task::{Poll, Waker};
    ///
    /// let queue = FifoQueue::<u8>::bounded(1);
    /// queue.close();
    /// let room = queue.backend().unwrap().poll_room(&(), &mut Waiter::default(), Waker::noop());
    /// assert_eq!(room, Poll::Ready(Err(Reason::Closed)));
    /// ```
    fn poll_room<'a>(
        &'a self,
        key: &K,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        let _ = key;
        waiter.poll_later(waker)
    }

    /// Waits for an item on behalf of a future, as [`poll_room`](Self::poll_room) does for room and
    /// with the same default. It is ready when a take with [`Wait::NONE`](crate::Wait::NONE) is worth
    /// making: an item may be ready, or the queue is closed and empty.
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Queue, Waiter};
    /// use std::task::Waker;
    ///
    /// let queue = FifoQueue::unbounded();
    /// let (backend, mut waiter) = (queue.backend().unwrap(), Waiter::default());
    /// assert!(backend.poll_item(&mut waiter, Waker::noop()).is_pending());
    /// queue.push("new")?;
    /// assert!(backend.poll_item(&mut waiter, Waker::noop()).is_ready());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        waiter.poll_later(waker)
    }

    /// Takes an item that `worker` has at hand, without waiting. It is tried before each
    /// [`next`](Self::next).
    #[inline]
    fn take_local(&self, worker: usize) -> Option<O> {
        let _ = worker;
        None
    }

    /// Drops the items that `worker` stored last, for as long as they are dead. It is called often,
    /// so it should look no further.
    fn purge_local(&self, worker: usize, is_dead: &dyn Fn(&T) -> bool) {
        let _ = (worker, is_dead);
    }

    /// Takes out dead items, such as cancelled tasks, and keeps the order of the rest. A queue that
    /// gives tickets has no need of it.
    ///
    /// It is called again and again while most of the items are dead, so each call may look at only
    /// the next thousand or so. `is_dead` neither blocks nor uses the queue.
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, Queue};
    ///
    /// let queue = FifoQueue::unbounded();
    /// queue.push_batch(["cancelled", "live"])?;
    /// assert_eq!(queue.backend().unwrap().purge(&|item| *item == "cancelled"), ["cancelled"]);
    /// assert_eq!(queue.drain(), ["live"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    fn purge(&self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
        let _ = is_dead;
        Vec::new()
    }

    /// Begins a graceful shutdown. From now on an offer that waits for room is refused as
    /// [closed](Reason::Closed), and timers that `keep` leaves out are discarded.
    ///
    /// Returns true if there are more timers to discard, and is then called again. [`KeepTimers`]
    /// has an example.
    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        let _ = keep;
        false
    }

    /// How long a submit waits for room in this queue, unless its executor is told otherwise.
    fn max_wait(&self) -> Duration {
        Duration::ZERO
    }

    /// How many items may be taken and unfinished at once, if there is a limit. An executor uses it
    /// to report a join that would deadlock.
    fn max_in_flight(&self) -> Option<usize> {
        None
    }

    /// How long an item offered now with `key` would be held back on purpose. An executor leaves
    /// that out of the waiting time in its stats.
    fn delay(&self, key: &K) -> Duration {
        let _ = key;
        Duration::ZERO
    }

    /// The first time at which an item offered now with `key` would be discarded as too late, if
    /// ever. An executor calls [`expire`](Self::expire) then, should somebody wait for that item.
    fn expiry(&self, key: &K) -> Option<Instant> {
        let _ = key;
        None
    }

    /// The key that means now what `key` meant at `since`, on the queue's [clock](Self::clock). An
    /// executor uses it to offer an item again without moving its deadline. The default suits a key
    /// that names no span of time.
    fn key_as_of(&self, key: K, since: Instant) -> K {
        let _ = since;
        key
    }

    /// The key for the later polls of a future that was first offered with `key`, if that differs.
    /// See [`Discipline::resume_key`](crate::Discipline::resume_key).
    fn resume_key(&self, key: &K) -> Option<K> {
        let _ = key;
        None
    }

    /// Discards some of the items that have expired, and says when to call it next. That time has
    /// passed already if more have.
    fn expire(&self) -> Option<Instant> {
        None
    }

    /// The clock that the times of [`expiry`](Self::expiry) and [`expire`](Self::expire) are on.
    fn clock(&self) -> AnyClock {
        AnyClock::default()
    }
}

impl<K, T, O> fmt::Debug for dyn Backend<K, T, O> + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").finish_non_exhaustive()
    }
}

/// Sees an item that a queue has discarded, and gives it back unless it has dealt with it. See
/// [`Backend::attach`].
///
/// ```
/// use shiftwork_sync_queue::{DiscardHook, Fifo, Queue, Reason, SyncQueue};
/// use std::sync::{Arc, mpsc};
///
/// let (log, lines) = mpsc::channel();
/// let queue = SyncQueue::new(Fifo::new()).on_discard(move |item, _| log.send(item).unwrap());
/// let takes_odd: DiscardHook<u32> = Arc::new(|item, _reason| (item % 2 == 0).then_some(item));
/// queue.backend().unwrap().attach(1, takes_odd);
/// queue.update_with(|_, cx| (1..=4).for_each(|item| cx.discard(item, Reason::TooLate)));
/// assert_eq!(lines.try_iter().collect::<Vec<_>>(), [2, 4]);
/// ```
pub type DiscardHook<T> = Arc<dyn Fn(T, Reason) -> Option<T> + Send + Sync>;

/// The timers that a graceful shutdown waits for. See [`Backend::begin_shutdown`].
///
/// ```
/// use shiftwork_sync_queue::{FifoQueue, KeepTimers, Queue, Reason};
///
/// let queue = FifoQueue::bounded(1);
/// queue.push("backlog")?;
/// while queue.backend().unwrap().begin_shutdown(KeepTimers::Due) {}
/// assert_eq!(queue.push("would wait").unwrap_err().reason(), Reason::Closed);
/// assert_eq!(queue.pop()?, "backlog");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeepTimers {
    /// Those that are due.
    Due,
    /// All that will ever be due.
    Finite,
}
