//! The watcher's role, its hand-over and waiting futures, in every order of events.

use std::sync::Arc;
use std::time::Duration;

use shiftwork_sync_queue::internal::polled::Polled;
use shiftwork_sync_queue::internal::sync::{explore, fork};

use crate::{Deadline, DeadlineQueue, DelayQueue, Late, ManualClock, PopError, Reason};

const HOUR: Duration = Duration::from_secs(3600);

fn timers() -> (Arc<DelayQueue<char>>, ManualClock) {
    let clock = ManualClock::new();
    (Arc::new(DelayQueue::unbounded().with_clock(clock.clone())), clock)
}

#[test]
fn a_jump_of_the_clock_wakes_a_watcher_on_its_way_to_sleep() {
    explore(5, || {
        let (queue, clock) = timers();
        queue.push_after(HOUR, 'a').unwrap();
        let consumer = fork(&queue, DelayQueue::pop);
        clock.advance(HOUR);
        assert_eq!(consumer.join().unwrap(), Ok('a'));
    });
}

#[test]
fn a_sooner_item_moves_the_watch() {
    explore(4, || {
        let (queue, _clock) = timers();
        queue.push_after(HOUR, 'z').unwrap();
        let consumer = fork(&queue, DelayQueue::pop);
        queue.push_after(Duration::ZERO, 'a').unwrap();
        assert_eq!(consumer.join().unwrap(), Ok('a'));
    });
}

#[test]
fn a_watcher_that_leaves_with_an_item_hands_the_watch_on() {
    explore(2, || {
        let (queue, clock) = timers();
        queue.push_batch([(HOUR.into(), 'a'), ((2 * HOUR).into(), 'a')]).unwrap();
        let consumers = [(); 2].map(|()| fork(&queue, DelayQueue::pop));
        clock.advance(HOUR);
        clock.advance(HOUR);
        assert_eq!(consumers.map(|consumer| consumer.join().unwrap()), [Ok('a'); 2]);
    });
}

#[test]
fn removing_the_last_item_of_a_closed_queue_ends_the_watcher_and_the_idle() {
    explore(2, || {
        let (queue, _clock) = timers();
        let ticket = queue.push_after(HOUR, 'a').unwrap();
        queue.close();
        let consumers = [(); 2].map(|()| fork(&queue, DelayQueue::pop));
        assert_eq!(queue.remove(ticket), Some('a'));
        assert_eq!(consumers.map(|consumer| consumer.join().unwrap()), [Err(PopError::Closed); 2]);
    });
}

#[test]
fn a_jump_past_its_deadline_refuses_a_job_that_waits_for_room() {
    explore(4, || {
        let clock = ManualClock::new();
        let queue = DeadlineQueue::builder(Late::Run).bounded(1, Duration::MAX).build().unwrap();
        let (queue, terms) =
            (Arc::new(queue.with_clock(clock.clone())), Deadline::by(clock.now() + HOUR));
        queue.push(terms, ()).unwrap();
        let producer = fork(&queue, move |queue| queue.push(terms, ()));
        clock.advance(2 * HOUR);
        assert_eq!(producer.join().unwrap().unwrap_err().reason(), Reason::TooLate);
    });
}

#[test]
fn a_jump_of_the_clock_wakes_a_future_that_is_registering() {
    explore(4, || {
        let (queue, clock) = timers();
        queue.push_after(HOUR, 'a').unwrap();
        let consumer = fork(&queue, |queue| Polled::block_on(queue.pop_async()));
        clock.advance(HOUR);
        assert_eq!(consumer.join().unwrap(), Ok('a'));
    });
}

#[test]
fn a_sooner_item_wakes_a_future_that_is_registering() {
    explore(4, || {
        let (queue, _clock) = timers();
        queue.push_after(HOUR, 'z').unwrap();
        let consumer = fork(&queue, |queue| Polled::block_on(queue.pop_async()));
        queue.push_after(Duration::ZERO, 'a').unwrap();
        assert_eq!(consumer.join().unwrap(), Ok('a'));
    });
}

#[test]
fn a_receipt_wakes_a_future_that_is_registering() {
    explore(4, || {
        let queue = DeadlineQueue::builder(Late::Run).max_in_flight(1).build().unwrap();
        let queue = Arc::new(queue.with_clock(ManualClock::new()));
        queue.push_batch([(Deadline::within(HOUR), ()); 2]).unwrap();
        let running = queue.pop().unwrap();
        let consumer = fork(&queue, |queue| Polled::block_on(queue.pop_async()).is_ok());
        drop(running);
        assert!(consumer.join().unwrap());
    });
}
