//! The outcomes of a trace's jobs under one policy.

use std::time::Duration;

use serde::{Serialize, Serializer};

use super::trace::{IMPORTANCES, Job, Trace};

/// How and when a job ended, counted from the first arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Finished(Duration),
    /// It never ran, and its submitter was told so at this time.
    Dropped(Duration),
}

impl End {
    pub(super) fn finish(self) -> Option<Duration> {
        match self {
            Self::Finished(time) => Some(time),
            Self::Dropped(_) => None,
        }
    }

    /// When `job` finished, if that was by its deadline.
    pub(super) fn on_time(self, job: &Job) -> Option<Duration> {
        self.finish().filter(|&finish| finish <= job.deadline())
    }
}

/// The end of each job of a trace, in the trace's order.
pub(super) type Ends = Vec<End>;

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
    /// From arrival until it is told, among the jobs that were dropped.
    pub(super) p50_told_ms: Option<f64>,
}

fn as_map<S: Serializer>(pairs: &[(&str, Outcomes); 3], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, outcomes)| (name, outcomes)))
}

impl Score {
    pub(super) fn new(name: &'static str, trace: &Trace, workers: usize, ends: &[End]) -> Self {
        let jobs = || trace.jobs().iter().zip(ends.iter().copied());
        // The workers are needed until the last arrival, or until the last job that is on time.
        let on_time = jobs().filter_map(|(job, end)| end.on_time(job));
        let capacity = on_time.fold(trace.span(), Duration::max).as_secs_f64() * workers as f64;
        let by_importance = IMPORTANCES.map(|(importance, name)| {
            (name, Outcomes::new(jobs().filter(|(job, _)| job.importance == importance), capacity))
        });
        Self { name, all: Outcomes::new(jobs(), capacity), by_importance }
    }
}

impl Outcomes {
    fn new<'a>(jobs: impl Iterator<Item = (&'a Job, End)>, capacity: f64) -> Self {
        let (mut on_time, mut useful) = (0, Duration::ZERO);
        let (mut responses, mut told) = (Vec::new(), Vec::new());
        for (job, end) in jobs {
            match end {
                End::Finished(time) => responses.push(time.saturating_sub(job.arrival)),
                End::Dropped(time) => told.push(time.saturating_sub(job.arrival)),
            }
            if end.on_time(job).is_some() {
                on_time += 1;
                useful += job.cost;
            }
        }
        Self {
            on_time,
            late: responses.len() - on_time,
            dropped: told.len(),
            useful_capacity: if useful.is_zero() { 0.0 } else { useful.as_secs_f64() / capacity },
            p50_response_ms: percentile_ms(&mut responses, 50),
            p99_response_ms: percentile_ms(&mut responses, 99),
            p50_told_ms: percentile_ms(&mut told, 50),
        }
    }

    pub(super) fn jobs(&self) -> usize {
        self.on_time + self.late + self.dropped
    }

    pub(super) fn percent_on_time(&self) -> f64 {
        100.0 * self.on_time as f64 / self.jobs() as f64
    }
}

fn percentile_ms(times: &mut [Duration], percent: usize) -> Option<f64> {
    let rank = (times.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(times.select_nth_unstable(rank).1.as_nanos() as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_ends_on_its_deadline_is_on_time_and_only_such_work_is_useful() {
        let trace = Trace::of_millis(&[[0, 1000, 1000], [1000, 500, 600], [2000, 500, 9000]]);
        let ms = Duration::from_millis;
        let ends = [End::Finished(ms(1000)), End::Finished(ms(1601)), End::Dropped(ms(2030))];
        let score = Score::new("policy", &trace, 2, &ends);
        let expected = Outcomes {
            on_time: 1,
            late: 1,
            dropped: 1,
            useful_capacity: 0.25,
            p50_response_ms: Some(601.0),
            p99_response_ms: Some(1000.0),
            p50_told_ms: Some(30.0),
        };
        assert_eq!(score.all, expected);
        let nothing = Outcomes::default;
        let classes = [("high", nothing()), ("medium", expected), ("low", nothing())];
        assert_eq!(score.by_importance, classes);
    }
}
