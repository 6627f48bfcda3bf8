//! The join cell: one allocation for a task's closure and then its result.
//!
//! | stage | left by | for |
//! |---|---|---|
//! | pending | the first to *claim* the closure: a worker, a discard, a cancel, or a joiner that helps | claimed |
//! | claimed | the claimant, once it has run or dropped the closure | done |
//! | done | the handle, as it takes the result | taken |
//!
//! While its stub lies in an executor's queue, the cell is *attached* to that executor. Whoever
//! ends the attachment takes the task off the executor's books: the worker that pops the stub, or
//! else the claimant. In the second case the stub is a *husk*, which nobody counts again.
//!
//! The lock is held only to move values. Closures, layers and wakers are used after it is released.

use std::mem;
use std::sync::{Arc, Weak};
use std::task::Waker;

use shiftwork_sync_queue::internal::sync::{AtomicBool, Mutex, Ordering};

use crate::context;
use crate::task::layer::{Layer, Nested, through};
use crate::task::panic::{catch, contain};
use crate::{JoinError, Outcome, Reason, Ticket};

/// An executor, as the tasks in its queue see it.
pub(crate) trait Owner: Send + Sync {
    /// Takes a husk out of the queue.
    fn remove(&self, ticket: Ticket);
    /// Counts a queued task as ended, and frees its room.
    fn write_off(&self, outcome: &Outcome);
    /// What the calling thread should do about a queued task that it wants to join.
    fn advise(&self) -> Advice;
    /// Runs and counts a queued task on the calling worker.
    fn help(&self, run: &mut dyn FnMut() -> Outcome);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Advice {
    Wait,
    Help,
    Deadlock,
}

/// A cell, as its task sees it.
pub(crate) trait Claim: Send + Sync {
    /// `None` if the closure had been claimed.
    fn run(&self) -> Option<Outcome>;
    fn discard(&self, reason: Reason) -> Option<Outcome>;
    fn wrap(&self, layer: Box<dyn Layer>);
    /// False if the task has been cancelled, and so was not attached.
    fn attach(&self, owner: Weak<dyn Owner>) -> bool;
    /// False if the stub is a husk.
    fn detach(&self) -> bool;
    /// Notes where `owner` has queued the stub. False if that may be a husk by now.
    fn file(&self, owner: *const dyn Owner, ticket: Ticket) -> bool;
    fn is_husk(&self) -> bool;
}

/// A cell, as its handle sees it.
pub(crate) trait Join<T>: Send + Sync {
    fn flags(&self) -> &Flags;
    /// Takes the result if there is one, and otherwise leaves `waker` to be woken by it.
    fn poll(&self, waker: Option<&Waker>) -> Option<Result<T, JoinError>>;
    fn cancel(&self) -> bool;
    /// Runs the task here and now if its executor says so, and gives the executor's advice.
    fn help(&self) -> Advice;
}

/// What can be read without the lock.
#[derive(Default)]
pub(crate) struct Flags {
    /// Released after the result is stored.
    pub(crate) done: AtomicBool,
    /// Relaxed: a request that carries no data.
    pub(crate) cancelled: AtomicBool,
    /// Relaxed: only the handle touches it.
    pub(crate) cancel_on_drop: AtomicBool,
}

pub(crate) struct Cell<F, T> {
    flags: Flags,
    inner: Mutex<Inner<F, T>>,
}

struct Inner<F, T> {
    stage: Stage<F, T>,
    /// The latest executor, kept past the attachment. Dropping it with the cell, as a rule on the
    /// thread that spawned the task, keeps the workers off its reference count.
    owner: Option<Weak<dyn Owner>>,
    link: Link,
    extras: Option<Box<Extras>>,
}

enum Stage<F, T> {
    Pending(F),
    Claimed,
    Done(Result<T, JoinError>),
    Taken,
}

#[derive(Clone, Copy)]
enum Link {
    Loose,
    Attached,
    Filed(Ticket),
    Husk,
}

/// What few tasks have.
#[derive(Default)]
struct Extras {
    waker: Option<Waker>,
    layer: Option<Box<dyn Layer>>,
}

/// The right and the duty to end a task.
struct Claimed<F> {
    work: F,
    layer: Option<Box<dyn Layer>>,
    /// The executor on whose books the task still is.
    owner: Option<Arc<dyn Owner>>,
    ticket: Option<Ticket>,
}

impl<F, T> Inner<F, T> {
    fn is_attached(&self) -> bool {
        matches!(self.link, Link::Attached | Link::Filed(_))
    }

    fn is_attached_to(&self, owner: *const dyn Owner) -> bool {
        self.is_attached()
            && self.owner.as_ref().is_some_and(|o| std::ptr::addr_eq(o.as_ptr(), owner))
    }

    fn owner(&self) -> Option<Arc<dyn Owner>> {
        self.owner.as_ref().filter(|_| self.is_attached())?.upgrade()
    }

    #[inline]
    fn claim(&mut self) -> Option<Claimed<F>> {
        let work = match mem::replace(&mut self.stage, Stage::Claimed) {
            Stage::Pending(work) => work,
            later => {
                self.stage = later;
                return None;
            }
        };
        let owner = self.owner();
        let ticket = if let Link::Filed(ticket) = self.link { Some(ticket) } else { None };
        // If the worker that queued it has gone, whoever takes the stub out still has to count it.
        if owner.is_some() {
            self.link = Link::Husk;
        }
        let layer = self.extras.as_mut().and_then(|extras| extras.layer.take());
        Some(Claimed { work, layer, owner, ticket })
    }
}

impl<F: FnOnce() -> T, T> Cell<F, T> {
    #[inline]
    pub(crate) fn new(work: F) -> Self {
        let inner =
            Inner { stage: Stage::Pending(work), owner: None, link: Link::Loose, extras: None };
        Self { flags: Flags::default(), inner: Mutex::new(inner) }
    }

