//! Timestamps: ISO's, and those of logs, spreadsheets and Go programs.

use std::fmt;
use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use super::cells::Convention;

/// Takes a timestamp apart, for jiff to read the parts.
static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^
        # Gin starts each line with its name.
        (?: \[ [A-Z]+ \] \ )? \[?
        (?: (?: Mon | Tue | Wed | Thu | Fri | Sat | Sun ) [a-z]* ,? \ + )?
        (?<a> [0-9A-Za-z]+ ) [-/.,\ ]+ (?<b> [0-9A-Za-z]+ ) (?: [-/.,\ ]+ (?<c> [0-9]+ ) )??
        (?: (?: [-T:_,\ ]+ | \ at\ )
            (?<clock> [0-9]{1,2} : [0-9]{2} ) (?: : (?<second> [0-9]{2} (?: [.,] [0-9]+ )? ) )?
            (?: [\ \u{a0}\u{202f}]? (?<half> [AaPp][Mm] ) )?
            (?: \ ? (?: GMT | UTC )? (?<offset> [+-] [0-9]{2} ) :? (?<minutes> [0-9]{2} )? )?
            (?: \ ? (?<zone> [A-Z]{1,5} | [+-][0-9]{2,4} ) )?
            (?: \ (?<year> [0-9]{4} ) )?
            # Go's reading of the monotonic clock.
            (?: \ m= [-+0-9.]+ )?
        )? \]? $";
    Regex::new(pattern).expect("the pattern is well formed")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl Convention for DateOrder {
    const FLAG: &str = "--date-order";

    fn describe(self) -> &'static str {
        match self {
            Self::Dmy => "with the day first",
            Self::Mdy => "with the month first",
            Self::Ymd => "with the year first",
        }
    }
}

/// What a timestamp counts from. Times can be compared only if they agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone<'a> {
    Unstated,
    Utc,
    /// An abbreviation, which does not say what its offset is.
    Named(&'a str),
}

impl fmt::Display for Zone<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unstated => f.write_str("a timestamp without a time zone"),
            Self::Utc => f.write_str("a timestamp with a time zone"),
            Self::Named(name) => write!(f, "a timestamp in {name}, with no offset"),
        }
    }
}

/// The time since 1970 in the timestamp's zone.
pub(super) fn timestamp(text: &str, order: DateOrder) -> Option<(Zone<'_>, SignedDuration)> {
    // Eight digits are a number, although ISO would take them for a date.
    if text.parse::<f64>().is_ok() {
        return None;
    }
    let (time, offset, name) = iso(text).or_else(|| other(text, order))?;
    let zone = match (offset, name) {
        (Some(_), _) | (_, Some("Z" | "UTC" | "GMT")) => Zone::Utc,
        (None, Some(name)) => Zone::Named(name),
        (None, None) => Zone::Unstated,
    };
    let instant = offset.unwrap_or(Offset::UTC).to_timestamp(time).ok()?;
    Some((zone, instant.duration_since(Timestamp::UNIX_EPOCH)))
}

/// A time, its offset, and the name of its zone.
type Stamp<'a> = (DateTime, Option<Offset>, Option<&'a str>);

fn iso(text: &str) -> Option<Stamp<'_>> {
    let pieces = Pieces::parse(text).ok()?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some((time, pieces.to_numeric_offset(), None))
}

fn other(text: &str, order: DateOrder) -> Option<Stamp<'_>> {
    let parts = PARTS.captures(text)?;
    let part = |name| parts.name(name).map(|part| part.as_str());
    let date = date([part("a")?, part("b")?, part("c").xor(part("year"))?], order)?;
    let clock = part("clock").unwrap_or("0:00");
    let second = part("second").unwrap_or("00").replace(',', ".");
    let time = match part("half") {
        Some(half) => Time::strptime("%I:%M:%S%.f %p", format!("{clock}:{second:.12} {half}")),
        None => Time::strptime("%H:%M:%S%.f", format!("{clock}:{second:.12}")),
    };
    let offset = match part("offset") {
        Some(hours) => strtime::parse("%z", format!("{hours}{}", part("minutes").unwrap_or("00")))
            .ok()?
            .offset(),
        None => None,
    };
    Some((date.to_datetime(time.ok()?), offset, part("zone")))
}

/// `order` matters only where a month's name and a year of four digits do not settle it.
fn date(words: [&str; 3], order: DateOrder) -> Option<Date> {
    #[derive(Clone, Copy)]
    enum Word {
        Month,
        Year,
        Short,
    }
    use Word::{Month, Short, Year};

    let kinds = words.map(|word| match word.len() {
        _ if word.starts_with(char::is_alphabetic) => Month,
        4 => Year,
        _ => Short,
    });
    let format = match (kinds, order) {
        ([Year, Short, Short], _) => "%Y %m %d",
        ([Year, Month, Short], _) => "%Y %b %d",
        ([Short, Month, Year], _) => "%d %b %Y",
        ([Month, Short, Year], _) => "%b %d %Y",
        ([Month, Short, Short], _) => "%b %d %y",
        ([Short, Month, Short], DateOrder::Dmy) => "%d %b %y",
        ([Short, Month, Short], DateOrder::Ymd) => "%y %b %d",
        ([Short, Short, Year], DateOrder::Dmy) => "%d %m %Y",
        ([Short, Short, Year], DateOrder::Mdy) => "%m %d %Y",
        ([Short, Short, Short], DateOrder::Dmy) => "%d %m %y",
        ([Short, Short, Short], DateOrder::Mdy) => "%m %d %y",
        ([Short, Short, Short], DateOrder::Ymd) if words[0].len() == 2 => "%y %m %d",
        _ => return None,
    };
    let text = words.join(" ");
    let in_full = |_| Date::strptime(format.replace("%b", "%B"), &text);
    Date::strptime(format, &text).or_else(in_full).ok()
}
