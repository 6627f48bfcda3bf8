//! A limit in flight on any order.

use std::time::Instant;

use crate::{Context, Discipline, Fifo, InFlight, KeepTimers, Pop, Reason, Ticket, WhenFull};

/// Lets the items of another discipline out only while fewer than a limit are unfinished. The rest
/// stay in that discipline, which can still reorder or discard them. It is what an adaptor needs.
/// The inner discipline must give out bare items, which [`Priority`](crate::Priority) does not.
///
/// A future counts as one item from its first poll to its end. Its later polls are not shown to the
/// inner discipline: they go in order of waking, and take turns with new items.
///
/// ```
/// use shiftwork_sync_queue::{InFlightLimit, Lifo, SyncQueue};
///
/// let stack = SyncQueue::new(InFlightLimit::new(Lifo::new(), 1));
/// stack.push_batch([(().into(), "old"), (().into(), "new")])?;
/// let (item, in_flight) = stack.pop()?;
/// assert!(item == "new" && stack.try_pop().is_err());
/// drop(in_flight);
/// assert_eq!(stack.try_pop()?.0, "old");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[doc(alias("ConcurrencyLimit", "Semaphore"))]
pub struct InFlightLimit<D: Discipline> {
    waiting: D,
    resumed: Fifo<D::Item>,
    limit: usize,
    in_flight: usize,
    /// Whether a new item has the next turn.
    was_resumed: bool,
}

/// The key of an [`InFlightLimit`], made from the inner discipline's with `into`.
///
/// ```
/// use shiftwork_sync_queue::{Fifo, InFlightKey, InFlightLimit, SyncQueue};
///
/// let queue = SyncQueue::new(InFlightLimit::new(Fifo::new(), 2));
/// queue.push(InFlightKey::from(()), "converted")?;
/// queue.push(InFlightKey::default(), "the same")?;
/// assert_eq!(queue.drain(), ["converted", "the same"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct InFlightKey<K>(
    /// `None` for a later poll of a future.
    Option<K>,
);

impl<K> From<K> for InFlightKey<K> {
    fn from(key: K) -> Self {
        Self(Some(key))
    }
}

impl<K: Default> Default for InFlightKey<K> {
    fn default() -> Self {
        K::default().into()
    }
}

/// How many places the item that comes with each token holds.
const NEW: usize = 1;
const RESUMED: usize = 0;

impl<T, D: Discipline<Item = T, Output = T>> InFlightLimit<D> {
    /// Puts a limit on `discipline`, which must not use [`Context::in_flight`] itself. The type has
    /// an example.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn new(discipline: D, limit: usize) -> Self {
        assert!(limit > 0, "a limit in flight must be at least 1");
        Self { waiting: discipline, resumed: Fifo::new(), limit, in_flight: 0, was_resumed: false }
    }

    fn pop_resumed(&mut self, cx: &mut Context<'_, T>) -> Option<(T, InFlight)> {
        let Pop::Ready(item) = self.resumed.pop(cx) else { return None };
        self.was_resumed = true;
        Some((item, cx.in_flight(RESUMED)))
    }
}

impl<T, D: Discipline<Item = T, Output = T>> Discipline for InFlightLimit<D> {
    type Key = InFlightKey<D::Key>;
    type Item = T;
    type Output = (T, InFlight);

    fn push(&mut self, key: Self::Key, item: T, cx: &mut Context<'_, T>) -> Option<Ticket> {
        match key.0 {
            Some(key) => self.waiting.push(key, item, cx),
            None => self.resumed.push((), item, cx),
        }
    }

    fn pop(&mut self, cx: &mut Context<'_, T>) -> Pop<(T, InFlight)> {
        if !self.was_resumed
            && let Some(woken) = self.pop_resumed(cx)
        {
            return Pop::Ready(woken);
        }
        let is_full = self.in_flight == self.limit && !self.waiting.is_empty();
        let miss = match if is_full { Pop::Blocked } else { self.waiting.pop(cx) } {
            Pop::Ready(item) => {
                (self.in_flight, self.was_resumed) = (self.in_flight + NEW, false);
                return Pop::Ready((item, cx.in_flight(NEW)));
            }
            Pop::Blocked if cx.wants_retry => return Pop::Blocked,
            Pop::Blocked => Pop::Blocked,
            Pop::Until(time) => Pop::Until(time),
            Pop::Empty => Pop::Empty,
        };
        self.pop_resumed(cx).map_or(miss, Pop::Ready)
    }

    fn finish(&mut self, places: usize, _: &mut Context<'_, T>) {
        self.in_flight -= places;
    }

    fn len(&self) -> usize {
        self.waiting.len() + self.resumed.len()
    }

    fn backlog(&self) -> usize {
        self.waiting.backlog()
    }

    fn drain(&mut self) -> Vec<T> {
        let mut items = self.waiting.drain();
        items.append(&mut self.resumed.drain());
        items
    }

    fn remove(&mut self, ticket: Ticket) -> Option<T> {
        self.waiting.remove(ticket)
    }

    fn admit(&mut self, key: &Self::Key, cx: &mut Context<'_, T>) -> Result<(), Reason> {
        key.0.as_ref().map_or(Ok(()), |key| self.waiting.admit(key, cx))
    }

    fn make_room(&mut self, key: &Self::Key, cx: &mut Context<'_, T>) -> WhenFull {
        key.0.as_ref().map_or(WhenFull::Wait, |key| self.waiting.make_room(key, cx))
    }

    fn not_before(&mut self) -> Option<Instant> {
        self.waiting.not_before().filter(|_| self.resumed.is_empty())
    }

    fn is_throttled(&self) -> bool {
        self.in_flight == self.limit || self.waiting.is_throttled()
    }

    fn max_in_flight(&self) -> Option<usize> {
        Some(self.limit)
    }

    fn next_cleanup(&self) -> Option<Instant> {
        self.waiting.next_cleanup()
    }

    fn resume_key(_: &Self::Key) -> Option<Self::Key> {
        Some(InFlightKey(None))
    }

    fn discard_timers(&mut self, keep: KeepTimers, cx: &mut Context<'_, T>) {
        self.waiting.discard_timers(keep, cx);
    }

    fn purge(&mut self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
        self.waiting.purge(is_dead)
    }
}
