//! Blocking queues, as seen by producers and consumers.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use shiftwork_sync_queue::{Fifo, FifoQueue, LaneQueue, PriorityQueue, SyncQueue};

use super::locked::{Blocking, StableBinaryHeap};
use crate::Side;

/// How many priorities the items of a priority queue are spread over.
pub(crate) const LEVELS: usize = 3;

/// The most items that one call moves, for a queue used in batches.
pub(crate) const BATCH: usize = 64;

pub(super) const OPEN: &str = "the queue stays open";

/// A queue that can carry numbers from some threads to others, in any order.
///
/// Each thread makes one call to [`produce`](Self::produce) or [`consume`](Self::consume), so no
/// dynamic dispatch is measured. Override those two to use batches or per-thread handles. A round
/// trip, and a case with work between items, call [`push`](Self::push) and [`pop`](Self::pop).
pub trait Conduit: Sync {
    /// Adds an item, waiting for room.
    fn push(&self, item: u64);

    /// Takes an item, waiting for one.
    fn pop(&self) -> u64;

    /// Adds each of `items`.
    fn produce(&self, items: Range<u64>) {
        items.for_each(|item| self.push(item));
    }

    /// Takes exactly `count` items and returns their wrapping sum.
    fn consume(&self, count: usize) -> u64 {
        sum_of(count, || self.pop())
    }
}

/// The wrapping sum of `count` calls to `next`.
pub(crate) fn sum_of(count: usize, mut next: impl FnMut() -> u64) -> u64 {
    (0..count).fold(0, |sum, _| sum.wrapping_add(next()))
}

/// A queue as the cases see it. Each thread makes one call, so it can be given a handle of its own.
pub(crate) trait Transport: Sync {
    fn produce(&self, items: Range<u64>);
    fn consume(&self, count: usize) -> u64;

    /// A way to push, for a case that does something else between items.
    fn sender(&self) -> Box<dyn Fn(u64) + '_>;
    fn receiver(&self) -> Box<dyn Fn() -> u64 + '_>;
}

/// One queue that every thread uses by reference.
struct Shared<Q>(Q);

impl<Q: Conduit> Transport for Shared<Q> {
    fn produce(&self, items: Range<u64>) {
        self.0.produce(items);
    }

    fn consume(&self, count: usize) -> u64 {
        self.0.consume(count)
    }

    fn sender(&self) -> Box<dyn Fn(u64) + '_> {
        Box::new(|item| self.0.push(item))
    }

    fn receiver(&self) -> Box<dyn Fn() -> u64 + '_> {
        Box::new(|| self.0.pop())
    }
}

/// A named way to make a queue of some capacity, or of none.
#[derive(Clone)]
pub(crate) struct QueueFactory {
    pub(crate) name: String,
    pub(crate) side: Side,
    pub(crate) make: Rc<dyn Fn(Option<usize>) -> Box<dyn Transport>>,
}

impl QueueFactory {
    pub(crate) fn new<Q: Conduit + 'static>(
        side: Side,
        name: &str,
        make: impl Fn(Option<usize>) -> Q + 'static,
    ) -> Self {
        Self::of_transport(side, name, move |capacity| Box::new(Shared(make(capacity))))
    }

    pub(crate) fn of_transport(
        side: Side,
        name: &str,
        make: impl Fn(Option<usize>) -> Box<dyn Transport> + 'static,
    ) -> Self {
        Self { name: name.to_owned(), side, make: Rc::new(make) }
    }
}

fn fifo_queue(capacity: Option<usize>) -> FifoQueue<u64> {
    capacity.map_or_else(FifoQueue::unbounded, FifoQueue::bounded)
}

fn sync_queue() -> QueueFactory {
    QueueFactory::new(Side::Ours, "SyncQueue<Fifo>", |capacity| match capacity {
        Some(capacity) => SyncQueue::bounded(Fifo::new(), capacity),
        None => SyncQueue::new(Fifo::new()),
    })
}

