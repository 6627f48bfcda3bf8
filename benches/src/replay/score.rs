//! The outcomes of a trace's jobs under one policy.

use std::time::Duration;

use serde::{Serialize, Serializer};

use super::trace::{IMPORTANCES, Job, Trace};

/// When each job of a trace finished, counted from the first arrival, unless it was dropped.
pub(super) type Finishes = Vec<Option<Duration>>;

#[derive(Debug, Serialize)]
pub(super) struct Score {
    pub(super) name: &'static str,
    #[serde(flatten)]
    pub(super) all: Outcomes,
    #[serde(serialize_with = "as_map")]
    pub(super) by_importance: [(&'static str, Outcomes); 3],
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub(super) struct Outcomes {
    pub(super) on_time: usize,
    pub(super) late: usize,
    pub(super) dropped: usize,
    /// The share of the workers' time that went to jobs that were on time.
    pub(super) useful_capacity: f64,
    /// From arrival to finish, among the jobs that ran.
    pub(super) p50_response_ms: Option<f64>,
    pub(super) p99_response_ms: Option<f64>,
}

fn as_map<S: Serializer>(pairs: &[(&str, Outcomes); 3], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, outcomes)| (name, outcomes)))
}

impl Score {
    pub(super) fn new(
        name: &'static str,
        trace: &Trace,
        workers: usize,
        finishes: &Finishes,
    ) -> Self {
        let jobs = || trace.jobs().iter().zip(finishes.iter().copied());
        // The workers are needed until the last arrival, or until the last job that is on time.
        let on_time = jobs().filter_map(|(job, finish)| finish.filter(|&t| t <= job.deadline()));
        let capacity = on_time.fold(trace.span(), Duration::max).as_secs_f64() * workers as f64;
        let by_importance = IMPORTANCES.map(|(importance, name)| {
            (name, Outcomes::new(jobs().filter(|(job, _)| job.importance == importance), capacity))
        });
        Self { name, all: Outcomes::new(jobs(), capacity), by_importance }
    }
}

impl Outcomes {
    fn new<'a>(jobs: impl Iterator<Item = (&'a Job, Option<Duration>)>, capacity: f64) -> Self {
        let (mut outcomes, mut useful, mut responses) =
            (Self::default(), Duration::ZERO, Vec::new());
        for (job, finish) in jobs {
            match finish {
                Some(finish) if finish <= job.deadline() => {
                    outcomes.on_time += 1;
                    useful += job.cost;
                }
                Some(_) => outcomes.late += 1,
                None => outcomes.dropped += 1,
            }
            responses.extend(finish.map(|finish| finish.saturating_sub(job.arrival)));
        }
        let mut percentile = |percent: usize| {
            let rank = (responses.len() * percent).div_ceil(100).checked_sub(1)?;
            Some(responses.select_nth_unstable(rank).1.as_nanos() as f64 / 1e6)
        };
        Self {
            useful_capacity: if useful.is_zero() { 0.0 } else { useful.as_secs_f64() / capacity },
            p50_response_ms: percentile(50),
            p99_response_ms: percentile(99),
            ..outcomes
        }
    }

    pub(super) fn jobs(&self) -> usize {
        self.on_time + self.late + self.dropped
    }

    pub(super) fn percent_on_time(&self) -> f64 {
        100.0 * self.on_time as f64 / self.jobs() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_ends_on_its_deadline_is_on_time_and_only_such_work_is_useful() {
        let trace = Trace::of_millis(&[[0, 1000, 1000], [1000, 500, 600], [2000, 500, 9000]]);
        let finishes = [Some(1000), Some(1601), None].map(|ms| ms.map(Duration::from_millis));
        let score = Score::new("policy", &trace, 2, &finishes.into());
        let expected = Outcomes {
            on_time: 1,
            late: 1,
            dropped: 1,
            useful_capacity: 0.25,
            p50_response_ms: Some(601.0),
            p99_response_ms: Some(1000.0),
        };
        assert_eq!(score.all, expected);
        let nothing = Outcomes::default;
        let classes = [("high", nothing()), ("medium", expected), ("low", nothing())];
        assert_eq!(score.by_importance, classes);
    }
}
