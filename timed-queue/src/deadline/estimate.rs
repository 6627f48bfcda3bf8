//! How much time a job with no cost hint is taken to need.

use crate::timeline::Tick;

const WINDOW: usize = 64;
/// How many runs pass between two looks at the window, and before the first.
const STRIDE: usize = 8;

/// A high percentile of the latest run times. Unlike a mean, one outlier does not move it.
#[derive(Debug)]
pub(super) struct Estimate {
    runs: [Tick; WINDOW],
    seen: usize,
    needed: Tick,
}

impl Estimate {
    pub(super) fn new() -> Self {
        Self { runs: [0; WINDOW], seen: 0, needed: 0 }
    }

    pub(super) fn record(&mut self, run: Tick) {
        self.runs[self.seen % WINDOW] = run;
        self.seen += 1;
        if self.seen.is_multiple_of(STRIDE) {
            let mut runs = self.runs;
            let runs = &mut runs[..self.seen.min(WINDOW)];
            let rank = runs.len() - 1 - runs.len() / STRIDE;
            self.needed = *runs.select_nth_unstable(rank).1;
        }
    }

    /// Whether a job with `left` to go should give way to those behind it.
    pub(super) fn is_hopeless(&self, left: Tick) -> bool {
        left < self.needed
    }
}
