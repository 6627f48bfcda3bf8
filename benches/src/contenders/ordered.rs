//! Priority queues, as seen by a job that never has to wait.

use parking_lot::Mutex;
use shiftwork_sync_queue::PriorityQueue;

use super::locked::{StableBinaryHeap, StableQuaternaryHeap, Store};
use super::named;

/// A shared queue that gives the greatest key first. Each item is a copy of its key.
pub(crate) trait Ordered: Send + Sync + 'static {
    fn empty() -> Self;
    fn put(&self, key: u64);
    fn take(&self) -> Option<u64>;
}

pub(crate) type OurPriorityQueue = PriorityQueue<u64, u64>;
pub(crate) type LockedHeap = Mutex<StableBinaryHeap<u64, u64>>;
pub(crate) type LockedQuaternaryHeap = Mutex<StableQuaternaryHeap<u64, u64>>;

named!(Ours: OurPriorityQueue = "PriorityQueue");
named!(Peer: LockedHeap = "Mutex<BinaryHeap>", LockedQuaternaryHeap = "Mutex<4-ary heap>");

impl Ordered for OurPriorityQueue {
    fn empty() -> Self {
        Self::unbounded()
    }

    fn put(&self, key: u64) {
        self.push(key, key).expect("the queue stays open");
    }

    fn take(&self) -> Option<u64> {
        self.try_pop().ok()
    }
}

impl<S: Store<Item = (u64, u64)> + Send + 'static> Ordered for Mutex<S> {
    fn empty() -> Self {
        Self::default()
    }

    fn put(&self, key: u64) {
        self.lock().put((key, key));
    }

    fn take(&self) -> Option<u64> {
        self.lock().take().map(|(_, item)| item)
    }
}
