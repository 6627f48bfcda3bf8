//! The queue in which fibers wait for a channel, a condition or a mutex.
//!
//! An item, a lock or a notification is handed directly to the oldest waiter, so a newcomer cannot
//! take it first. The queue is an intrusive, doubly linked list of nodes on the waiters' own
//! stacks: waiting allocates nothing, and a fiber that times out or is cancelled leaves from the
//! middle in constant time. With the same list in a `Slab`, in safe code, `fiber-channel` takes 26%
//! longer.
//!
//! Every link points at a live node. A node is linked only within `wait_with`, does not move
//! there, and is unlinked before it is dropped; and a fiber's stack is never freed before its
//! frames have ended. No user code runs while links are being changed.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr::NonNull;
use std::time::Instant;

use crate::context::Context;
use crate::error::WaitError;
use crate::fiber::{Fiber, WakeReason};
use crate::state::WaitingFor;

type Link<T> = Cell<Option<NonNull<Node<T>>>>;

/// Fibers in order of arrival, each with a `T` for whoever wakes it.
pub(crate) struct WaitList<T = ()> {
    head: Link<T>,
    tail: Link<T>,
}

struct Node<T> {
    fiber: NonNull<Fiber>,
    item: Cell<Option<T>>,
    linked: Cell<bool>,
    prev: Link<T>,
    next: Link<T>,
}

impl<T> WaitList<T> {
    pub(crate) const fn new() -> Self {
        Self { head: Cell::new(None), tail: Cell::new(None) }
    }

    /// Suspends the calling fiber in the queue, and returns `item` unless it was taken by
    /// [`wake_one`](Self::wake_one).
    #[inline(always)]
    pub(crate) fn wait_with(
        &self,
        cx: &Context<'_>,
        what: WaitingFor,
        deadline: Option<Instant>,
        item: T,
    ) -> (Result<WakeReason, WaitError>, Option<T>) {
        let node = Node {
            fiber: NonNull::from(&cx.fiber),
            item: Cell::new(Some(item)),
            linked: Cell::new(true),
            prev: self.tail.clone(),
            next: Cell::new(None),
        };
        let _unlink = UnlinkOnDrop { list: self, node: &node };
        self.link_to(&node).set(Some(NonNull::from(&node)));
        self.tail.set(Some(NonNull::from(&node)));
        (cx.suspend(what, deadline), node.item.take())
    }

    /// Wakes the first fiber that still waits, and takes its item.
    #[inline(always)]
    pub(crate) fn wake_one(&self) -> Option<T> {
        self.wake_first(WakeReason::HandOff)?.item.take()
    }

    /// Wakes every fiber, in order, with no hand-off.
    pub(crate) fn wake_all(&self) {
        while self.wake_first(WakeReason::Notified).is_some() {}
    }

    /// Skips fibers that have timed out or been cancelled, but have not yet run. The node
    /// that it returns lasts until the caller's next switch.
    #[inline(always)]
    fn wake_first(&self, reason: WakeReason) -> Option<&Node<T>> {
        loop {
            let node = follow(&self.head)?;
            self.unlink(node);
            // SAFETY: the fiber's context outlives the call that made the node.
            if unsafe { node.fiber.as_ref() }.end_wait(Ok(reason)) {
                return Some(node);
            }
        }
    }

    #[inline(always)]
    fn unlink(&self, node: &Node<T>) {
        node.linked.set(false);
        self.link_to(node).set(node.next.get());
        follow(&node.next).map_or(&self.tail, |next| &next.prev).set(node.prev.get());
    }

    /// Returns the link that leads to `node` from the front.
    #[inline(always)]
    fn link_to<'a>(&'a self, node: &'a Node<T>) -> &'a Link<T> {
        follow(&node.prev).map_or(&self.head, |prev| &prev.next)
    }
}

impl WaitList {
    /// Suspends the calling fiber in the queue.
    ///
    /// A fiber that gets a hand-off but is cancelled before it runs calls `pass_on`, which offers
    /// what it was given to someone else and returns whether that succeeded. If not, the wait
    /// succeeds in spite of the cancel: the giver has been told that the hand-off took place.
    #[inline(always)]
    pub(crate) fn wait(
        &self,
        cx: &Context<'_>,
        what: WaitingFor,
        deadline: Option<Instant>,
        pass_on: impl FnOnce() -> bool,
    ) -> Result<WakeReason, WaitError> {
        let woken = self.wait_with(cx, what, deadline, ()).0?;
        if cx.fiber.is_cancelled() && (woken == WakeReason::Notified || pass_on()) {
            return Err(WaitError::Cancelled);
        }
        Ok(woken)
    }
}

/// `link` belongs to a list, or to a node that is in one or just leaving it.
/// The result must not be kept across a switch.
#[inline(always)]
fn follow<T>(link: &Link<T>) -> Option<&Node<T>> {
    // SAFETY: see the top of this file.
    link.get().map(|node| unsafe { node.as_ref() })
}

/// Unlinks a node before it goes out of scope.
struct UnlinkOnDrop<'a, T> {
    list: &'a WaitList<T>,
    node: &'a Node<T>,
}

impl<T> Drop for UnlinkOnDrop<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.node.linked.get() {
            self.list.unlink(self.node);
        }
    }
}
