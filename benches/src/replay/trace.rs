//! A trace: jobs in order of arrival.

use std::time::Duration;

use anyhow::ensure;
use shiftwork_timed_queue::Importance;

/// The longest time that a trace may mention or take to replay.
pub(super) const MAX_TIME: Duration = Duration::from_secs(MAX_YEARS * 365 * 24 * 60 * 60);
pub(super) const MAX_YEARS: u64 = 100;

/// Each importance with its name in traces and reports, the highest first.
pub(super) const IMPORTANCES: [(Importance, &str); 3] =
    [(Importance::High, "high"), (Importance::Medium, "medium"), (Importance::Low, "low")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Job {
    /// Counted from the first arrival.
    pub(super) arrival: Duration,
    /// How long it occupies a worker.
    pub(super) cost: Duration,
    /// How long after its arrival it may finish and still be on time.
    pub(super) allowance: Duration,
    pub(super) importance: Importance,
    /// Its kind of work. A trace's labels are numbered from 0, in order of first appearance.
    pub(super) class: u32,
}

impl Job {
    /// Counted from the first arrival.
    pub(super) fn deadline(&self) -> Duration {
        self.arrival + self.allowance
    }
}

/// At least one job, sorted by arrival, and short enough that no sum of its times overflows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Trace {
    jobs: Vec<Job>,
    work: Duration,
}

impl Trace {
    /// Jobs that arrive together stay in the order given.
    pub(super) fn new(mut jobs: Vec<Job>) -> anyhow::Result<Self> {
        ensure!(!jobs.is_empty(), "the trace has no jobs");
        jobs.sort_by_key(|job| job.arrival);
        let trace = Self { work: jobs.iter().map(|job| job.cost).sum(), jobs };
        ensure!(
            trace.span() + trace.work <= MAX_TIME,
            "the trace lasts more than {MAX_YEARS} years; check its units"
        );
        Ok(trace)
    }

    pub(super) fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    /// The sum of the costs.
    pub(super) fn work(&self) -> Duration {
        self.work
    }

    pub(super) fn mean_cost(&self) -> Duration {
        self.work.div_f64(self.jobs.len() as f64)
    }

    /// The time of the last arrival.
    pub(super) fn span(&self) -> Duration {
        self.jobs.last().map_or(Duration::ZERO, |job| job.arrival)
    }

    /// The work offered, over what `workers` can do meanwhile. Jobs that all arrive at once have none.
    pub(super) fn load(&self, workers: usize) -> Option<f64> {
        let load = self.work.div_duration_f64(self.span()) / workers as f64;
        load.is_finite().then_some(load)
    }

    /// The same jobs, with their arrivals stretched or squeezed to put `load` on `workers`.
    pub(super) fn at_load(&self, load: f64, workers: usize) -> anyhow::Result<Self> {
        ensure!(!self.span().is_zero(), "the load cannot be changed: every job arrives at once");
        ensure!(!self.work.is_zero(), "the load cannot be changed: every cost is zero");
        let span = self.work.div_f64(load * workers as f64);
        let stretch = span.div_duration_f64(self.span());
        let stretched = |job: &Job| Job { arrival: job.arrival.mul_f64(stretch), ..*job };
        Self::new(self.jobs.iter().map(stretched).collect())
    }
}

#[cfg(test)]
impl Trace {
    /// Jobs of medium importance, each given as its arrival, cost and allowance in milliseconds.
    pub(super) fn of_millis(jobs: &[[u64; 3]]) -> Self {
        let job = |times: &[u64; 3]| {
            let [arrival, cost, allowance] = times.map(Duration::from_millis);
            Job { arrival, cost, allowance, importance: Importance::Medium, class: 0 }
        };
        Self::new(jobs.iter().map(job).collect()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_moves_the_arrivals_and_nothing_else() {
        let trace = Trace::of_millis(&[[0, 4000, 7], [1000, 8000, 8], [4000, 4000, 9]]);
        assert_eq!(trace.load(2), Some(2.0));
        let halved = Trace::of_millis(&[[0, 4000, 7], [2000, 8000, 8], [8000, 4000, 9]]);
        assert_eq!(trace.at_load(1.0, 2).unwrap(), halved);
    }

    #[test]
    fn a_trace_with_no_span_or_no_work_cannot_be_given_a_load() {
        let error = |jobs| Trace::of_millis(jobs).at_load(1.0, 1).unwrap_err().to_string();
        assert!(error(&[[0, 1, 1], [0, 1, 1]]).contains("arrives at once"));
        assert!(error(&[[0, 0, 1], [1, 0, 1]]).contains("cost is zero"));
    }
}
