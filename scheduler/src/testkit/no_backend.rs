//! A wrapper that hides a queue's backend.

use crate::{PopError, Queue, Refused, Ticket, Wait};

/// Forwards what any consumer uses, and not [`Queue::backend`].
pub(super) struct NoBackend<Q>(pub(super) Q);

impl<Q: Queue> Queue for NoBackend<Q> {
    type Key = Q::Key;
    type Item = Q::Item;
    type Output = Q::Output;

    fn offer(
        &self,
        key: Q::Key,
        item: Q::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Q::Item>> {
        self.0.offer(key, item, wait)
    }

    fn take(&self, wait: Wait) -> Result<Q::Output, PopError> {
        self.0.take(wait)
    }

    fn close(&self) {
        self.0.close();
    }

    fn drain(&self) -> Vec<Q::Item> {
        self.0.drain()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn capacity(&self) -> Option<usize> {
        self.0.capacity()
    }

    fn remove(&self, ticket: Ticket) -> Option<Q::Item> {
        self.0.remove(ticket)
    }
}
