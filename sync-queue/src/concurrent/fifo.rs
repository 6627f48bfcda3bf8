//! The first-in, first-out queue.

use std::vec;

use super::belt::Belt;
use super::blocking::Blocking;
use super::gate::Gate;
use super::store::Store;
use crate::internal::checked_capacity;
use crate::internal::sync::SegQueue;
use crate::{Queue, Reason, Refused, Ticket, Wait};

/// A first-in, first-out queue for any number of producers and consumers.
///
/// There are no sender and receiver halves: share it by reference or in an `Arc`, and
/// [`close`](Self::close) it when the last item is in.
///
/// ```
/// use shiftwork_sync_queue::FifoQueue;
///
/// let queue = FifoQueue::bounded(16);
/// let sum: u32 = std::thread::scope(|s| {
///     s.spawn(|| {
///         queue.push_batch(1..=100).unwrap();
///         queue.close();
///     });
///     queue.iter().sum()
/// });
/// assert_eq!(sum, 5050);
/// ```
pub struct FifoQueue<T>(Blocking<Line<T>>);

impl<T> FifoQueue<T> {
    /// A queue that is never full. It gives memory back as it empties.
    pub fn unbounded() -> Self {
        Self(Blocking::new(Line::Unbounded(SegQueue::new(), Gate::new())))
    }

    /// A queue that is full at `capacity` items. It takes memory as it fills, some 16 KiB at a time,
    /// and gives it back as it empties.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(capacity: usize) -> Self {
        Self(Blocking::new(Line::Bounded(Belt::new(checked_capacity(capacity)))))
    }

    crate::push_family!(; T => ());
    crate::batch_family!(T);
    crate::pop_family!(T => T);

    /// Whether the queue has been closed. It may still hold items.
    pub fn is_closed(&self) -> bool {
        self.0.store.is_closed()
    }

    #[inline]
    fn put(&self, item: T, wait: Wait) -> Result<(), Refused<T>> {
        self.0.offer((), item, wait).map(drop)
    }

    #[inline]
    fn put_all(&self, items: Vec<T>, wait: Wait) -> Result<(), Refused<Vec<T>>> {
        self.0.put_all(items.into_iter().map(|item| ((), item)).collect(), wait).map_err(
            |refused| refused.map(|rest| rest.into_iter().map(|((), item)| item).collect()),
        )
    }
}

impl<T> Queue for FifoQueue<T> {
    type Key = ();
    type Item = T;
    type Output = T;

    #[inline]
    fn offer(&self, (): (), item: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        self.0.offer((), item, wait)
    }

    crate::delegate_queue!(self => self.0);
}

crate::queue_traits!([T] FifoQueue<T>);

enum Line<T> {
    Bounded(Belt<T>),
    Unbounded(SegQueue<T>, Gate),
}

impl<T> Store for Line<T> {
    type Key = ();
    type Item = T;

    #[inline]
    fn push(&self, ((), item): ((), T), admitted: bool) -> Result<(), (((), T), Reason)> {
        match self {
            Self::Bounded(belt) => {
                belt.push(item, admitted).map_err(|(item, why)| (((), item), why))
            }
            Self::Unbounded(items, gate) => {
                let Some(_pushing) = gate.enter() else { return Err((((), item), Reason::Closed)) };
                items.push(item);
                Ok(())
            }
        }
    }

    #[inline]
    fn push_some(&self, entries: &mut vec::IntoIter<((), T)>) {
        let new = entries.map(|((), item)| item);
        match self {
            Self::Bounded(belt) => belt.push_some(new),
            Self::Unbounded(items, gate) => {
                if let Some(_pushing) = gate.enter() {
                    new.for_each(|item| items.push(item));
                }
            }
        }
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        match self {
            Self::Bounded(belt) => belt.pop(),
            Self::Unbounded(items, _) => items.pop(),
        }
    }

    #[inline]
    fn pop_some(&self, into: &mut Vec<T>, max: usize) {
        match self {
            Self::Bounded(belt) => belt.pop_some(into, max),
            Self::Unbounded(items, _) => into.extend(std::iter::from_fn(|| items.pop()).take(max)),
        }
    }

    fn close(&self) {
        match self {
            Self::Bounded(belt) => belt.close(),
            Self::Unbounded(_, gate) => gate.close(),
        }
    }

    fn is_closed(&self) -> bool {
        match self {
            Self::Bounded(belt) => belt.is_closed(),
            Self::Unbounded(_, gate) => gate.is_closed(),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Bounded(belt) => belt.len(),
            Self::Unbounded(items, _) => items.len(),
        }
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        match self {
            Self::Bounded(belt) => Some(belt.capacity()),
            Self::Unbounded(..) => None,
        }
    }

    fn has_items(&self) -> bool {
        match self {
            Self::Bounded(belt) => belt.has_items(),
            Self::Unbounded(items, _) => !items.is_empty(),
        }
    }

    fn has_room(&self) -> bool {
        match self {
            Self::Bounded(belt) => belt.has_room(),
            Self::Unbounded(..) => true,
        }
    }
}
