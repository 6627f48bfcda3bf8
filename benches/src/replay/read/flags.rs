//! The flags that say how to read a trace.

use std::fmt;
use std::time::Duration;

use super::dates::DateOrder;
use super::durations::{self, Decimal};
use super::filter::Condition;
use super::rows::Syntax;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Reading the trace (a COLUMN is a name, or a number from 1)")]
#[group(requires = "trace", multiple = true)]
pub(in crate::replay) struct Format {
    /// The column of arrivals: numbers, durations or timestamps [default: arrival]
    #[arg(long, value_name = "COLUMN")]
    arrival_column: Option<String>,
    /// The column that says how long each job runs [default: cost]
    #[arg(long, value_name = "COLUMN")]
    cost_column: Option<String>,
    /// The column of deadlines, counted from arrival [default: deadline, if there is one]
    #[arg(long, value_name = "COLUMN")]
    deadline_column: Option<String>,
    /// The column that says high, medium or low [default: importance, if there is one]
    #[arg(long, value_name = "COLUMN")]
    importance_column: Option<String>,
    /// The column of labels for kinds of work, such as routes [default: class, if there is one]
    #[arg(long, value_name = "COLUMN")]
    class_column: Option<String>,
    /// Keep only the rows with this value, or with != those without it. May be repeated: a row
    /// must pass for every column, and have any one of the values given for it
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    pub(super) conditions: Vec<Condition>,
    /// The unit of numbers whose header names none: ns, us, ms, s, min, h, or a multiple such as
    /// 25ms
    #[arg(long, value_parser = durations::flag)]
    pub(super) unit: Option<Duration>,
    /// The unit of the arrivals alone
    #[arg(long, value_name = "UNIT", value_parser = durations::flag)]
    arrival_unit: Option<Duration>,
    /// The unit of the costs alone
    #[arg(long, value_name = "UNIT", value_parser = durations::flag)]
    cost_unit: Option<Duration>,
    /// The unit of the deadlines alone
    #[arg(long, value_name = "UNIT", value_parser = durations::flag)]
    deadline_unit: Option<Duration>,
    /// The deadline of jobs that have none, such as 250ms [default: ten times the mean cost]
    #[arg(long, value_name = "TIME", value_parser = durations::flag)]
    pub(super) default_deadline: Option<Duration>,
    /// The arrival column says when each job ended, as in most logs: subtract the cost
    #[arg(long)]
    pub(super) logged_at_end: bool,
    /// Count JMeter's transactions and sub-samples, and Slurm's job steps, as jobs
    #[arg(long)]
    pub(super) keep_nested: bool,
    /// What divides the fields: one character, `tab` or `spaces` [default: found from the file]
    #[arg(long, value_parser = delimiter)]
    pub(super) delimiter: Option<Syntax>,
    /// The decimal mark of a column that could have either, as 1,500 could
    #[arg(long, value_name = "MARK")]
    pub(super) decimal: Option<Decimal>,
    /// The order of day, month and year in dates such as 01/02/2024
    #[arg(long, value_name = "ORDER")]
    pub(super) date_order: Option<DateOrder>,
}

fn delimiter(text: &str) -> Result<Syntax, &'static str> {
    match text.as_bytes() {
        b"spaces" | b" " => Ok(Syntax::Spaces),
        b"tab" | br"\t" => Ok(Syntax::Delimited(b'\t')),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(Syntax::Delimited(byte)),
        _ => Err("expected one character such as ';', or `tab` or `spaces`"),
    }
}

/// What a column says about each job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Arrival,
    Cost,
    Deadline,
    Importance,
    Class,
}

impl Role {
    pub(super) const ALL: [Self; 5] =
        [Self::Arrival, Self::Cost, Self::Deadline, Self::Importance, Self::Class];
    pub(super) const REQUIRED: [Self; 2] = [Self::Arrival, Self::Cost];

    /// The default name of its column, and the start of its flags.
    fn name(self) -> &'static str {
        ["arrival", "cost", "deadline", "importance", "class"][self as usize]
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Format {
    /// The column and the unit that the flags give for `role`.
    pub(super) fn given(&self, role: Role) -> (Option<&str>, Option<Duration>) {
        let (column, unit) = match role {
            Role::Arrival => (&self.arrival_column, self.arrival_unit),
            Role::Cost => (&self.cost_column, self.cost_unit),
            Role::Deadline => (&self.deadline_column, self.deadline_unit),
            Role::Importance => (&self.importance_column, None),
            Role::Class => (&self.class_column, None),
        };
        (column.as_deref(), unit)
    }

    /// The name or number of the column for `role`.
    pub(super) fn column(&self, role: Role) -> &str {
        self.given(role).0.unwrap_or(role.name())
    }
}
