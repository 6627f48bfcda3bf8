//! Turns a table's text into jobs.

use std::collections::HashMap;
use std::time::Duration;

use clap::ValueEnum;
use jiff::SignedDuration;
use shiftwork_timed_queue::Importance;

use super::cells::{Cells, Convention, Fault, Values};
use super::dates::{DateOrder, Zone, timestamp};
use super::durations::{Decimal, Notation};
use super::flags::{Format, Role};
use super::table::Table;
use crate::output::counted;
use crate::replay::trace::{IMPORTANCES, Job, MAX_TIME};

/// The deadline of a job that has none, in mean costs, unless a flag gives it.
const DEFAULT_ALLOWANCE: u32 = 10;

const NOT_A_DURATION: &str = "is not a number, or a duration such as 250ms or 01:02:03";
const NOT_AN_ARRIVAL: &str = "is neither a number nor a timestamp such as 2024-05-01T12:00:00.250Z";

/// The jobs in the file's order, and a sentence for the report if a deadline had to be supplied.
pub(super) fn parse(table: &Table, format: &Format) -> anyhow::Result<(Vec<Job>, Option<String>)> {
    let parser = Parser::new(table, format);
    let [arrivals, costs] = Role::REQUIRED.map(|role| table.cells(role).expect("it is required"));
    let mut arrivals = parser.arrivals(arrivals)?;
    let costs = Vec::from_iter(parser.durations(costs)?.into_iter().flatten());
    let allowances = table.cells(Role::Deadline).map(|cells| parser.durations(cells));
    let allowances = allowances.transpose()?.unwrap_or_default();
    let importances =
        table.cells(Role::Importance).map(importances).transpose()?.unwrap_or_default();
    let classes = table.cells(Role::Class).map(classes).unwrap_or_default();

    if format.logged_at_end {
        arrivals.iter_mut().zip(&costs).for_each(|(arrival, &cost)| *arrival -= signed(cost));
    }
    let start = *arrivals.iter().min().expect("a table has a job");
    let mean_cost = costs.iter().sum::<Duration>().div_f64(costs.len() as f64);
    let default = format.default_deadline.unwrap_or((mean_cost * DEFAULT_ALLOWANCE).min(MAX_TIME));
    let without = costs.len() - allowances.iter().flatten().count();
    let note = (without > 0).then(|| {
        let source = match format.default_deadline {
            Some(_) => String::new(),
            None => format!(", {DEFAULT_ALLOWANCE} times the mean cost (see --default-deadline)"),
        };
        format!("{} with no deadline got {default:.1?}{source}.", counted(without, "job"))
    });
    let jobs = (0..costs.len()).map(|row| Job {
        arrival: (arrivals[row] - start).unsigned_abs(),
        cost: costs[row],
        allowance: allowances.get(row).copied().flatten().unwrap_or(default),
        importance: importances.get(row).copied().flatten().unwrap_or(Importance::Medium),
        class: classes.get(row).copied().unwrap_or(0),
    });
    Ok((jobs.collect(), note))
}

fn signed(duration: Duration) -> SignedDuration {
    duration.try_into().expect("the limit on times is far lower")
}

struct Parser<'a> {
    format: &'a Format,
    /// Whether some time in the file can only have a decimal comma.
    has_decimal_comma: bool,
}

impl<'a> Parser<'a> {
    fn new(table: &Table, format: &'a Format) -> Self {
        let has_decimal_comma = table.times().any(|text| {
            let reads = |decimal: Decimal| decimal.number(text).is_some();
            text.contains(',') && reads(Decimal::Comma) && !reads(Decimal::Point)
        });
        Self { format, has_decimal_comma }
    }

    fn durations(&self, cells: Cells<'_>) -> anyhow::Result<Values<Duration>> {
        self.durations_or(cells, NOT_A_DURATION, |_| {
            "is a timestamp, where a length of time is needed".into()
        })
    }

    /// `1.500` is one and a half, unless a comma in the file or a flag puts that in doubt.
    fn durations_or(
        &self,
        cells: Cells<'_>,
        form: &str,
        if_timestamp: impl Fn(Zone<'_>) -> Fault,
    ) -> anyhow::Result<Values<Duration>> {
        let has_seconds = cells.texts.iter().any(Notation::shows_seconds);
        let notation = Notation { unit: cells.source.unit, has_seconds };
        let in_doubt = self.has_decimal_comma || cells.texts.as_slice().contains(',');
        let preferred = self.format.decimal.or((!in_doubt).then_some(Decimal::Point));
        cells.settle(Decimal::value_variants(), preferred, form, |text, decimal| {
            notation
                .parse(text, decimal)
                .map_err(|fault| zone_of(text).map_or(fault, &if_timestamp))
        })
    }

    /// The first cell says whether they are timestamps, and in what zone.
    fn arrivals(&self, cells: Cells<'_>) -> anyhow::Result<Vec<SignedDuration>> {
        let Some(first) = zone_of(&cells.texts[0]) else {
            let offsets = self.durations_or(cells, NOT_AN_ARRIVAL, |zone| {
                format!("is {zone}, but the first arrival is a number").into()
            })?;
            return Ok(offsets.into_iter().flatten().map(signed).collect());
        };
        let orders = match self.format.date_order.as_slice() {
            [] => DateOrder::value_variants(),
            chosen => chosen,
        };
        let form = match self.format.date_order {
            Some(order) => format!("is not a timestamp {}, as --date-order says", order.describe()),
            None => "is not a valid timestamp, as the first arrival is".to_owned(),
        };
        let times =
            cells.settle(orders, None, &form, |text, order| match timestamp(text, order) {
                Some((zone, time)) if zone == first => Ok(time),
                Some((zone, _)) => {
                    Err(format!("is {zone}, but the first arrival is {first}").into())
                }
                None => Err(Fault::Form),
            })?;
        Ok(times.into_iter().flatten().collect())
    }
}

/// The zone of `text`, if it can be read as a timestamp in any way.
fn zone_of(text: &str) -> Option<Zone<'_>> {
    DateOrder::value_variants().iter().find_map(|&order| Some(timestamp(text, order)?.0))
}

fn importances(cells: Cells<'_>) -> anyhow::Result<Values<Importance>> {
    cells.parse("is not high, medium or low", |text| {
        let found = IMPORTANCES.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        Ok(found.ok_or(Fault::Form)?.0)
    })
}

/// Numbers the labels, a blank among them, in order of first appearance.
fn classes(cells: Cells<'_>) -> Vec<u32> {
    let mut numbers = HashMap::new();
    let number = |label| {
        let next = numbers.len() as u32;
        *numbers.entry(label).or_insert(next)
    };
    cells.texts.iter().map(number).collect()
}
