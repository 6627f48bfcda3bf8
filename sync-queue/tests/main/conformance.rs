//! Every queue and discipline of this crate, through the kit.

use std::sync::Arc;

use shiftwork_sync_queue::testkit::{check_discipline, check_queue};
use shiftwork_sync_queue::{
    Fifo, FifoQueue, LaneQueue, Lifo, Priority, PriorityQueue, StealQueue, SyncQueue,
};

/// The least, an ordinary one, and one that could never be allocated.
const CAPACITIES: [usize; 3] = [1, 5, usize::MAX];

#[test]
fn fifo_queue_keeps_the_contract() {
    check_queue(FifoQueue::unbounded, |_| (), |_, item| item);
    for capacity in CAPACITIES {
        check_queue(|| FifoQueue::bounded(capacity), |_| (), |_, item| item);
    }
}

#[test]
fn priority_queue_keeps_the_contract() {
    check_queue(PriorityQueue::unbounded, |item| item % 7, |_, item| item);
    for capacity in CAPACITIES {
        check_queue(|| PriorityQueue::bounded(capacity), |item| item % 7, |_, item| item);
    }
}

#[test]
fn lane_queue_keeps_the_contract() {
    let strict = || LaneQueue::strict(64).unwrap();
    let weighted = || LaneQueue::weighted(&[3, 1, 2]).unwrap();
    check_queue(strict, |item| item * 37 % 64, |_, item| item);
    check_queue(weighted, |item| item % 3, |_, item| item);
    for capacity in CAPACITIES {
        check_queue(|| weighted().bounded(capacity), |item| item % 3, |_, item| item);
    }
}

#[test]
fn steal_queue_keeps_the_contract() {
    check_queue(StealQueue::new, |_| (), |_, item| item);
}

#[test]
fn sync_queue_keeps_the_contract() {
    check_queue(|| SyncQueue::new(Fifo::new()), |_| (), |_, item| item);
    check_queue(|| SyncQueue::bounded(Lifo::new(), 3), |_| (), |_, item| item);
}

#[test]
fn shared_queue_keeps_the_contract() {
    check_queue(|| Arc::new(FifoQueue::bounded(3)), |_| (), |_, item| item);
}

#[test]
fn disciplines_keep_the_contract() {
    check_discipline(Fifo::new(), |_, _| (), |_, item| item);
    check_discipline(Lifo::new(), |_, _| (), |_, item| item);
    check_discipline(Priority::new(), |item, _| item * 7919 % 101, |_, (_, item)| item);
}
