//! Which jobs a deadline queue lets in, and how long they wait at the door.

use std::time::Duration;

use shiftwork_sync_queue::internal::watchdog::watched;
use shiftwork_timed_queue::Importance::{High, Low, Medium};
use shiftwork_timed_queue::{
    Deadline, DeadlineError, DeadlineQueue, Importance, Late, Queue, Reason, Wait,
};

use crate::{HOUR, NANOSECOND, SECOND, on_manual_clock};

fn push(queue: &DeadlineQueue<()>, limit: Duration, importance: Importance) -> Result<(), Reason> {
    let pushed = queue.push(Deadline::within(limit).importance(importance), ());
    pushed.map(drop).map_err(|refused| refused.reason())
}

#[test]
fn settings_that_cannot_work_are_errors_that_name_the_option() {
    let bounded = |capacity| DeadlineQueue::<()>::builder(Late::Run).bounded(capacity, HOUR);
    assert_eq!(bounded(0).build().unwrap_err(), DeadlineError::ZeroCapacity);
    let error = bounded(5).shed_at(Low, 6).build().unwrap_err();
    assert_eq!(error.to_string(), "`shed_at` has a depth of 6, above the capacity of 5");
    assert_eq!(bounded(5).workers(0).build().unwrap_err(), DeadlineError::ZeroWorkers);
    assert!(bounded(5).shed_at(Low, 5).build().is_ok());
}

#[test]
fn shedding_refuses_that_importance_and_lower_without_a_wait() {
    watched(|_| {
        let builder = DeadlineQueue::builder(Late::Run).bounded(3, Duration::MAX);
        let (queue, _) = on_manual_clock(builder.shed_at(Medium, 2).shed_at(Low, 3));
        let pushes = [Low, Low, Low, Medium, High, Low].map(|of| push(&queue, HOUR, of));
        let (accepted, shed) = (Ok(()), Err(Reason::Shed));
        assert_eq!(pushes, [accepted, accepted, shed, shed, accepted, shed]);
        assert_eq!((queue.stats().admitted, queue.stats().shed), (3, 3));
    });
}

#[test]
fn a_job_shed_from_a_batch_is_counted_once() {
    let (queue, _) = on_manual_clock(DeadlineQueue::builder(Late::Run).shed_at(Medium, 2));
    let refused = queue.push_batch([(Deadline::default(), ()); 3]).unwrap_err();
    assert_eq!((refused.reason(), queue.stats().shed), (Reason::Shed, 1));
}

#[test]
fn a_job_that_is_late_already_is_refused_only_by_a_dropping_policy() {
    let reasons = [Late::Run, Late::DropExpired, Late::DropHopeless].map(|late| {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        [Deadline::by(clock.now() - NANOSECOND), Deadline::within(SECOND).cost(HOUR)]
            .map(|terms| queue.push(terms, ()).err().map(|refused| refused.reason()))
    });
    let late = Some(Reason::TooLate);
    assert_eq!(reasons, [[None, None], [late, None], [late, late]]);
}

#[test]
fn expired_jobs_make_room_before_a_live_one_is_refused() {
    for (late, full, deep) in
        [(Late::Run, Err(Reason::Full), Err(Reason::Shed)), (Late::DropExpired, Ok(()), Ok(()))]
    {
        let builder = DeadlineQueue::builder(late).bounded(2, Duration::ZERO).shed_at(Low, 2);
        let (queue, clock) = on_manual_clock(builder);
        for _ in 0..5 {
            queue.offer(Deadline::within(SECOND), (), Wait::ADMITTED).unwrap();
        }
        clock.advance(HOUR);
        assert_eq!([High, Low].map(|of| push(&queue, HOUR, of)), [full, deep]);
    }
}

#[test]
fn a_push_waits_no_longer_than_max_wait() {
    watched(|_| {
        let builder = DeadlineQueue::builder(Late::Run).bounded(1, Duration::from_millis(2));
        let (queue, _) = on_manual_clock(builder);
        assert_eq!([(); 2].map(|()| push(&queue, HOUR, High)), [Ok(()), Err(Reason::TimedOut)]);
        let refused = queue.push_batch([(Deadline::default(), ())]).unwrap_err();
        assert_eq!(refused.reason(), Reason::TimedOut);
    });
}

#[test]
fn a_push_never_waits_past_its_deadline() {
    watched(|_| {
        let queue = DeadlineQueue::builder(Late::Run).bounded(1, Duration::MAX).build().unwrap();
        push(&queue, HOUR, High).unwrap();
        assert_eq!(push(&queue, Duration::from_millis(5), High), Err(Reason::TooLate));
    });
}

#[test]
fn a_jump_of_the_clock_ends_a_wait_for_room() {
    for (queued, waiting, end) in [(9, 1, Err(Reason::TooLate)), (1, 9, Ok(()))] {
        watched(move |watchdog| {
            let builder = DeadlineQueue::builder(Late::DropExpired).bounded(1, Duration::MAX);
            let (queue, clock) = on_manual_clock(builder);
            let terms = Deadline::by(clock.now() + waiting * HOUR);
            push(&queue, queued * HOUR, High).unwrap();
            watchdog.scope(|threads| {
                let producer = threads.spawn_asleep(|| queue.push(terms, ()));
                clock.advance(2 * HOUR);
                assert_eq!(producer.join().map(drop).map_err(|refused| refused.reason()), end);
            });
        });
    }
}
