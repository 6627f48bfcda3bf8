//! How a serial executor borrows a thread.
//!
//! At most one *turn* exists at a time, queued on the host or running, and `taken` says whether one
//! does.
//!
//! | a submitter | a turn that ends |
//! |---|---|
//! | queues its task | clears `taken` |
//! | fence | fence |
//! | starts a turn if it can set `taken` | starts a turn if a task is queued and it can set `taken` |
//!
//! One of the two fences comes first, so a queued task is never left without a turn. A turn that
//! the host refuses or drops discards the queue and then ends in the same way.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Poll, Waker};

use shiftwork_scheduler::internal::sync::{AtomicBool, AtomicUsize, MODEL, Ordering, fence};
use shiftwork_scheduler::{FifoQueue, Handle};

use crate::{Cause, Executor, Outcome, Refused, Submission, Task, Wait};

/// The most tasks in one turn.
const TURN: usize = if MODEL { 1 } else { 64 };

type Tasks = Handle<FifoQueue<Task>>;

#[derive(Clone)]
pub(super) struct Turns(Arc<Inner>);

struct Inner {
    tasks: Tasks,
    taken: AtomicBool,
    /// The turns asked for whose submit has not returned.
    starting: AtomicUsize,
}

impl Turns {
    pub(super) fn new(tasks: Tasks) -> Self {
        let (taken, starting) = (AtomicBool::new(false), AtomicUsize::new(0));
        Self(Arc::new(Inner { tasks, taken, starting }))
    }

    #[inline]
    fn try_take(&self) -> bool {
        let taken = &self.0.taken;
        // Acquire: pairs with the release in `end`, so each turn sees all that the last one did.
        !taken.load(Ordering::Relaxed)
            && taken.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// Submits a turn; the caller has set `taken`. A host may run or drop a turn inside its submit.
    /// The next is then left to the loop that is here already, so that the stack does not grow.
    #[inline(never)]
    fn start(&self) {
        // AcqRel, here and below: whoever submits a turn has seen the end of the one before it.
        if self.0.starting.fetch_add(1, Ordering::AcqRel) > 0 {
            return;
        }
        let host = self.host();
        loop {
            self.submit_to_host(self.turn(host.clone()));
            if self.0.starting.fetch_sub(1, Ordering::AcqRel) == 1 {
                return;
            }
        }
    }

    /// A turn may outlast the owner, so it keeps the host alive for the next.
    fn turn(&self, host: Option<Arc<dyn Executor>>) -> Task {
        let (tasks, turns) = (self.0.tasks.clone(), self.clone());
        Task::without_span(move || _ = tasks.run_queued(TURN)).on_finish(move |outcome| {
            if let Outcome::Discarded(reason) = outcome {
                turns.discard_queued(*reason);
            }
            turns.end();
            drop(host);
        })
    }

    fn end(&self) {
        self.0.taken.store(false, Ordering::Release);
        fence(Ordering::SeqCst);
        if !self.queue().is_empty() && self.try_take() {
            self.start();
        }
    }

    /// Follows the queueing of a task.
    #[inline]
    fn ensure_turn(&self) {
        fence(Ordering::SeqCst);
        if self.try_take() {
            self.start();
        }
    }
}

impl Executor for Turns {
    #[inline]
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.0.tasks.submit(task, wait).map(|()| self.ensure_turn())
    }

    fn resubmit(&self, task: Task, cause: Cause) -> Result<(), Refused<Task>> {
        self.0.tasks.resubmit(task, cause).map(|()| self.ensure_turn())
    }

    fn poll_submit<'a>(
        &'a self,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        self.0.tasks.poll_submit(submission, waker).map_ok(|()| self.ensure_turn())
    }

    fn needs_this_thread(&self) -> bool {
        self.0.tasks.needs_this_thread()
    }

    fn is_blocked_by_caller(&self) -> bool {
        self.0.tasks.is_blocked_by_caller()
    }

    fn is_terminated(&self) -> bool {
        self.0.tasks.is_terminated()
    }
}

impl Deref for Turns {
    type Target = Tasks;

    #[inline]
    fn deref(&self) -> &Tasks {
        &self.0.tasks
    }
}

impl fmt::Debug for Turns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.tasks.fmt(f)
    }
}
