//! What each policy does with small traces.

use shiftwork_timed_queue::Importance;

use super::*;
use crate::replay::bursty;
use crate::replay::policy::Settings;
use crate::replay::score::Score;

pub(super) fn named(name: &str) -> Policy {
    let settings =
        Settings { bound: 2, target: Duration::from_millis(7), interval: Duration::from_millis(5) };
    Policy::all(settings).into_iter().find(|(other, _)| *other == name).unwrap().1
}

/// When each job finishes, in milliseconds; 0 if it is dropped.
fn finishes(trace: &Trace, name: &str, workers: usize) -> Vec<u128> {
    let finishes = simulate(trace, named(name), workers);
    finishes.into_iter().map(|finish| finish.finish().unwrap_or_default().as_millis()).collect()
}

#[test]
fn each_policy_orders_and_drops_a_backlog_as_it_says() {
    let trace = Trace::of_millis(&[[0, 10, 10], [1, 10, 99], [2, 10, 3], [3, 10, 12]]);
    let mut jobs = trace.jobs().to_vec();
    (jobs[1].importance, jobs[3].importance) = (Importance::Low, Importance::High);
    let trace = Trace::new(jobs).unwrap();
    for (name, expected) in [
        ("fifo", [10, 20, 30, 40]),
        ("fifo-bounded", [10, 20, 30, 0]),
        ("fifo-expire", [10, 20, 0, 0]),
        ("priority", [10, 40, 30, 20]),
        ("edf", [10, 40, 20, 30]),
        ("edf-expire", [10, 30, 0, 20]),
        ("edf-hinted", [10, 20, 0, 0]),
        ("codel", [10, 0, 0, 20]),
    ] {
        assert_eq!(finishes(&trace, name, 1), expected, "{name}");
    }
}

#[test]
fn workers_run_side_by_side() {
    let trace = Trace::of_millis(&[[0, 30, 99], [0, 10, 99], [0, 10, 99], [50, 5, 99]]);
    assert_eq!(finishes(&trace, "fifo", 2), [30, 10, 20, 55]);
    assert_eq!(finishes(&trace, "fifo", 1000), [30, 10, 10, 55]);
}

#[test]
fn a_job_that_ends_makes_room_for_one_that_arrives_at_that_instant() {
    let trace = Trace::of_millis(&[[0, 10, 99], [0, 10, 99], [0, 10, 99], [10, 10, 99]]);
    assert_eq!(finishes(&trace, "fifo-bounded", 1), [10, 20, 30, 40]);
}

#[test]
fn under_overload_the_more_a_policy_knows_the_more_jobs_are_on_time() {
    for seed in 0..3 {
        let trace = bursty::generate(seed).at_load(2.0, 2).unwrap();
        let [edf, expire, learned, hinted] = ["edf", "edf-expire", "edf-learned", "edf-hinted"]
            .map(|name| Score::new(name, &trace, 2, &simulate(&trace, named(name), 2)).all);
        assert!(edf.on_time < expire.on_time / 4, "{edf:?} {expire:?}");
        assert!(expire.on_time * 3 / 2 < learned.on_time, "{expire:?} {learned:?}");
        assert!(learned.on_time < hinted.on_time, "{learned:?} {hinted:?}");
        assert_eq!((edf.dropped, hinted.late), (0, 0));
    }
}

#[test]
fn a_dropped_job_is_told_when_it_is_dropped_or_at_its_deadline_if_a_pool_would_do_that() {
    let trace = Trace::of_millis(&[[0, 10, 99], [1, 10, 3]]);
    for (name, told) in [("fifo-expire", 10), ("edf-expire", 4), ("edf-hinted", 1)] {
        let end = simulate(&trace, named(name), 1)[1];
        assert_eq!(end, End::Dropped(Duration::from_millis(told)), "{name}");
    }
}