    #[inline]
    fn start(&self, work: F, layer: Option<Box<dyn Layer>>) -> Outcome {
        self.end(layer, || {
            context::with_cancel_flag(&self.flags.cancelled, || catch(work))
                .map_err(JoinError::Panicked)
        })
    }

    /// Ends a task that has not run. Its room is freed before any destructor can ask for it.
    fn abandon(&self, claimed: Claimed<F>, error: JoinError) -> Outcome {
        if let Some(owner) = claimed.owner {
            if let Some(ticket) = claimed.ticket {
                contain(|| owner.remove(ticket));
            }
            owner.write_off(&outcome_of(Some(&error)));
        }
        self.end(claimed.layer, || {
            contain(|| drop(claimed.work));
            Err(error)
        })
    }

    #[inline]
    fn end(
        &self,
        mut layer: Option<Box<dyn Layer>>,
        end: impl FnOnce() -> Result<T, JoinError>,
    ) -> Outcome {
        let mut result = None;
        let end = || outcome_of(result.insert(end()).as_ref().err());
        let outcome = match &mut layer {
            None => end(),
            Some(layer) => through(&mut **layer, end),
        };
        let mut inner = self.inner.lock();
        inner.stage = Stage::Done(result.expect("a layer ends its task"));
        let waker = inner.extras.as_mut().and_then(|extras| extras.waker.take());
        // Release: pairs with the acquire in `JoinHandle::is_finished`.
        self.flags.done.store(true, Ordering::Release);
        drop(inner);
        if let Some(waker) = waker {
            contain(|| waker.wake());
        }
        outcome
    }
}

#[inline]
fn outcome_of(error: Option<&JoinError>) -> Outcome {
    match error {
        None => Outcome::Completed,
        Some(JoinError::Panicked(panic)) => Outcome::Panicked(panic.clone()),
        Some(JoinError::Discarded(reason)) => Outcome::Discarded(*reason),
        Some(_) => Outcome::Cancelled,
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Claim for Cell<F, T> {
    fn run(&self) -> Option<Outcome> {
        let Claimed { work, layer, owner, .. } = self.inner.lock().claim()?;
        let outcome = self.start(work, layer);
        // Still attached only if somebody took it out of a shared queue behind the executor's back.
        if let Some(owner) = owner {
            owner.write_off(&outcome);
        }
        Some(outcome)
    }

    fn discard(&self, reason: Reason) -> Option<Outcome> {
        let claimed = self.inner.lock().claim()?;
        // The caller holds the stub, so there is none to remove.
        Some(self.abandon(Claimed { ticket: None, ..claimed }, JoinError::Discarded(reason)))
    }

    fn wrap(&self, mut outer: Box<dyn Layer>) {
        let mut inner = self.inner.lock();
        if matches!(inner.stage, Stage::Pending(_)) {
            let slot = &mut inner.extras.get_or_insert_default().layer;
            *slot = Some(match slot.take() {
                None => outer,
                Some(inner) => Box::new(Nested { inner, outer }),
            });
        } else {
            drop(inner);
            through(&mut *outer, || Outcome::Cancelled);
        }
    }

    fn attach(&self, owner: Weak<dyn Owner>) -> bool {
        let mut inner = self.inner.lock();
        let pending = matches!(inner.stage, Stage::Pending(_));
        if pending {
            (inner.owner, inner.link) = (Some(owner), Link::Attached);
        }
        pending
    }

    fn detach(&self) -> bool {
        let mut inner = self.inner.lock();
        let husk = matches!(inner.link, Link::Husk);
        if !husk {
            inner.link = Link::Loose;
        }
        !husk
    }

    fn file(&self, owner: *const dyn Owner, ticket: Ticket) -> bool {
        let mut inner = self.inner.lock();
        if inner.is_attached_to(owner) {
            inner.link = Link::Filed(ticket);
        }
        !matches!(inner.link, Link::Husk)
    }

    fn is_husk(&self) -> bool {
        matches!(self.inner.lock().link, Link::Husk)
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Join<T> for Cell<F, T> {
    fn flags(&self) -> &Flags {
        &self.flags
    }

    fn poll(&self, waker: Option<&Waker>) -> Option<Result<T, JoinError>> {
        // Declared before the guard, so whichever waker is left over is dropped after unlocking.
        let mut waker = waker.cloned();
        let mut inner = self.inner.lock();
        match mem::replace(&mut inner.stage, Stage::Taken) {
            Stage::Done(result) => return Some(result),
            Stage::Taken => panic!("a `JoinHandle` was used after it gave its result"),
            earlier => inner.stage = earlier,
        }
        if waker.is_some() {
            mem::swap(&mut inner.extras.get_or_insert_default().waker, &mut waker);
        }
        None
    }

    fn cancel(&self) -> bool {
        self.flags.cancelled.store(true, Ordering::Relaxed);
        let claimed = self.inner.lock().claim();
        claimed.map(|claimed| self.abandon(claimed, JoinError::Cancelled)).is_some()
    }

    fn help(&self) -> Advice {
        let Some(owner) = self.inner.lock().owner() else { return Advice::Wait };
        let advice = owner.advise();
        if advice == Advice::Help {
            let mut inner = self.inner.lock();
            let mut claimed =
                inner.is_attached_to(&raw const *owner).then(|| inner.claim()).flatten();
            drop(inner);
            if claimed.is_some() {
                owner.help(&mut || {
                    let Claimed { work, layer, .. } = claimed.take().expect("a task runs once");
                    self.start(work, layer)
                });
            }
        }
        advice
    }
}
