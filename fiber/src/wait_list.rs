//! The queue in which fibers wait for a channel, a condition, a permit or a group.
//!
//! An item, a lock or a notification is handed directly to the oldest waiter, so a newcomer cannot
//! take it first. The queue is an intrusive, doubly linked list of nodes on the waiters' own
//! stacks: waiting allocates nothing, and a fiber that times out or is cancelled leaves from the
//! middle in constant time. With the same list in a `Slab`, in safe code, `fiber-channel` takes 26%
//! longer.
//!
//! A select waits in several lists at once, so its nodes are on the heap, each in an [`Entry`].
//!
//! Every link points at a live node. A node is linked only within `wait_with` or by an `Entry`,
//! does not move there, and is unlinked before it is dropped; and a fiber's stack is never freed
//! before its frames have ended. No user code runs while links are being changed.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Deref;
use std::ptr::NonNull;
use std::rc::Rc;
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
    fiber: Fiber,
    item: Cell<Option<T>>,
    linked: Cell<bool>,
    prev: Link<T>,
    next: Link<T>,
}

impl<T> Node<T> {
    #[inline(always)]
    fn new(fiber: &Fiber, item: T) -> Self {
        Self {
            fiber: fiber.clone(),
            item: Cell::new(Some(item)),
            linked: Cell::new(false),
            prev: Cell::new(None),
            next: Cell::new(None),
        }
    }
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
        let node = Node::new(&cx.fiber, item);
        let _linked = Linked::new(self, &node);
        (cx.suspend(what, deadline), node.item.take())
    }

    /// Adds `fiber` at the back. It must suspend next, and remove the entry as soon as it resumes:
    /// the list would end any other wait of the fiber too.
    pub(crate) fn push(&self, fiber: &Fiber, item: T) -> Entry<'_, T> {
        Entry(Linked::new(self, Rc::new(Node::new(fiber, item))))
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
            if node.fiber.end_wait(Ok(reason)) {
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
        if cx.fiber.is_interrupted() && (woken == WakeReason::Notified || pass_on()) {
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

/// Keeps a node in a list, until it is woken or this is dropped. `P` keeps the node in place.
struct Linked<'a, T, P: Deref<Target = Node<T>>> {
    list: &'a WaitList<T>,
    node: P,
}

impl<'a, T, P: Deref<Target = Node<T>>> Linked<'a, T, P> {
    #[inline(always)]
    fn new(list: &'a WaitList<T>, node: P) -> Self {
        let link = Some(NonNull::from(&*node));
        node.linked.set(true);
        node.prev.set(list.tail.replace(link));
        list.link_to(&node).set(link);
        Self { list, node }
    }
}

impl<T, P: Deref<Target = Node<T>>> Drop for Linked<'_, T, P> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.node.linked.get() {
            self.list.unlink(&self.node);
        }
    }
}

/// A select's place in a list. Moving a `Box` would invalidate the links to its node; an `Rc` can
/// be moved.
pub(crate) struct Entry<'a, T>(Linked<'a, T, Rc<Node<T>>>);

impl<T> Entry<'_, T> {
    /// Leaves the list, and returns the item unless it was taken by [`WaitList::wake_one`].
    pub(crate) fn remove(self) -> Option<T> {
        self.0.node.item.take()
    }
}
