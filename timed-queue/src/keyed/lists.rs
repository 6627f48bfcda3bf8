//! The items of every key, as linked lists in one slab. A key allocates nothing of its own, and an
//! item leaves the middle of its list in constant time.

use std::iter::successors;
use std::mem;

use shiftwork_sync_queue::internal::Serials;

use super::table::KeyId;
use crate::Ticket;
use crate::pages::Pages;

/// The slot of no item.
const END: u32 = u32::MAX;

/// One key's items, oldest first.
pub(super) struct List {
    first: u32,
    last: u32,
    len: u32,
}

impl List {
    pub(super) const EMPTY: Self = Self { first: END, last: END, len: 0 };

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len as usize
    }
}

struct Node<T> {
    item: T,
    serial: u64,
    key: KeyId,
    /// Stale in the first node of a list.
    previous: u32,
    next: u32,
}

pub(super) struct Lists<T> {
    nodes: Pages<Node<T>>,
    serials: Serials,
}

impl<T> Lists<T> {
    pub(super) fn new() -> Self {
        Self { nodes: Pages::default(), serials: Serials::default() }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub(super) fn push(&mut self, key: KeyId, list: &mut List, item: T) -> Ticket {
        let serial = self.serials.issue();
        let slot = self.nodes.insert(Node { item, serial, key, previous: list.last, next: END });
        match self.nodes.get_mut(list.last) {
            Some(last) => last.next = slot,
            None => list.first = slot,
        }
        list.last = slot;
        list.len += 1;
        Ticket::from_parts(serial, slot)
    }

    #[inline]
    pub(super) fn pop(&mut self, list: &mut List) -> Option<T> {
        let Node { item, next, .. } = self.nodes.remove(list.first)?;
        // Only a hint: a write to it would wait for a cache miss, under the queue's lock.
        self.nodes.prefetch(&[next]);
        (list.first, list.len) = (next, list.len - 1);
        if next == END {
            list.last = END;
        }
        Some(item)
    }

    /// The key of the item that `ticket` names, if that is still here.
    pub(super) fn key_of(&self, ticket: Ticket) -> Option<KeyId> {
        let (serial, slot) = ticket.parts();
        self.nodes.get(slot).filter(|node| node.serial == serial).map(|node| node.key)
    }

    /// `list` is that of the ticket's [key](Self::key_of).
    pub(super) fn remove(&mut self, ticket: Ticket, list: &mut List) -> Option<T> {
        let (_, slot) = ticket.parts();
        if slot == list.first {
            return self.pop(list);
        }
        let Node { item, previous, next, .. } = self.nodes.remove(slot)?;
        self.nodes.get_mut(previous).expect("only the first node has none before it").next = next;
        match self.nodes.get_mut(next) {
            Some(node) => node.previous = previous,
            None => list.last = previous,
        }
        list.len -= 1;
        Some(item)
    }

    pub(super) fn tickets(&self, list: &List) -> Vec<Ticket> {
        let at = |slot| Some((slot, self.nodes.get(slot)?));
        successors(at(list.first), |(_, node)| at(node.next))
            .map(|(slot, node)| Ticket::from_parts(node.serial, slot))
            .collect()
    }

    /// Takes every item, oldest first. The caller empties the lists.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = T> + use<T> {
        let mut nodes: Vec<_> = mem::take(&mut self.nodes).into_values().collect();
        nodes.sort_unstable_by_key(|node| node.serial);
        nodes.into_iter().map(|node| node.item)
    }
}
