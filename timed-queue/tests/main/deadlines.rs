//! What becomes of jobs that went in: policies for late work, receipts and counts.

use std::sync::mpsc;
use std::time::Duration;

use shiftwork_sync_queue::internal::watchdog::watched;
use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late, PopError, Reason};

use crate::{HOUR, NANOSECOND, SECOND, on_manual_clock, pop_all, teach};

#[test]
fn each_policy_drops_what_it_says_and_reports_it() {
    for (late, dropped) in [(Late::Run, 0), (Late::DropExpired, 1), (Late::DropHopeless, 2)] {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        let (tell, told) = mpsc::channel();
        let queue = queue.on_discard(move |job, reason| tell.send((job, reason)).unwrap());
        let jobs = ["expired", "hopeless", "just possible"];
        let limits = [5 * SECOND - NANOSECOND, 7 * SECOND - NANOSECOND, 7 * SECOND];
        for (job, limit) in jobs.into_iter().zip(limits) {
            queue.push(Deadline::within(limit).cost(2 * SECOND), job).unwrap();
        }
        clock.advance(5 * SECOND);
        assert_eq!(pop_all(&queue), jobs[dropped..]);
        assert!(told.try_iter().eq(jobs[..dropped].iter().map(|&job| (job, Reason::TooLate))));
        assert_eq!(queue.stats().expired, dropped as u64);
    }
}

#[test]
fn importance_never_affects_order() {
    let (queue, _) = on_manual_clock(DeadlineQueue::builder(Late::Run));
    queue.push(Deadline::within(HOUR).importance(Importance::Medium), 'b').unwrap();
    queue.push(Deadline::within(HOUR).importance(Importance::High), 'c').unwrap();
    queue.push(Deadline::within(SECOND).importance(Importance::Low), 'a').unwrap();
    assert_eq!(pop_all(&queue), ['a', 'b', 'c']);
}

#[test]
fn a_job_without_a_deadline_goes_last_and_is_never_late() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::DropHopeless));
    queue.push(Deadline::default(), 'b').unwrap();
    queue.push(Deadline::within(Duration::MAX).cost(Duration::MAX), 'c').unwrap();
    queue.push(Deadline::within(HOUR), 'a').unwrap();
    assert_eq!(queue.try_pop().unwrap().0, 'a');
    clock.advance(Duration::MAX);
    for expected in ['b', 'c'] {
        let (job, receipt) = queue.try_pop().unwrap();
        assert_eq!((job, receipt.deadline(), receipt.finish()), (expected, None, true));
    }
}

#[test]
fn the_default_deadline_counts_from_each_push() {
    let (queue, clock) =
        on_manual_clock(DeadlineQueue::builder(Late::Run).default_deadline(SECOND));
    clock.advance(HOUR);
    queue.push(Deadline::default(), ()).unwrap();
    assert_eq!(queue.try_pop().unwrap().1.deadline(), Some(clock.now() + SECOND));
}

#[test]
fn a_closed_queue_of_expired_jobs_ends() {
    watched(|_| {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::DropExpired));
        queue.push(Deadline::within(SECOND), ()).unwrap();
        queue.close();
        clock.advance(HOUR);
        assert_eq!(queue.pop().err(), Some(PopError::Closed));
    });
}

#[test]
fn a_learned_run_time_drops_hopeless_jobs_but_never_the_last() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::DropHopeless));
    teach(&queue, &clock, 0, 10 * SECOND, 200);
    queue.push(Deadline::within(SECOND), "hopeless").unwrap();
    queue.push(Deadline::within(SECOND).cost(SECOND / 2), "known to be short").unwrap();
    queue.push(Deadline::within(HOUR), "easy").unwrap();
    assert_eq!(pop_all(&queue), ["known to be short", "easy"]);

    queue.push(Deadline::within(SECOND), "alone").unwrap();
    assert_eq!(pop_all(&queue), ["alone"]);
}

#[test]
fn one_slow_run_costs_no_later_job_its_turn() {
    let rounds = [0, 1, 3, 7, 40].into_iter();
    for (slow_round, late) in rounds.flat_map(|n| [(n, Late::DropHopeless), (n, Late::Triage)]) {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        for round in 0..60 {
            let (jobs, millis) = if round == slow_round { (1, 2000) } else { (4, 5) };
            let terms = Deadline::within(Duration::from_millis(100));
            queue.push_batch(vec![(terms, ()); jobs]).unwrap();
            while let Ok(((), receipt)) = queue.try_pop() {
                clock.advance(Duration::from_millis(millis));
                receipt.finish();
            }
        }
        let stats = queue.stats();
        assert_eq!((stats.on_time, stats.late, stats.expired), (59 * 4, 1, 0));
    }
}

#[test]
fn a_receipt_describes_its_job_and_may_outlive_the_queue() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Run));
    let deadline = clock.now() + SECOND;
    let ticket = queue.push(Deadline::by(deadline).importance(Importance::High), ()).unwrap();
    let ((), receipt) = queue.try_pop().unwrap();
    drop(queue);
    assert_eq!((receipt.ticket(), receipt.deadline()), (ticket, Some(deadline)));
    assert_eq!(receipt.importance(), Importance::High);
    clock.advance(HOUR);
    assert!(!receipt.finish());
}

#[test]
fn every_admitted_job_is_counted_in_one_way() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::DropExpired));
    let push = |limit, importance| queue.push(Deadline::within(limit).importance(importance), ());
    let depths = || [Importance::Low, Importance::High].map(|of| queue.stats().depth(of));
    push(NANOSECOND, Importance::Low).unwrap();
    let tickets = [(); 7].map(|()| push(HOUR, Importance::High).unwrap());
    assert_eq!((depths(), queue.stats().on_time_ratio()), ([1, 7], None));

    clock.advance(SECOND);
    let receipt = || queue.try_pop().unwrap().1;
    let deadline = clock.now() - SECOND + HOUR;
    assert!(receipt().finish() && receipt().finish() && receipt().finish_at(deadline));
    assert!(!receipt().finish_at(deadline + NANOSECOND));
    drop(receipt());
    queue.remove(tickets[6]).unwrap();
    assert_eq!(depths(), [0, 1]);
    queue.drain();

    let stats = queue.stats();
    assert_eq!((stats.admitted, stats.expired, stats.removed), (8, 1, 2));
    assert_eq!((stats.on_time, stats.late, stats.abandoned), (3, 1, 1));
    assert_eq!((depths(), stats.on_time_ratio()), ([0, 0], Some(0.75)));
    assert_eq!(stats.waiting_time.samples, 5);
    assert!(stats.waiting_time.p99.abs_diff(SECOND) < SECOND / 25);
}
