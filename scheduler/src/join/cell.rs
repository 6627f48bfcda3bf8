//! What the task, its handle and its executor do with a join cell.
//!
//! The first to *claim* the closure ends the task: a worker, a discard, a cancel, or a joiner that
//! helps.
//!
//! While its stub lies in an executor's queue, the cell is *attached* to that executor. Whoever
//! ends the attachment counts the task as having left the queue: the worker that pops the stub, or
//! else the claimant. In the second case the stub is a *tombstone*, which nobody counts again.
//!
//! Closures, layers and wakers are used only after the cell's lock is released.

use std::mem;
use std::sync::{Arc, Weak};
use std::task::Waker;

use shiftwork_sync_queue::internal::sync::Ordering;

use super::future::Abort;
use super::links::Place;
use super::owner::{Advice, Owner, StubPlace};
use super::raw::{Cell, Locked, Right};
use crate::layer::{Layer, Nested, through};
use crate::panic::ignore_panic;
use crate::{JoinError, Outcome, Reason, Ticket};

struct Claim<'a> {
    right: Right<'a>,
    layer: Option<Box<dyn Layer>>,
    /// The executor that still counts the task as queued.
    owner: Option<Arc<dyn Owner>>,
    stub: StubPlace,
}

impl<'a> Claim<'a> {
    #[inline]
    fn new(mut links: Locked<'a>) -> Option<Self> {
        let right = links.claim()?;
        let owner = links.owner();
        let ticket = if let Place::Ticketed(ticket) = links.place { Some(ticket) } else { None };
        // If the worker that queued it has gone, whoever takes the stub out still has to count it.
        if owner.is_some() {
            links.place = Place::Tombstone;
        }
        // A future's layers stay until its last poll.
        let layer = if right.future().is_none() { links.take_layer() } else { None };
        Some(Self { right, layer, owner, stub: StubPlace::Queued(ticket) })
    }

    /// Runs the task, or ends it with `error`.
    #[inline]
    fn end(self, error: Option<JoinError>) -> Outcome {
        if let Some(future) = self.right.future() {
            return future.start(self.right, error);
        }
        let mut layer = self.layer;
        let error = error.or_else(|| layer.as_mut()?.veto().map(JoinError::Discarded));
        let (outcome, mut links) = self.right.end(error, layer.as_deref_mut());
        let unread = links.take_unread();
        links.wake_joiner();
        // First, since the result may own an executor whose drop waits for the layers.
        drop(layer);
        ignore_panic(|| drop(unread));
        outcome
    }

    /// Ends a task that has not run. Its room is freed before any destructor can ask for it.
    fn abandon(mut self, error: JoinError) -> Outcome {
        if let Some(owner) = self.owner.take() {
            owner.count_unqueued(&error.outcome(), self.stub);
        }
        self.end(Some(error))
    }
}

impl Locked<'_> {
    /// Unlocks a cell that is done, and wakes whoever waits for it.
    #[inline]
    pub(super) fn wake_joiner(mut self) {
        let waker = match self.future() {
            Some(future) => future.waker.take(),
            None => self.extras.as_mut().and_then(|extras| extras.waker.take()),
        };
        drop(self);
        if let Some(waker) = waker {
            ignore_panic(|| waker.wake());
        }
    }
}

/// The task's side.
impl Cell {
    /// `None` if the closure had been claimed.
    #[inline]
    pub(crate) fn run(&self) -> Option<Outcome> {
        let mut claim = Claim::new(self.lock())?;
        // Still attached only if somebody took it out of a shared queue behind the executor's back.
        let owner = claim.owner.take();
        let outcome = claim.end(None);
        if let Some(owner) = owner {
            owner.count_unqueued(&outcome, StubPlace::Gone);
        }
        Some(outcome)
    }

    /// For the holder of the stub.
    pub(crate) fn discard(&self, mut reason: Reason) -> Option<Outcome> {
        let claim = Claim { stub: StubPlace::Gone, ..Claim::new(self.lock())? };
        if reason == Reason::Dropped {
            reason =
                claim.owner.as_ref().and_then(|owner| owner.discard_reason()).unwrap_or(reason);
        }
        Some(claim.abandon(JoinError::Discarded(reason)))
    }

