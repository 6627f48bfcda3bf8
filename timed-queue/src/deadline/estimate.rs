//! Whether a job with no cost hint is likely to miss its deadline.

use crate::tick::Tick;

/// How many of the latest run times are kept.
const WINDOW: usize = 128;
/// With this many jobs behind it, a job needs an even chance.
const EVEN_BACKLOG: usize = 4;
/// However long the backlog, a job runs if its chance of missing is below one in this many.
const SAFE_ODDS: usize = 20;
/// A job runs if it has this many times the median run, however many others were slow.
const AMPLE: Tick = 8;

/// The latest run times, and what they say of a job's chances.
///
/// The share of them that took longer than a job has left is its chance of missing. How much of a
/// chance is worth a worker depends on who else wants one: with a short backlog a gamble delays few
/// others, and with a long one there is always a safer job to run. So the chance that is tolerated
/// is `EVEN_BACKLOG / (EVEN_BACKLOG + behind)`, down to `1 / SAFE_ODDS`.
///
/// It cannot lock itself in. It counts slow runs and never adds them up, and one alone drops
/// nothing. The last job in a queue always runs, so new times keep coming.
#[derive(Debug)]
pub(super) struct Estimate {
    runs: [Tick; WINDOW],
    seen: usize,
    /// The longest run in this pass over `runs` and in the last, which between them cover it.
    longest: [Tick; 2],
}

impl Estimate {
    pub(super) fn new() -> Self {
        Self { runs: [0; WINDOW], seen: 0, longest: [0; 2] }
    }

    #[inline]
    pub(super) fn record(&mut self, run: Tick) {
        let slot = self.seen % WINDOW;
        if slot == 0 {
            self.longest = [0, self.longest[0]];
        }
        self.longest[0] = self.longest[0].max(run);
        self.runs[slot] = run;
        self.seen += 1;
    }

    /// Whether a job with `left` to go should give way to the `behind` that are queued after it.
    #[inline]
    pub(super) fn is_hopeless(&self, left: Tick, behind: usize) -> bool {
        if self.longest.iter().all(|&longest| longest <= left) {
            return false;
        }
        let runs = &self.runs[..self.seen.min(WINDOW)];
        let longer_than = |time| runs.iter().filter(|&&run| run > time).count();
        let misses = longer_than(left);
        let crowd = (EVEN_BACKLOG + behind).min(EVEN_BACKLOG * SAFE_ODDS);
        misses > 1
            && misses * crowd > runs.len() * EVEN_BACKLOG
            && longer_than(left / AMPLE) > runs.len() / 2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An estimate that has seen each time so many times over.
    fn after(runs: &[(Tick, usize)]) -> Estimate {
        let mut estimate = Estimate::new();
        for &(run, times) in runs {
            (0..times).for_each(|_| estimate.record(run));
        }
        estimate
    }

    #[test]
    fn one_slow_run_drops_nothing_that_the_others_had_time_for() {
        for usual in [0, 1, 7, 1000] {
            let estimate = after(&[(5, usual), (2000, 1)]);
            assert!(!estimate.is_hopeless(5, 1_000_000), "after {usual} usual runs");
        }
    }

    #[test]
    fn a_stall_of_many_workers_drops_no_job_with_ample_time() {
        let estimate = after(&[(5, 1000), (2000, 32)]);
        assert!(!estimate.is_hopeless(100, 1_000_000));
    }

    #[test]
    fn the_longer_the_backlog_the_better_the_chance_that_a_job_needs() {
        let one_in_four_is_slow = after(&[(10, 96), (30, 32)]);
        assert!(!one_in_four_is_slow.is_hopeless(20, 2));
        assert!(one_in_four_is_slow.is_hopeless(20, 50));
        assert!(one_in_four_is_slow.is_hopeless(9, 1));
        assert!(!one_in_four_is_slow.is_hopeless(9, 0));
    }

    #[test]
    fn it_follows_jobs_that_become_slower_or_faster() {
        for fast in WINDOW..2 * WINDOW {
            assert!(after(&[(5, fast), (50, 8)]).is_hopeless(20, 100));
            assert!(!after(&[(50, 1000), (5, fast)]).is_hopeless(20, 100));
        }
    }
}
