//! Timers, and the consumers that sleep for them.

use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::watchdog::{ScopedThread, watched};
use shiftwork_timed_queue::{DelayQueue, Due, ManualClock, PopError};

use crate::{HOUR, NANOSECOND, SECOND};

fn manual<T>(capacity: usize) -> (DelayQueue<T>, ManualClock) {
    let clock = ManualClock::new();
    (DelayQueue::bounded(capacity).with_clock(clock.clone()), clock)
}

#[test]
fn an_item_leaves_at_its_time_and_not_a_nanosecond_before() {
    let (queue, clock) = manual(9);
    queue.push_after(HOUR, 'a').unwrap();
    clock.advance(HOUR - NANOSECOND);
    assert_eq!(queue.try_pop(), Err(PopError::Empty));
    clock.advance(NANOSECOND);
    assert_eq!(queue.pop_timeout(Duration::ZERO), Ok('a'));
}

#[test]
fn a_time_in_the_past_is_due_now() {
    let (queue, clock) = manual(9);
    queue.push(Due::default(), "now").unwrap();
    queue.push_at(clock.now() - SECOND, "before the queue was made").unwrap();
    assert_eq!([queue.try_pop(), queue.try_pop()], [Ok("before the queue was made"), Ok("now")]);
}

#[test]
fn a_sooner_item_wakes_the_consumer_that_sleeps_for_a_later_one() {
    watched(|watchdog| {
        let (queue, delay) = (DelayQueue::unbounded(), Duration::from_millis(10));
        let late = queue.push_after(HOUR, "late").unwrap();
        watchdog.scope(|threads| {
            let consumer = threads.spawn_asleep(|| queue.pop());
            let start = Instant::now();
            queue.push_after(delay, "soon").unwrap();
            assert_eq!(consumer.join(), Ok("soon"));
            assert!(start.elapsed() >= delay);

            let consumer = threads.spawn_asleep(|| queue.pop());
            assert!(queue.reschedule(late, delay));
            assert_eq!(consumer.join(), Ok("late"));
        });
    });
}

#[test]
fn emptying_a_closed_queue_ends_the_wait_of_every_consumer() {
    for by_ticket in [true, false] {
        watched(move |watchdog| {
            let queue = DelayQueue::unbounded();
            let ticket = queue.push_after(HOUR, 'a').unwrap();
            queue.close();
            watchdog.scope(|threads| {
                let consumers = [(); 3].map(|()| threads.spawn_asleep(|| queue.pop()));
                let item = if by_ticket { queue.remove(ticket) } else { queue.drain().pop() };
                assert_eq!(item, Some('a'));
                assert_eq!(consumers.map(ScopedThread::join), [Err(PopError::Closed); 3]);
            });
        });
    }
}

#[test]
fn closing_neither_hurries_nor_loses_a_delayed_item() {
    watched(|watchdog| {
        let (queue, clock) = manual(9);
        queue.push_after(HOUR, 'a').unwrap();
        watchdog.scope(|threads| {
            let consumer = threads.spawn_asleep(|| queue.pop());
            queue.close();
            assert_eq!(queue.try_pop(), Err(PopError::Empty));
            clock.advance(HOUR);
            assert_eq!(consumer.join(), Ok('a'));
        });
        assert_eq!(queue.pop(), Err(PopError::Closed));
    });
}

#[test]
fn a_delay_too_long_to_add_is_never_and_holds_nothing_up() {
    watched(|watchdog| {
        let (queue, clock) = manual(9);
        let endless = [Duration::MAX, Duration::MAX / 2, Duration::MAX / 4, 3_000_000 * HOUR];
        let tickets = endless.map(|delay| queue.push_after(delay, "never").unwrap());
        assert_eq!(queue.next_due(), None);
        watchdog.scope(|threads| {
            let consumer = threads.spawn_asleep(|| queue.pop_timeout(Duration::MAX));
            queue.push_after(SECOND, "soon").unwrap();
            clock.advance(Duration::MAX);
            assert_eq!(consumer.join(), Ok("soon"));
        });
        assert_eq!(queue.try_pop(), Err(PopError::Empty));
        assert!(queue.reschedule(tickets[0], Duration::ZERO));
        assert!(queue.reschedule(tickets[1], Duration::MAX));
        assert_eq!((queue.try_pop(), queue.drain().len()), (Ok("never"), 3));
    });
}

#[test]
fn a_consumer_that_leaves_hands_the_watch_to_another() {
    watched(|watchdog| {
        let (queue, clock) = manual(9);
        queue.push_batch([1, 2, 2].map(|hours| (Due::After(hours * HOUR), hours))).unwrap();
        watchdog.scope(|threads| {
            let impatient = threads.spawn_asleep(|| queue.pop_timeout(Duration::from_millis(30)));
            let patient = [(); 3].map(|()| threads.spawn_asleep(|| queue.pop().unwrap()));
            assert_eq!(impatient.join(), Err(PopError::TimedOut));
            clock.advance(HOUR);
            while queue.len() == 3 {
                std::thread::yield_now();
            }
            clock.advance(HOUR);
            assert_eq!(patient.map(ScopedThread::join).iter().sum::<u32>(), 5);
        });
    });
}

#[test]
fn a_delay_counts_from_the_call_even_if_it_waits_for_room() {
    watched(|watchdog| {
        let (queue, clock) = manual(1);
        let start = clock.now();
        queue.push_after(Duration::ZERO, 'a').unwrap();
        watchdog.scope(|threads| {
            let producer = threads.spawn(|| queue.push_batch(['b', 'c'].map(|x| (HOUR.into(), x))));
            assert_eq!(queue.pop(), Ok('a'));
            while queue.is_empty() {
                std::thread::yield_now();
            }
            clock.advance(HOUR);
            assert_eq!(queue.pop(), Ok('b'));
            producer.join().unwrap();
        });
        assert_eq!(queue.next_due(), Some(start + HOUR));
    });
}

#[test]
fn a_ticket_means_nothing_to_another_queue() {
    let (one, other) = (DelayQueue::unbounded(), DelayQueue::unbounded());
    let ticket = one.push_after(HOUR, 'a').unwrap();
    other.push_after(HOUR, 'b').unwrap();
    assert_eq!((other.remove(ticket), other.reschedule(ticket, SECOND)), (None, false));
    assert_eq!(one.remove(ticket), Some('a'));
}
