//! Blocking queues, as seen by producers and consumers.

use std::ops::Range;
use std::rc::Rc;
use std::sync::mpsc;

use parking_lot::Mutex;
use shiftwork_sync_queue::{Fifo, FifoQueue, LaneQueue, PriorityQueue, SyncQueue};

use super::heap::BlockingHeap;
use crate::Side;

/// How many priorities the items of a priority queue are spread over.
pub(crate) const LEVELS: usize = 3;

/// The most items that one call moves, for a queue used in batches.
pub(crate) const BATCH: usize = 64;

const OPEN: &str = "the queue stays open";

/// A queue that can carry numbers from some threads to others, in any order.
///
/// Each thread makes one call to [`produce`](Self::produce) or [`consume`](Self::consume), so no
/// dynamic dispatch is measured. Override those two to use batches or per-thread handles.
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

fn sum_of(count: usize, mut next: impl FnMut() -> u64) -> u64 {
    (0..count).fold(0, |sum, _| sum.wrapping_add(next()))
}

/// A named way to make a [`Conduit`] of some capacity, or of none.
#[derive(Clone)]
pub(crate) struct QueueFactory {
    pub(crate) name: String,
    pub(crate) side: Side,
    pub(crate) make: Rc<dyn Fn(Option<usize>) -> Box<dyn Conduit>>,
}

impl QueueFactory {
    pub(crate) fn new<Q: Conduit + 'static>(
        side: Side,
        name: &str,
        make: impl Fn(Option<usize>) -> Q + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            side,
            make: Rc::new(move |capacity| Box::new(make(capacity))),
        }
    }
}

fn fifo_queue(capacity: Option<usize>) -> FifoQueue<u64> {
    capacity.map_or_else(FifoQueue::unbounded, FifoQueue::bounded)
}

/// Our first-in, first-out queues.
pub(crate) fn fifos() -> Vec<QueueFactory> {
    vec![
        QueueFactory::new(Side::Ours, "FifoQueue", fifo_queue),
        QueueFactory::new(Side::Ours, "SyncQueue<Fifo>", |capacity| match capacity {
            Some(capacity) => SyncQueue::bounded(Fifo::new(), capacity),
            None => SyncQueue::new(Fifo::new()),
        }),
    ]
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
        QueueFactory::new(Side::Peer, "Mutex<BinaryHeap>", BlockingHeap::new),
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

/// A way to push and a way to pop.
struct Ends<S, R>(S, R);

impl<S: Fn(u64) + Sync, R: Fn() -> u64 + Sync> Conduit for Ends<S, R> {
    fn push(&self, item: u64) {
        self.0(item);
    }

    fn pop(&self) -> u64 {
        self.1()
    }
}

/// A crate whose channels are made by `bounded` and `unbounded`, and used by `send` and `recv`.
macro_rules! channel {
    ($name:literal, $krate:ident) => {
        QueueFactory::new(Side::Peer, $name, |capacity| {
            let (sender, receiver) = capacity.map_or_else($krate::unbounded, $krate::bounded);
            Ends(
                move |item: u64| sender.send(item).expect(OPEN),
                move || receiver.recv().expect(OPEN),
            )
        })
    };
}

/// The channels that allow `consumers` receivers.
pub(crate) fn channels(consumers: usize) -> Vec<QueueFactory> {
    let mut all = vec![
        channel!("crossbeam-channel", crossbeam_channel),
        channel!("kanal", kanal),
        channel!("flume", flume),
    ];
    if consumers == 1 {
        all.push(QueueFactory::new(Side::Peer, "std mpsc", StdChannel::new));
    }
    all
}

enum StdSender {
    Bounded(mpsc::SyncSender<u64>),
    Unbounded(mpsc::Sender<u64>),
}

struct StdChannel {
    sender: StdSender,
    /// Locked once for a whole run, by the only consumer.
    receiver: Mutex<mpsc::Receiver<u64>>,
}

impl StdChannel {
    fn new(capacity: Option<usize>) -> Self {
        let (sender, receiver) = match capacity.map(mpsc::sync_channel) {
            Some((sender, receiver)) => (StdSender::Bounded(sender), receiver),
            None => {
                let (sender, receiver) = mpsc::channel();
                (StdSender::Unbounded(sender), receiver)
            }
        };
        let receiver = Mutex::new(receiver);
        Self { sender, receiver }
    }
}

impl Conduit for StdChannel {
    fn push(&self, item: u64) {
        match &self.sender {
            StdSender::Bounded(sender) => sender.send(item).expect(OPEN),
            StdSender::Unbounded(sender) => sender.send(item).expect(OPEN),
        }
    }

    fn pop(&self) -> u64 {
        self.consume(1)
    }

    fn consume(&self, count: usize) -> u64 {
        let receiver = self.receiver.lock();
        sum_of(count, || receiver.recv().expect(OPEN))
    }
}

impl Conduit for BlockingHeap<usize, u64> {
    fn push(&self, item: u64) {
        self.push(level(item), item);
    }

    fn pop(&self) -> u64 {
        self.pop()
    }
}
