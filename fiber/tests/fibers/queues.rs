//! A fiber waits for each kind of queue without blocking its loop.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use shiftwork_fiber::{self as fiber, State, Wait, WaitError, WaitingFor};
use shiftwork_sync_queue::{
    FifoQueue, LaneQueue, Lifo, PopError, PriorityQueue, Queue, StealQueue, SyncQueue,
};
use shiftwork_timed_queue::{Deadline, DeadlineQueue, DelayQueue, Due, KeyedQueue, Late};

use crate::support::{MOMENT, PATIENCE, in_loop};

const IN_BLOCK_ON: State = State::Suspended(WaitingFor::Future);

/// Checks the waits for an item and, if the queue is bounded to one item, for room. The other end
/// is a plain thread, and `item` finds the item in what a pop gives.
fn suspends_only_the_fiber<Q>(queue: Q, key: fn() -> Q::Key, item: fn(Q::Output) -> u32)
where
    Q: Queue<Item = u32, Key: Clone> + Send + Sync + 'static,
{
    let queue = Arc::new(queue);
    in_loop(move || {
        let consumer = || {
            let queue = Arc::clone(&queue);
            let pop = move || fiber::block_on(queue.take_async(Wait::DEFAULT));
            let consumer = fiber::spawn_now(move || pop().map(|popped| popped.map(item))).unwrap();
            assert_eq!(consumer.fiber().state(), IN_BLOCK_ON);
            consumer
        };
        let elsewhere = |work: &(dyn Fn() + Sync)| thread::scope(|scope| drop(scope.spawn(work)));

        let timed_out = fiber::block_on_timeout(queue.take_async(Wait::DEFAULT), MOMENT);
        assert_eq!(timed_out.err(), Some(WaitError::TimedOut));
        let [cancelled, served] = [consumer(), consumer()];
        cancelled.cancel();
        assert_eq!(cancelled.join().unwrap(), Err(WaitError::Cancelled));
        elsewhere(&|| assert!(queue.offer(key(), 1, Wait::NONE).is_ok()));
        assert_eq!(served.join().unwrap(), Ok(Ok(1)));

        if queue.capacity().is_some() {
            let shared = Arc::clone(&queue);
            let push = move |n| fiber::block_on(shared.offer_async(key(), n, Wait::DEFAULT));
            let producer = fiber::spawn_now(move || [2, 3].map(|n| push(n).unwrap().is_ok()));
            let producer = producer.unwrap();
            assert_eq!(producer.fiber().state(), IN_BLOCK_ON);
            elsewhere(&|| assert_eq!(queue.take(Wait::DEFAULT).map(item), Ok(2)));
            assert_eq!(producer.join().unwrap(), [true; 2]);
            assert_eq!(queue.take(Wait::DEFAULT).map(item), Ok(3));
        }

        let last = consumer();
        elsewhere(&|| queue.close());
        assert_eq!(last.join().unwrap(), Ok(Err(PopError::Closed)));
    });
}

#[test]
fn waiting_for_a_fifo_queue_suspends_only_the_fiber() {
    suspends_only_the_fiber(FifoQueue::bounded(1), || (), |n| n);
}

#[test]
fn waiting_for_a_lane_queue_suspends_only_the_fiber() {
    suspends_only_the_fiber(LaneQueue::strict(2).unwrap().bounded(1), || 1, |n| n);
}

#[test]
fn waiting_for_a_priority_queue_suspends_only_the_fiber() {
    suspends_only_the_fiber(PriorityQueue::bounded(1), || 7, |n| n);
}

#[test]
fn waiting_for_a_steal_queue_suspends_only_the_fiber() {
    suspends_only_the_fiber(StealQueue::new(), || (), |n| n);
}

#[test]
fn waiting_for_a_sync_queue_suspends_only_the_fiber() {
    suspends_only_the_fiber(SyncQueue::bounded(Lifo::new(), 1), || (), |n| n);
}

#[test]
fn waiting_for_a_delay_queue_suspends_only_the_fiber() {
    suspends_only_the_fiber(DelayQueue::bounded(1), || Due::from(MOMENT), |n| n);
}

#[test]
fn waiting_for_a_deadline_queue_suspends_only_the_fiber() {
    let queue = DeadlineQueue::builder(Late::Run).bounded(1, Duration::MAX).build().unwrap();
    suspends_only_the_fiber(queue, || Deadline::within(PATIENCE), |(n, _)| n);
}

#[test]
fn waiting_for_a_keyed_queue_suspends_only_the_fiber() {
    let queue = KeyedQueue::builder().bounded(1).build().unwrap();
    suspends_only_the_fiber(queue, || "key".into(), |(n, _)| n);
}
