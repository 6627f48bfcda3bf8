use fastrand::Rng;

use super::*;
use crate::replay::policy::Settings;
use crate::replay::score::Score;

fn policies() -> Vec<(&'static str, Policy)> {
    let [target, interval] = [20, 80].map(Duration::from_millis);
    Policy::all(Settings { bound: 2, target, interval })
}

/// Bursts of jobs, some of which cost nothing and some more than their deadlines allow.
fn random_trace(seed: u64) -> Trace {
    let (mut rng, mut now) = (Rng::with_seed(seed), 0);
    let job = |_| {
        now += if rng.u8(..20) == 0 { rng.u64(..80) } else { rng.u64(..3) };
        let cost = rng.u64(..8) * rng.u64(..8);
        [now, cost, (cost + rng.u64(..60)).saturating_sub(2)]
    };
    Trace::of_millis(&Vec::from_iter((0..150).map(job)))
}

fn on_time(trace: &Trace, policy: Policy, workers: usize) -> usize {
    Score::new("policy", trace, workers, &simulate(trace, policy, workers)).all.on_time
}

#[test]
fn the_plan_agrees_with_trying_every_number_of_workers() {
    let mut dips = 0;
    for trace in (0..8).map(random_trace) {
        for (name, policy) in policies() {
            let counts = Vec::from_iter((1..=30).map(|workers| on_time(&trace, policy, workers)));
            // The share just before a dip is the one that bisection would get wrong.
            let peaks = counts.windows(2).filter(|pair| pair[0] > pair[1]).map(|pair| pair[0]);
            for needed in peaks.inspect(|_| dips += 1).chain([30, 90, 135, 150]) {
                let plan = Plan::new(&trace, &[(name, policy)], (needed as f64 - 0.5) / 1.5);
                let workers = counts.iter().position(|&count| count >= needed).map(|i| i + 1);
                assert_eq!(plan.policies, [Fewest { name, workers, untried_from: None }]);
            }
        }
    }
    assert!(dips > 0, "no trace had fewer jobs on time with one more worker");
}

#[test]
fn workers_beyond_the_upper_bound_change_nothing() {
    for trace in (0..8).map(random_trace) {
        let most = bounds::most_useful(trace.jobs());
        for (name, policy) in policies() {
            let [at, beyond] = [most, 1000 * most].map(|workers| on_time(&trace, policy, workers));
            assert_eq!(at, beyond, "{name}");
        }
    }
}

#[test]
fn a_scan_that_stops_short_says_which_numbers_it_left_untried() {
    let (trace, policies) = (random_trace(0), policies());
    let [exact, hasty] = [SCAN_JOBS, 1].map(|jobs| Plan::within(&trace, &policies, 90.0, jobs));
    assert!(hasty.policies.iter().any(|fewest| fewest.untried_from.is_some()));
    for ((exact, hasty), (_, policy)) in exact.policies.iter().zip(hasty.policies).zip(policies) {
        let workers = hasty.workers.unwrap();
        assert!(on_time(&trace, policy, workers) >= 135);
        assert!(
            (hasty.untried_from.unwrap_or(workers)..=workers).contains(&exact.workers.unwrap())
        );
    }
}

#[test]
fn a_burst_raises_the_lower_bound_above_the_mean_load() {
    let calm = (1..=48).map(|second| [second * 1000, 10, 20]);
    let trace = Trace::of_millis(&Vec::from_iter([[0, 10, 20]; 16].into_iter().chain(calm)));
    assert_eq!(bounds::most_useful(trace.jobs()), 16);
    assert_eq!([0, 6].map(|spare| bounds::fewest_possible(trace.jobs(), spare, 16)), [8, 5]);
}

#[test]
fn a_percentage_is_rounded_up_to_whole_jobs_and_no_further() {
    let trace = Trace::of_millis(&[[0, 1, 1]; 1000]);
    let needed = [0.01, 1.1, 99.9, 99.91, 100.0].map(|pct| Plan::new(&trace, &[], pct).needed);
    assert_eq!(needed, [1, 11, 999, 1000, 1000]);
}
