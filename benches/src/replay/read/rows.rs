//! Splits lines into rows of fields.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::LazyLock;

use anyhow::{bail, ensure};
use csv::StringRecord;
use csv_core::ReadFieldResult;
use regex::Regex;
use serde_json::value::RawValue;

use super::lines::{Lines, MAX_ROW_BYTES};

const COMMENT_MARKERS: [&str; 3] = ["#", ";", "//"];
/// Objects nested deeper than this stay as text.
const MAX_JSON_DEPTH: usize = 8;

/// One field of a line that spaces divide.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?: (?<key> [A-Za-z_] [A-Za-z0-9_.-]* ) = )?
        (?: " (?<quoted> (?: [^"\\] | \\. )* ) "
          | \[ (?<bracketed> [^\]]* ) \] (?: [\ \t] | $ )
          | (?<plain>
                # A date with its time, and the header of such a pair.
                [0-9]+ [-/.] [0-9A-Za-z]+ [-/.] [0-9]+ \ [0-9]+ : [0-9:.,]+ [^\ \t]*
                (?: \ [AP]M )? (?: \ [+-] [0-9]{2} :? [0-9]{2} )? (?: \ UTC )?
              | [Dd]ate \ + [Tt]ime (?: [\ \t] | $ )
                # A number with its unit.
              | [0-9.,]+ \ [nµμm]?s (?: [\ \t] | $ )
              | [^\ \t]+ ) )"#;
    Regex::new(pattern).expect("the pattern is well formed")
});

/// How a line divides into fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Syntax {
    /// CSV, with this delimiter.
    Delimited(u8),
    /// Runs of spaces, as in aligned tables and logs. A field may be `key=value`.
    Spaces,
    /// An object on each line. The keys of nested objects are joined with dots.
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Comment {
    #[default]
    No,
    /// It starts like a comment, but so might a field of CSV: `#12`.
    Perhaps,
    Yes,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    /// The line that it starts on.
    pub(super) line: usize,
    pub(super) comment: Comment,
    /// Without the spaces around them.
    pub(super) fields: StringRecord,
    /// Each field's key or a blank, in a syntax that has keys.
    keys: StringRecord,
}

impl Row {
    /// How many fields it has, up to the last that is not blank.
    pub(super) fn width(&self) -> usize {
        self.fields.len() - self.fields.iter().rev().take_while(|field| field.is_empty()).count()
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().filter(|key| !key.is_empty())
    }

    pub(super) fn value_of(&self, key: &str) -> Option<&str> {
        self.fields.get(self.keys.iter().position(|other| other == key)?)
    }

    /// Whether it has only empty fields, or is a rule such as the one under a table's header.
    pub(super) fn is_blank(&self) -> bool {
        let text = self.fields.as_slice();
        let is_rule = || text.contains("---") && text.chars().all(|c| "-+|: ".contains(c));
        self.keys.as_slice().is_empty() && (text.is_empty() || is_rule())
    }

    fn push(&mut self, key: &str, value: &str) {
        self.keys.push_field(key);
        self.fields.push_field(value.trim());
    }

    fn push_words(&mut self, text: &str) {
        for word in WORD.captures_iter(text) {
            let part = |name| word.name(name).map(|part| part.as_str());
            let value = part("plain").or_else(|| part("quoted")).or_else(|| part("bracketed"));
            self.push(part("key").unwrap_or(""), value.unwrap_or(""));
        }
    }

    /// Numbers keep their text, since a time since 1970 has more digits than a float holds.
    fn push_object(&mut self, path: &str, text: &str, depth: usize) -> serde_json::Result<()> {
        for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(text)? {
            let key = if path.is_empty() { key } else { format!("{path}.{key}") };
            match value.get() {
                "null" => self.push(&key, ""),
                text if text.starts_with('"') => {
                    self.push(&key, &serde_json::from_str::<String>(text)?);
                }
                text if text.starts_with('{') && depth < MAX_JSON_DEPTH => {
                    self.push_object(&key, text, depth + 1)?;
                }
                text => self.push(&key, text),
            }
        }
        Ok(())
    }
}

/// The text after the marker, if `line` starts with one.
pub(super) fn after_comment_marker(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let marker = COMMENT_MARKERS.into_iter().find(|marker| line.starts_with(marker))?;
    Some(line.trim_start_matches(marker))
}

pub(super) struct Rows<R> {
    lines: Lines<R>,
    syntax: Syntax,
    csv: csv_core::Reader,
    /// Room for one field of CSV.
    field: Vec<u8>,
    row: Row,
}

impl<R: BufRead> Rows<R> {
    pub(super) fn new(input: R, syntax: Syntax) -> Self {
        let mut csv = csv_core::ReaderBuilder::new();
        if let Syntax::Delimited(delimiter) = syntax {
            csv.delimiter(delimiter);
        }
        let (lines, field) = (Lines::new(input), vec![0; MAX_ROW_BYTES + 2]);
        Self { lines, syntax, csv: csv.build(), field, row: Row::default() }
    }

    pub(super) fn next(&mut self) -> anyhow::Result<Option<&Row>> {
        let Some(line) = self.lines.start_row()? else { return Ok(None) };
        let text = self.lines.text()?.trim();
        let comment = after_comment_marker(text);
        self.row.line = line;
        self.row.fields.clear();
        self.row.keys.clear();
        self.row.comment = match (comment, self.syntax) {
            (None, _) => Comment::No,
            (_, Syntax::Delimited(b';')) if text.starts_with(';') => Comment::No,
            (Some(rest), Syntax::Delimited(_)) if !rest.starts_with(' ') => Comment::Perhaps,
            _ => Comment::Yes,
        };
        match self.syntax {
            Syntax::Delimited(_) => self.split_csv()?,
            Syntax::Spaces => {
                // IIS puts its header in a comment.
                let text = comment.map_or(text, |rest| rest.trim_start_matches("Fields:"));
                self.row.push_words(text);
            }
            Syntax::Json if text.starts_with('{') => {
                if let Err(error) = self.row.push_object("", text, 0) {
                    let cause = error.to_string().replace("line 1 column", "character");
                    bail!("line {line}: the line is not one JSON object: {cause}");
                }
            }
            // A program's other output, between its records.
            Syntax::Json => self.row.push("", text),
        }
        Ok(Some(&self.row))
    }

    fn split_csv(&mut self) -> anyhow::Result<()> {
        let mut length = 0;
        loop {
            let mut input = self.lines.text()?.as_bytes();
            while !input.is_empty() {
                let (result, read, written) = self.csv.read_field(input, &mut self.field[length..]);
                input = &input[read..];
                length += written;
                if let ReadFieldResult::Field { record_end } = result {
                    self.row.fields.push_field(str::from_utf8(&self.field[..length])?.trim());
                    length = 0;
                    if record_end {
                        return Ok(());
                    }
                }
            }
            // A quote is open. In a comment it means nothing.
            if self.row.comment == Comment::Yes {
                self.csv.reset();
                return Ok(());
            }
            ensure!(
                self.lines.continue_row()?,
                "line {}, column {}: a quote is never closed",
                self.row.line,
                self.row.fields.len() + 1
            );
        }
    }
}
