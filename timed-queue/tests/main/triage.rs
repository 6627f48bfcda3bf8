//! Which jobs triage drops, and when.

use std::sync::mpsc;
use std::time::Duration;

use shiftwork_timed_queue::Importance::{High, Low, Medium};
use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late, Queue, Reason, Wait};

use crate::{HOUR, SECOND, on_manual_clock, pop_all, teach};

fn job(within: u32, cost: u32, importance: Importance) -> Deadline {
    Deadline::within(within * SECOND).cost(cost * SECOND).importance(importance)
}

/// The jobs, by index, that are left once all have been pushed to one worker.
fn survivors(jobs: &[Deadline]) -> Vec<usize> {
    let (queue, _) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
    jobs.iter().enumerate().for_each(|(index, &terms)| _ = queue.push(terms, index));
    let stats = queue.stats();
    assert_eq!(stats.shed + stats.expired, (jobs.len() - queue.len()) as u64);
    queue.drain()
}

#[test]
fn a_backlog_that_just_fits_loses_nothing_and_stays_in_order_of_deadline() {
    assert_eq!(survivors(&[job(10, 5, High), job(5, 3, Medium), job(2, 2, Low)]), [2, 1, 0]);
}

#[test]
fn the_least_important_goes_first_and_among_those_the_costliest() {
    assert_eq!(survivors(&[job(10, 6, Medium), job(10, 2, Low), job(10, 4, High)]), [0, 2]);
    assert_eq!(
        survivors(&[job(10, 2, Low), job(10, 5, Low), job(10, 3, Low), job(10, 1, Low)]),
        [0, 2, 3]
    );
}

#[test]
fn a_job_that_is_in_nobodys_way_is_spared_however_unimportant() {
    let unhurried = Deadline::default().cost(HOUR).importance(Low);
    assert_eq!(
        survivors(&[unhurried, job(99, 9, Low), job(5, 3, High), job(5, 4, High)]),
        [2, 1, 0]
    );
}

#[test]
fn the_backlog_is_cut_again_when_a_job_has_overrun() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
    queue.push_batch([(job(10, 4, Low), "low"), (job(11, 4, High), "high")]).unwrap();
    clock.advance(4 * SECOND);
    assert_eq!(pop_all(&queue), ["high"]);
}

#[test]
fn a_job_that_has_left_takes_up_no_time() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
    let ticket = queue.push(job(10, 9, High), "cancelled").unwrap();
    queue.remove(ticket).unwrap();
    queue.push(job(10, 9, High), "drained").unwrap();
    queue.drain();
    queue.push(job(10, 9, High), "hopeless").unwrap();
    clock.advance(2 * SECOND);
    queue.push(job(3, 3, Low), "in front").unwrap();
    queue.push(job(10, 7, Low), "behind").unwrap();
    assert_eq!(pop_all(&queue), ["in front", "behind"]);
}

#[test]
fn a_backlog_that_came_before_any_run_time_is_cut_once_there_are_some() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
    queue.push_batch(vec![(Deadline::within(500 * SECOND), ()); 1000]).unwrap();
    let run_one = || {
        let ((), receipt) = queue.try_pop().ok()?;
        clock.advance(SECOND);
        Some(receipt.finish())
    };
    (0..200).for_each(|_| assert_eq!(run_one(), Some(true)));
    assert_eq!(queue.len(), 300);
    assert!(std::iter::from_fn(run_one).eq([true; 300]));
}

#[test]
fn a_lone_job_is_never_dropped_by_its_estimate() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
    teach(&queue, &clock, 0, HOUR, 10);
    queue.push(Deadline::within(SECOND), "alone").unwrap();
    assert_eq!(pop_all(&queue), ["alone"]);
}

#[test]
fn a_queue_that_is_not_told_its_workers_counts_them() {
    let (queue, _) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
    queue.push_batch([(Deadline::default(), ()); 3]).unwrap();
    drop([(); 3].map(|()| queue.try_pop().unwrap()));
    assert_eq!((0..20).filter(|_| queue.push(job(6, 3, Low), ()).is_ok()).count(), 6);
}

#[test]
fn one_push_drops_a_bounded_number_and_later_calls_drop_the_rest() {
    let (queue, _) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
    let (tell, told) = mpsc::channel();
    let queue = queue.on_discard(move |_, reason| tell.send(reason).unwrap());
    queue.push_batch(vec![(job(10_000, 1, Low), "small"); 10_000]).unwrap();
    queue.offer(job(10_000, 10_000, High), "large", Wait::ADMITTED).unwrap();
    assert!((1..5000).contains(&told.try_iter().count()));
    while queue.len() > 1 {
        queue.remove(queue.push(Deadline::within(Duration::MAX), "any").unwrap());
    }
    assert!(told.try_iter().all(|reason| reason == Reason::TooLate));
    assert_eq!(pop_all(&queue), ["large"]);
}

#[test]
fn nothing_less_important_is_dropped_for_a_job_that_must_go_anyway() {
    let (low, high) = (job(10, 1, Low), job(10, 6, High));
    assert_eq!(survivors(&[low, low, high, high]), [0, 1, 2]);

    for doomed_comes_first in [true, false] {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Triage));
        teach(&queue, &clock, 1, 500 * SECOND, 3);
        let small = (job(if doomed_comes_first { 200 } else { 60 }, 1, Low), "small");
        queue.push_batch([small; 50]).unwrap();
        _ = queue.push(Deadline::within(100 * SECOND).class(1).importance(High), "doomed");
        assert_eq!(pop_all(&queue), ["small"; 50]);
    }
}

#[test]
fn no_job_is_dropped_while_there_is_a_worker_for_each() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Triage).workers(8));
    teach(&queue, &clock, 0, 10 * SECOND, 10);
    queue.push_batch([(Deadline::within(11 * SECOND), ()); 8]).unwrap();
    assert_eq!(queue.len(), 8);
    _ = queue.push(Deadline::within(11 * SECOND), ());
    assert_eq!(queue.len(), 8);
}

#[test]
fn a_stall_of_a_few_workers_sheds_nothing_that_has_ample_time() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::Triage).workers(2));
    teach(&queue, &clock, 0, SECOND, 250);
    teach(&queue, &clock, 0, 10 * HOUR, 4);
    queue.push_batch([(Deadline::within(50 * SECOND), ()); 20]).unwrap();
    assert_eq!(pop_all(&queue).len(), 20);
}
