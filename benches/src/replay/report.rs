//! The results of a replay, in words and tables.

use std::fmt;

use serde::Serialize;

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
    /// What the reader should know that was assumed or done to the trace.
    pub(super) notes: Vec<String>,
    pub(super) policies: Vec<Score>,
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
        let figures = ["on time", "share", "late", "dropped", "useful", "p50", "p99"];
        let row = |(labels, outcomes): ([&str; N], &Outcomes)| {
            let figures = [
                count(outcomes.on_time).to_string(),
                format!("{:.1}%", outcomes.percent_on_time()),
                count(outcomes.late).to_string(),
                count(outcomes.dropped).to_string(),
                format!("{:.1}%", 100.0 * outcomes.useful_capacity),
                time(outcomes.p50_response_ms),
                time(outcomes.p99_response_ms),
            ];
            labels.map(str::to_owned).into_iter().chain(figures).collect()
        };
        Self { header: [&labels[..], &figures].concat(), labels: N, rows: rows.map(row).collect() }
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
        Some(millis @ ..1.0) => format!("{} µs", figure(millis * 1e3)),
        Some(millis @ ..1e3) => format!("{} ms", figure(millis)),
        Some(millis) => format!("{} s", figure(millis / 1e3)),
    }
}

impl Report {
    pub(super) const KEY: &str = "Useful is the workers' time that went to jobs on time; \
        p50 and p99 are from arrival to finish.";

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
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        write!(f, "{}\n{}", Self::KEY, self.overall())
    }
}
