//! What holds the items of a queue that many threads use at once.

use std::vec;

use crate::Reason;

pub(super) type Entry<S> = (<S as Store>::Key, <S as Store>::Item);

/// A closable container that does not wait for items or room.
///
/// It does the notifier's fence for an event count: of a thread that pushes or frees room and then
/// notifies, and one that prepares and then asks [`has_items`](Self::has_items) or
/// [`has_room`](Self::has_room), one sees the other. A failed [`push`](Self::push) or
/// [`pop`](Self::pop) need not promise that, so a waiter asks before it sleeps, and tries again on
/// a yes. A yes must therefore mean that an attempt can succeed.
pub(super) trait Store {
    type Key;
    type Item;

    /// Gives the entry back if the store is closed, or is full and the entry not `admitted`.
    fn push(&self, entry: Entry<Self>, admitted: bool) -> Result<(), (Entry<Self>, Reason)>;

    /// Stores entries from the front of `entries`, if that is cheaper than one at a time.
    fn push_some(&self, entries: &mut vec::IntoIter<Entry<Self>>) {
        let _ = entries;
    }

    /// It may miss an item if a push is under way.
    fn pop(&self) -> Option<Self::Item>;

    /// A pop that fails only if the store was empty at some instant, with no push under way.
    fn pop_linearizable(&self) -> Option<Self::Item> {
        self.pop()
    }

    /// Appends at most `max` items.
    fn pop_some(&self, into: &mut Vec<Self::Item>, max: usize) {
        into.extend(std::iter::from_fn(|| self.pop()).take(max));
    }

    /// Takes out the dead items, and keeps the order of the rest.
    fn purge(&self, is_dead: &dyn Fn(&Self::Item) -> bool, into: &mut Vec<Self::Item>);

    fn close(&self);

    /// Once it says yes, every accepted item is in the store and no other will follow.
    fn is_closed(&self) -> bool;

    fn len(&self) -> usize;

    fn capacity(&self) -> Option<usize>;

    fn has_items(&self) -> bool;

    fn has_room(&self) -> bool;

    /// How many items have ever left, if that is cheap to tell. It only sets a waiter's backoff.
    fn taken(&self) -> Option<u64> {
        None
    }
}
