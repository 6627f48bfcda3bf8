//! Finds a file's syntax and its header, from its start.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use regex::Regex;

use super::columns::{Header, is_named};
use super::durations::looks_like_time;
use super::flags::{Format, Role};
use super::rows::{Comment, Row, Rows, Syntax, after_comment_marker};

/// The likeliest to be part of a value comes first.
const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header may come after any number of comments, and within this many other rows.
const HEADER_WITHIN: usize = 20;
/// How many rows show what the others are like.
const SAMPLE_ROWS: usize = 100;

pub(super) struct Layout {
    pub(super) syntax: Syntax,
    pub(super) header: Header,
    /// No job starts above this line.
    pub(super) first_line: usize,
}

impl Layout {
    /// A header that names the arrival and the cost settles the syntax. Otherwise the rows do.
    pub(super) fn find(head: &[u8], format: &Format) -> anyhow::Result<Self> {
        let named = match format.delimiter {
            Some(syntax) => Self::by_names(head, format, &[syntax]),
            None => Self::by_names(head, format, &DELIMITERS.map(Syntax::Delimited))
                .or_else(|| Self::by_names(head, format, &[Syntax::Spaces])),
        };
        named.map_or_else(|| Self::by_rows(head, format), Ok)
    }

    fn by_names(head: &[u8], format: &Format, syntaxes: &[Syntax]) -> Option<Self> {
        let samples = Vec::from_iter(syntaxes.iter().map(|&syntax| Sample::new(head, syntax)));
        let headers = samples.iter().flat_map(|sample| {
            let is_header =
                |row: &&Row| named(row, format, &Role::REQUIRED) == 2 && sample.fits(row);
            sample.top().filter(is_header).map(|row| (row, sample.syntax))
        });
        let best = headers.min_by_key(|(row, _)| (row.comment == Comment::Yes, rank(row, format)));
        best.map(|(row, syntax)| Self::below(row, syntax))
    }

    fn by_rows(head: &[u8], format: &Format) -> anyhow::Result<Self> {
        let syntax = format.delimiter.map_or_else(|| syntax_of(head), Ok)?;
        let sample = Sample::new(head, syntax);
        if let Some(row) = sample.header(format) {
            return Ok(Self::below(row, syntax));
        }
        let is_first = |row: &&Row| syntax == Syntax::Json || has_time(row);
        let Some(first) = sample.data().find(is_first).or(sample.data().next()) else {
            // What cut the sample short, if anything did, is the cause.
            return Err(sample.error.context("the file is empty, or has only comments")?);
        };
        let timed = || sample.data().filter(is_first);
        let (usual, _) = mode(timed().map(|row| row.fields.len()));
        let typical = timed().find(|row| row.fields.len() == usual).unwrap_or(first);
        let mut header = Header::absent(typical, syntax);
        let mut rows = Rows::new(head, syntax);
        while !matches!(syntax, Syntax::Delimited(_))
            && let Ok(Some(row)) = rows.next()
        {
            header.learn_keys(row);
        }
        Ok(Self { syntax, header, first_line: first.line })
    }

    fn below(row: &Row, syntax: Syntax) -> Self {
        Self { syntax, header: Header::of(row), first_line: row.line + 1 }
    }
}

/// How many of `roles` have a column in `row`, by a name that is not a number.
fn named(row: &Row, format: &Format, roles: &[Role]) -> usize {
    let names = roles.iter().map(|&role| format.column(role));
    let names = names.filter(|name| name.parse::<usize>().is_err());
    names.filter(|name| row.fields.iter().any(|field| is_named(field, name))).count()
}

/// The likelier that `row` is the header, the lower.
fn rank(row: &Row, format: &Format) -> impl Ord + use<> {
    (Reverse((named(row, format, &Role::ALL), row.width())), row.line)
}

fn has_time(row: &Row) -> bool {
    row.fields.iter().any(looks_like_time)
}

/// The commonest of `counts`, and how often it occurs.
fn mode(counts: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut tally = BTreeMap::new();
    counts.for_each(|count| *tally.entry(count).or_default() += 1);
    tally.into_iter().max_by_key(|&(_, times)| times).unwrap_or_default()
}

