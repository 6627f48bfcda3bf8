//! Whether an executor is open, and whether anything is going on in it.
//!
//! | from | to | when |
//! |---|---|---|
//! | open | host closed | the executor that it forwards to has closed: work from outside is refused |
//! | open, host closed | draining | a shutdown begins: only the executor's own tasks may still submit |
//! | draining | closing | it is drained: quiet, with an empty queue and no submit under way |
//! | closing | closed | it is drained again |
//! | any | closing, then closed | `shutdown_now` |
//!
//! A draining executor takes some work from threads that are not awake, such as a submit by a
//! discarded task's destructor or the wake of an adaptor's future. One may get in just after the
//! first look. Closing refuses every submit, so the second look cannot go stale. Its own futures
//! still run then, in case what got in was one.
//!
//! # Quiet
//!
//! `awake` counts the workers that are not asleep and the forwarded tasks that have not ended. A
//! worker counts itself in *before* it takes an item, which also advances an epoch in the same word.
//! So if the word shows nobody awake, and is unchanged after a look at the queue, nothing was taken
//! or run during that look, and what it saw held for the whole executor.
//!
//! Whoever may have brought such a moment about fences and then calls [`Lifecycle::announce`]. A watcher
//! counts itself in, fences and then looks, so one of the two sees the other.

use std::task::{Poll, Waker};
use std::time::Instant;

use shiftwork_sync_queue::internal::sync::{
    AtomicU8, AtomicU64, AtomicUsize, CachePadded, Ordering, fence, fence_after_rmw,
};
use shiftwork_sync_queue::internal::{EventCount, ignore_panic};

use crate::Waiter;

const OPEN: u8 = 0;
const HOST_CLOSED: u8 = 1;
const DRAINING: u8 = 2;
const CLOSING: u8 = 3;
const CLOSED: u8 = 4;

/// One step of the epoch, which is the high half of `awake`.
const EPOCH: u64 = 1 << 32;

pub(crate) struct Lifecycle {
    /// Relaxed: wherever it matters, a fence stands between a change and the next read.
    state: AtomicU8,
    awake: CachePadded<AtomicU64>,
    /// The threads that have not ended.
    threads: AtomicUsize,
    watchers: AtomicUsize,
    changed: EventCount,
    /// Apart from the watchers, so that a future may wait here all along and cost nothing.
    over: EventCount,
}

impl Lifecycle {
    pub(crate) fn new() -> Self {
        Self {
            state: AtomicU8::new(OPEN),
            awake: CachePadded::new(AtomicU64::new(0)),
            threads: AtomicUsize::new(0),
            watchers: AtomicUsize::new(0),
            changed: EventCount::oldest_first(),
            over: EventCount::oldest_first(),
        }
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.state.load(Ordering::Relaxed) == OPEN
    }

    pub(crate) fn is_draining(&self) -> bool {
        matches!(self.state.load(Ordering::Relaxed), DRAINING | CLOSING)
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.state.load(Ordering::Relaxed) == CLOSED
    }

    /// Whether it takes work from its own tasks, or from `outside`.
    #[inline]
    pub(crate) fn accepts(&self, outside: bool) -> bool {
        self.state.load(Ordering::Relaxed) < if outside { HOST_CLOSED } else { CLOSING }
    }

    /// True for the call that ended the open state.
    pub(crate) fn note_host_closed(&self) -> bool {
        self.advance(HOST_CLOSED) == OPEN
    }

    /// True for the call that began the shutdown.
    pub(crate) fn begin_draining(&self) -> bool {
        self.advance(DRAINING) < DRAINING
    }

    pub(crate) fn begin_closing(&self) {
        self.advance(CLOSING);
    }

    pub(crate) fn close(&self) {
        self.advance(CLOSED);
    }

    fn advance(&self, state: u8) -> u8 {
        let before = self.state.fetch_max(state, Ordering::Relaxed);
        // Pairs with the fences in `SubmitTracker` and `sleep`: they see the new state, or the
        // caller sees what they did.
        fence(Ordering::SeqCst);
        before
    }

