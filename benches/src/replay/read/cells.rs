//! Parses one column, in the one way that suits all of it.

use anyhow::anyhow;
use clap::ValueEnum;
use csv::StringRecord;

use super::columns::{Column, Source};
use super::flags::Role;
use super::words::quoted;

/// Why a cell was refused.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// It is not written as such a value is.
    Form,
    /// It is a bare number, and the column has no unit.
    NoUnit,
    /// It is like `12:34`, and nothing says what its parts are.
    ShortClock,
    /// This completes a sentence about its text.
    Because(String),
}

impl<T: Into<String>> From<T> for Fault {
    fn from(cause: T) -> Self {
        Self::Because(cause.into())
    }
}

/// One of the conventions by which the same text can mean different values.
pub(super) trait Convention: ValueEnum + Copy {
    /// The flag that chooses one.
    const FLAG: &str;

    /// Completes "it can be read …".
    fn describe(self) -> &'static str;

    fn flag(self) -> String {
        let value = self.to_possible_value().expect("no value is hidden");
        format!("{} {}", Self::FLAG, value.get_name())
    }
}

/// One value for each job, unless its cell is blank.
pub(super) type Values<T> = Vec<Option<T>>;

/// Each job's cell in one column.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub(super) source: &'a Source,
    pub(super) texts: &'a StringRecord,
    pub(super) lines: &'a [usize],
}

impl<'a> Cells<'a> {
    /// `form` is said of a cell with [`Fault::Form`].
    pub(super) fn parse<T>(
        self,
        form: &str,
        parse: impl Fn(&'a str) -> Result<T, Fault>,
    ) -> anyhow::Result<Values<T>> {
        self.attempt(parse).map_err(|(row, fault)| self.refuse(row, fault, form))
    }

    /// Parses every cell by one of `conventions`: `preferred` if that reads them all, or else any
    /// that does, provided that no other gives different values.
    pub(super) fn settle<C: Convention, T: PartialEq>(
        self,
        conventions: &[C],
        preferred: Option<C>,
        form: &str,
        parse: impl Fn(&'a str, C) -> Result<T, Fault>,
    ) -> anyhow::Result<Values<T>> {
        let attempt = |convention| self.attempt(|text| parse(text, convention));
        if let Some(Ok(values)) = preferred.map(attempt) {
            return Ok(values);
        }
        let (mut chosen, mut faults) = (None::<(C, Values<T>)>, Vec::new());
        for &convention in conventions {
            match (attempt(convention), &chosen) {
                (Err((row, fault)), _) => faults.push((row, fault, convention)),
                (Ok(values), None) => chosen = Some((convention, values)),
                (Ok(values), Some((first, others))) => {
                    if let Some(row) = values.iter().zip(others).position(|(a, b)| a != b) {
                        let [a, b] = [*first, convention]
                            .map(|way| format!("{} ({})", way.describe(), way.flag()));
                        let cause = format!("is ambiguous: it can be read {a} or {b}");
                        return Err(self.refuse(row, cause.into(), form));
                    }
                }
            }
        }
        if let Some((_, values)) = chosen {
            return Ok(values);
        }
        // The convention that read the furthest is the likeliest.
        faults.sort_by_key(|(row, fault, _)| (*row, *fault != Fault::Form));
        let (row, fault, _) = faults.pop().expect("there is a convention");
        let suits = |&&(_, _, other): &&(_, _, C)| parse(&self.texts[row], other).is_ok();
        let fault = match (fault, faults.iter().rfind(suits)) {
            (Fault::Form, Some(&(earlier, _, other))) => Fault::from(format!(
                "can only be read {}, and {} on line {} cannot; write the column one way",
                other.describe(),
                quoted(&self.texts[earlier]),
                self.lines[earlier]
            )),
            (fault, _) => fault,
        };
        Err(self.refuse(row, fault, form))
    }

    fn attempt<T>(
        self,
        parse: impl Fn(&'a str) -> Result<T, Fault>,
    ) -> Result<Values<T>, (usize, Fault)> {
        let is_required = Role::REQUIRED.contains(&self.source.role);
        let cell = |(row, text): (usize, &'a str)| match text {
            "" if is_required => Err((row, Fault::Form)),
            "" => Ok(None),
            _ => parse(text).map(Some).map_err(|fault| (row, fault)),
        };
        self.texts.iter().enumerate().map(cell).collect()
    }

    fn refuse(self, row: usize, fault: Fault, form: &str) -> anyhow::Error {
        let (text, Source { role, column, .. }) = (&self.texts[row], self.source);
        let mut cause = match (fault, column) {
            (_, Column::Key(_)) if text.is_empty() => "the field is missing or empty".to_owned(),
            _ if text.is_empty() => "the field is empty".to_owned(),
            (Fault::Form, _) => format!("{} {form}", quoted(text)),
            (Fault::NoUnit, _) => format!(
                "{} has no unit; pass --{role}-unit or --unit, \
                 or end the header with _us, _ms or _s",
                quoted(text)
            ),
            (Fault::ShortClock, _) => format!(
                "{} is ambiguous: it can be read as minutes and seconds (--{role}-unit s) \
                 or as hours and minutes (--{role}-unit min)",
                quoted(text)
            ),
            (Fault::Because(cause), _) => format!("{} {cause}", quoted(text)),
        };
        if *role != Role::Importance && stands_for_unknown(text) {
            cause += &format!("; {}", column.how_to_skip(text));
        }
        anyhow!("line {}, {column}: {cause}", self.lines[row])
    }
}

/// Such as a blank, `-`, `Unknown` or `-1`.
fn stands_for_unknown(text: &str) -> bool {
    text.parse() == Ok(-1.0) || text.len() <= 20 && !text.contains(|c: char| c.is_ascii_digit())
}
