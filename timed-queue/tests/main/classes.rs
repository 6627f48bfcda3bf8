//! Run times that are learned for each class.

use std::time::Duration;

use shiftwork_timed_queue::{Deadline, DeadlineQueue, Due, Late, ManualClock, Receipt};

use crate::{HOUR, SECOND, on_manual_clock, pop_all, teach};

const POLICIES: [Late; 2] = [Late::DropHopeless, Late::Triage];

#[test]
fn a_job_is_judged_by_the_run_times_of_its_own_class() {
    for late in POLICIES {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        for (class, run) in [(0, SECOND), (u32::MAX, 100 * SECOND), (0, SECOND)] {
            teach(&queue, &clock, class, run, 5);
        }
        queue.push(Deadline::within(HOUR), "unhurried").unwrap();
        _ = queue.push(Deadline::within(9 * SECOND).class(u32::MAX), "slow");
        queue.push(Deadline::within(9 * SECOND), "quick").unwrap();
        assert_eq!(pop_all(&queue), ["quick", "unhurried"], "{late:?}");
    }
}

#[test]
fn a_long_backlog_with_time_to_spare_costs_no_job_its_chance() {
    let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::DropHopeless));
    [1, 1, 1, 5].repeat(10).into_iter().for_each(|run| teach(&queue, &clock, 0, run * SECOND, 1));
    for (others_within, first) in [(1000 * HOUR, "risky"), (100 * SECOND, "other")] {
        queue.push_batch([(Deadline::within(others_within), "other"); 100]).unwrap();
        queue.push(Deadline::within(3 * SECOND), "risky").unwrap();
        assert_eq!(pop_all(&queue)[0], first);
    }
}

/// A job of class 1 that has time, and one of class 2.
fn two_classes() -> [Deadline; 2] {
    [Deadline::within(HOUR).class(1), Deadline::default().class(2)]
}

/// Each round offers a job that runs for 10 s, and one that runs for `run` and has 5 s. Returns in
/// which rounds the second ran.
fn rounds_that_ran(
    queue: &DeadlineQueue<u32>,
    clock: &ManualClock,
    [first, second]: [Deadline; 2],
    run: Duration,
) -> Vec<usize> {
    let mut ran = Vec::new();
    for round in 0..1000 {
        queue.push(first, 1).unwrap();
        _ = queue.push(second.due(Due::After(5 * SECOND)), 2);
        while let Ok((class, receipt)) = queue.try_pop() {
            clock.advance(if class == 1 { 10 * SECOND } else { run });
            receipt.finish();
            ran.extend((class == 2).then_some(round));
        }
    }
    ran
}

#[test]
fn a_new_class_is_not_locked_out_by_the_slowness_of_the_others() {
    for late in POLICIES {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        teach(&queue, &clock, 1, 10 * SECOND, 500);
        assert_eq!(rounds_that_ran(&queue, &clock, two_classes(), SECOND).len(), 1000, "{late:?}");
    }
}

#[test]
fn a_class_that_is_always_dropped_is_tried_seldom_and_let_back_in_once_it_is_quick() {
    for late in POLICIES {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        teach(&queue, &clock, 2, 20 * SECOND, 500);
        let while_slow = rounds_that_ran(&queue, &clock, two_classes(), 20 * SECOND);
        assert!((1..10).contains(&while_slow.len()), "{late:?}: {while_slow:?}");
        let once_quick = rounds_that_ran(&queue, &clock, two_classes(), SECOND);
        assert!(once_quick[0] < 300 && once_quick.len() == 1000 - once_quick[0], "{late:?}");
    }
}

#[test]
fn a_class_is_not_locked_out_among_jobs_that_all_have_hints() {
    for (late, class) in POLICIES.into_iter().flat_map(|late| [(late, 0), (late, 2)]) {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        teach(&queue, &clock, class, 20 * SECOND, 2);
        let hinted = Deadline::within(HOUR).cost(10 * SECOND);
        let ran =
            rounds_that_ran(&queue, &clock, [hinted, Deadline::default().class(class)], SECOND);
        assert!(ran.len() > 700, "{late:?}, class {class}: {}", ran.len());
    }
}

#[test]
fn a_class_whose_jobs_are_always_given_up_is_learned_to_be_slow() {
    for give_up in [drop, Receipt::expire] {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(Late::DropHopeless));
        teach(&queue, &clock, 1, SECOND, 10);
        for _ in 0..2 {
            queue.push(Deadline::within(10 * SECOND).class(2), "slow").unwrap();
            let (_, receipt) = queue.try_pop().unwrap();
            clock.advance(10 * SECOND);
            give_up(receipt);
        }
        let within = Deadline::within(9 * SECOND);
        queue.push_batch([(within.class(2), "slow"), (within.class(1), "quick")]).unwrap();
        assert_eq!(pop_all(&queue), ["quick"]);
    }
}
