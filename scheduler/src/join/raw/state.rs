//! Who may poll a future, and who must queue its next poll.
//!
//! One word holds the flags below and the number of wakers. Whoever sets `RUNNING` has the only
//! access to the future. A new future has it set for whoever claims the cell, and one that has ended
//! keeps it for good, so that later wakes do nothing.
//!
//! | event | suspended | `WOKEN`: a step is queued | `RUNNING` |
//! |---|---|---|---|
//! | a wake sets `WOKEN` | queues a step | nothing | the poller queues a step |
//! | a step runs | | polls | nothing: an abort came first |
//! | an abort sets `ABORTED` and `RUNNING` | ends it | ends it | the poller ends it |
//! | the last waker goes | queues a step that ends it | nothing | the poller ends it, unless woken |
//!
//! A waker may be dropped under a lock that the future's destructor takes, which is why a step ends
//! it. Every change is `AcqRel`: a poll sees what the poll and the wakes before it did.

use shiftwork_sync_queue::internal::sync::{AtomicUsize, Ordering};

const RUNNING: usize = 1;
const WOKEN: usize = 2;
const ABORTED: usize = 4;
/// It had no waker left while it was suspended.
const ORPHANED: usize = 8;
/// A poller is queueing the next step. An executor may run that step inside the submit, so if it
/// yields too it sets `YIELDED_AGAIN` and leaves the queueing to the first: the stack does not grow.
const YIELDING: usize = 16;
const YIELDED_AGAIN: usize = 32;
const WAKER: usize = 64;

pub(super) struct State(AtomicUsize);

/// What follows a poll that was pending.
#[derive(Clone, Copy)]
pub(super) enum AfterPoll {
    Sleep,
    /// Queue a step, and then call [`State::finish_yield`].
    Yield,
    /// The caller keeps the future, to end it.
    End,
}

impl State {
    #[inline]
    pub(super) fn new() -> Self {
        Self(AtomicUsize::new(RUNNING))
    }

    /// Applies `change`, and gives what it said of the state that it was applied to.
    #[inline]
    fn update<R>(&self, change: impl Fn(usize) -> (usize, R)) -> R {
        let mut state = self.0.load(Ordering::Relaxed);
        loop {
            let (next, result) = change(state);
            match self.0.compare_exchange_weak(state, next, Ordering::AcqRel, Ordering::Relaxed) {
                Ok(_) => return result,
                Err(now) => state = now,
            }
        }
    }

    /// The caller has a reference to the cell for each waker, and that count aborts on overflow.
    #[inline]
    pub(super) fn add_waker(&self) {
        // Relaxed: the caller has a waker already, or is inside a poll.
        self.0.fetch_add(WAKER, Ordering::Relaxed);
    }

    /// True, here and in the next two, if the caller must queue a step.
    #[inline]
    pub(super) fn wake(&self) -> bool {
        is_suspended(self.0.fetch_or(WOKEN, Ordering::AcqRel))
    }

    #[inline]
    pub(super) fn wake_and_remove_waker(&self) -> bool {
        self.update(|state| ((state - WAKER) | WOKEN, is_suspended(state)))
    }

    #[inline]
    pub(super) fn remove_waker(&self) -> bool {
        self.update(|state| match state - WAKER {
            next if next < WAKER && is_suspended(next) => (next | WOKEN | ORPHANED, true),
            next => (next, false),
        })
    }

    /// For a step. If the caller now has the future, it says whether that is an orphan.
    #[inline]
    pub(super) fn resume(&self) -> Option<bool> {
        self.update(|state| match state & RUNNING {
            0 => (state & !WOKEN | RUNNING, Some(state & ORPHANED != 0)),
            _ => (state, None),
        })
    }

    /// True if the caller now has the future.
    pub(super) fn abort(&self) -> bool {
        self.0.fetch_or(ABORTED | RUNNING, Ordering::AcqRel) & RUNNING == 0
    }

    /// Gives up the future after a poll, unless it must end.
    #[inline]
    pub(super) fn suspend(&self) -> AfterPoll {
        self.update(|state| {
            let released = state & !RUNNING;
            match (state & WOKEN != 0, state & YIELDING != 0) {
                _ if state & ABORTED != 0 => (state, AfterPoll::End),
                (true, false) => (released | YIELDING, AfterPoll::Yield),
                (true, true) => (released | YIELDED_AGAIN, AfterPoll::Sleep),
                (false, _) if state < WAKER => (state, AfterPoll::End),
                (false, _) => (released, AfterPoll::Sleep),
            }
        })
    }

    /// False if the caller must queue another step, and call this again.
    #[inline]
    pub(super) fn finish_yield(&self) -> bool {
        self.update(|state| match state & YIELDED_AGAIN {
            0 => (state & !YIELDING, true),
            _ => (state & !YIELDED_AGAIN, false),
        })
    }
}

#[inline]
fn is_suspended(state: usize) -> bool {
    state & (RUNNING | WOKEN) == 0
}
