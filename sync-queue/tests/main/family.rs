//! The methods that every queue has, and its capacity.

use std::panic::catch_unwind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::watchdog::{message_of, watched};
use shiftwork_sync_queue::{
    Fifo, FifoQueue, LaneQueue, PopError, PriorityQueue, Queue, Reason, SyncQueue, Wait,
};

#[test]
fn each_form_of_push_and_pop_fails_in_its_own_words() {
    watched(|_| {
        let (queue, past) = (FifoQueue::bounded(1), Instant::now());
        assert_eq!(queue.try_pop(), Err(PopError::Empty));
        assert_eq!(queue.pop_timeout(Duration::ZERO), Err(PopError::TimedOut));
        assert_eq!(queue.pop_deadline(past), Err(PopError::TimedOut));

        queue.push_deadline('a', past).unwrap();
        assert_eq!(queue.try_push('b').unwrap_err().reason(), Reason::Full);
        assert_eq!(queue.push_timeout('b', Duration::ZERO).unwrap_err().reason(), Reason::TimedOut);
        let soon = Instant::now() + Duration::from_millis(2);
        assert_eq!(queue.push_deadline('b', soon).unwrap_err().reason(), Reason::TimedOut);
        assert!(Instant::now() >= soon);

        queue.close();
        assert_eq!(queue.push('b').unwrap_err().to_string(), "refused: the queue is closed");
        assert_eq!(queue.pop_deadline(past), Ok('a'));
        assert_eq!(queue.pop(), Err(PopError::Closed));
    });
}

#[test]
fn a_capacity_of_zero_is_refused_in_words() {
    let builders: [fn(); 4] = [
        || drop(FifoQueue::<u8>::bounded(0)),
        || drop(PriorityQueue::<u8, u8>::bounded(0)),
        || drop(SyncQueue::bounded(Fifo::<u8>::new(), 0)),
        || drop(LaneQueue::<u8>::strict(1).unwrap().bounded(0)),
    ];
    for build in builders {
        let failure = catch_unwind(build).unwrap_err();
        assert_eq!(message_of(&*failure), "a bounded queue needs a capacity of at least 1");
    }
}

#[test]
fn a_huge_capacity_or_item_allocates_nothing_in_advance() {
    for capacity in [usize::MAX, usize::MAX / 2, 1 << 30] {
        let (large, nothing) = (FifoQueue::bounded(capacity), FifoQueue::bounded(capacity));
        large.push([7_u8; 4096]).unwrap();
        nothing.push(()).unwrap();
        assert_eq!((large.pop(), large.capacity()), (Ok([7; 4096]), Some(capacity)));
        assert_eq!(nothing.pop(), Ok(()));
    }
}

#[test]
fn admitted_work_passes_the_bound_and_keeps_its_place() {
    fn check<Q: Queue<Item = u8, Output = u8, Key: Default>>(queue: Q) {
        let offer = |item, wait| queue.offer(Q::Key::default(), item, wait).map(drop);
        (0..4).for_each(|item| offer(item, Wait::ADMITTED).unwrap());
        assert_eq!([(); 3].map(|()| queue.take(Wait::NONE).unwrap()), [0, 1, 2]);
        offer(4, Wait::NONE).unwrap();
        offer(5, Wait::ADMITTED).unwrap();
        assert_eq!(queue.drain(), [3, 4, 5]);
    }
    check(FifoQueue::bounded(2));
    check(PriorityQueue::<u8, _>::bounded(2));
    check(LaneQueue::strict(2).unwrap().bounded(2));
}

#[test]
fn dropping_a_queue_drops_its_items() {
    fn check<Q: Queue<Item = Arc<()>, Key: Default>>(queue: Q) {
        let item = Arc::new(());
        (0..500).for_each(|_| _ = queue.offer(Q::Key::default(), item.clone(), Wait::ADMITTED));
        assert_eq!(Arc::strong_count(&item), 501);
        drop(queue);
        assert_eq!(Arc::strong_count(&item), 1);
    }
    check(FifoQueue::unbounded());
    check(FifoQueue::bounded(100));
    check(PriorityQueue::<u8, _>::unbounded());
    check(LaneQueue::strict(2).unwrap());
}

#[test]
fn queues_and_refusals_print_whatever_their_items() {
    struct Opaque;
    let queue = FifoQueue::bounded(1);
    queue.push(Opaque).unwrap();
    assert_eq!(format!("{queue:?}"), "FifoQueue { len: 1, capacity: Some(1), closed: false }");
    assert_eq!(format!("{:?}", queue.try_push(Opaque)), "Err(Refused { reason: Full, .. })");
}
