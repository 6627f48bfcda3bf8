//! Files that have a row for each measurement, and so several for each job, as k6 writes.

use anyhow::ensure;

use super::columns::{Column, Header, split};
use super::filter::Filter;
use super::rows::Row;
use super::words::{Distinct, where_flag};

/// Columns that say what a row measures.
const METRIC_NAMES: [&str; 5] = ["metric", "metricname", "measurement", "field", "variable"];
/// Columns that may, if the costs are in one called `value`.
const KIND_NAMES: [&str; 7] = ["name", "type", "kind", "event", "key", "unit", "series"];

/// The columns that may tell kinds of row apart, and what they hold in the rows that are kept.
pub(super) struct Metrics {
    columns: Vec<(Column, Distinct)>,
    /// Whether rows that differ there cannot all be jobs.
    is_certain: bool,
}

impl Metrics {
    pub(super) fn of(header: &Header, cost: &Column, filter: &Filter) -> Self {
        let is_value = split(cost.name()).0.ends_with("value");
        let named = |names: &[&str]| header.matching(|name| names.contains(&&*split(name).0));
        let mut columns = named(&METRIC_NAMES);
        let is_certain = is_value && !columns.is_empty();
        if is_value && columns.is_empty() {
            columns = named(&KIND_NAMES);
        }
        let open = columns.into_iter().filter(|column| !filter.chooses(column));
        Self { columns: open.map(|column| (column, Distinct::default())).collect(), is_certain }
    }

    pub(super) fn add(&mut self, row: &Row) {
        self.columns.iter_mut().for_each(|(column, values)| values.add(column.get(row)));
    }

    /// Refuses rows of several metrics, and returns a warning about rows that may be.
    pub(super) fn check(&self) -> anyhow::Result<Option<String>> {
        let Some((column, values)) = self.columns.iter().find(|(_, seen)| seen.0.len() > 1) else {
            return Ok(None);
        };
        let example = values.0.iter().find(|name| name.contains("duration"));
        let flag =
            where_flag(&format!("{}={}", column.selector(), example.unwrap_or(&values.0[0])));
        let advice = format!("{column} holds {}. Keep one, as with {flag}", values.list());
        ensure!(
            !self.is_certain,
            "the rows are of several metrics, and only one is the cost: {advice}"
        );
        Ok(Some(format!("The rows may measure different things: {advice}.")))
    }
}
