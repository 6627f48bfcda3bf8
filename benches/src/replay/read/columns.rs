//! Which column holds what, and in which unit.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::bail;

use super::durations::unit_named;
use super::exports;
use super::flags::{Format, Role};
use super::rows::{Comment, Row, Syntax};
use super::words::{listed, quoted, where_flag};

/// The columns that a file has.
pub(super) struct Header {
    /// The header itself, or if there is none, a typical row.
    pub(super) row: Row,
    kind: Kind,
    /// The keys seen so far, in a file with no header.
    keys: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Names,
    Numbers,
    KeysOnly,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Column {
    /// The name is blank if there is no header.
    At {
        index: usize,
        name: String,
    },
    Key(String),
}

impl Column {
    pub(super) fn name(&self) -> &str {
        let (Self::At { name, .. } | Self::Key(name)) = self;
        name
    }

    /// What a flag would call it.
    pub(super) fn selector(&self) -> String {
        match self {
            Self::At { index, name } if name.is_empty() => (index + 1).to_string(),
            _ => self.name().to_owned(),
        }
    }

    /// Its field, which is blank if `row` has none.
    pub(super) fn get<'a>(&self, row: &'a Row) -> &'a str {
        match self {
            Self::At { index, .. } => row.fields.get(*index),
            Self::Key(key) => row.value_of(key),
        }
        .unwrap_or_default()
    }

    /// Advice on rows that have `text` here.
    pub(super) fn how_to_skip(&self, text: &str) -> String {
        let flag = where_flag(&format!("{}!={text}", self.selector()));
        format!("such rows can be skipped with {flag}")
    }

    pub(super) fn is_beyond(&self, row: &Row) -> bool {
        matches!(self, Self::At { index, .. } if *index >= row.fields.len())
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At { index, name } if !name.is_empty() => {
                write!(f, "column {} ({name})", index + 1)
            }
            _ => write!(f, "column {}", self.selector()),
        }
    }
}

/// Splits `Cost (ms)` or `cost_ms` into its name, in lower case with no separators, and its unit.
pub(super) fn split(header: &str) -> (String, Option<Duration>) {
    // A letter that could not be decoded is still a letter: it may be the µ of µs.
    let words = header.split(|c: char| !c.is_alphanumeric() && c != char::REPLACEMENT_CHARACTER);
    let mut words = Vec::from_iter(words.filter(|word| !word.is_empty()).map(str::to_lowercase));
    let unit = words.iter().skip(1).next_back().and_then(|word| unit_named(word));
    words.truncate(words.len() - usize::from(unit.is_some()));
    (words.concat(), unit)
}

/// Whether `header` is `name`, but for case, punctuation and a unit that `name` leaves out.
pub(super) fn is_named(header: &str, name: &str) -> bool {
    let (header, (name, unit)) = (split(header), split(name));
    name == header.0 && (unit.is_none() || unit == header.1)
}

impl Header {
    pub(super) fn of(row: &Row) -> Self {
        Self { row: row.clone(), kind: Kind::Names, keys: BTreeSet::new() }
    }

    pub(super) fn absent(typical: &Row, syntax: Syntax) -> Self {
        let kind = if syntax == Syntax::Json { Kind::KeysOnly } else { Kind::Numbers };
        Self { kind, ..Self::of(typical) }
    }

    pub(super) fn is_present(&self) -> bool {
        self.kind == Kind::Names
    }

