//! A queue as the checks see it.

use std::ops::Range;

use crate::internal::watchdog::Watchdog;
use crate::{PopError, Queue, Refused, Ticket, Wait};

/// The largest capacity that the checks fill.
const FILLABLE: usize = 100_000;

/// The queues that can be checked.
pub(super) trait Checkable: Queue<Item = usize> + Sync + 'static {}

impl<Q: Queue<Item = usize> + Sync + 'static> Checkable for Q {}

/// A queue under test, which takes and gives bare numbers.
pub(super) struct Subject<'a, Q: Queue> {
    pub(super) queue: Q,
    pub(super) key: &'a (dyn Fn(usize) -> Q::Key + Sync),
    pub(super) finish: &'a (dyn Fn(&Q, Q::Output) -> usize + Sync),
    pub(super) watchdog: &'a Watchdog,
}

impl<Q: Checkable> Subject<'_, Q> {
    pub(super) fn key(&self, item: usize) -> Q::Key {
        (self.key)(item)
    }

    pub(super) fn offer(&self, item: usize, wait: Wait) -> Result<Option<Ticket>, Refused<usize>> {
        self.watchdog.progress();
        self.queue.offer(self.key(item), item, wait).inspect_err(|refused| {
            assert_eq!(refused.into_inner(), item, "a refusal gave another item back");
        })
    }

    pub(super) fn take(&self, wait: Wait) -> Result<usize, PopError> {
        self.queue.take(wait).map(|output| self.finish(output))
    }

    pub(super) fn finish(&self, output: Q::Output) -> usize {
        self.watchdog.progress();
        (self.finish)(&self.queue, output)
    }

    /// Takes items until none is ready.
    pub(super) fn take_all(&self) -> Vec<usize> {
        std::iter::from_fn(|| self.take(Wait::NONE).ok()).take(2 * FILLABLE).collect()
    }

    /// Offers items that there is room for, and returns their tickets.
    pub(super) fn load(&self, items: Range<usize>) -> Vec<Option<Ticket>> {
        items.map(|item| self.offer(item, Wait::NONE).expect("there was room")).collect()
    }

    /// `wanted`, or the capacity if that is less.
    pub(super) fn room_for(&self, wanted: usize) -> usize {
        self.queue.capacity().map_or(wanted, |capacity| capacity.min(wanted))
    }

    /// The capacity, if the queue has one that can be filled.
    pub(super) fn fillable(&self) -> Option<usize> {
        self.queue.capacity().filter(|&capacity| capacity <= FILLABLE)
    }
}
