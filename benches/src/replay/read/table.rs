//! Picks the rows that are jobs, and keeps the text of the columns that matter.

use std::collections::BTreeMap;
use std::io::BufRead;

use anyhow::{bail, ensure};
use csv::StringRecord;

use super::cells::Cells;
use super::columns::{Column, Header, Source, is_named};
use super::durations::looks_like_time;
use super::exports::Nesting;
use super::filter::Filter;
use super::flags::{Format, Role};
use super::layout::Layout;
use super::metrics::Metrics;
use super::rows::{Comment, Row, Rows, Syntax};
use super::summary::{RowCounts, Skip};
use crate::output::{count, counted};

/// The column of each role, in the order of [`Role::ALL`].
struct Sources([Option<Source>; 5]);

impl Sources {
    fn find(header: &Header, format: &Format) -> anyhow::Result<Self> {
        let mut sources = Self(Default::default());
        for role in Role::ALL {
            sources.0[role as usize] = Source::find(role, header, format)?;
        }
        Ok(sources)
    }

    /// The columns of the arrival and the cost.
    fn required(&self) -> [&Column; 2] {
        Role::REQUIRED.map(|role| &self.0[role as usize].as_ref().expect("it is required").column)
    }
}

/// Some rows: the line of each, and for each role, its cell of each.
#[derive(Default)]
struct Text {
    lines: Vec<usize>,
    cells: [StringRecord; 5],
}

impl Text {
    fn push(&mut self, row: &Row, sources: &Sources) -> anyhow::Result<()> {
        self.lines.push(row.line);
        for (cells, source) in self.cells.iter_mut().zip(&sources.0) {
            if let Some(Source { role, column, .. }) = source {
                ensure!(
                    *role == Role::Class || !column.is_beyond(row),
                    "line {}, {column}: the row ends before this column; {}",
                    row.line,
                    column.how_to_skip("")
                );
            }
            cells.push_field(source.as_ref().map_or("", |source| source.column.get(row)));
        }
        Ok(())
    }
}

/// At least one job, as text.
pub(super) struct Table {
    sources: Sources,
    text: Text,
    pub(super) syntax: Syntax,
    pub(super) counts: RowCounts,
    pub(super) warnings: Vec<String>,
}

impl Table {
    pub(super) fn read(
        input: impl BufRead,
        layout: Layout,
        format: &Format,
        max_rows: usize,
    ) -> anyhow::Result<Self> {
        let Layout { syntax, mut header, first_line } = layout;
        let mut sources = Sources::find(&header, format)?;
        let mut filter = Filter::new(&format.conditions, &header)?;
        let mut metrics = Metrics::of(&header, sources.required()[1], &filter);
        let mut nesting = Nesting::of(&header, syntax, sources.required());
        let (mut text, mut counts) = (Text::default(), RowCounts::default());
        let (mut nested, mut nested_counts) = (Text::default(), BTreeMap::new());
        let mut oddities = Oddities::default();

        let (mut rows, mut seen) = (Rows::new(input, syntax), 0);
        while let Some(row) = rows.next()? {
            if row.line < first_line && (header.is_present() || row.comment != Comment::No) {
                continue;
            }
            seen += 1;
            ensure!(
                seen <= max_rows,
                "line {}: the trace has more than the limit of {} rows",
                row.line,
                count(max_rows)
            );
            if row.is_blank() {
                continue;
            }
            counts.read += 1;
            let is_wanted = |key| Role::ALL.iter().any(|&role| is_named(key, format.column(role)));
            if header.learn_keys(row).into_iter().any(is_wanted) {
                sources = Sources::find(&header, format)?;
            }
            let title = (row.line < first_line).then_some(Skip::Title);
            if let Some(cause) = title.or_else(|| not_data(row, &header, &sources)) {
                counts.skip(cause, 1);
                continue;
            }
            check_width(row, &header, syntax)?;
            let kind = nesting.classify(row).filter(|_| !format.keep_nested);
            if !filter.keeps(row) {
                counts.skip(Skip::Filter, 1);
            } else if let Some(kind) = kind {
                *nested_counts.entry(kind).or_default() += 1;
                nested.push(row, &sources)?;
            } else {
                metrics.add(row);
                oddities.add(row, &header, &sources);
                text.push(row, &sources)?;
            }
        }

        let mut warnings = Vec::from_iter(metrics.check()?.into_iter().chain(oddities.warnings()));
        warnings.extend(filter.warnings().chain(nesting.warning()));
        if text.lines.is_empty() && nested_counts.len() == 1 {
            // Rows of one kind do not count one another's time.
            text = nested;
        } else if !nested_counts.is_empty() {
            nested_counts.into_iter().for_each(|(kind, rows)| counts.skip(kind, rows));
            warnings.push(format!(
                "Skipped {} that sum up or break down others, so that no work counts twice. \
                 --keep-nested counts them as jobs.",
                counted(nested.lines.len(), "row")
            ));
        }
        if text.lines.is_empty() {
            if counts.skipped_by_cause.contains_key(&Skip::Filter) {
                bail!("no job passes --where: {}. {counts}", filter.seen());
            }
            bail!("the file has no jobs: {counts}");
        }
        Ok(Self { sources, text, syntax, counts, warnings })
    }