    pub(crate) fn wrap(&self, mut outer: Box<dyn Layer>) {
        let mut links = self.lock();
        if links.is_pending() {
            let slot = &mut links.extras.get_or_insert_default().layer;
            *slot = Some(Nested::around(slot.take(), outer));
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
        self.move_to(Place::Loose)
    }

    /// As [`detach`](Self::detach), for a task that goes on to the executor's host.
    pub(crate) fn forward(&self) -> bool {
        self.move_to(Place::Forwarded)
    }

    /// As [`detach`](Self::detach), for a task that the caller discards next.
    pub(crate) fn detach_to_discard(&self) -> bool {
        self.move_to(Place::Discarding)
    }

    #[inline]
    fn move_to(&self, place: Place) -> bool {
        let mut links = self.lock();
        let is_live = !matches!(links.place, Place::Tombstone);
        if is_live {
            links.place = place;
        }
        is_live
    }

    /// Ends the task wherever its stub is, unless its end is settled already, and says whether it
    /// did. A future that has started is [aborted](super::FutureCell::abort).
    pub(crate) fn revoke(&self, why: Abort) -> bool {
        let links = Some(self.lock()).filter(|links| !matches!(links.place, Place::Discarding));
        let is_revoked =
            links.and_then(Claim::new).map(|claim| claim.abandon(why.into())).is_some();
        if let Some(future) = self.as_future().filter(|_| !is_revoked) {
            future.abort(why);
        }
        is_revoked
    }

    /// Notes where `owner` has queued the stub. False if that is a tombstone by now.
    pub(crate) fn set_ticket(&self, owner: *const dyn Owner, ticket: Ticket) -> bool {
        let mut links = self.lock();
        if links.is_attached_to(owner) {
            links.place = Place::Ticketed(ticket);
        }
        !matches!(links.place, Place::Tombstone)
    }

    /// Notes the ticket of a queued task that holds this one.
    pub(crate) fn set_carrier(&self, ticket: Option<Ticket>) {
        self.lock().extras.get_or_insert_default().carrier = ticket;
    }

    pub(super) fn ticket(&self) -> Option<Ticket> {
        let links = self.lock();
        match links.place {
            Place::Ticketed(ticket) => Some(ticket),
            Place::Loose if links.is_pending() => links.extras.as_ref()?.carrier,
            _ => None,
        }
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
            match links.future() {
                Some(future) => mem::swap(&mut future.waker, &mut waker),
                None => mem::swap(&mut links.extras.get_or_insert_default().waker, &mut waker),
            }
        }
    }

    pub(super) fn cancel(&self) -> bool {
        self.cancelled.store(true, Ordering::Relaxed);
        self.revoke(Abort::Cancelled)
    }

    /// Calls `sleep`, unless the task's executor knows that it would never return.
    pub(super) fn sleep_unless_stuck(&self, sleep: &mut dyn FnMut()) {
        let owner = self.lock().owner.as_ref().and_then(Weak::upgrade);
        match owner {
            Some(owner) => owner.sleep_unless_stuck(self, sleep),
            None => sleep(),
        }
    }

    /// Runs the task here and now if its executor says so, and gives the executor's advice.
    pub(super) fn help(&self) -> Advice {
        let links = self.lock();
        let is_queued = links.is_attached();
        let is_held = links.is_pending() && (is_queued || matches!(links.place, Place::Forwarded));
        let owner = links.owner.as_ref().filter(|_| is_held).and_then(Weak::upgrade);
        drop(links);
        let Some(owner) = owner else {
            let home = self.as_future().and_then(|future| future.home());
            let is_blocked = home.is_some_and(|home| (*home).as_ref().is_polling_blocked());
            return if is_blocked { Advice::Deadlock } else { Advice::Wait };
        };
        // A joiner could give a future only its first poll.
        let advice = owner.advise(is_queued, self.as_future().is_none());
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
