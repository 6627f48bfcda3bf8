//! A list of fibers, linked through their headers.
//!
//! It allocates nothing, so it keeps nothing after a burst. A forward link is a counted reference.
//! A backward link is not, and is followed only from a fiber that is in the list and not its first:
//! the fiber before it is then in the list too, and so alive. A fiber is in at most one list of
//! each `KIND`: it is live from its spawn to its end, and ready only while its state says so.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use shiftwork_sync_queue::internal::prefetch::prefetch;

use super::{Fiber, Header, fill};
use crate::stack::Runner;

pub(crate) const READY: usize = 0;
pub(crate) const LIVE: usize = 1;

/// A fiber's place in one list.
#[derive(Default)]
pub(super) struct Links {
    /// Empty by the time that the fiber is freed.
    next: ManuallyDrop<Link>,
    /// The link that leads to this fiber. It is stale in the first one.
    prev: Cell<Option<NonNull<Link>>>,
}

type Link = Cell<Option<Fiber>>;

#[derive(Default)]
pub(crate) struct List<const KIND: usize> {
    head: Link,
    /// The empty link of the last fiber.
    tail: Cell<Option<NonNull<Link>>>,
    len: Cell<usize>,
}

impl<const KIND: usize> List<KIND> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len.get()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(crate) fn push_back(&self, fiber: Fiber) {
        let links = &fiber.header().links[KIND];
        let prev = self.tail.replace(Some(NonNull::from(&*links.next)));
        links.prev.set(prev);
        self.len.update(|len| len + 1);
        fill(self.follow(prev), Some(fiber));
    }

    pub(crate) fn push_front(&self, fiber: Fiber) {
        let links = &fiber.header().links[KIND];
        let second = self.head.take();
        self.backward_link(second.as_ref()).set(Some(NonNull::from(&*links.next)));
        fill(&links.next, second);
        self.len.update(|len| len + 1);
        fill(&self.head, Some(fiber));
    }

    /// Removes the first fiber if it is `wanted`. That must not change the list.
    #[inline(always)]
    pub(crate) fn pop_front_if(&self, wanted: impl FnOnce(&Header) -> bool) -> Option<Fiber> {
        let first = self.head.take()?;
        if !wanted(first.header()) {
            fill(&self.head, Some(first));
            return None;
        }
        let second = first.header().links[KIND].next.take();
        if second.is_none() {
            self.tail.set(None);
        }
        fill(&self.head, second);
        self.len.update(|len| len - 1);
        Some(first)
    }

    /// Removes a fiber that is in the list.
    #[inline(always)]
    pub(crate) fn remove(&self, header: &Header) -> Option<Fiber> {
        self.pop_front_if(|first| ptr::eq(first, header)).or_else(|| {
            let links = &header.links[KIND];
            let (prev, next) = (links.prev.get(), links.next.take());
            self.backward_link(next.as_ref()).set(prev);
            self.len.update(|len| len - 1);
            let removed = self.follow(prev).replace(next);
            debug_assert!(removed.as_ref().is_some_and(|it| ptr::eq(it.header(), header)));
            removed
        })
    }

    /// Starts to load what the first fiber's turn will read, and the header that tells the same of
    /// the second.
    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        // SAFETY: no link changes while these borrows last.
        let header = |link: &Link| unsafe { (*link.as_ptr()).as_ref() }.map(Fiber::header);
        if let Some(first) = header(&self.head) {
            first.stack_top.get().prefetch();
            first.runner.set(first.runner.take().inspect(Runner::prefetch));
            header(&first.links[KIND].next).map(prefetch);
        }
    }

    /// Returns the fibers from first to last. The list must not change meanwhile.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Fiber> {
        std::iter::successors(peek(&self.head), |fiber| peek(&fiber.header().links[KIND].next))
    }

    /// Returns the backward link of `fiber`, or the list's own if that is past the end.
    #[inline(always)]
    fn backward_link<'a>(&'a self, fiber: Option<&'a Fiber>) -> &'a Cell<Option<NonNull<Link>>> {
        fiber.map_or(&self.tail, |fiber| &fiber.header().links[KIND].prev)
    }

    #[inline(always)]
    fn follow(&self, backward: Option<NonNull<Link>>) -> &Link {
        // SAFETY: see the top of this file.
        backward.map_or(&self.head, |link| unsafe { link.as_ref() })
    }
}

fn peek(link: &Link) -> Option<Fiber> {
    let fiber = link.take();
    link.set(fiber.clone());
    fiber
}
