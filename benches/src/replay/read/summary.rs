//! What became of a file's rows.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::output::{count, counted};

/// Why a row is not a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Skip {
    #[serde(rename = "where")]
    Filter,
    Comment,
    Title,
    RepeatedHeader,
    NoTimes,
    Transaction,
    SubSample,
    Step,
}

impl Skip {
    pub(super) fn describe(self, rows: usize) -> String {
        match self {
            Self::Filter => format!("{} by --where", count(rows)),
            Self::Comment => counted(rows, "comment"),
            Self::Title => counted(rows, "title"),
            Self::RepeatedHeader => counted(rows, "repeated header"),
            Self::NoTimes => format!("{} with neither arrival nor cost", count(rows)),
            Self::Transaction => counted(rows, "JMeter transaction"),
            Self::SubSample => counted(rows, "JMeter sub-sample"),
            Self::Step => counted(rows, "Slurm job step"),
        }
    }
}

/// Counts the rows below the header that are not blank.
#[derive(Debug, Default, Serialize)]
pub(in crate::replay) struct RowCounts {
    /// The jobs and the skipped rows together.
    pub(super) read: usize,
    pub(super) skipped: usize,
    pub(super) skipped_by_cause: BTreeMap<Skip, usize>,
}

impl RowCounts {
    pub(super) fn skip(&mut self, cause: Skip, rows: usize) {
        self.skipped += rows;
        *self.skipped_by_cause.entry(cause).or_default() += rows;
    }
}

impl fmt::Display for RowCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} read, {} skipped", counted(self.read, "row"), count(self.skipped))?;
        let causes = self.skipped_by_cause.iter().map(|(cause, &rows)| cause.describe(rows));
        match Vec::from_iter(causes).join(", ") {
            causes if causes.is_empty() => Ok(()),
            causes => write!(f, " ({causes})"),
        }
    }
}

/// What the reader of a report should know about its trace.
#[derive(Debug, Default, Serialize)]
pub(in crate::replay) struct Summary {
    /// There are none if the trace is not from a file.
    pub(in crate::replay) rows: Option<RowCounts>,
    /// What was assumed or done to the trace.
    pub(in crate::replay) notes: Vec<String>,
    /// Signs that the trace is not what its user takes it for.
    pub(in crate::replay) warnings: Vec<String>,
}
