//! The latest run times of one class of job.

use crate::tick::Tick;

/// How many run times are kept.
pub(super) const WINDOW: usize = 256;

/// A summary is made again once this share of its run times is new.
const REFRESH: usize = 16;

/// In the mean, a run counts for at most this many medians, unless a tenth of the runs are as long.
/// So a stall of a few workers has little weight.
const OUTLIER: Tick = 16;

/// A window of run times, which are summed up only when somebody asks.
#[derive(Debug, Default)]
pub(super) struct RunTimes {
    runs: Vec<Tick>,
    seen: usize,
    /// The longest run in this pass over `runs` and in the last, which between them cover it.
    longest: [Tick; 2],
    summary: Summary,
    /// What `seen` was when `summary` was made.
    summarized: usize,
}

/// What a window says. Its longest run counts as the second longest, so that one slow run has no
/// weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    pub(super) mean: Tick,
    pub(super) median: Tick,
    pub(super) longest: Tick,
}

impl RunTimes {
    #[inline]
    pub(super) fn record(&mut self, run: Tick) {
        let slot = self.seen % WINDOW;
        if slot == 0 {
            self.longest = [0, self.longest[0]];
        }
        self.longest[0] = self.longest[0].max(run);
        match self.runs.get_mut(slot) {
            Some(oldest) => *oldest = run,
            None => self.runs.push(run),
        }
        self.seen += 1;
    }

    /// Whether there are enough runs for a summary, which is all zeros until then.
    pub(super) fn is_known(&self) -> bool {
        self.runs.len() > 1
    }

    /// A time that no run in the window is longer than.
    #[inline]
    pub(super) fn upper_bound(&self) -> Tick {
        self.longest[0].max(self.longest[1])
    }

    pub(super) fn summary(&mut self) -> Summary {
        if self.is_known() && self.seen - self.summarized > self.runs.len() / REFRESH {
            (self.summary, self.summarized) = (Summary::of(&self.runs), self.seen);
        }
        self.summary
    }
}

impl Summary {
    /// A time that hardly any run will exceed. It is close to the mean if they hardly vary.
    pub(super) fn ceiling(&self) -> Tick {
        self.longest.saturating_add((self.longest - self.mean) / 2)
    }

    fn of(runs: &[Tick]) -> Self {
        let mut buffer = [0; WINDOW];
        let (len, copy) = (runs.len(), &mut buffer[..runs.len()]);
        copy.copy_from_slice(runs);
        let longest = *copy.select_nth_unstable(len - 2).1;
        let median = *copy.select_nth_unstable((len - 1) / 2).1;
        let usual = *copy.select_nth_unstable(len - 1 - len / 10).1;
        let limit = usual.max(median.saturating_mul(OUTLIER)).min(longest);
        let sum: i128 = copy.iter().map(|&run| i128::from(run.min(limit))).sum();
        Self { mean: (sum / len as i128) as Tick, median, longest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary_after(runs: impl IntoIterator<Item = Tick>) -> Summary {
        let mut times = RunTimes::default();
        runs.into_iter().for_each(|run| times.record(run));
        times.summary()
    }

    #[test]
    fn one_slow_run_has_no_weight() {
        assert_eq!(summary_after([2000]), Summary::default());
        assert_eq!(summary_after([2000, 5]), Summary { mean: 5, median: 5, longest: 5 });
        assert_eq!(summary_after([9, 2000, 2, 4]), Summary { mean: 6, median: 4, longest: 9 });
    }

    #[test]
    fn a_few_stalls_have_little_weight_and_a_slow_kind_of_job_has_all_of_it() {
        let mean = |slow| summary_after((0..100).map(|n| if n < slow { 10_000 } else { 10 })).mean;
        assert_eq!([mean(4), mean(30)], [16, 3007]);
    }

    #[test]
    fn old_runs_are_forgotten() {
        let runs = [Tick::MAX; 1000].into_iter().chain([5; WINDOW]);
        assert_eq!(summary_after(runs), Summary { mean: 5, median: 5, longest: 5 });
    }
}
