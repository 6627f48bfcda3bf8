//! Which column holds what, and in which unit.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};

use super::rows::Row;
use super::values::{self, unit_named};

/// The flags that say how to read a trace.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reading the trace")]
#[group(requires = "trace", multiple = true)]
pub(in crate::replay) struct Format {
    /// The column of arrivals: numbers or ISO timestamps [default: arrival]
    #[arg(long, value_name = "NAME")]
    arrival_column: Option<String>,
    /// The column that says how long each job runs [default: cost]
    #[arg(long, value_name = "NAME")]
    cost_column: Option<String>,
    /// The column of deadlines, counted from arrival [default: deadline, if there is one]
    #[arg(long, value_name = "NAME")]
    deadline_column: Option<String>,
    /// The column that says high, medium or low [default: importance, if there is one]
    #[arg(long, value_name = "NAME")]
    importance_column: Option<String>,
    /// The unit of columns whose header names none: ns, us, ms, s, or a multiple such as 25ms
    #[arg(long, value_parser = values::flag)]
    unit: Option<Duration>,
    /// The unit of the arrivals alone
    #[arg(long, value_name = "UNIT", value_parser = values::flag)]
    arrival_unit: Option<Duration>,
    /// The unit of the costs alone
    #[arg(long, value_name = "UNIT", value_parser = values::flag)]
    cost_unit: Option<Duration>,
    /// The unit of the deadlines alone
    #[arg(long, value_name = "UNIT", value_parser = values::flag)]
    deadline_unit: Option<Duration>,
    /// The deadline of jobs that have none, such as 250ms [default: ten times the mean cost]
    #[arg(long, value_name = "TIME", value_parser = values::flag)]
    pub(super) default_deadline: Option<Duration>,
}

/// A column as the flags describe it.
struct Wanted<'a> {
    role: &'static str,
    name: Option<&'a str>,
    unit: Option<Duration>,
}

impl Format {
    fn wanted(&self) -> [Wanted<'_>; 4] {
        [
            ("arrival", &self.arrival_column, self.arrival_unit),
            ("cost", &self.cost_column, self.cost_unit),
            ("deadline", &self.deadline_column, self.deadline_unit),
            ("importance", &self.importance_column, None),
        ]
        .map(|(role, name, unit)| Wanted { role, name: name.as_deref(), unit })
    }

    /// How many of the columns `headers` names.
    pub(super) fn recognizes(&self, headers: &[String]) -> usize {
        let is_named = |wanted: &&Wanted<'_>| headers.iter().any(|header| wanted.matches(header));
        self.wanted().iter().filter(is_named).count()
    }

    pub(super) fn columns(&self, row: &Row<'_>) -> anyhow::Result<Columns> {
        let [arrival, cost, deadline, importance] = self.wanted();
        let find = |wanted: &Wanted<'_>| wanted.find(row, self.unit);
        Ok(Columns {
            arrival: find(&arrival)?.with_context(|| arrival.missing(row))?,
            cost: find(&cost)?.with_context(|| cost.missing(row))?,
            deadline: find(&deadline)?,
            importance: find(&importance)?,
            width: row.fields().len(),
        })
    }
}

/// Splits `Cost (ms)` or `cost_ms` into its name, in lower case with no separators, and its unit.
fn split(header: &str) -> (String, Option<Duration>) {
    let words = header.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut words: Vec<String> = words.map(str::to_lowercase).collect();
    let unit = words.iter().skip(1).next_back().and_then(|word| unit_named(word));
    words.truncate(words.len() - usize::from(unit.is_some()));
    (words.concat(), unit)
}

impl Wanted<'_> {
    fn matches(&self, header: &str) -> bool {
        let (name, unit) = split(self.name.unwrap_or(self.role));
        let header = split(header);
        name == header.0 && (unit.is_none() || unit == header.1)
    }

    /// A column that a flag describes has to be there.
    fn find(&self, row: &Row<'_>, fallback: Option<Duration>) -> anyhow::Result<Option<Column>> {
        let (line, role) = (row.line(), self.role);
        let mut found = row.fields().into_iter().enumerate().filter(|(_, name)| self.matches(name));
        let Some((index, header)) = found.next() else {
            if self.name.is_some() || self.unit.is_some() {
                bail!(self.missing(row));
            }
            return Ok(None);
        };
        let place = format!("line {line}, column {}", index + 1);
        if let Some((other, name)) = found.next() {
            bail!(
                "{place} ({header}) and column {} ({name}) could both be the {role}; \
                 rename one, or choose with --{role}-column",
                other + 1
            );
        }
        let suffix = split(&header).1;
        if let Some(unit) = self.unit.filter(|&unit| suffix.is_some_and(|suffix| suffix != unit)) {
            bail!("{place} ({header}): the header's unit is not the {unit:?} of --{role}-unit");
        }
        Ok(Some(Column { index, header, unit: suffix.or(self.unit).or(fallback) }))
    }

    fn missing(&self, row: &Row<'_>) -> String {
        let (role, name) = (self.role, self.name.unwrap_or(self.role));
        format!(
            "line {}: no column is named `{name}`; choose one with --{role}-column. \
             The header, read as UTF-8, is {}",
            row.line(),
            quoted(&row.fields().join(", "), 200)
        )
    }
}

pub(super) struct Columns {
    pub(super) arrival: Column,
    pub(super) cost: Column,
    pub(super) deadline: Option<Column>,
    pub(super) importance: Option<Column>,
    /// How many the header has.
    pub(super) width: usize,
}

pub(super) struct Column {
    index: usize,
    header: String,
    pub(super) unit: Option<Duration>,
}

impl Column {
    /// Parses this column's field in `row`, unless it is blank.
    pub(super) fn optional<T>(
        &self,
        row: &Row<'_>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> anyhow::Result<Option<T>> {
        let field = row.field(self.index);
        match field.as_deref().map(str::trim) {
            None => Err(self.error(row, "the row ends before this column")),
            Some("") => Ok(None),
            Some(text) => (parse(text).map(Some))
                .map_err(|fault| self.error(row, &format!("{} {fault}", quoted(text, 40)))),
        }
    }

    pub(super) fn required<T>(
        &self,
        row: &Row<'_>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> anyhow::Result<T> {
        self.optional(row, parse)?.ok_or_else(|| self.error(row, "the field is empty"))
    }

    fn error(&self, row: &Row<'_>, fault: &str) -> anyhow::Error {
        anyhow!("line {}, column {} ({}): {fault}", row.line(), self.index + 1, self.header)
    }
}

/// The start of `text`, made safe to print.
fn quoted(text: &str, most: usize) -> String {
    let start: String = text.chars().take(most).collect();
    format!("{start:?}{}", if start.len() < text.len() { "…" } else { "" })
}
