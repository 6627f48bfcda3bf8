//! Reads a trace from CSV.

mod columns;
mod rows;
#[cfg(test)]
mod tests;
mod values;

use std::cmp::Reverse;
use std::io::{BufRead, Read};
use std::time::Duration;

use anyhow::{Context, ensure};
use shiftwork_timed_queue::Importance;

use self::columns::Columns;
pub(super) use self::columns::Format;
pub(super) use self::rows::MAX_ROW_BYTES;
use self::rows::{Row, Rows};
use self::values::Moment;
use super::trace::{Job, MAX_TIME, Trace};
use crate::output::{count, counted};

pub(super) const MAX_ROWS: usize = 10_000_000;

/// The header may come after a title or comments, within this many rows.
const HEADER_WITHIN: usize = 20;
/// The deadline of a job that has none, in mean costs, unless a flag gives it.
const DEFAULT_ALLOWANCE: u32 = 10;

/// Returns the trace, and a sentence for the report if a deadline had to be supplied.
pub(super) fn read(
    mut input: impl BufRead,
    format: &Format,
    max_rows: usize,
) -> anyhow::Result<(Trace, Option<String>)> {
    let mut head = Vec::new();
    input.by_ref().take(MAX_ROW_BYTES as u64).read_to_end(&mut head)?;
    let (delimiter, preamble) = find_header(&head, format);
    let mut rows = Rows::new(head.chain(input), delimiter);
    for _ in 0..preamble {
        rows.next()?;
    }
    let columns = format.columns(&rows.next()?.context("the file is empty")?)?;

    let mut entries: Vec<Entry> = Vec::new();
    let mut seen = 0;
    while let Some(row) = rows.next()? {
        seen += 1;
        ensure!(
            seen <= max_rows,
            "line {}: the trace has more than the limit of {} rows",
            row.line(),
            count(max_rows)
        );
        if row.width() > 0 {
            entries.push(Entry::parse(&row, &columns, entries.first())?);
        }
    }
    assemble(entries, format.default_deadline)
}

/// The delimiter, and the number of rows before the header: whichever way of reading `head` names
/// the most of our columns, or else has the most fields.
fn find_header(head: &[u8], format: &Format) -> (u8, usize) {
    let mut candidates = Vec::new();
    for delimiter in *b",;\t" {
        let mut rows = Rows::new(head, delimiter);
        for preamble in 0..HEADER_WITHIN {
            let Ok(Some(row)) = rows.next() else { break };
            let rank = (format.recognizes(&row.fields()), row.width());
            candidates.push((Reverse(rank), preamble, delimiter));
        }
    }
    let best = candidates.into_iter().min();
    best.map_or((b',', 0), |(_, preamble, delimiter)| (delimiter, preamble))
}

/// A job as its row gives it.
struct Entry {
    arrival: Moment,
    cost: Duration,
    allowance: Option<Duration>,
    importance: Option<Importance>,
}

impl Entry {
    fn parse(row: &Row<'_>, columns: &Columns, first: Option<&Self>) -> anyhow::Result<Self> {
        let Columns { arrival, cost, deadline, importance, width } = columns;
        ensure!(
            row.width() <= *width,
            "line {}, column {}: the header has only {}; is there a delimiter inside a value?",
            row.line(),
            row.width(),
            counted(*width, "column")
        );
        let like_the_first = |text: &str| {
            let moment = values::moment(text, arrival.unit)?;
            match first.map(|first| first.arrival.origin) {
                Some(origin) if origin != moment.origin => Err(format!(
                    "is {}, but the first arrival is {}",
                    moment.origin.describe(),
                    origin.describe()
                )),
                _ => Ok(moment),
            }
        };
        Ok(Self {
            arrival: arrival.required(row, like_the_first)?,
            cost: cost.required(row, |text| values::duration(text, cost.unit))?,
            allowance: deadline.as_ref().map_or(Ok(None), |column| {
                column.optional(row, |text| values::duration(text, column.unit))
            })?,
            importance: (importance.as_ref())
                .map_or(Ok(None), |column| column.optional(row, values::importance))?,
        })
    }
}

fn assemble(
    entries: Vec<Entry>,
    default_deadline: Option<Duration>,
) -> anyhow::Result<(Trace, Option<String>)> {
    let start = entries.iter().map(|entry| entry.arrival.elapsed).min();
    let start = start.context("there are no jobs below the header")?;
    let default = default_deadline.unwrap_or_else(|| {
        let work: Duration = entries.iter().map(|entry| entry.cost).sum();
        (work.div_f64(entries.len() as f64) * DEFAULT_ALLOWANCE).min(MAX_TIME)
    });
    let without = entries.iter().filter(|entry| entry.allowance.is_none()).count();
    let note = (without > 0).then(|| {
        let source = match default_deadline {
            Some(_) => String::new(),
            None => format!(", {DEFAULT_ALLOWANCE} times the mean cost (see --default-deadline)"),
        };
        format!("{} with no deadline got {default:.1?}{source}.", counted(without, "job"))
    });
    let jobs = entries.into_iter().map(|entry| Job {
        arrival: (entry.arrival.elapsed - start).unsigned_abs(),
        cost: entry.cost,
        allowance: entry.allowance.unwrap_or(default),
        importance: entry.importance.unwrap_or(Importance::Medium),
    });
    Ok((Trace::new(jobs.collect())?, note))
}
