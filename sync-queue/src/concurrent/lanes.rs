//! A few fixed priority levels, each a first-in, first-out lane.

use std::error::Error;
use std::fmt;
use std::panic::UnwindSafe;
use std::task::{Poll, Waker};

use super::blocking::Blocking;
use super::lane_set::LaneSet;
use super::store::Store;
use crate::future::offer_with;
use crate::internal::sync::{AtomicU64, CachePadded, Ordering};
use crate::wait::capacity::{Capacity, checked_capacity};
use crate::{
    Backend, KeepTimers, ParkHooks, PushFuture, Queue, Reason, Refused, Ticket, Wait, Waiter,
};

/// The most lanes that a queue may have. Every pop may look at each.
const MAX_LANES: usize = 64;

/// A queue of a few fixed levels, each first in, first out, that share no lock.
///
/// Lanes are numbered from 0. A [strict](Self::strict) queue serves a lane only when those before it
/// are empty. A [weighted](Self::weighted) one takes turns, so that no lane starves. For more than a
/// handful of levels, use a [`PriorityQueue`](crate::PriorityQueue).
/// Neither gives [tickets](Ticket).
///
/// ```
/// use shiftwork_sync_queue::LaneQueue;
///
/// let queue = LaneQueue::weighted(&[2, 1])?.bounded(100);
/// queue.push_batch([(0, "read"); 4])?;
/// queue.push_batch([(1, "flush"); 2])?;
/// assert_eq!(queue.drain(), ["read", "read", "flush", "read", "read", "flush"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LaneQueue<T>(Blocking<Lanes<T>>);

impl<T> LaneQueue<T> {
    /// Creates an unbounded queue of `lanes` lanes that always serves the first lane with an item.
    ///
    /// # Errors
    ///
    /// If `lanes` is not from 1 to 64.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::LaneQueue;
    ///
    /// let queue = LaneQueue::strict(2)?;
    /// queue.push_batch([(1, "flush"), (0, "read")])?;
    /// assert_eq!([queue.pop()?, queue.pop()?], ["read", "flush"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn strict(lanes: usize) -> Result<Self, LaneError> {
        Self::new(lanes, Box::default())
    }

    /// Creates an unbounded queue with a lane for each weight. In each round a lane gives as many items as
    /// its weight, or as it has. With several consumers the shares hold on average.
    /// The type has an example.
    ///
    /// # Errors
    ///
    /// If a weight is zero, or there are not from 1 to 64 of them.
    pub fn weighted(weights: &[u32]) -> Result<Self, LaneError> {
        if let Some(lane) = weights.iter().position(|&weight| weight == 0) {
            return Err(LaneError::ZeroWeight(lane));
        }
        Self::new(weights.len(), weights.into())
    }

    fn new(count: usize, weights: Box<[u32]>) -> Result<Self, LaneError> {
        if !(1..=MAX_LANES).contains(&count) {
            return Err(LaneError::Count(count));
        }
        Ok(Self(Blocking::new(Lanes {
            lanes: LaneSet::new(count),
            weights,
            turn: CachePadded::new(AtomicU64::new(0)),
            capacity: None,
        })))
    }

    /// Makes the queue full at `capacity` items in all lanes together.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{LaneQueue, Reason};
    ///
    /// let queue = LaneQueue::strict(2)?.bounded(1);
    /// queue.push(1, "fits")?;
    /// assert_eq!(queue.try_push(0, "does not").unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    #[track_caller]
    pub fn bounded(mut self, capacity: usize) -> Self {
        let lanes = &mut self.0.store;
        lanes.capacity = Some(Capacity::new(checked_capacity(capacity), lanes.lanes.pushed()));
        self
    }

    /// How many lanes the queue has. A push to any other is refused with [`Reason::NoSuchLane`].
    ///
    /// ```
    /// use shiftwork_sync_queue::{LaneQueue, Reason};
    ///
    /// let queue = LaneQueue::weighted(&[3, 1])?;
    /// assert_eq!(queue.lanes(), 2);
    /// assert_eq!(queue.push(2, "lost").unwrap_err().reason(), Reason::NoSuchLane);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lanes(&self) -> usize {
        self.0.store.lanes.len()
    }

    crate::queue_methods! {
        push(lane: usize; T) -> (),
        push_batch((usize, T)),
        pop -> T,
        push_doc: "This queue gives no [ticket](crate::Ticket).",
        refusals: "A lane that does not exist gives [`NoSuchLane`](Reason::NoSuchLane).",
        example: [
            bounded,
            "LaneQueue",
            "let (queue, lane) = (LaneQueue::strict(3)?.bounded(2), 0);",
            "lane, ",
            "[(lane, 'a'), (lane, 'b')]",
            ""
        ],
    }

    /// Whether the queue has been closed. It may still hold items. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.0.store.is_closed()
    }

    #[inline]
    fn put_async(&self, lane: usize, item: T) -> PushFuture<'_, Self, ()> {
        offer_with(self, (lane, item), Wait::DEFAULT, |queue, (lane, item), wait| {
            queue.put(lane, item, wait).map_err(|refused| refused.map(|item| (lane, item)))
        })
    }

    #[inline]
    fn put(&self, lane: usize, item: T, wait: Wait) -> Result<(), Refused<T>> {
        self.offer(lane, item, wait).map(drop)
    }

    fn put_all(
        &self,
        mut entries: Vec<(usize, T)>,
        wait: Wait,
    ) -> Result<(), Refused<Vec<(usize, T)>>> {
        let valid = entries.iter().take_while(|(lane, _)| *lane < self.lanes()).count();
        let after = entries.split_off(valid);
        match self.0.put_all(entries, wait) {
            Ok(()) if after.is_empty() => Ok(()),
            Ok(()) => Err(Refused::new(after, Reason::NoSuchLane)),
            Err(refused) => Err(refused.map(|rest| rest.into_iter().chain(after).collect())),
        }
    }
}

