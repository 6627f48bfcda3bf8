//! `--plan`: the fewest workers with which each policy puts enough jobs on time.
//!
//! One more worker can put fewer jobs on time, since it changes which jobs a policy starts and
//! drops. So bisection alone could miss the fewest, and the search goes up one worker at a time from
//! a lower bound. If that takes too long it bisects the rest, and the report says so.

mod bounds;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::Serialize;

use super::policy::Policy;
use super::simulate::simulate;
use super::trace::{Job, Trace};
use crate::output;

/// How many jobs may be simulated in one policy's scan.
const SCAN_JOBS: usize = 10_000_000;
/// How many jobs the shortest trial has.
const SHORTEST_PREFIX: usize = 64;

#[derive(Debug, Serialize)]
pub(super) struct Plan {
    pub(super) percent: f64,
    /// How many jobs that is.
    pub(super) needed: usize,
    /// How many jobs cost no more than their deadlines allow.
    pub(super) possible: usize,
    pub(super) policies: Vec<Fewest>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub(super) struct Fewest {
    pub(super) name: &'static str,
    /// The fewest that were found to be enough, if any were.
    pub(super) workers: Option<usize>,
    /// The first number that was neither tried nor ruled out, if the scan stopped short.
    pub(super) untried_from: Option<usize>,
}

impl Plan {
    pub(super) fn new(trace: &Trace, policies: &[(&'static str, Policy)], percent: f64) -> Self {
        Self::within(trace, policies, percent, SCAN_JOBS)
    }

    fn within(
        trace: &Trace,
        policies: &[(&'static str, Policy)],
        percent: f64,
        scan_jobs: usize,
    ) -> Self {
        // In whole numbers, so that no error of a float is rounded up to one more job.
        let millionths = (percent * 1e6).round() as u64;
        let needed = (trace.jobs().len() as u64 * millionths).div_ceil(100_000_000) as usize;
        let possible = Vec::from_iter(trace.jobs().iter().copied().filter(is_possible));
        let search = possible.len().checked_sub(needed).map(|spare| {
            let most = bounds::most_useful(trace.jobs());
            let least = bounds::fewest_possible(&possible, spare, most);
            Search { trace, spare, least, most, scan_jobs }
        });
        let bar = output::progress(policies.len()).with_message("the plan");
        let fewest = bar.wrap_iter(policies.iter()).map(|&(name, policy)| {
            let (workers, untried_from) = search.as_ref().map_or((None, None), |it| it.run(policy));
            Fewest { name, workers, untried_from }
        });
        Self { percent, needed, possible: possible.len(), policies: fewest.collect() }
    }
}

fn is_possible(job: &Job) -> bool {
    job.cost <= job.allowance
}

struct Search<'a> {
    trace: &'a Trace,
    /// How many of the jobs that could be on time may miss.
    spare: usize,
    least: usize,
    most: usize,
    scan_jobs: usize,
}

impl Search<'_> {
    /// Returns the `workers` and `untried_from` of [`Fewest`].
    fn run(&self, policy: Policy) -> (Option<usize>, Option<usize>) {
        let mut trials = Trials { search: self, policy, prefix: SHORTEST_PREFIX, simulated: 0 };
        // Under plain FIFO, another worker starts no job later.
        let is_monotonic = policy == Policy::Fifo;
        let mut next = self.least;
        while !is_monotonic && next <= self.most && trials.simulated < self.scan_jobs {
            if trials.suffice(next) {
                return (Some(next), None);
            }
            next += 1;
        }
        let workers = first_where(next, self.most, |workers| trials.suffice(workers));
        let is_certain = is_monotonic || workers == Some(next) || next > self.most;
        (workers, (!is_certain).then_some(next))
    }
}

/// Simulations of one policy, each of which stops soon after too many jobs have missed.
struct Trials<'a> {
    search: &'a Search<'a>,
    policy: Policy,
    /// How many jobs it took to show that the last number tried was too few.
    prefix: usize,
    simulated: usize,
}

impl Trials<'_> {
    fn suffice(&mut self, workers: usize) -> bool {
        let Search { trace, spare, .. } = *self.search;
        loop {
            let (jobs, later) = trace.jobs().split_at(self.prefix.min(trace.jobs().len()));
            let start = Trace::new(jobs.to_vec()).expect("the start of a trace is a trace");
            let ends = simulate(&start, self.policy, workers);
            self.simulated += jobs.len();
            // Later arrivals cannot change what became of a job whose deadline is before them.
            let horizon = later.first().map_or(Duration::MAX, |job| job.arrival);
            let misses = jobs.iter().zip(ends).filter(|(job, end)| {
                is_possible(job) && job.deadline() < horizon && end.on_time(job).is_none()
            });
            let is_enough = misses.count() <= spare;
            if !is_enough || later.is_empty() {
                return is_enough;
            }
            self.prefix += self.prefix / 2;
        }
    }
}

/// The first of `least..=most` that passes, if all after it would pass too. It is quickest when
/// that is near `least`.
fn first_where(least: usize, most: usize, mut passes: impl FnMut(usize) -> bool) -> Option<usize> {
    let (mut low, mut step) = (least, 0);
    let mut high = loop {
        if low > most {
            return None;
        }
        let tried = (low + step).min(most);
        if passes(tried) {
            break tried;
        }
        (low, step) = (tried + 1, 2 * step + 1);
    };
    while low < high {
        let middle = low.midpoint(high);
        if passes(middle) { high = middle } else { low = middle + 1 }
    }
    Some(high)
}
