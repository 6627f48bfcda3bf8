//! The workload that is replayed when there is no trace.

use std::time::Duration;

use fastrand::Rng;

use super::trace::{IMPORTANCES, Job, Trace};

pub(super) const LOAD: f64 = 2.0;

const JOBS: usize = 10_000;
const MEAN_COST: Duration = Duration::from_millis(10);
/// In mean costs.
const ALLOWANCES: [u32; 3] = [5, 25, 100];
/// How many jobs a calm period or a burst lasts, on average.
const PHASE_JOBS: usize = 100;
/// How many times faster jobs arrive in a burst.
const BURST: f64 = 8.0;

/// Poisson arrivals that switch between calm and bursts, with exponential costs.
pub(super) fn generate(seed: u64) -> Trace {
    let mut rng = Rng::with_seed(seed);
    let exponential = |rng: &mut Rng| MEAN_COST.mul_f64(-(1.0 - rng.f64()).ln());
    let (mut now, mut bursting) = (Duration::ZERO, false);
    let jobs = (0..JOBS).map(|_| {
        let job = Job {
            arrival: now,
            cost: exponential(&mut rng),
            allowance: MEAN_COST * ALLOWANCES[rng.usize(..ALLOWANCES.len())],
            importance: IMPORTANCES[rng.usize(..IMPORTANCES.len())].0,
            class: 0,
        };
        bursting ^= rng.usize(..PHASE_JOBS) == 0;
        now += exponential(&mut rng).div_f64(if bursting { BURST } else { 1.0 });
        job
    });
    Trace::new(jobs.collect()).expect("the workload is within the limits")
}
