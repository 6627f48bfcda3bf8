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
use std::sync::{Arc, Weak};

use shiftwork_scheduler::internal::sync::{AtomicBool, AtomicUsize, MODEL, Ordering, fence};
use shiftwork_scheduler::{FifoQueue, Handle};

use crate::host::Host;
use crate::{Executor, Outcome, Reason, Refused, Task, Wait};

/// The most tasks in one turn.
const TURN: usize = if MODEL { 1 } else { 64 };

type Tasks = Handle<FifoQueue<Task>>;

#[derive(Clone)]
pub(super) struct Turns(Arc<Inner>);

struct Inner {
    tasks: Tasks,
    /// The owner holds the host, and so does a turn, which may outlast the owner.
    host: Weak<dyn Executor>,
    taken: AtomicBool,
    /// The turns asked for whose submit has not returned.
    starting: AtomicUsize,
}

impl Turns {
    pub(super) fn new(tasks: Tasks, host: Weak<dyn Executor>) -> Self {
        let (taken, starting) = (AtomicBool::new(false), AtomicUsize::new(0));
        Self(Arc::new(Inner { tasks, host, taken, starting }))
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
    fn start(&self, host: Option<&Host>) {
        // AcqRel, here and below: whoever submits a turn has seen the end of the one before it.
        if self.0.starting.fetch_add(1, Ordering::AcqRel) > 0 {
            return;
        }
        let host = host.cloned().or_else(|| self.0.host.upgrade());
        loop {
            match &host {
                Some(host) => self.hand_over(self.turn(Some(Arc::clone(host))), &**host),
                None => drop(self.turn(None).discard(Reason::Closed)),
            }
            if self.0.starting.fetch_sub(1, Ordering::AcqRel) == 1 {
                return;
            }
        }
    }

    fn turn(&self, host: Option<Host>) -> Task {
        let (tasks, turns) = (self.0.tasks.clone(), self.clone());
        Task::without_span(move || _ = tasks.run_queued(Some(0), TURN)).on_finish(move |outcome| {
            if let Outcome::Discarded(reason) = outcome {
                turns.discard_queued(*reason);
            }
            turns.end(host.as_ref());
        })
    }

    fn end(&self, host: Option<&Host>) {
        self.0.taken.store(false, Ordering::Release);
        fence(Ordering::SeqCst);
        if !self.queue().is_empty() && self.try_take() {
            self.start(host);
        }
    }
}

impl Executor for Turns {
    #[inline]
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.0.tasks.submit(task, wait)?;
        fence(Ordering::SeqCst);
        if self.try_take() {
            self.start(None);
        }
        Ok(())
    }

    fn needs_this_thread(&self) -> bool {
        self.0.tasks.needs_this_thread()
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
