//! The line in which fibers wait for a channel, a condition, a mutex or a socket.
//!
//! What a waiter is given, it is given directly, so a newcomer cannot take it first. The line is a
//! doubly linked list of places on the waiters' own stacks: waiting allocates nothing, and a fiber
//! that times out or is cancelled leaves from the middle in constant time.
//!
//! Every link points at a live place. A place is linked only within `wait_with`, does not move
//! there, and unlinks itself as it is dropped; and a fiber's stack is never freed before its
//! frames have ended. No user code runs while links are being changed.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;
use std::time::Instant;

use crate::context::Context;
use crate::error::WaitError;
use crate::fiber::{Fiber, Woken};
use crate::state::WaitingFor;

type Link<T> = Cell<Option<NonNull<Place<T>>>>;

/// Fibers in order of arrival, each holding out a `T`.
pub(crate) struct WaitList<T = ()> {
    first: Link<T>,
    last: Link<T>,
}

struct Place<T> {
    fiber: NonNull<Fiber>,
    offer: Cell<Option<T>>,
    linked: Cell<bool>,
    ahead: Link<T>,
    behind: Link<T>,
}

impl<T> WaitList<T> {
    pub(crate) const fn new() -> Self {
        Self { first: Cell::new(None), last: Cell::new(None) }
    }

    /// Waits in line, and gives `offer` back unless it was taken by [`serve`](Self::serve).
    #[inline(always)]
    pub(crate) fn wait_with(
        &self,
        cx: &Context<'_>,
        what: WaitingFor,
        deadline: Option<Instant>,
        offer: T,
    ) -> (Result<Woken, WaitError>, Option<T>) {
        let place = Place {
            fiber: NonNull::from(&cx.fiber),
            offer: Cell::new(Some(offer)),
            linked: Cell::new(true),
            ahead: self.last.clone(),
            behind: Cell::new(None),
        };
        let _leave = Leave { list: self, place: &place };
        self.link_to(&place).set(Some(NonNull::from(&place)));
        self.last.set(Some(NonNull::from(&place)));
        (cx.suspend(what, deadline), place.offer.take())
    }

    /// Wakes the first fiber that still waits, and takes its offer.
    #[inline(always)]
    pub(crate) fn serve(&self) -> Option<T> {
        self.wake_first(Woken::Served)?.offer.take()
    }

    /// Wakes every fiber, in order, to look again.
    pub(crate) fn rouse_all(&self) {
        while self.wake_first(Woken::Roused).is_some() {}
    }

    /// Passes over fibers that have timed out or been cancelled, but have not yet run. The place
    /// that it returns lasts until the caller's next switch.
    #[inline(always)]
    fn wake_first(&self, how: Woken) -> Option<&Place<T>> {
        loop {
            let place = follow(&self.first)?;
            self.unlink(place);
            // SAFETY: the fiber's context outlives the call that made the place.
            if unsafe { place.fiber.as_ref() }.end_wait(Ok(how)) {
                return Some(place);
            }
        }
    }

    #[inline(always)]
    fn unlink(&self, place: &Place<T>) {
        place.linked.set(false);
        self.link_to(place).set(place.behind.get());
        follow(&place.behind).map_or(&self.last, |behind| &behind.ahead).set(place.ahead.get());
    }

    /// The link that leads to `place` from the front.
    #[inline(always)]
    fn link_to<'a>(&'a self, place: &'a Place<T>) -> &'a Link<T> {
        follow(&place.ahead).map_or(&self.first, |ahead| &ahead.behind)
    }
}

impl WaitList {
    /// Waits in line. A fiber that is served but cancelled before it runs calls `pass_on`, which
    /// offers what it was given to someone else and returns whether that succeeded. If not, the
    /// wait succeeds in spite of the cancel: the giver has been told that the hand-off took place.
    #[inline(always)]
    pub(crate) fn wait(
        &self,
        cx: &Context<'_>,
        what: WaitingFor,
        deadline: Option<Instant>,
        pass_on: impl FnOnce() -> bool,
    ) -> Result<Woken, WaitError> {
        let woken = self.wait_with(cx, what, deadline, ()).0?;
        if cx.fiber.is_cancelled() && (woken == Woken::Roused || pass_on()) {
            return Err(WaitError::Cancelled);
        }
        Ok(woken)
    }
}

/// `link` belongs to a list, or to a place that is in one or just leaving it.
/// The result must not be kept across a switch.
#[inline(always)]
fn follow<T>(link: &Link<T>) -> Option<&Place<T>> {
    // SAFETY: see the top of this file.
    link.get().map(|place| unsafe { place.as_ref() })
}

/// Takes a place out of its list before the place is gone.
struct Leave<'a, T> {
    list: &'a WaitList<T>,
    place: &'a Place<T>,
}

impl<T> Drop for Leave<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.place.linked.get() {
            self.list.unlink(self.place);
        }
    }
}
