//! Reads a trace from CSV, JSON lines or a log.
//!
//! The start of the file gives its [`Layout`]. One pass then picks the rows that are jobs and keeps
//! their text in a [`Table`], since a column can be parsed only when all of it is known: one
//! `13/01` says how to read every `01/02`.

mod cells;
mod columns;
mod dates;
mod durations;
mod exports;
mod filter;
mod flags;
mod jobs;
mod layout;
mod lines;
mod metrics;
mod rows;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod warnings;
mod words;

use std::io::{BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) use self::durations::flag as time_flag;
pub(super) use self::flags::Format;
use self::layout::Layout;
pub(super) use self::lines::MAX_ROW_BYTES;
pub(super) use self::summary::Summary;
use self::table::Table;
use super::trace::Trace;

pub(super) const MAX_ROWS: usize = 10_000_000;

pub(super) fn read(
    input: impl Read,
    format: &Format,
    max_rows: usize,
) -> anyhow::Result<(Trace, Summary)> {
    let mut text = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(input);
    let mut head = Vec::new();
    text.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_to_end(&mut head)?;
    let layout = Layout::find(&head, format)?;
    let table = Table::read(BufReader::new(head.chain(text)), layout, format, max_rows)?;
    let (jobs, note) = jobs::parse(&table, format)?;
    let doubts = warnings::about(&jobs, &table, format);
    let summary = Summary {
        rows: Some(table.counts),
        notes: Vec::from_iter(note),
        warnings: [table.warnings, doubts].concat(),
    };
    Ok((Trace::new(jobs)?, summary))
}