impl<T> Queue for LaneQueue<T> {
    type Key = usize;
    type Item = T;
    type Output = T;

    #[inline]
    fn offer(&self, lane: usize, item: T, wait: Wait) -> Result<Option<Ticket>, Refused<T>> {
        if lane >= self.lanes() {
            return Err(Refused::new(item, Reason::NoSuchLane));
        }
        self.0.offer(lane, item, wait)
    }

    crate::delegate_queue!(self => self.0);

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<usize, T>> {
        Some(self)
    }
}

impl<T> Backend<usize, T> for LaneQueue<T> {
    #[inline]
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<T> {
        self.0.next(worker, hooks)
    }

    fn poll_room<'a>(
        &'a self,
        lane: &usize,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        if *lane >= self.lanes() {
            return Poll::Ready(Err(Reason::NoSuchLane));
        }
        self.0.poll_room(lane, waiter, waker)
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        self.0.poll_item(waiter, waker)
    }

    fn has_due(&self) -> bool {
        self.0.has_due()
    }

    fn purge(&self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
        self.0.purge(is_dead)
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        self.0.begin_shutdown(keep)
    }
}

crate::queue_traits!([T] LaneQueue<T>);

/// No item is ever left half moved, so a panic cannot break the queue.
impl<T> UnwindSafe for LaneQueue<T> {}

struct Lanes<T> {
    lanes: LaneSet<T>,
    /// Empty for strict service.
    weights: Box<[u32]>,
    /// The lane whose turn it is, in the high half, and how many items it has given in this turn.
    turn: CachePadded<AtomicU64>,
    capacity: Option<Capacity>,
}

impl<T> Lanes<T> {
    /// Serves the lane whose turn it is or, if that is empty, the next that is not.
    fn pop_weighted(&self) -> Option<T> {
        // Relaxed: the turn publishes nothing. Two consumers may both be served on one count.
        let turn = self.turn.load(Ordering::Relaxed);
        let (first, given) = ((turn >> 32) as usize, turn as u32);
        let mut round = (first..self.lanes.len()).chain(0..first);
        let (lane, item) = round.find_map(|lane| Some((lane, self.lanes.pop(lane)?)))?;
        let given = if lane == first { given + 1 } else { 1 };
        let next = if given < self.weights[lane] {
            (lane as u64) << 32 | u64::from(given)
        } else {
            (((lane + 1) % self.lanes.len()) as u64) << 32
        };
        // Only ever forwards: a consumer that was delayed must not turn the round back.
        _ = self.turn.compare_exchange(turn, next, Ordering::Relaxed, Ordering::Relaxed);
        Some(item)
    }
}

impl<T> Store for Lanes<T> {
    type Key = usize;
    type Item = T;

    #[inline]
    fn push(&self, (lane, item): (usize, T), admitted: bool) -> Result<(), ((usize, T), Reason)> {
        match &self.capacity {
            Some(capacity) if admitted => capacity.force_claim(),
            Some(capacity) if !capacity.try_claim(|| self.lanes.popped_so_far()) => {
                let reason = if self.is_closed() { Reason::Closed } else { Reason::Full };
                return Err(((lane, item), reason));
            }
            _ => {}
        }
        // A closed queue has no more use for the claim.
        self.lanes.push(lane, item).map_err(|item| ((lane, item), Reason::Closed))
    }

    #[inline]
    fn pop(&self) -> Option<T> {
        if self.weights.is_empty() {
            (0..self.lanes.len()).find_map(|lane| self.lanes.pop(lane))
        } else {
            self.pop_weighted()
        }
    }

    fn pop_linearizable(&self) -> Option<T> {
        self.lanes.pop_linearizable(|| self.pop())
    }

    fn purge(&self, is_dead: &dyn Fn(&T) -> bool, into: &mut Vec<T>) {
        self.lanes.purge(is_dead, into);
    }

    fn close(&self) {
        self.lanes.close();
    }

    fn is_closed(&self) -> bool {
        self.lanes.is_closed()
    }

    fn len(&self) -> usize {
        self.lanes.items()
    }

    #[inline]
    fn capacity(&self) -> Option<usize> {
        self.capacity.as_ref().map(Capacity::get)
    }

    fn has_items(&self) -> bool {
        self.lanes.has_items()
    }

    fn has_room(&self) -> bool {
        self.capacity.as_ref().is_none_or(|capacity| capacity.has_room(|| self.lanes.popped()))
    }

    fn taken(&self) -> Option<u64> {
        Some(self.lanes.popped_so_far())
    }
}

/// Why a [`LaneQueue`] could not be made.
///
/// ```
/// use shiftwork_sync_queue::{LaneError, LaneQueue};
///
/// assert_eq!(LaneQueue::<u8>::strict(0).unwrap_err(), LaneError::Count(0));
/// assert_eq!(LaneQueue::<u8>::weighted(&[3, 0]).unwrap_err(), LaneError::ZeroWeight(1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaneError {
    /// This many lanes were asked for, and a queue has from 1 to 64.
    Count(usize),
    /// This lane has a weight of zero, so it would never be served.
    ZeroWeight(usize),
}

impl fmt::Display for LaneError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "a queue has from 1 to {MAX_LANES} lanes, not {count}"),
            Self::ZeroWeight(lane) => {
                write!(f, "lane {lane} has a weight of zero, so it would never be served")
            }
        }
    }
}

impl Error for LaneError {}
