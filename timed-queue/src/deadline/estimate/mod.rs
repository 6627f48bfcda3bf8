//! How long a job with no cost hint is likely to run, learned for each class.

use std::collections::BTreeMap;

use super::run_times::{RunTimes, Summary, WINDOW};
use crate::tick::Tick;

/// How many classes are remembered. Beyond that, the half that ran longest ago are forgotten.
const CLASSES: usize = 256;

/// A job that has this many times the median run is never hopeless, however many runs were slow.
const AMPLE: Tick = 8;

/// How many mean runs a job needs to spare at a density of one.
const CAUTION: f64 = 5.0;

/// The density beyond which no more is asked of a job.
const MAX_DENSITY: f64 = 1.5;

/// Probes may take one part in this many of the time that jobs run for.
const PROBE_SHARE: Tick = 32;

/// How many mean runs of that time can be saved up.
const PROBE_BURST: Tick = 4;

/// What is learned from a job's run time.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lesson {
    /// Only that time has gone to other jobs than probes.
    Hinted,
    /// How long jobs of this class take.
    Run(u32),
    /// The same, from a job that its estimate had condemned.
    Probe(u32),
}

/// The latest run times of all jobs and of each class. A class that has not run twice goes by those
/// of all.
///
/// A class whose jobs are all dropped would never correct its estimate. So one that is new, or has
/// not run for a whole window, may have a *probe*: a job that runs whatever the estimate says. Each
/// probe borrows a mean run from an allowance that all classes share and other jobs pay into. A quick
/// one gives the difference back, and a slow one puts off the next probe of its own class.
#[derive(Debug, Default)]
pub(super) struct Estimate {
    all: Class,
    /// Empty for as long as every job has been of class 0, which `all` then stands for.
    classes: BTreeMap<u32, Class>,
    /// How many jobs have run.
    runs: u64,
    /// The time that probes have taken and other jobs have yet to make up for.
    probe_debt: Tick,
}

#[derive(Debug, Default)]
struct Class {
    times: RunTimes,
    /// What `Estimate::runs` was when it last ran.
    last_run: u64,
    /// What that must be before it has a probe.
    next_probe: u64,
}

impl Class {
    #[inline]
    fn put_off_probe(&mut self, runs: u64) {
        let wait = if self.times.is_known() { WINDOW as u64 } else { 0 };
        self.next_probe = runs.saturating_add(wait);
    }
}

impl Estimate {
    #[inline]
    pub(super) fn record(&mut self, lesson: Lesson, run: Tick) {
        self.runs += 1;
        let mut refund = run / PROBE_SHARE;
        match lesson {
            Lesson::Hinted => {}
            Lesson::Run(class) => self.record_run(class, run, 0),
            Lesson::Probe(class) => refund = self.record_probe(class, run),
        }
        self.probe_debt = (self.probe_debt - refund).max(0);
    }

    /// Learns from a job that was given up after `run`, if that was long already. The slow jobs are
    /// the ones that are given up, and would otherwise never be heard of.
    pub(super) fn record_unfinished(&mut self, lesson: Lesson, run: Tick) {
        if let Lesson::Run(class) | Lesson::Probe(class) = lesson
            && run > self.summary(class).mean
        {
            self.record(lesson, run);
        }
    }

    /// Returns how much of what it borrowed it did not use.
    #[cold]
    fn record_probe(&mut self, class: u32, run: Tick) -> Tick {
        let mean = self.all.times.summary().mean.max(1);
        if let Some(class) = self.class(class)
            && run < class.times.summary().median / 2
        {
            class.times = RunTimes::default();
        }
        self.record_run(
            class,
            run,
            ((run - mean).max(0) / mean).saturating_mul(PROBE_SHARE).unsigned_abs(),
        );
        (mean - run).max(0)
    }

    #[inline]
    fn record_run(&mut self, class: u32, run: Tick, probe_delay: u64) {
        if self.has_classes(class) {
            self.all.times.record(run);
            self.make_room_for(class);
        }
        let class = if self.has_classes(class) {
            self.classes.entry(class).or_default()
        } else {
            &mut self.all
        };
        class.times.record(run);
        class.last_run = self.runs;
        class.put_off_probe(self.runs.saturating_add(probe_delay));
    }

    #[inline]
    fn has_classes(&self, class: u32) -> bool {
        class != 0 || !self.classes.is_empty()
    }

    fn make_room_for(&mut self, class: u32) {
        if self.classes.len() == CLASSES && !self.classes.contains_key(&class) {
            let mut ages: Vec<_> =
                self.classes.iter().map(|(&id, class)| (class.last_run, id)).collect();
            for (_, id) in ages.select_nth_unstable(CLASSES / 2).0 {
                self.classes.remove(id);
            }
        }
    }

    fn class(&mut self, class: u32) -> Option<&mut Class> {
        if self.has_classes(class) { self.classes.get_mut(&class) } else { Some(&mut self.all) }
    }

    #[inline]
    fn times(&mut self, class: u32) -> &mut RunTimes {
        let own = self.classes.get_mut(&class).map(|class| &mut class.times);
        own.filter(|times| times.is_known()).unwrap_or(&mut self.all.times)
    }

    /// All zeros if nothing is known.
    pub(super) fn summary(&mut self, class: u32) -> Summary {
        self.times(class).summary()
    }

    /// Whether a job with `left` to go should give way to those behind it.
    ///
    /// How much of a gamble is worth a worker depends on who else wants one. That is the *density*
    /// of the backlog: the sum, over its jobs, of the share of all the workers that each needs from
    /// its arrival to its deadline. `demand` gives it for jobs that run for one tick. Well below
    /// one, a job that misses has cost the others nothing, and it needs only a mean run. Above one,
    /// some jobs must go anyway, and it had better be those that are at risk.
    #[inline]
    pub(super) fn is_hopeless(
        &mut self,
        class: u32,
        left: Tick,
        demand: impl FnOnce() -> f64,
    ) -> bool {
        let times = self.times(class);
        if left / 2 >= times.upper_bound() {
            return false;
        }
        let runs = times.summary();
        let density = (demand() * self.all.times.summary().mean as f64).min(MAX_DENSITY);
        let wanted = (runs.mean as f64 * (1.0 + CAUTION * density * density)) as Tick;
        left < wanted.min(runs.ceiling()).min(runs.median.saturating_mul(AMPLE))
    }

    /// Whether [`grant_probe`](Self::grant_probe) would succeed.
    pub(super) fn wants_probe(&mut self, class: u32) -> bool {
        let runs = self.runs;
        self.class(class).is_none_or(|class| class.next_probe <= runs)
            && self.probe_debt < self.all.times.summary().mean.saturating_mul(PROBE_BURST)
    }

    /// Whether a job of this class, which its estimate condemns, is to run as a probe.
    pub(super) fn grant_probe(&mut self, class: u32) -> bool {
        let is_granted = self.wants_probe(class);
        if is_granted {
            self.probe_debt = self.probe_debt.saturating_add(self.all.times.summary().mean);
            let runs = self.runs;
            self.class(class).into_iter().for_each(|class| class.put_off_probe(runs));
        }
        is_granted
    }
}

#[cfg(test)]
mod tests;
