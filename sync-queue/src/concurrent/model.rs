//! Sleep and wake, and close against push, in every order of events.

use std::sync::Arc;

use crate::internal::sync::{explore, fork, yield_now};
use crate::{FifoQueue, LaneQueue, Queue, Reason, Wait};

type Line = FifoQueue<u8>;

fn push(queue: &Line) -> Result<(), Reason> {
    queue.push(7).map_err(|refused| refused.reason())
}

fn full(capacity: usize) -> Arc<Line> {
    let queue = Line::bounded(capacity);
    queue.push_batch(vec![7; capacity]).unwrap();
    Arc::new(queue)
}

/// Explores `model` with an empty queue.
fn explore_empty(preemptions: usize, model: fn(Arc<Line>)) {
    explore(preemptions, move || model(Arc::new(Line::unbounded())));
}

/// Lets the other threads go ahead, and then runs `step` without preemption. Otherwise two of them
/// would spin on its lock, in more orders than can be explored.
fn in_one_step(step: impl FnOnce()) {
    yield_now();
    loom::stop_exploring();
    step();
    loom::explore();
}

fn lane() -> Arc<LaneQueue<u8>> {
    Arc::new(LaneQueue::strict(1).unwrap())
}

#[test]
fn a_push_wakes_a_consumer_on_its_way_to_sleep() {
    explore_empty(5, |queue| {
        let consumer = fork(&queue, Line::pop);
        push(&queue).unwrap();
        assert_eq!(consumer.join().unwrap(), Ok(7));
    });
}

#[test]
fn a_roused_consumer_passes_on_the_wake_up_that_it_stood_for() {
    explore_empty(2, |queue| {
        let consumers = [(); 2].map(|()| fork(&queue, Line::pop));
        in_one_step(|| queue.push_batch([7; 2]).unwrap());
        assert_eq!(consumers.map(|consumer| consumer.join().unwrap()), [Ok(7); 2]);
    });
}

#[test]
fn a_pop_wakes_a_producer_on_its_way_to_sleep() {
    explore(4, || {
        let queue = full(1);
        let producer = fork(&queue, push);
        queue.pop().unwrap();
        assert_eq!(producer.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_drain_wakes_a_producer_for_each_free_place() {
    explore(2, || {
        let queue = full(2);
        let producers = [(); 2].map(|()| fork(&queue, push));
        in_one_step(|| assert_eq!(queue.drain().len(), 2));
        assert_eq!(producers.map(|producer| producer.join().unwrap()), [Ok(()); 2]);
    });
}

#[test]
fn a_push_to_a_lane_wakes_a_consumer_on_its_way_to_sleep() {
    explore(5, || {
        let queue = lane();
        let consumer = fork(&queue, LaneQueue::pop);
        queue.push(0, 7).unwrap();
        assert_eq!(consumer.join().unwrap(), Ok(7));
    });
}

/// The race of a push with a close is modelled a side at a time, here and below: loom lets two threads
/// that wait for a third yield to each other for ever.
#[test]
fn a_push_to_a_lane_that_races_with_close_is_refused_or_found() {
    explore(4, || {
        let queue = lane();
        let producer = fork(&queue, |queue| queue.push(0, 7));
        queue.close();
        let popped = queue.pop();
        assert_eq!(producer.join().unwrap().is_ok(), popped.is_ok());
    });
}

#[test]
fn a_consumer_of_lanes_that_races_with_a_push_and_a_close_finds_the_item_first() {
    explore(3, || {
        let queue = lane();
        let consumer = fork(&queue, |queue| queue.iter().count());
        queue.push(0, 7).unwrap();
        queue.close();
        assert_eq!(consumer.join().unwrap(), 1);
    });
}

#[test]
fn a_consumer_that_races_with_a_push_and_a_close_finds_the_item_first() {
    explore_empty(3, |queue| {
        let consumer = fork(&queue, |queue| queue.iter().count());
        push(&queue).unwrap();
        queue.close();
        assert_eq!(consumer.join().unwrap(), 1);
    });
}

#[test]
fn a_drain_after_close_leaves_nothing_behind() {
    explore_empty(5, |queue| {
        let producer = fork(&queue, push);
        queue.close();
        let drained = queue.drain().len();
        assert_eq!(drained, usize::from(producer.join().unwrap().is_ok()));
    });
}

#[test]
fn close_refuses_a_producer_on_its_way_to_sleep() {
    explore(4, || {
        let queue = full(1);
        let producer = fork(&queue, push);
        queue.close();
        assert_eq!(producer.join().unwrap(), Err(Reason::Closed));
    });
}

#[test]
fn lanes_that_are_never_all_empty_never_seem_so() {
    explore(1, || {
        let queue = Arc::new(LaneQueue::weighted(&[1, 1]).unwrap());
        queue.push(1, ()).unwrap();
        let consumer = fork(&queue, LaneQueue::try_pop);
        // The one item that is always there hops from lane to lane.
        for lane in [0, 0, 1, 1, 0, 0] {
            queue.push(lane, ()).unwrap();
            queue.try_pop().unwrap();
        }
        assert_eq!(consumer.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_queue_filled_past_its_bound_keeps_its_order_and_wakes_its_producer() {
    explore(2, || {
        let queue = full(1);
        let producer = fork(&queue, |queue| {
            queue.offer((), 8, Wait::ADMITTED).unwrap();
            queue.push(9).unwrap();
        });
        assert_eq!([(); 3].map(|()| queue.pop().unwrap()), [7, 8, 9]);
        producer.join().unwrap();
    });
}

#[test]
fn blocks_are_linked_and_used_again_under_a_consumers_feet() {
    explore(3, || {
        let queue = full(1);
        let admit = |queue: &Line, item| _ = queue.offer((), item, Wait::ADMITTED).unwrap();
        admit(&queue, 8);
        let consumer = fork(&queue, Line::drain);
        [9, 10].into_iter().for_each(|item| admit(&queue, item));
        assert_eq!([consumer.join().unwrap(), queue.drain()].concat(), [7, 8, 9, 10]);
    });
}

#[test]
fn rivals_at_either_end_are_not_refused_and_share_no_slot() {
    explore(3, || {
        let queue = Arc::new(Line::bounded(2));
        let rival = fork(&queue, |queue| queue.try_push(1).map(|()| queue.try_pop()));
        queue.try_push(2).unwrap();
        assert_eq!(queue.try_pop().unwrap() + rival.join().unwrap().unwrap().unwrap(), 3);
    });
}
