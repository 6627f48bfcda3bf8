//! Blocking queues, as seen by producers and consumers.

use std::ops::Range;
use std::rc::Rc;
use std::sync::mpsc;

use parking_lot::Mutex;

use super::heap::BlockingHeap;
use crate::Side;

/// How many priorities the items of a priority queue are spread over.
pub(crate) const LEVELS: usize = 3;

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
pub(crate) struct Entrant {
    pub(crate) name: String,
    pub(crate) side: Side,
    pub(crate) make: Rc<dyn Fn(Option<usize>) -> Box<dyn Conduit>>,
}

impl Entrant {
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
        Entrant::new(Side::Peer, $name, |capacity| {
            let (sender, receiver) = capacity.map_or_else($krate::unbounded, $krate::bounded);
            Ends(
                move |item: u64| sender.send(item).expect(OPEN),
                move || receiver.recv().expect(OPEN),
            )
        })
    };
}

/// The channels that allow `consumers` receivers.
pub(crate) fn channels(consumers: usize) -> Vec<Entrant> {
    let mut all = vec![
        channel!("crossbeam-channel", crossbeam_channel),
        channel!("kanal", kanal),
        channel!("flume", flume),
    ];
    if consumers == 1 {
        all.push(Entrant::new(Side::Peer, "std mpsc", StdChannel::new));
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

fn level(item: u64) -> usize {
    (item % LEVELS as u64) as usize
}

/// The locked heap, with items spread over [`LEVELS`] priorities.
pub(crate) fn locked_heap() -> Entrant {
    Entrant::new(Side::Peer, "Mutex<BinaryHeap>", BlockingHeap::new)
}

impl Conduit for BlockingHeap<usize, u64> {
    fn push(&self, item: u64) {
        self.push(level(item), item);
    }

    fn pop(&self) -> u64 {
        self.pop()
    }
}
