//! The results of a replay, in words and tables.

use std::fmt;

use serde::Serialize;

use super::plan::{Fewest, Plan};
use super::read::Summary;
use super::score::{Outcomes, Score};
use crate::output::{self, count, counted, figure};

#[derive(Debug, Serialize)]
pub(super) struct Report {
    #[serde(skip)]
    pub(super) trace: String,
    pub(super) jobs: usize,
    pub(super) workers: usize,
    pub(super) load: Option<f64>,
    pub(super) simulated: bool,
    #[serde(flatten)]
    pub(super) summary: Summary,
    pub(super) policies: Vec<Score>,
    /// Whether the arrivals were moved to give the load.
    #[serde(skip)]
    pub(super) stretched: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) plan: Option<Plan>,
}

/// A table, for the terminal or for a page.
pub(super) struct Grid {
    pub(super) header: Vec<&'static str>,
    /// How many of its columns hold names.
    pub(super) labels: usize,
    pub(super) rows: Vec<Vec<String>>,
}

impl Grid {
    fn new<'a, const N: usize>(
        labels: [&'static str; N],
        rows: impl Iterator<Item = ([&'a str; N], &'a Outcomes)>,
    ) -> Self {
        let figures = ["on time", "share", "late", "dropped", "useful", "p50", "p99", "told"];
        let row = |(labels, outcomes): ([&str; N], &Outcomes)| {
            let figures = [
                count(outcomes.on_time).to_string(),
                format!("{:.1}%", outcomes.percent_on_time()),
                count(outcomes.late).to_string(),
                count(outcomes.dropped).to_string(),
                format!("{:.1}%", 100.0 * outcomes.useful_capacity),
                time(outcomes.p50_response_ms),
                time(outcomes.p99_response_ms),
                time(outcomes.p50_told_ms),
            ];
            labels.map(str::to_owned).into_iter().chain(figures).collect()
        };
        Self { header: [&labels[..], &figures].concat(), labels: N, rows: rows.map(row).collect() }
    }

    /// There is none if no policy could reach the goal.
    pub(super) fn of_plan(plan: &Plan) -> Option<Self> {
        let row = |&Fewest { name, workers, untried_from }: &Fewest| {
            let workers = match (workers.map(count), untried_from.map(count)) {
                (Some(workers), None) => workers.to_string(),
                (Some(workers), Some(least)) => format!("{least} to {workers}"),
                (None, None) => "no number is enough".to_owned(),
                (None, Some(least)) => format!("{least} or more, if any"),
            };
            vec![name.to_owned(), workers]
        };
        let rows = plan.policies.iter().map(row).collect();
        let grid = Self { header: vec!["policy", "fewest workers"], labels: 1, rows };
        (plan.possible >= plan.needed).then_some(grid)
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        output::table(&self.header, self.labels, self.rows.iter().cloned()).fmt(f)
    }
}

fn time(millis: Option<f64>) -> String {
    match millis {
        None => "–".to_owned(),
        Some(0.0) => "0".to_owned(),
        Some(millis @ ..1.0) => format!("{} µs", figure(millis * 1e3)),
        Some(millis @ ..1e3) => format!("{} ms", figure(millis)),
        Some(millis) => format!("{} s", figure(millis / 1e3)),
    }
}

impl Report {
    pub(super) const KEY: &str = "Useful is the workers' time that went to jobs on time; \
        p50 and p99 are from arrival to finish;\n\
        told is the median time from arrival until a dropped job hears of it.";

    pub(super) fn heading(&self) -> String {
        format!(
            "{}: {} on {}, {}, {}.",
            self.trace,
            counted(self.jobs, "job"),
            counted(self.workers, "worker"),
            self.load.map_or("all at once".to_owned(), |load| format!("at load {}", figure(load))),
            if self.simulated { "simulated" } else { "on real threads" },
        )
    }

    /// What to know before trusting the tables, a sentence or two at a time.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let Summary { rows, notes, warnings } = &self.summary;
        let warnings = warnings.iter().map(|warning| format!("Warning: {warning}"));
        rows.iter().map(|rows| format!("{rows}.")).chain(notes.iter().cloned()).chain(warnings)
    }

    /// The sentences above the table of `plan`.
    pub(super) fn about(&self, plan: &Plan) -> Vec<String> {
        let arrivals = match self.load.filter(|_| self.stretched) {
            Some(load) => {
                format!("the arrivals that put load {load} on {}", counted(self.workers, "worker"))
            }
            None => "the recorded arrivals".to_owned(),
        };
        let mut sentences = vec![format!(
            "The fewest workers that put {}% of jobs on time ({} of {}), simulated at {arrivals}.",
            plan.percent,
            count(plan.needed),
            count(self.jobs)
        )];
        if plan.possible < plan.needed {
            sentences.push(format!(
                "No number of workers can: at most {} can be on time, since each of the others \
                 costs more than its deadline allows.",
                counted(plan.possible, "job")
            ));
        }
        if plan.policies.iter().any(|fewest| fewest.untried_from.is_some()) {
            sentences.push(
                "In a range, fewer than the first are too few and the last is enough; the trace is \
                 too long to try every number between."
                    .to_owned(),
            );
        }
        sentences
    }

    pub(super) fn overall(&self) -> Grid {
        Grid::new(["policy"], self.policies.iter().map(|score| ([score.name], &score.all)))
    }

    /// There is none if all jobs are of one importance.
    pub(super) fn by_importance(&self) -> Option<Grid> {
        let rows = self.policies.iter().flat_map(|score| {
            let classes = score.by_importance.iter().filter(|(_, outcomes)| outcomes.jobs() > 0);
            classes.map(|(importance, outcomes)| ([score.name, importance], outcomes))
        });
        let grid = Grid::new(["policy", "importance"], rows);
        (grid.rows.len() > self.policies.len()).then_some(grid)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.heading())?;
        self.remarks().try_for_each(|remark| writeln!(f, "{remark}"))?;
        write!(f, "{}\n{}", Self::KEY, self.overall())
    }
}
