//! Every queue under a scheduler, with its backend and without.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use shiftwork_scheduler::testkit::check_scheduler;
use shiftwork_scheduler::{
    Deadline, DeadlineQueue, DelayQueue, Due, Fifo, FifoQueue, Importance, KeyedQueue, LaneQueue,
    Late, Lifo, ManualClock, PriorityQueue, StealQueue, SyncQueue,
};
use shiftwork_tests::HOUR;

/// Keys under which every other job has expired by the time that the next but one is submitted.
pub(crate) fn half_expire(clock: &ManualClock) -> impl Fn(usize) -> Deadline + use<> {
    let (clock, second) = (clock.clone(), Duration::from_secs(1));
    move |job| {
        clock.advance(second);
        Deadline::within(if job.is_multiple_of(2) { second } else { HOUR })
    }
}

#[test]
fn concurrent_queues_keep_a_scheduler_exact() {
    check_scheduler(StealQueue::new, |_| ());
    check_scheduler(FifoQueue::unbounded, |_| ());
    check_scheduler(|| Arc::new(FifoQueue::bounded(5)), |_| ());
    check_scheduler(|| LaneQueue::strict(3).unwrap(), |item| item % 4);
    check_scheduler(|| LaneQueue::weighted(&[3, 1]).unwrap().bounded(5), |item| item % 2);
}

#[test]
fn locked_queues_keep_a_scheduler_exact() {
    check_scheduler(|| SyncQueue::new(Fifo::new()), |_| ());
    check_scheduler(|| SyncQueue::bounded(Lifo::new(), 5), |_| ());
    check_scheduler(PriorityQueue::unbounded, |item| item % 7);
    check_scheduler(DelayQueue::unbounded, |_| Due::default());
    check_scheduler(|| DelayQueue::bounded(5), |_| Due::default());
}

#[test]
fn a_keyed_queue_keeps_a_scheduler_exact() {
    let one_at_a_time = KeyedQueue::builder().running_per_key(1);
    let builders = [
        KeyedQueue::builder(),
        one_at_a_time.clone().bounded(5),
        one_at_a_time.queued_per_key(20).rate_per_key(50, Duration::from_millis(1)),
    ];
    for builder in builders {
        check_scheduler(|| builder.clone().build().unwrap(), |item| (item % 7).into());
    }
}

#[test]
fn a_deadline_queue_keeps_a_scheduler_exact_while_it_discards() {
    let builders = [
        DeadlineQueue::builder(Late::DropExpired),
        DeadlineQueue::builder(Late::DropExpired).max_in_flight(1),
        DeadlineQueue::builder(Late::DropExpired).bounded(100, HOUR),
        DeadlineQueue::builder(Late::DropHopeless).shed_at(Importance::Medium, 20),
    ];
    for builder in builders {
        let (clock, queues) = (ManualClock::new(), Mutex::new(Vec::new()));
        let make = || {
            let queue = Arc::new(builder.clone().build().unwrap().with_clock(clock.clone()));
            queues.lock().unwrap().push(Arc::clone(&queue));
            queue
        };
        check_scheduler(make, half_expire(&clock));
        for queue in queues.into_inner().unwrap() {
            assert!(queue.stats().expired > 0, "one way of using it saw no discard");
        }
    }
}
