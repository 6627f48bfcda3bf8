//! What one field of a trace, or a flag, may hold. An error completes a sentence about the text.

use std::time::Duration;

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use shiftwork_timed_queue::Importance;

use crate::replay::trace::{IMPORTANCES, MAX_TIME, MAX_YEARS};

/// A point in time, in one of the ways that a column of arrivals may count it.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) origin: Origin,
    pub(super) elapsed: SignedDuration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Number,
    LocalTime,
    ZonedTime,
}

impl Origin {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Number => "a number",
            Self::LocalTime => "a timestamp without a time zone",
            Self::ZonedTime => "a timestamp with a time zone",
        }
    }
}

/// The unit that a lower-case word names.
pub(super) fn unit_named(word: &str) -> Option<Duration> {
    Some(match word {
        "ns" | "nanos" | "nanoseconds" => Duration::from_nanos(1),
        "us" | "µs" | "μs" | "micros" | "microseconds" => Duration::from_micros(1),
        "ms" | "millis" | "milliseconds" => Duration::from_millis(1),
        "s" | "sec" | "secs" | "seconds" => Duration::from_secs(1),
        _ => return None,
    })
}

/// Parses a flag: a unit, or a multiple of one such as `2.5ms`.
pub(super) fn flag(text: &str) -> Result<Duration, String> {
    let text = text.to_lowercase();
    let (amount, word) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let amount = if amount.is_empty() { "1" } else { amount.trim() };
    (unit_named(word).and_then(|unit| duration(amount, Some(unit)).ok()))
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected ns, us, ms or s, or a multiple of one such as 2.5ms".to_owned())
}

pub(super) fn duration(text: &str, unit: Option<Duration>) -> Result<Duration, String> {
    let Some(number) = text.parse().ok().filter(|number: &f64| number.is_finite()) else {
        let hint = "; write a point for decimals, and no separator for thousands";
        return Err(format!("is not a number{}", if text.contains(',') { hint } else { "" }));
    };
    if number < 0.0 {
        return Err("is negative".to_owned());
    }
    let unit = unit.ok_or("has no unit; end the header with _us, _ms or _s, or pass --unit")?;
    if number * unit.as_secs_f64() > MAX_TIME.as_secs_f64() {
        return Err(format!("is more than {MAX_YEARS} years; check the unit"));
    }
    // The whole part is kept exact: a time since 1970 has more digits than a float holds.
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let (whole, fraction) = match whole.parse::<u128>() {
        Ok(whole) if !fraction.contains(['e', 'E']) => (whole, fraction.parse().unwrap_or(0.0)),
        _ => (0, number),
    };
    let unit = unit.as_nanos();
    Ok(Duration::from_nanos_u128(whole * unit + (fraction * unit as f64).round() as u128))
}

pub(super) fn moment(text: &str, unit: Option<Duration>) -> Result<Moment, String> {
    if text.contains(',') && !text.contains(':') || text.parse::<f64>().is_ok() {
        let elapsed = duration(text, unit)?.try_into().expect("the limit on times is far lower");
        return Ok(Moment { origin: Origin::Number, elapsed });
    }
    timestamp(text).map_err(|_| {
        "is neither a number nor an ISO timestamp such as 2024-05-01T12:00:00.250Z".to_owned()
    })
}

fn timestamp(text: &str) -> Result<Moment, jiff::Error> {
    let pieces = Pieces::parse(text)?;
    let (origin, offset) = match pieces.to_numeric_offset() {
        Some(offset) => (Origin::ZonedTime, offset),
        None => (Origin::LocalTime, Offset::UTC),
    };
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let elapsed = offset.to_timestamp(time)?.duration_since(Timestamp::UNIX_EPOCH);
    Ok(Moment { origin, elapsed })
}

pub(super) fn importance(text: &str) -> Result<Importance, String> {
    let found = IMPORTANCES.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
    Ok(found.ok_or("is not high, medium or low")?.0)
}
