//! The family of workloads that the deadline policies are tuned on, and what they achieve there.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use fastrand::Rng;

use super::simulate;
use super::tests::named;
use crate::replay::score::{End, Ends, Score};
use crate::replay::trace::{IMPORTANCES, Job, Trace};

const JOBS: usize = 2000;
const CLASSES: u32 = 8;

/// In mean costs.
const ALLOWANCES: [&[u32]; 4] = [&[10, 40, 200], &[5, 25, 100], &[10], &[4, 12]];

/// Run times, from the lightest tail to the heaviest.
const COSTS: [fn(&mut Rng) -> f64; 4] = [
    |rng| 0.5 + rng.f64(),
    |rng| exponential(rng) + exponential(rng),
    exponential,
    |rng| (1.0 - rng.f64()).powf(-0.6).min(200.0),
];

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

struct Workload {
    trace: Trace,
    workers: usize,
    cost_follows_class: bool,
}

impl Workload {
    /// Every mix of tail, load and workers, each steady or bursty and with or without telling classes.
    fn family() -> Vec<Self> {
        let mut rng = Rng::with_seed(1);
        let loads =
            COSTS.into_iter().flat_map(|cost| [0.7, 1.2, 2.0, 3.0].map(|load| (cost, load)));
        let all = loads.flat_map(|mix| [1, 2, 4, 16].map(|workers| (mix, workers)));
        all.map(|((cost, load), workers)| Self::new(cost, load, workers, &mut rng)).collect()
    }

    fn new(cost: fn(&mut Rng) -> f64, load: f64, workers: usize, rng: &mut Rng) -> Self {
        let (has_bursts, cost_follows_class) = (rng.bool(), rng.bool());
        let allowances = ALLOWANCES[rng.usize(..ALLOWANCES.len())];
        let (mut now, mut bursting) = (0.0, false);
        let jobs = (0..JOBS).map(|_| {
            bursting ^= has_bursts && rng.usize(..100) == 0;
            now += exponential(rng) / if bursting { 8.0 } else { 1.0 };
            let class = rng.u32(..CLASSES);
            let scale = if cost_follows_class { 1.5_f64.powf(class.into()) } else { 1.0 };
            let [arrival, cost] = [now, scale * cost(rng)].map(Duration::from_secs_f64);
            let importance = IMPORTANCES[rng.usize(..3)].0;
            Job { arrival, cost, allowance: Duration::ZERO, importance, class }
        });
        let mut jobs: Vec<_> = jobs.collect();
        let mean = jobs.iter().map(|job| job.cost).sum::<Duration>() / JOBS as u32;
        for job in &mut jobs {
            job.allowance = mean * allowances[rng.usize(..allowances.len())];
        }
        let trace = Trace::new(jobs).unwrap().at_load(load, workers).unwrap();
        Self { trace, workers, cost_follows_class }
    }

    fn score(&self, name: &'static str) -> Score {
        Score::new(
            name,
            &self.trace,
            self.workers,
            &simulate(&self.trace, named(name), self.workers),
        )
    }

    /// The rule to beat: by deadline, dropping a job that has less than three moving means to go.
    fn moving_mean(&self) -> Score {
        let jobs = self.trace.jobs();
        let mut ends: Ends = jobs.iter().map(|job| End::Dropped(job.arrival)).collect();
        let (mut waiting, mut running) = (BinaryHeap::new(), BinaryHeap::new());
        let (mut next, mut mean) = (0, None::<Duration>);
        loop {
            let finish = running.peek().map(|&Reverse((time, _))| time);
            let now = match jobs.get(next).filter(|job| finish.is_none_or(|t| job.arrival < t)) {
                Some(job) => {
                    waiting.push(Reverse((job.deadline(), next)));
                    next += 1;
                    job.arrival
                }
                None => {
                    let Some(Reverse((now, index))): Option<Reverse<(_, usize)>> = running.pop()
                    else {
                        break;
                    };
                    let cost = jobs[index].cost;
                    mean = Some(mean.map_or(cost, |mean| (19 * mean + cost) / 20));
                    ends[index] = End::Finished(now);
                    now
                }
            };
            while running.len() < self.workers
                && let Some(Reverse((deadline, index))) = waiting.pop()
            {
                // A lone job always runs, or the mean could never fall again.
                let is_alone = waiting.is_empty() && running.is_empty();
                if now + mean.filter(|_| !is_alone).unwrap_or_default() * 3 <= deadline {
                    running.push(Reverse((now + jobs[index].cost, index)));
                }
            }
        }
        Score::new("moving mean", &self.trace, self.workers, &ends)
    }
}

/// The geometric mean of the first count over the second.
fn mean_ratio(pairs: impl Iterator<Item = [usize; 2]>) -> f64 {
    let logs: Vec<_> = pairs.map(|[ours, theirs]| (ours as f64 / theirs as f64).ln()).collect();
    (logs.iter().sum::<f64>() / logs.len() as f64).exp()
}

#[test]
fn learned_run_times_beat_a_moving_mean_at_every_weight_of_tail() {
    let family = Workload::family();
    for (tail, workloads) in family.chunks(family.len() / COSTS.len()).enumerate() {
        let both = |one: &Workload| {
            [one.score("edf-learned"), one.moving_mean()].map(|score| score.all.on_time)
        };
        let ratio = mean_ratio(workloads.iter().map(both));
        assert!(ratio > 1.0, "tail {tail}: {ratio}");
    }
}

#[test]
fn classes_help_where_they_tell_and_do_no_harm_where_they_do_not() {
    let (telling, mute): (Vec<_>, _) =
        Workload::family().into_iter().partition(|one| one.cost_follows_class);
    for (workloads, least) in [(telling, 1.2), (mute, 0.98)] {
        let both =
            |one: &Workload| ["edf-classes", "edf-learned"].map(|name| one.score(name).all.on_time);
        let ratio = mean_ratio(workloads.iter().map(both));
        assert!(ratio > least, "{ratio}");
    }
}

#[test]
fn triage_saves_the_important_jobs_and_tells_the_rest_sooner() {
    let scores = Workload::family()
        .into_iter()
        .map(|one| ["edf-triage", "edf-classes"].map(|name| one.score(name)));
    let scores: Vec<_> = scores.collect();
    let ratio =
        |of: fn(&Score) -> usize| mean_ratio(scores.iter().map(|both| both.each_ref().map(of)));
    let important = ratio(|score| score.by_importance[0].1.on_time);
    let all = ratio(|score| score.all.on_time);
    let told = ratio(|score| 1 + score.all.p50_told_ms.unwrap_or_default() as usize);
    assert!(important > 1.2 && all > 0.85 && told < 0.5, "{important} {all} {told}");
}
