//! The results of a case's contenders, from medians of interleaved rounds.

use std::fmt;

use anyhow::Context;
use comfy_table::Table;
use serde::{Deserialize, Serialize};

use crate::output::{self, figure};
use crate::probe::{ALLOCATOR_NAME, median};
use crate::{Case, Group, Side, Unit};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CaseResult {
    pub(super) group: Group,
    pub(super) name: String,
    pub(super) title: String,
    pub(super) unit: Unit,
    pub(super) headline: bool,
    pub(super) allocator: String,
    /// The ratio of the first contender of ours.
    pub(super) ratio: Option<f64>,
    pub(super) best_peer: Option<String>,
    contenders: Vec<ContenderResult>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ContenderResult {
    pub(super) name: String,
    side: Side,
    median: f64,
    /// The best peer's median over this one, if there is a peer and the ratio means something.
    ratio: Option<f64>,
    samples: Vec<f64>,
}

impl CaseResult {
    /// Runs every contender once a round, so that a slow period of the machine affects all alike.
    /// Each round starts one contender further on, so that none always goes first.
    pub(super) fn measure(
        case: &Case,
        rounds: usize,
        mut step: impl FnMut(),
    ) -> anyhow::Result<Self> {
        let count = case.contenders.len();
        let mut samples = vec![Vec::new(); count];
        for round in 0..rounds {
            for index in (round..round + count).map(|turn| turn % count) {
                let contender = &case.contenders[index];
                let place = || format!("{}, {}", case.name, contender.name());
                samples[index].push(contender.try_measure().with_context(place)?);
                step();
            }
        }
        Ok(Self::from_samples(case, samples))
    }

    fn from_samples(case: &Case, samples: Vec<Vec<f64>>) -> Self {
        let mut entries: Vec<ContenderResult> = (case.contenders.iter().zip(samples))
            .map(|(contender, samples)| ContenderResult {
                name: contender.name().to_owned(),
                side: contender.side(),
                median: median(samples.iter().copied()),
                ratio: None,
                samples,
            })
            .collect();
        let (best_peer, baseline) = (entries.iter())
            .filter(|entry| entry.side == Side::Peer)
            .min_by(|a, b| a.median.total_cmp(&b.median))
            .map(|best| (best.name.clone(), best.median))
            .unzip();
        // What is left of a whole is next to nothing for most, and a ratio of those says nothing.
        let baseline = baseline.filter(|_| case.unit != Unit::Percent);
        for entry in &mut entries {
            entry.ratio = (baseline.map(|baseline| baseline / entry.median))
                .filter(|ratio| ratio.is_finite());
        }
        entries.sort_by_key(|entry| entry.side == Side::Peer);
        Self {
            group: case.group,
            name: case.name.clone(),
            title: case.title.clone(),
            unit: case.unit,
            headline: case.headline,
            allocator: ALLOCATOR_NAME.to_owned(),
            ratio: (entries.iter().find(|entry| entry.side == Side::Ours)).and_then(|s| s.ratio),
            best_peer,
            contenders: entries,
        }
    }

    /// The first contender of ours.
    pub(super) fn ours(&self) -> Option<&ContenderResult> {
        self.contenders.iter().find(|entry| entry.side == Side::Ours)
    }

    /// The multiple of the unit that suits the lowest median, so that a table needs only one.
    fn scale(&self) -> (f64, &'static str) {
        let medians = self.contenders.iter().map(|entry| entry.median);
        self.unit.scale(medians.fold(f64::INFINITY, f64::min))
    }

    fn cost(&self, value: f64) -> String {
        let (divisor, symbol) = self.scale();
        format!("{} {symbol}", figure(value / divisor))
    }
}

impl fmt::Display for CaseResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (divisor, _) = self.scale();
        let rows = self.contenders.iter().map(|entry| {
            let samples = || entry.samples.iter().map(|sample| sample / divisor);
            let least = samples().fold(f64::INFINITY, f64::min);
            let most = samples().fold(f64::NEG_INFINITY, f64::max);
            let side = match entry.side {
                Side::Ours => "ours",
                Side::Peer => "peer",
            };
            vec![
                side.to_owned(),
                entry.name.clone(),
                self.cost(entry.median),
                format!("{} – {}", figure(least), figure(most)),
                ratio(entry.ratio),
            ]
        });
        let table = output::table(&["", "contender", "median", "range", "ratio"], 2, rows);
        write!(f, "{}: {}\n{table}", self.name, self.title)
    }
}

/// One line for each case: our first contender beside the best peer.
pub(super) fn summary(all: &[CaseResult]) -> Table {
    let rows = all.iter().map(|case| {
        let cost = |entry: Option<&ContenderResult>| {
            entry.map_or_else(String::new, |s| case.cost(s.median))
        };
        let peer =
            case.contenders.iter().find(|entry| Some(&entry.name) == case.best_peer.as_ref());
        vec![
            case.name.clone(),
            case.best_peer.clone().unwrap_or_default(),
            cost(peer),
            cost(case.ours()),
            ratio(case.ratio),
        ]
    });
    output::table(&["case", "best peer", "theirs", "ours", "ratio"], 2, rows)
}

pub(super) fn ratio(ratio: Option<f64>) -> String {
    ratio.map_or_else(|| "–".to_owned(), |ratio| format!("{ratio:.2}×"))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;

    fn case() -> Case {
        Case::new(Group::Pools, "job", "a job", Unit::Ns)
    }

    #[test]
    fn ratios_are_medians_against_the_best_peer_and_losses_show() {
        let case = (case().peer("slow", || 0.0).peer("fast", || 0.0))
            .ours("winner", || 0.0)
            .ours("loser", || 0.0);
        let samples = [[90., 1., 80.], [40., 41., 39.], [10., 900., 9.], [50.; 3]];
        let result = CaseResult::from_samples(&case, samples.map(Vec::from).into());
        assert_eq!(result.best_peer.as_deref(), Some("fast"));
        assert_eq!(result.ratio, Some(4.0));
        assert!(result.to_string().contains("0.80×"), "{result}");
    }

    #[test]
    fn there_is_no_ratio_without_a_peer_or_to_a_cost_of_zero() {
        let alone = case().ours("a", || 1.0);
        assert_eq!(CaseResult::measure(&alone, 1, || ()).unwrap().ratio, None);
        let free = case().ours("a", || 0.0).peer("b", || 1.0);
        assert_eq!(CaseResult::measure(&free, 1, || ()).unwrap().ratio, None);
    }

    #[test]
    fn rounds_interleave_and_rotate() {
        let order = Rc::new(RefCell::new(String::new()));
        let case = "abc".chars().fold(case(), |case, name| {
            let order = Rc::clone(&order);
            case.peer(name, move || {
                order.borrow_mut().push(name);
                1.0
            })
        });
        CaseResult::measure(&case, 3, || ()).unwrap();
        assert_eq!(*order.borrow(), "abcbcacab");
    }
}
