//! Lengths of time: `12.5` or `12,5` with a unit from elsewhere, `4000 ms`, `1m30s`, `1-02:03:04`.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use regex::Regex;

use super::cells::{Convention, Fault};
use crate::replay::trace::{MAX_TIME, MAX_YEARS};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// Slurm puts a dash after the days, and .NET a dot.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("^(?:([0-9]+)[-.])?([0-9]+):([0-5][0-9])(?::([0-5][0-9]))?(?:[.,]([0-9]+))?$")
        .expect("the pattern is well formed")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Decimal {
    Point,
    Comma,
}

impl Convention for Decimal {
    const FLAG: &str = "--decimal";

    fn describe(self) -> &'static str {
        match self {
            Self::Point => "with a decimal point and commas between thousands",
            Self::Comma => "with a decimal comma and points between thousands",
        }
    }
}

impl Decimal {
    /// The number in `text` as Rust writes it, and its value.
    pub(super) fn number(self, text: &str) -> Option<(Cow<'_, str>, f64)> {
        let finite = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
        let (mark, thousands) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if let Some(number) = finite(text).filter(|_| !text.contains(thousands)) {
            return Some((text.into(), number));
        }
        let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
        let groups = Vec::from_iter(whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']));
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
        {
            let first = first.trim_start_matches(['-', '+']);
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            (leads && rest.iter().all(|group| group.len() == 3)).then_some(())?;
        }
        let plain = format!("{}.{fraction}", groups.concat());
        finite(&plain).map(|number| (plain.into(), number))
    }
}

/// The unit that a lower-case word at the end of a header names. `min` would be a minimum.
pub(super) fn unit_named(word: &str) -> Option<Duration> {
    Some(match word {
        "ns" | "nanos" | "nanoseconds" => Duration::from_nanos(1),
        "us" | "µs" | "μs" | "micros" | "microseconds" => Duration::from_micros(1),
        "ms" | "millis" | "milliseconds" => Duration::from_millis(1),
        "s" | "sec" | "secs" | "seconds" => SECOND,
        _ => return None,
    })
}

/// Parses a flag: a unit, or a multiple of one such as `2.5ms`.
pub(in crate::replay) fn flag(text: &str) -> Result<Duration, &'static str> {
    let is_unit = text.chars().all(char::is_alphabetic);
    let text = if is_unit { format!("1{text}") } else { text.to_owned() };
    let duration = Notation { unit: None, has_seconds: false }.parse(text.trim(), Decimal::Point);
    (duration.ok().filter(|duration| !duration.is_zero() && !text.contains(',')))
        .ok_or("expected ns, us, ms, s, min or h, or a multiple of one such as 2.5ms")
}

/// Whether `text` is more like a number, a duration or a timestamp than like a name.
pub(super) fn looks_like_time(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let starts =
        text.trim_start_matches(['-', '+', '.', '[']).starts_with(|c: char| c.is_ascii_digit());
    let is_dated = digits >= 8 && text.contains(':') && text.starts_with(char::is_alphabetic);
    let is_amount =
        || !text.contains(char::is_alphabetic) || text.parse::<f64>().is_ok() || flag(text).is_ok();
    starts && (digits > 3 || is_amount()) || is_dated
}

/// What a column as a whole says about its cells.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    /// The unit of a bare number.
    pub(super) unit: Option<Duration>,
    /// Whether some cell shows that `12:34` ends with seconds.
    pub(super) has_seconds: bool,
}

impl Notation {
    pub(super) fn shows_seconds(text: &str) -> bool {
        text.contains(':')
            && CLOCK.captures(text).is_some_and(|parts| parts.get(4).or(parts.get(5)).is_some())
    }

    /// A cell's own unit overrides the column's.
    pub(super) fn parse(self, text: &str, decimal: Decimal) -> Result<Duration, Fault> {
        let (amount, word) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let own_unit = unit_named(&word.to_lowercase());
        match decimal.number(amount.trim_end()) {
            Some((digits, number)) if word.is_empty() || own_unit.is_some() => {
                scale(&digits, number, own_unit.or(self.unit))
            }
            // `2 min`, whose number is by the column's convention like any other.
            Some((digits, _)) => span(&format!("{}{word}", digits.trim_end_matches('.'))),
            None if !amount.contains(|c: char| c.is_alphabetic() || c == ':') => Err(Fault::Form),
            None => self.clock(text).unwrap_or_else(|| span(text)),
        }
    }

    fn clock(self, text: &str) -> Option<Result<Duration, Fault>> {
        let parts = CLOCK.captures(text)?;
        let [days, first, second, third, fraction] =
            [1, 2, 3, 4, 5].map(|part| parts.get(part).map(|part| part.as_str()));
        let [hours, minutes, seconds] = match (days, third, fraction) {
            (_, Some(_), _) | (Some(_), _, None) => [first, second, third],
            (Some(_), ..) => return Some(Err(Fault::Form)),
            (None, _, None) if self.unit == Some(MINUTE) => [first, second, None],
            _ if self.has_seconds || self.unit == Some(SECOND) => [None, first, second],
            _ => return Some(Err(Fault::ShortClock)),
        };
        let [days, hours, minutes, seconds, fraction] =
            [days, hours, minutes, seconds, fraction].map(|part| part.unwrap_or("0"));
        Some(span(&format!("{days}d {hours}h {minutes}m {seconds}.{fraction:.9}s")))
    }
}

fn too_long() -> Fault {
    format!("is more than {MAX_YEARS} years; check the unit").into()
}

/// Parses Go's `1m30s`, Python's `1 day, 2:03:04` or ISO's `PT1.5S`.
fn span(text: &str) -> Result<Duration, Fault> {
    let span: Span = text.to_lowercase().replace('μ', "µ").parse().map_err(|_| Fault::Form)?;
    let signed = span.to_duration(SpanRelativeTo::days_are_24_hours());
    let signed = signed.map_err(|_| "is in months or years, which have no fixed length")?;
    let duration = Duration::try_from(signed).map_err(|_| "is negative")?;
    if duration > MAX_TIME { Err(too_long()) } else { Ok(duration) }
}

fn scale(digits: &str, number: f64, unit: Option<Duration>) -> Result<Duration, Fault> {
    if number < 0.0 {
        return Err("is negative".into());
    }
    let unit = unit.or((number == 0.0).then_some(SECOND)).ok_or(Fault::NoUnit)?;
    if number * unit.as_secs_f64() > MAX_TIME.as_secs_f64() {
        return Err(too_long());
    }
    // The whole part is kept exact: a time since 1970 has more digits than a float holds.
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let (whole, fraction) = match whole.parse::<u128>() {
        Ok(whole) if !fraction.contains(['e', 'E']) => (whole, fraction.parse().unwrap_or(0.0)),
        _ => (0, number),
    };
    let unit = unit.as_nanos();
    Ok(Duration::from_nanos_u128(whole * unit + (fraction * unit as f64).round() as u128))
}