    /// The line of each job.
    pub(super) fn lines(&self) -> &[usize] {
        &self.text.lines
    }

    /// Every arrival, cost and deadline.
    pub(super) fn times(&self) -> impl Iterator<Item = &str> {
        let roles = [Role::Arrival, Role::Cost, Role::Deadline].into_iter();
        roles.filter_map(|role| self.cells(role)).flat_map(|cells| cells.texts)
    }

    pub(super) fn cells(&self, role: Role) -> Option<Cells<'_>> {
        let source = self.sources.0[role as usize].as_ref()?;
        Some(Cells { source, texts: &self.text.cells[role as usize], lines: &self.text.lines })
    }
}

/// Why `row` is no part of the table, if it is not.
fn not_data(row: &Row, header: &Header, sources: &Sources) -> Option<Skip> {
    let columns = sources.required();
    let times = columns.map(|column| column.get(row));
    let is_comment = match row.comment {
        Comment::No => false,
        Comment::Perhaps => !times.into_iter().all(looks_like_time),
        Comment::Yes => true,
    };
    // A file that is several files joined has a byte-order mark before each header.
    let is_name =
        |(text, column): (&str, &Column)| text.trim_start_matches('\u{feff}') == column.name();
    let is_absent =
        |(text, column): (&str, &Column)| matches!(column, Column::Key(_)) && text.is_empty();
    if is_comment {
        Some(Skip::Comment)
    } else if header.is_present()
        && times.into_iter().zip(columns).all(is_name)
        && !times.into_iter().any(looks_like_time)
    {
        Some(Skip::RepeatedHeader)
    } else {
        times.into_iter().zip(columns).all(is_absent).then_some(Skip::NoTimes)
    }
}

/// Refuses a row whose fields cannot be matched with the header's.
fn check_width(row: &Row, header: &Header, syntax: Syntax) -> anyhow::Result<()> {
    let (line, width) = (row.line, header.row.fields.len());
    ensure!(
        !header.is_present() || row.width() <= width,
        "line {line}, column {}: the header has only {}; is there a delimiter inside a value?",
        row.width(),
        counted(width, "column")
    );
    ensure!(
        !header.is_present() || syntax != Syntax::Spaces || row.fields.len() >= width,
        "line {line}: the row has {} and the header {width}, and spaces do not show which is \
         blank; export it with a delimiter, as `sacct -P` does",
        counted(row.fields.len(), "field")
    );
    Ok(())
}

/// The first line of each sort that is read as a job, but may not be one.
#[derive(Default)]
struct Oddities {
    marked: Option<usize>,
    uneven: Option<usize>,
    /// How many fields the first job has.
    width: Option<usize>,
}

impl Oddities {
    fn add(&mut self, row: &Row, header: &Header, sources: &Sources) {
        if row.comment == Comment::Perhaps {
            self.marked.get_or_insert(row.line);
        }
        let by_number = !header.is_present() && matches!(sources.required()[1], Column::At { .. });
        if by_number && *self.width.get_or_insert(row.fields.len()) != row.fields.len() {
            self.uneven.get_or_insert(row.line);
        }
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let marked = self.marked.map(|line| {
            format!(
                "Line {line} starts like a comment, but has an arrival and a cost, so such lines \
                 are jobs. A space after the mark makes a comment."
            )
        });
        let uneven = self.uneven.map(|line| {
            format!(
                "Line {line} has another number of fields than the first job, so a column's number \
                 may not mean the same on every line. --where can keep one kind of row."
            )
        });
        marked.into_iter().chain(uneven)
    }
}