    /// Returns the keys of `row` that no earlier row had.
    pub(super) fn learn_keys<'a>(&mut self, row: &'a Row) -> Vec<&'a str> {
        let counts = !self.is_present() && row.comment == Comment::No;
        let is_new = |key: &&str| counts && !self.keys.contains(*key);
        let new = Vec::from_iter(row.keys().filter(is_new));
        self.keys.extend(new.iter().map(|&key| key.to_owned()));
        new
    }

    pub(super) fn at(&self, index: usize) -> Option<Column> {
        let field = self.row.fields.get(index).filter(|_| self.kind != Kind::KeysOnly)?;
        Some(Column::At { index, name: if self.is_present() { field } else { "" }.to_owned() })
    }

    /// The columns whose names pass `test`.
    pub(super) fn matching(&self, test: impl Fn(&str) -> bool) -> Vec<Column> {
        let positions = (0..self.row.fields.len()).filter_map(|index| self.at(index));
        let all = positions.chain(self.keys.iter().cloned().map(Column::Key));
        all.filter(|column| !column.name().is_empty() && test(column.name())).collect()
    }

    /// The column with just this name.
    pub(super) fn exactly(&self, name: &str) -> Option<Column> {
        self.matching(|other| other == name).into_iter().next()
    }

    /// The column that `flag` asks for: by its exact name, its number, its name loosely, or the
    /// last part of its dotted key.
    pub(super) fn select(&self, selector: &str, flag: &str) -> anyhow::Result<Column> {
        let mut found = self.matching(|name| name == selector);
        if let (true, Ok(number)) = (found.is_empty(), selector.parse::<usize>()) {
            found.extend(number.checked_sub(1).and_then(|index| self.at(index)));
        }
        if found.is_empty() {
            found = self.matching(|name| is_named(name, selector));
        }
        if found.is_empty() {
            let leaf_is_named =
                |key: &str| key.rsplit('.').take(1).any(|leaf| is_named(leaf, selector));
            found = self.matching(|name| !self.is_present() && leaf_is_named(name));
        }
        self.only(found, selector, flag)
    }

    fn only(&self, found: Vec<Column>, selector: &str, flag: &str) -> anyhow::Result<Column> {
        let line = self.row.line;
        match &found[..] {
            [column] => Ok(column.clone()),
            [first, second, ..] => bail!(
                "line {line}, {first} and {second} could both be `{selector}`; \
                 give {flag} the exact name or the number of one"
            ),
            [] => {
                let how = if selector.parse::<usize>().is_ok() { "numbered" } else { "named" };
                let advice = exports::advice(self).map(|advice| format!(" {advice}"));
                bail!(
                    "line {line}: no column is {how} `{selector}`; choose one with {flag}. {}.{}",
                    self.describe(),
                    advice.unwrap_or_default()
                )
            }
        }
    }

    fn describe(&self) -> String {
        let numbered = self.row.fields.iter().zip(1..);
        let fields =
            listed(numbered.map(|(field, number)| format!("{number} {}", quoted(field))), 40);
        let keys = listed(self.keys.iter().map(|key| quoted(key)), 40);
        match self.kind {
            Kind::Names => format!("The header, read as UTF-8, is {fields}"),
            Kind::KeysOnly => format!("The keys are {keys}"),
            Kind::Numbers if self.keys.is_empty() => {
                format!(
                    "There is no header, so columns go by number (see also --delimiter): {fields}"
                )
            }
            Kind::Numbers => format!("The keys are {keys}, and by number the line has {fields}"),
        }
    }
}

/// The column of one role.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) role: Role,
    pub(super) column: Column,
    /// The unit of its bare numbers.
    pub(super) unit: Option<Duration>,
}

impl Source {
    /// A column that is required, or that a flag describes, has to be there.
    pub(super) fn find(
        role: Role,
        header: &Header,
        format: &Format,
    ) -> anyhow::Result<Option<Self>> {
        let (flag, name) = (format!("--{role}-column"), format.column(role));
        let (chosen, unit) = format.given(role);
        let column = if chosen.is_some() {
            header.select(name, &flag)?
        } else {
            let mut found = header.matching(|other| is_named(other, name));
            if found.is_empty() && unit.is_none() && !Role::REQUIRED.contains(&role) {
                return Ok(None);
            }
            // Two columns of labels are no reason to refuse a trace that needs neither.
            if role == Role::Class {
                found.truncate(1);
            }
            header.only(found, name, &flag)?
        };
        let suffix = split(column.name()).1;
        if let Some(unit) = unit.filter(|&unit| suffix.is_some_and(|suffix| suffix != unit)) {
            let line = header.row.line;
            bail!("line {line}, {column}: the header's unit is not the {unit:?} of --{role}-unit");
        }
        Ok(Some(Self { role, column, unit: suffix.or(unit).or(format.unit) }))
    }
}
