//! `--where`: which rows to keep.

use std::str::FromStr;

use super::columns::{Column, Header};
use super::rows::Row;
use super::words::{Distinct, quoted, where_flag};

#[derive(Clone, Debug)]
pub(super) struct Condition {
    column: String,
    /// False for `!=`.
    equal: bool,
    value: String,
}

impl FromStr for Condition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let expected = "expected COLUMN=VALUE or COLUMN!=VALUE";
        let (left, value) = text.split_once('=').ok_or(expected)?;
        let column = left.strip_suffix('!').unwrap_or(left).trim().to_owned();
        if column.is_empty() {
            return Err(expected);
        }
        Ok(Self { column, equal: !left.ends_with('!'), value: value.trim().to_owned() })
    }
}

/// All the conditions on one column.
struct Test {
    column: Column,
    /// If there are any, the field has to be one of them.
    allowed: Vec<String>,
    forbidden: Vec<String>,
    seen: Distinct,
    /// The first field that differs from an allowed value only in case or final punctuation.
    near_miss: Option<(usize, String)>,
}

impl Test {
    fn passes(&mut self, row: &Row) -> bool {
        let field = self.column.get(row);
        self.seen.add(field);
        let is_in = |values: &[String]| values.iter().any(|value| value == field);
        let is_allowed = self.allowed.is_empty() || is_in(&self.allowed);
        let is_near =
            |value: &String| value.eq_ignore_ascii_case(field.trim_end_matches(['.', ',']));
        if !is_allowed && self.near_miss.is_none() && self.allowed.iter().any(is_near) {
            self.near_miss = Some((row.line, field.to_owned()));
        }
        is_allowed && !is_in(&self.forbidden)
    }
}

pub(super) struct Filter(Vec<Test>);

impl Filter {
    pub(super) fn new(conditions: &[Condition], header: &Header) -> anyhow::Result<Self> {
        let mut tests: Vec<Test> = Vec::new();
        for Condition { column, equal, value } in conditions {
            let column = header.select(column, "--where")?;
            let index = tests.iter().position(|test| test.column == column).unwrap_or_else(|| {
                let (allowed, forbidden, seen, near_miss) = Default::default();
                tests.push(Test { column, allowed, forbidden, seen, near_miss });
                tests.len() - 1
            });
            let test = &mut tests[index];
            if *equal { &mut test.allowed } else { &mut test.forbidden }.push(value.clone());
        }
        Ok(Self(tests))
    }

    /// Every test sees every row, for the sake of the messages.
    pub(super) fn keeps(&mut self, row: &Row) -> bool {
        self.0.iter_mut().map(|test| test.passes(row)).filter(|passed| !passed).count() == 0
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|Test { column, near_miss, .. }| {
            let (line, field) = near_miss.as_ref()?;
            let flag = where_flag(&format!("{}={field}", column.selector()));
            Some(format!(
                "Line {line} was skipped for {} in {column}, since --where matches exactly. \
                 To keep it, add {flag}.",
                quoted(field)
            ))
        })
    }

    /// Whether the user listed the values of `column` to keep.
    pub(super) fn chooses(&self, column: &Column) -> bool {
        self.0.iter().any(|test| test.column == *column && !test.allowed.is_empty())
    }

    /// What the columns that it tests were found to hold.
    pub(super) fn seen(&self) -> String {
        let holds = |test: &Test| format!("{} holds {}", test.column, test.seen.list());
        Vec::from_iter(self.0.iter().map(holds)).join("; ")
    }
}