/// JSON, or else a delimiter that most lines have equally often outside quotes, or else spaces.
fn syntax_of(head: &[u8]) -> anyhow::Result<Syntax> {
    ensure!(!head.contains(&0), "the file is not text; unpack it, or export it as CSV");
    // The comma in `12:00:00,250 INFO` divides nothing.
    let log_time = Regex::new(r":[0-9]{2},[0-9]{3} [-A-Z\[]").expect("the pattern is well formed");
    let text = log_time.replace_all(head.utf8_chunks().next().map_or("", |text| text.valid()), "");
    let lines = text.split(['\n', '\r']).map(str::trim_ascii);
    let lines = lines.filter(|line| !line.is_empty() && after_comment_marker(line).is_none());
    let lines = Vec::from_iter(lines.take(SAMPLE_ROWS));
    let first = lines.first().copied().unwrap_or_default();
    ensure!(!first.starts_with("<?xml"), "the file is XML; export it as CSV or JSON lines");
    ensure!(
        !matches!(first, "[" | "{") && !first.starts_with("[{"),
        "the file is one JSON document; put each job on a line, as `jq -c '.[]'` does"
    );
    if lines.iter().filter(|line| line.starts_with('{')).count() * 2 >= lines.len().max(1) {
        return Ok(Syntax::Json);
    }
    let is_regular = |&delimiter: &u8| {
        let (usual, times) = mode(lines.iter().map(|line| {
            let unquoted = line.split('"').step_by(2).flat_map(str::bytes);
            unquoted.filter(|&byte| byte == delimiter).count()
        }));
        usual > 0 && times * 2 >= lines.len()
    };
    Ok(DELIMITERS.into_iter().rfind(is_regular).map_or(Syntax::Spaces, Syntax::Delimited))
}

/// The first rows of a file, read in one syntax.
struct Sample {
    syntax: Syntax,
    rows: Vec<Row>,
    error: Option<anyhow::Error>,
}

impl Sample {
    fn new(head: &[u8], syntax: Syntax) -> Self {
        let mut sample = Self { syntax, rows: Vec::new(), error: None };
        let (mut rows, mut wanted) = (Rows::new(head, syntax), SAMPLE_ROWS);
        while wanted > 0
            && let Some(row) =
                rows.next().map_err(|error| sample.error = Some(error)).ok().flatten()
        {
            if row.comment == Comment::No {
                wanted -= 1;
            }
            sample.rows.extend((!row.is_blank()).then(|| row.clone()));
        }
        sample
    }

    fn data(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.comment != Comment::Yes)
    }

    /// The rows that could be the header.
    fn top(&self) -> impl Iterator<Item = &Row> {
        let mut others = self.rows.iter().filter(|row| row.comment == Comment::No);
        let end = others.nth(HEADER_WITHIN).map_or(usize::MAX, |row| row.line);
        let rows = self.rows.iter().take_while(move |row| row.line < end);
        let is_record =
            |row: &Row| row.keys().next().is_some() || row.fields.as_slice().starts_with("{\"");
        rows.filter(move |row| self.syntax != Syntax::Json && !is_record(row))
    }

    /// Whether the row after `header` divides as it does. Any prose divides at spaces.
    fn fits(&self, header: &Row) -> bool {
        let mut below = self.rows.iter().filter(|row| row.line > header.line);
        below.find(|row| row.comment == Comment::No).is_none_or(|row| match self.syntax {
            Syntax::Spaces => row.fields.len() == header.fields.len(),
            _ => row.fields.len() > 1,
        })
    }

    /// A header that does not name both the arrival and the cost.
    fn header(&self, format: &Format) -> Option<&Row> {
        let top = || self.top().filter(|row| row.comment != Comment::Yes);
        let names_one = |row: &&Row| {
            let is_prose = self.syntax == Syntax::Spaces && has_time(row);
            named(row, format, &Role::REQUIRED) > 0 && !is_prose
        };
        let (usual, _) = mode(self.data().map(Row::width));
        let above_data = top().take_while(|row| !has_time(row) || row.width() < usual);
        let is_words = |row: &&Row| !has_time(row) && row.width() >= usual && self.fits(row);
        // pandas names columns 0, 1, 2 and so on.
        let is_numbered = |row: &&Row| {
            let names = || row.fields.iter().skip_while(|name| name.is_empty());
            self.syntax != Syntax::Spaces
                && names().zip(0..).all(|(name, number)| name.parse() == Ok(number))
                && Role::REQUIRED
                    .iter()
                    .all(|&role| names().any(|name| name == format.column(role)))
        };
        let worded = top().filter(names_one).chain(above_data.filter(is_words));
        worded.min_by_key(|row| rank(row, format)).or(top().next().filter(is_numbered))
    }
}
