//! What the task, its handle and its executor do with a join cell.
//!
//! The first to *claim* the closure ends the task: a worker, a discard, a cancel, or a joiner that
//! helps.
//!
//! While its stub lies in an executor's queue, the cell is *attached* to that executor. Whoever
//! ends the attachment takes the task off the executor's books: the worker that pops the stub, or
//! else the claimant. In the second case the stub is a *tombstone*, which nobody counts again.
//!
//! Closures, layers and wakers are used only after the cell's lock is released.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::{mem, ptr};

use shiftwork_sync_queue::internal::sync::Ordering;

use super::raw::{Cell, Locked, Right};
use super::{Advice, Owner};
use crate::task::layer::{Layer, Nested, through};
use crate::task::panic::ignore_panic;
use crate::{JoinError, Outcome, Reason, Ticket};

/// What a cell keeps behind its lock.
#[derive(Default)]
pub(crate) struct Links {
    /// The latest executor, kept past the attachment. Dropping it with the cell, as a rule on the
    /// thread that spawned the task, keeps the workers off its reference count.
    owner: Option<Weak<dyn Owner>>,
    place: Place,
    extras: Option<Box<Extras>>,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Loose,
    Attached,
    Filed(Ticket),
    Tombstone,
}

/// What few tasks have.
#[derive(Default)]
struct Extras {
    waker: Option<Waker>,
    layer: Option<Box<dyn Layer>>,
}

impl Links {
    #[inline]
    fn is_attached(&self) -> bool {
        matches!(self.place, Place::Attached | Place::Filed(_))
    }

    fn is_attached_to(&self, owner: *const dyn Owner) -> bool {
        self.is_attached() && self.owner.as_ref().is_some_and(|o| ptr::addr_eq(o.as_ptr(), owner))
    }

    #[inline]
    fn owner(&self) -> Option<Arc<dyn Owner>> {
        self.owner.as_ref().filter(|_| self.is_attached())?.upgrade()
    }
}

struct Claim<'a> {
    right: Right<'a>,
    layer: Option<Box<dyn Layer>>,
    /// The executor on whose books the task still is.
    owner: Option<Arc<dyn Owner>>,
    ticket: Option<Ticket>,
}

impl<'a> Claim<'a> {
    #[inline]
    fn new(mut links: Locked<'a>) -> Option<Self> {
        let right = links.claim()?;
        let owner = links.owner();
        let ticket = if let Place::Filed(ticket) = links.place { Some(ticket) } else { None };
        // If the worker that queued it has gone, whoever takes the stub out still has to count it.
        if owner.is_some() {
            links.place = Place::Tombstone;
        }
        let layer = links.extras.as_mut().and_then(|extras| extras.layer.take());
        Some(Self { right, layer, owner, ticket })
    }

    /// Runs the task, or ends it with `error`.
    #[inline]
    fn end(self, error: Option<JoinError>) -> Outcome {
        let mut layer = self.layer;
        let (outcome, mut links) = self.right.end(error, layer.as_deref_mut());
        let waker = links.extras.as_mut().and_then(|extras| extras.waker.take());
        drop(links);
        if let Some(waker) = waker {
            ignore_panic(|| waker.wake());
        }
        outcome
    }

    /// Ends a task that has not run. Its room is freed before any destructor can ask for it.
    fn abandon(mut self, error: JoinError) -> Outcome {
        if let Some(owner) = self.owner.take() {
            if let Some(ticket) = self.ticket {
                ignore_panic(|| owner.remove(ticket));
            }
            owner.write_off(&error.outcome());
        }
        self.end(Some(error))
    }
}

/// The task's side.
impl Cell {
    /// `None` if the closure had been claimed.
    #[inline]
    pub(super) fn run(&self) -> Option<Outcome> {
        let mut claim = Claim::new(self.lock())?;
        // Still attached only if somebody took it out of a shared queue behind the executor's back.
        let owner = claim.owner.take();
        let outcome = claim.end(None);
        if let Some(owner) = owner {
            owner.write_off(&outcome);
        }
        Some(outcome)
    }

    pub(super) fn discard(&self, reason: Reason) -> Option<Outcome> {
        // The caller holds the stub, so there is none to remove.
        Some(
            Claim { ticket: None, ..Claim::new(self.lock())? }
                .abandon(JoinError::Discarded(reason)),
        )
    }

    pub(crate) fn wrap(&self, mut outer: Box<dyn Layer>) {
        let mut links = self.lock();
        if links.is_pending() {
            let slot = &mut links.extras.get_or_insert_default().layer;
            *slot = Some(match slot.take() {
                None => outer,
                Some(inner) => Box::new(Nested { inner, outer }),
            });
        } else {
            drop(links);
            through(&mut *outer, || Outcome::Cancelled);
        }
    }
}

/// The executor's side.
impl Cell {
    /// False if the task has been cancelled, and so was not attached.
    #[inline]
    pub(crate) fn attach(&self, owner: Weak<dyn Owner>) -> bool {
        let mut links = self.lock();
        if !links.is_pending() {
            return false;
        }
        (links.owner, links.place) = (Some(owner), Place::Attached);
        true
    }

    /// False if the stub is a tombstone.
    #[inline]
    pub(crate) fn detach(&self) -> bool {
        let mut links = self.lock();
        if matches!(links.place, Place::Tombstone) {
            return false;
        }
        links.place = Place::Loose;
        true
    }

    /// Notes where `owner` has queued the stub. False if that is a tombstone by now.
    pub(crate) fn file(&self, owner: *const dyn Owner, ticket: Ticket) -> bool {
        let mut links = self.lock();
        if links.is_attached_to(owner) {
            links.place = Place::Filed(ticket);
        }
        !matches!(links.place, Place::Tombstone)
    }

    pub(crate) fn is_tombstone(&self) -> bool {
        matches!(self.lock().place, Place::Tombstone)
    }
}

/// The handle's side.
impl Cell {
    /// Leaves `waker` to be woken when the task ends, unless it has.
    pub(super) fn listen(&self, waker: &Waker) {
        // Declared before the guard, so whichever waker is left over is dropped after unlocking.
        let mut waker = Some(waker.clone());
        let mut links = self.lock();
        if !self.is_done() {
            mem::swap(&mut links.extras.get_or_insert_default().waker, &mut waker);
        }
    }

    pub(super) fn cancel(&self) -> bool {
        self.cancelled.store(true, Ordering::Relaxed);
        Claim::new(self.lock()).map(|claim| claim.abandon(JoinError::Cancelled)).is_some()
    }

    /// Runs the task here and now if its executor says so, and gives the executor's advice.
    pub(super) fn help(&self) -> Advice {
        let Some(owner) = self.lock().owner() else { return Advice::Wait };
        let advice = owner.advise();
        if advice == Advice::Help {
            let links = Some(self.lock()).filter(|links| links.is_attached_to(&raw const *owner));
            let mut claim = links.and_then(Claim::new);
            if claim.is_some() {
                owner.help(&mut || claim.take().expect("a task runs once").end(None));
            }
        }
        advice
    }
}
