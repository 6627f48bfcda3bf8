//! Hands stats to the `metrics` recorder.
//!
//! A counter is the sum over every executor that has been published under its name, so it goes on
//! rising when one is rebuilt, and while the old one drains beside the new.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use metrics::{Key, Label, Unit};

use crate::Latency;
use crate::source::Source;

/// How many sources a counter tells apart. Stats can outlive their executor, so nothing says when a
/// source has ended, and the one that was published longest ago is taken to have.
const SOURCES: usize = 64;

static TOTALS: Mutex<BTreeMap<Key, Total>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Total {
    sum: u64,
    /// What each source has added to the sum, the last to be published first.
    shares: VecDeque<(u64, u64)>,
}

impl Total {
    /// Raises the share of `source` to `count`, and gives the sum.
    fn raise(&mut self, Source(source): Source, count: u64) -> u64 {
        let index = self.shares.iter().position(|&(known, _)| known == source);
        let before = index.and_then(|index| self.shares.remove(index)).map_or(0, |(_, n)| n);
        self.shares.truncate(SOURCES - 1);
        self.shares.push_front((source, count.max(before)));
        self.sum = self.sum.saturating_add(count.saturating_sub(before));
        self.sum
    }
}

/// The name of a label and its value.
type Pair = (&'static str, &'static str);

/// Sets and describes the metrics of one executor. Each series has at most one label of its own.
#[derive(Debug)]
pub struct Publisher<'a> {
    /// The value of the `executor` label.
    pub name: &'a str,
    /// Whose counts these are.
    pub source: Source,
}

impl Publisher<'_> {
    fn labels(&self, own: Option<Pair>) -> Vec<Label> {
        let own = own.map(|(label, value)| Label::new(label, value));
        std::iter::once(Label::new("executor", self.name.to_owned())).chain(own).collect()
    }

    /// Sets a counter, given the executor's count since it was built.
    pub fn counter(&self, metric: &'static str, help: &'static str, own: Option<Pair>, count: u64) {
        let key = Key::from_parts(metric, self.labels(own));
        let mut totals = TOTALS.lock().unwrap_or_else(PoisonError::into_inner);
        let sum = totals.entry(key).or_default().raise(self.source, count);
        // The recorder is a user's code.
        drop(totals);
        metrics::describe_counter!(metric, help);
        metrics::counter!(metric, self.labels(own)).absolute(sum);
    }

    /// Sets a gauge.
    pub fn gauge(&self, metric: &'static str, help: &'static str, own: Option<Pair>, value: u64) {
        metrics::describe_gauge!(metric, help);
        metrics::gauge!(metric, self.labels(own)).set(value as f64);
    }

    /// Sets a gauge in seconds for each percentile.
    pub fn latency(&self, metric: &'static str, help: &'static str, latency: Latency) {
        metrics::describe_gauge!(metric, Unit::Seconds, help);
        for (quantile, time) in [("0.5", latency.p50), ("0.99", latency.p99)] {
            metrics::gauge!(metric, self.labels(Some(("quantile", quantile)))).set(time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_that_is_still_published_is_counted_once_among_any_number_of_others() {
        let (mut total, lasting) = (Total::default(), Source::unique());
        for round in 1..1000 {
            assert_eq!(total.raise(Source::unique(), 10), 11 * round - 1);
            assert_eq!(total.raise(lasting, round), 11 * round);
            assert_eq!(total.raise(lasting, round - 1), 11 * round, "older stats add nothing");
            assert!(total.shares.len() <= SOURCES);
        }
    }
}
