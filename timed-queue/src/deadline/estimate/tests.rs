//! What the estimate makes of given run times.

use super::*;

/// An estimate that has seen each time so many times over.
fn after(runs: &[(Tick, usize)]) -> Estimate {
    let mut estimate = Estimate::default();
    for &(run, times) in runs {
        (0..times).for_each(|_| estimate.record(Lesson::Run(0), run));
    }
    estimate
}

fn overload() -> f64 {
    1e6
}

#[test]
fn one_slow_run_drops_nothing_that_the_others_had_time_for() {
    for usual in [0, 1, 7, 1000] {
        let mut estimate = after(&[(5, usual), (2000, 1)]);
        assert!(!estimate.is_hopeless(0, 5, overload), "after {usual} usual runs");
    }
}

#[test]
fn a_stall_of_many_workers_drops_no_job_with_ample_time() {
    assert!(!after(&[(5, 1000), (2000, 32)]).is_hopeless(0, 40, overload));
}

#[test]
fn the_denser_the_backlog_the_more_time_a_job_needs() {
    let mut one_in_four_is_slow = after(&[(10, 96), (30, 32)]);
    let density = |density| move || density / 15.0;
    assert!(one_in_four_is_slow.is_hopeless(0, 14, density(0.0)));
    assert!(!one_in_four_is_slow.is_hopeless(0, 20, density(0.1)));
    assert!(one_in_four_is_slow.is_hopeless(0, 20, density(1.0)));
    assert!(!one_in_four_is_slow.is_hopeless(0, 40, overload));
}

#[test]
fn it_follows_jobs_that_become_slower_or_faster() {
    for fast in WINDOW..2 * WINDOW {
        assert!(after(&[(5, fast), (50, 8)]).is_hopeless(0, 20, overload));
        assert!(!after(&[(50, 1000), (5, fast)]).is_hopeless(0, 20, overload));
    }
}

#[test]
fn a_stream_of_new_classes_takes_bounded_memory_and_evicts_no_busy_one() {
    let mut estimate = Estimate::default();
    for class in 2..10_000 {
        estimate.record(Lesson::Run(1), 7);
        estimate.record(Lesson::Run(class), 1000);
        assert!(estimate.classes.len() <= CLASSES);
        assert!(class == 2 || estimate.summary(1).mean == 7);
    }
}

#[test]
fn probes_take_a_small_share_of_the_time_however_many_classes_want_one() {
    let (mut estimate, mut probes) = (after(&[(3200, 100)]), 0);
    for class in 1..=10_000 {
        let is_probe = estimate.grant_probe(class);
        estimate.record(if is_probe { Lesson::Probe(class) } else { Lesson::Run(0) }, 3200);
        if is_probe {
            probes += 1;
        }
    }
    assert!((200..400).contains(&probes), "{probes}");
}

#[test]
fn a_slow_probe_puts_off_the_probes_of_its_own_class_alone() {
    let mut estimate = after(&[(3200, 100)]);
    assert!(estimate.grant_probe(1));
    estimate.record(Lesson::Probe(1), 3_200_000);
    (0..1000).for_each(|_| estimate.record(Lesson::Run(0), 3200));
    assert_eq!([1, 2].map(|class| estimate.wants_probe(class)), [false, true]);
}