    pub(crate) fn wake(&self) {
        self.awake.fetch_add(EPOCH + 1, Ordering::Relaxed);
        // Pairs with the fence in `when_quiet`: a look that misses the item taken next sees this.
        fence_after_rmw();
    }

    /// True if nobody is left awake.
    pub(crate) fn sleep(&self) -> bool {
        // Release: pairs with the acquire in `when_quiet`, and publishes what the tasks did.
        let before = self.awake.fetch_sub(1, Ordering::AcqRel);
        fence_after_rmw();
        before % EPOCH == 1
    }

    /// Whether `look` returns true at a time when nobody is awake.
    pub(crate) fn when_quiet(&self, look: impl FnOnce() -> bool) -> bool {
        let before = self.awake.load(Ordering::Acquire);
        before.is_multiple_of(EPOCH) && look() && {
            fence(Ordering::SeqCst);
            self.awake.load(Ordering::Relaxed) == before
        }
    }

    /// A number that changes whenever somebody wakes.
    pub(crate) fn epoch(&self) -> u64 {
        // Relaxed: it is read inside `when_quiet`, which checks that the word has not changed.
        self.awake.load(Ordering::Relaxed) / EPOCH
    }

    /// Counts in a thread that is about to be started, as awake.
    pub(crate) fn add_thread(&self) {
        self.threads.fetch_add(1, Ordering::Relaxed);
        self.wake();
    }

    pub(crate) fn remove_thread(&self) {
        // Release: pairs with the acquire in `is_over`.
        self.threads.fetch_sub(1, Ordering::Release);
        fence_after_rmw();
    }

    /// Whether it is closed, and every task and thread has ended.
    pub(crate) fn is_over(&self) -> bool {
        self.is_closed() && self.threads.load(Ordering::Acquire) == 0 && self.when_quiet(|| true)
    }

    /// Calls `look` if anybody is watching, and then wakes the watchers. The caller has fenced.
    pub(crate) fn announce(&self, look: impl FnOnce()) {
        if self.watchers.load(Ordering::Relaxed) > 0 {
            ignore_panic(look);
            self.changed.notify_all();
        }
    }

    /// The caller has fenced.
    #[inline]
    pub(crate) fn announce_if_over(&self) {
        if self.is_over() {
            self.over.notify_all();
        }
    }

    /// Ready once it [is over](Self::is_over).
    pub(crate) fn poll_over<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        loop {
            let prepared = self.over.prepare();
            if self.is_over() {
                return Poll::Ready(());
            }
            if prepared.listen_with(waiter, waker) {
                return Poll::Pending;
            }
        }
    }

    /// Waits until `holds` returns true, and says whether it did before `deadline`.
    pub(crate) fn watch(&self, deadline: Option<Instant>, holds: impl Fn() -> bool) -> bool {
        // Relaxed: the event count fences before the last look.
        self.watchers.fetch_add(1, Ordering::Relaxed);
        let held = self.changed.wait_for(deadline, &(), || holds().then_some(()), || false);
        self.watchers.fetch_sub(1, Ordering::Relaxed);
        held.is_some()
    }
}

/// The threads that wait for a condition which may hold only for a moment, such as idleness.
///
/// Each takes a number as it arrives. Whoever sees the condition hold releases all who had arrived
/// before that look, so none of them needs to see it for itself.
#[derive(Default)]
pub(crate) struct Arrivals {
    arrived: AtomicU64,
    released: AtomicU64,
}

impl Arrivals {
    pub(crate) fn arrive(&self) -> u64 {
        // Release: pairs with the acquire in `release_if`, which then sees what the caller submitted.
        self.arrived.fetch_add(1, Ordering::Release)
    }

    pub(crate) fn release_if(&self, holds: impl FnOnce() -> bool) {
        let arrived = self.arrived.load(Ordering::Acquire);
        if arrived > self.released.load(Ordering::Relaxed) && holds() {
            // Release: pairs with the acquire in `is_released`, and passes on what the tasks did.
            self.released.fetch_max(arrived, Ordering::Release);
        }
    }

    pub(crate) fn is_released(&self, number: u64) -> bool {
        self.released.load(Ordering::Acquire) > number
    }
}