/// Our first-in, first-out queues.
pub(crate) fn fifos() -> Vec<QueueFactory> {
    vec![QueueFactory::new(Side::Ours, "FifoQueue", fifo_queue), sync_queue()]
}

/// Our queue with a lock, and one made of parking_lot's `Mutex` and `Condvar`.
pub(crate) fn locked() -> Vec<QueueFactory> {
    let peer = QueueFactory::new(Side::Peer, "Mutex<VecDeque>", Blocking::<VecDeque<u64>>::new);
    vec![sync_queue(), peer]
}

/// Our first-in, first-out queue, used [`BATCH`] items at a time.
pub(crate) fn batched() -> QueueFactory {
    QueueFactory::new(Side::Ours, "FifoQueue in batches", |capacity| Batched(fifo_queue(capacity)))
}

/// Our queues with priorities and the locked heap, with items spread over [`LEVELS`] of them.
pub(crate) fn prioritized() -> Vec<QueueFactory> {
    fn lanes(queue: LaneQueue<u64>, capacity: Option<usize>) -> LaneQueue<u64> {
        capacity.into_iter().fold(queue, LaneQueue::bounded)
    }
    const WEIGHTS: [u32; LEVELS] = [4, 2, 1];
    vec![
        QueueFactory::new(Side::Ours, "LaneQueue", |capacity| {
            lanes(LaneQueue::strict(LEVELS).expect("there are a few lanes"), capacity)
        }),
        QueueFactory::new(Side::Ours, "LaneQueue, weighted", |capacity| {
            lanes(LaneQueue::weighted(&WEIGHTS).expect("no weight is zero"), capacity)
        }),
        QueueFactory::new(Side::Ours, "PriorityQueue", |capacity| {
            capacity.map_or_else(PriorityQueue::unbounded, PriorityQueue::bounded)
        }),
        QueueFactory::new(Side::Peer, "Mutex<BinaryHeap>", Blocking::<StableBinaryHeap<_, _>>::new),
    ]
}

fn level(item: u64) -> usize {
    (item % LEVELS as u64) as usize
}

/// A queue of ours, with the function that gives an item's key if it takes one.
macro_rules! ours {
    ($queue:ty $(, $key:expr)?) => {
        impl Conduit for $queue {
            fn push(&self, item: u64) {
                self.push($($key(item),)? item).expect(OPEN);
            }

            fn pop(&self) -> u64 {
                self.pop().expect(OPEN)
            }
        }
    };
}

ours!(FifoQueue<u64>);
ours!(SyncQueue<Fifo<u64>>, |_| ());
ours!(LaneQueue<u64>, level);
ours!(PriorityQueue<usize, u64>, level);

struct Batched(FifoQueue<u64>);

impl Conduit for Batched {
    fn push(&self, item: u64) {
        self.produce(item..item + 1);
    }

    fn pop(&self) -> u64 {
        self.consume(1)
    }

    fn produce(&self, items: Range<u64>) {
        for first in items.clone().step_by(BATCH) {
            self.0.push_batch(first..items.end.min(first + BATCH as u64)).expect(OPEN);
        }
    }

    fn consume(&self, mut count: usize) -> u64 {
        let (mut batch, mut sum) = (Vec::with_capacity(BATCH), 0);
        while count > 0 {
            count -= self.0.pop_batch(&mut batch, count.min(BATCH)).expect(OPEN);
            sum = batch.drain(..).fold(sum, u64::wrapping_add);
        }
        sum
    }
}

impl Conduit for Blocking<VecDeque<u64>> {
    fn push(&self, item: u64) {
        self.push(item);
    }

    fn pop(&self) -> u64 {
        self.pop()
    }
}

impl Conduit for Blocking<StableBinaryHeap<usize, u64>> {
    fn push(&self, item: u64) {
        self.push((level(item), item));
    }

    fn pop(&self) -> u64 {
        self.pop().1
    }
}
