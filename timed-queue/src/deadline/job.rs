//! A queued job, and the totals that are kept over all of them.

use super::estimate::{Estimate, Lesson};
use super::plan::Need;
use crate::tick::{Tick, ticks};
use crate::{Deadline, Importance};

/// Under triage, how many mean runs before its deadline a job with no hint is planned to end.
/// Most jobs that would prove hopeless at the head of the queue are then told long before.
const MARGIN: Tick = 3;

/// The margin is at most one part in this many of the time that the job was allowed, by importance.
/// That of the most important is narrower, or they would be dropped for one another too soon.
const MARGIN_SHARE: [Tick; 3] = [2, 2, 3];

pub(super) struct Job<T> {
    pub(super) item: T,
    pub(super) arrival: Tick,
    /// Negative if there is no hint.
    pub(super) cost: Tick,
    pub(super) class: u32,
    pub(super) importance: Importance,
    /// Whether it is to run whatever its estimate says.
    pub(super) is_probe: bool,
    /// Whether triage has found it late with nothing in its way.
    pub(super) is_exempt: bool,
}

impl<T> Job<T> {
    #[inline]
    pub(super) fn new(item: T, terms: &Deadline, arrival: Tick) -> Self {
        let Deadline { importance, class, .. } = *terms;
        let cost = terms.cost.map_or(-1, ticks);
        Self { item, arrival, cost, class, importance, is_probe: false, is_exempt: false }
    }

    /// Whether it is judged by the run times of its class.
    #[inline]
    pub(super) fn is_estimated(&self) -> bool {
        self.cost < 0 && !self.is_probe
    }

    #[inline]
    pub(super) fn lesson(&self) -> Lesson {
        match (self.cost < 0, self.is_probe) {
            (false, _) => Lesson::Hinted,
            (true, false) => Lesson::Run(self.class),
            (true, true) => Lesson::Probe(self.class),
        }
    }

    #[inline]
    fn allowed(&self, deadline: Tick) -> Tick {
        deadline.saturating_sub(self.arrival).max(1)
    }

    /// What it asks of so many `workers`.
    pub(super) fn need(
        &self,
        deadline: Tick,
        estimate: Option<&mut Estimate>,
        workers: usize,
    ) -> Need {
        let workers = Tick::try_from(workers).unwrap_or(Tick::MAX);
        let estimate = estimate.filter(|_| self.is_estimated());
        let (cost, margin) = match estimate.map(|estimate| estimate.summary(self.class)) {
            Some(runs) => {
                // The plan shares each job out among the workers. In truth it has only one, and so
                // has each that is running: it may end that much later even if run times never vary.
                let unshared = (runs.mean - runs.mean / workers).saturating_mul(2);
                let doubt = unshared.saturating_add(runs.ceiling() - runs.mean);
                let margin = runs.mean.saturating_mul(MARGIN).min(doubt);
                (
                    runs.mean,
                    margin.min(self.allowed(deadline) / MARGIN_SHARE[self.importance as usize]),
                )
            }
            None => (self.cost.max(0), 0),
        };
        let margin = if self.is_exempt { Need::EXEMPT } else { margin };
        Need { work: cost / workers, margin }
    }
}

/// How many queued jobs must be done in a tick, if each is spread evenly over the time that it was
/// allowed. It is a fixed-point sum for each importance, so taking a job out is exact.
#[derive(Default)]
pub(super) struct Demand([u128; 3]);

impl Demand {
    const ONE: u64 = 1 << 62;

    #[inline]
    fn of<T>(deadline: Tick, job: &Job<T>) -> u128 {
        u128::from(Self::ONE / job.allowed(deadline).unsigned_abs())
    }

    #[inline]
    pub(super) fn add<T>(&mut self, deadline: Tick, job: &Job<T>) {
        self.0[job.importance as usize] += Self::of(deadline, job);
    }

    #[inline]
    pub(super) fn remove<T>(&mut self, deadline: Tick, job: &Job<T>) {
        self.0[job.importance as usize] -= Self::of(deadline, job);
    }

    /// That of the jobs other than `job` whose importance is at least `least`.
    pub(super) fn besides<T>(&self, deadline: Tick, job: &Job<T>, least: Importance) -> f64 {
        let sum: u128 = self.0[least as usize..].iter().sum();
        (sum - Self::of(deadline, job)) as f64 / Self::ONE as f64
    }
}
