//! What a join cell knows of its executor, and of whoever waits for it.

use std::ptr;
use std::sync::{Arc, Weak};
use std::task::Waker;

use super::future::Abort;
use super::home::{HomeRef, Stay, Terms};
use super::owner::Owner;
use crate::Ticket;
use crate::layer::Layer;

/// What a cell keeps behind its lock.
#[derive(Default)]
pub(crate) struct Links {
    /// The latest executor, kept past the attachment. Dropping it with the cell, as a rule on the
    /// thread that spawned the task, keeps the workers off its reference count.
    pub(super) owner: Option<Weak<dyn Owner>>,
    pub(super) place: Place,
    pub(super) extras: Option<Box<Extras>>,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Place {
    /// No executor of ours answers for it.
    #[default]
    Loose,
    /// In the owner's queue.
    Attached,
    /// The same, under this ticket.
    Ticketed(Ticket),
    /// On its way from the owner to that executor's host.
    Forwarded,
    /// Counted by the owner as discarded, and about to be so. It is too late for a cancel.
    Discarding,
    /// Still in the owner's queue, but ended and counted.
    Tombstone,
}

/// What few tasks have.
#[derive(Default)]
pub(super) struct Extras {
    pub(super) waker: Option<Waker>,
    pub(super) layer: Option<Box<dyn Layer>>,
    /// The ticket of a queued task that holds this one, and will submit it.
    pub(super) carrier: Option<Ticket>,
}

/// What the cell of a future keeps behind its lock as well.
#[derive(Default)]
pub(super) struct FutureLinks {
    pub(super) home: Option<HomeRef>,
    pub(super) stay: Stay,
    pub(super) terms: Option<Box<Terms>>,
    /// In place of the one in [`Extras`], since futures are often awaited.
    pub(super) waker: Option<Waker>,
    /// The first reason that was given to end it.
    pub(super) abort: Option<Abort>,
    /// Whether its home and its layers have been taken out.
    pub(super) is_ending: bool,
}

impl Links {
    #[inline]
    pub(super) fn take_layer(&mut self) -> Option<Box<dyn Layer>> {
        self.extras.as_mut()?.layer.take()
    }

    #[inline]
    pub(super) fn is_attached(&self) -> bool {
        matches!(self.place, Place::Attached | Place::Ticketed(_))
    }

    pub(super) fn is_attached_to(&self, owner: *const dyn Owner) -> bool {
        self.is_attached() && self.owner.as_ref().is_some_and(|o| ptr::addr_eq(o.as_ptr(), owner))
    }

    #[inline]
    pub(super) fn owner(&self) -> Option<Arc<dyn Owner>> {
        self.owner.as_ref().filter(|_| self.is_attached())?.upgrade()
    }
}
