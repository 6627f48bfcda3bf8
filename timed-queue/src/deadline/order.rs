//! The discipline of deadlines.

use std::fmt;
use std::sync::Arc;

use shiftwork_sync_queue::internal::sync::Ordering;

use super::receipt::DeadlineMetrics;
use crate::latency::Histogram;
use crate::timeline::{NEVER, Origin, Tick, Timeline, ticks};
use crate::{
    Context, Deadline, DeadlineStats, Discipline, Importance, Late, Pop, Reason, Receipt, Ticket,
    WhenFull,
};

/// Earliest deadline first, and equal deadlines in arrival order: the discipline of
/// [`DeadlineQueue`](crate::DeadlineQueue). On its own it serves to simulate one in virtual time.
///
/// ```
/// use shiftwork_timed_queue::{Context, Deadline, Discipline, EarliestDeadline, Late, Pop};
/// use std::time::{Duration, Instant};
///
/// let (start, second) = (Instant::now(), Duration::from_secs(1));
/// let mut jobs = EarliestDeadline::new(Late::DropExpired);
/// jobs.push(Deadline::within(second), "missed", &mut Context::at(start));
/// jobs.push(Deadline::within(9 * second), "met", &mut Context::at(start));
///
/// let mut cx = Context::at(start + 2 * second);
/// let Pop::Ready((job, receipt)) = jobs.pop(&mut cx) else { panic!("one job is live") };
/// assert_eq!((job, cx.take_discarded()[0].0), ("met", "missed"));
/// assert!(receipt.finish_at(start + 3 * second));
/// ```
pub struct EarliestDeadline<T> {
    timeline: Timeline<Job<T>>,
    origin: Origin,
    late: Late,
    /// The depth at which each importance is refused.
    shed_at: [usize; 3],
    stats: DeadlineStats,
    waits: Histogram,
    /// Made by the first pop, which shows whose clock the receipts go by.
    metrics: Option<Arc<DeadlineMetrics>>,
}

struct Job<T> {
    item: T,
    arrival: Tick,
    /// Negative if there is no hint.
    cost: Tick,
    importance: Importance,
}

impl<T> EarliestDeadline<T> {
    /// An empty one that treats late work as `late` says.
    #[must_use]
    pub fn new(late: Late) -> Self {
        Self {
            timeline: Timeline::new(),
            origin: Origin::new(),
            late,
            shed_at: [usize::MAX; 3],
            stats: DeadlineStats::default(),
            waits: Histogram::default(),
            metrics: None,
        }
    }

    /// Refuses jobs of this importance and lower while `depth` jobs or more are queued.
    #[must_use]
    pub fn shed_at(mut self, importance: Importance, depth: usize) -> Self {
        for limit in &mut self.shed_at[..=importance as usize] {
            *limit = depth.min(*limit);
        }
        self
    }

    /// The counts so far.
    #[must_use]
    pub fn stats(&self) -> DeadlineStats {
        let mut stats = DeadlineStats { waiting_time: self.waits.latency(), ..self.stats };
        if let Some(metrics) = &self.metrics {
            [stats.on_time, stats.late, stats.abandoned] =
                [&metrics.on_time, &metrics.late, &metrics.abandoned]
                    .map(|n| n.load(Ordering::Relaxed));
        }
        stats
    }

    #[inline]
    fn deadline(&self, terms: &Deadline, cx: &mut Context<'_, T>) -> Tick {
        let time = terms.due.and_then(|due| due.time(|| cx.now()));
        time.map_or(NEVER, |time| self.origin.tick(time))
    }

    /// Whether a job is dropped for what is known of it, with no estimate.
    #[inline]
    fn is_lost(&self, left: Tick, cost: Tick) -> bool {
        match self.late {
            Late::Run => false,
            Late::DropExpired => left < 0,
            Late::DropHopeless => left < cost.max(0),
        }
    }

    /// Takes the job whose deadline `Timeline::first` has just given.
    #[inline]
    fn pop_first(&mut self) -> (Ticket, Job<T>) {
        let (ticket, job) = self.timeline.pop_first().expect("the first job was just seen");
        self.stats.depths[job.importance as usize] -= 1;
        (ticket, job)
    }

    fn expire(&mut self, job: Job<T>, cx: &mut Context<'_, T>) {
        self.stats.expired += 1;
        cx.discard(job.item, Reason::TooLate);
    }

    /// Drops expired jobs, if the policy allows, until fewer than `depth` are queued.
    fn expire_below(&mut self, depth: usize, cx: &mut Context<'_, T>) {
        let now = self.origin.tick(cx.now());
        while self.late != Late::Run
            && self.len() >= depth
            && self.timeline.first().is_some_and(|deadline| deadline < now)
        {
            let (_, job) = self.pop_first();
            self.expire(job, cx);
        }
    }
}

#[inline]
fn time_left(deadline: Tick, now: Tick) -> Tick {
    if deadline == NEVER { NEVER } else { deadline.saturating_sub(now) }
}

impl<T> Discipline for EarliestDeadline<T> {
    type Key = Deadline;
    type Item = T;
    type Output = (T, Receipt);

    #[inline]
    fn admit(&mut self, terms: &Deadline, cx: &mut Context<'_, T>) -> Result<(), Reason> {
        if self.late != Late::Run {
            let left = time_left(self.deadline(terms, cx), self.origin.tick(cx.now()));
            if self.is_lost(left, terms.cost.map_or(0, ticks)) {
                return Err(Reason::TooLate);
            }
        }
        let depth = self.shed_at[terms.importance as usize];
        if self.len() >= depth {
            self.expire_below(depth, cx);
            if self.len() >= depth {
                self.stats.shed += 1;
                return Err(Reason::Shed);
            }
        }
        Ok(())
    }

    fn make_room(&mut self, terms: &Deadline, cx: &mut Context<'_, T>) -> WhenFull {
        let deadline = self.deadline(terms, cx);
        self.expire_below(self.len(), cx);
        if deadline <= self.origin.tick(cx.now()) {
            return WhenFull::Refuse(Reason::TooLate);
        }
        let first = self.timeline.first().filter(|_| self.late != Late::Run);
        let next_expiry = first.map_or(NEVER, |first| first.saturating_add(1));
        self.origin.time(deadline.min(next_expiry)).map_or(WhenFull::Wait, WhenFull::AskAgain)
    }

    #[inline]
    fn push(&mut self, terms: Deadline, item: T, cx: &mut Context<'_, T>) -> Option<Ticket> {
        let (deadline, arrival) = (self.deadline(&terms, cx), self.origin.tick(cx.now()));
        let Deadline { importance, cost, .. } = terms;
        self.stats.admitted += 1;
        self.stats.depths[importance as usize] += 1;
        let job = Job { item, arrival, cost: cost.map_or(-1, ticks), importance };
        Some(self.timeline.insert(deadline, job))
    }

    #[inline]
    fn pop(&mut self, cx: &mut Context<'_, T>) -> Pop<(T, Receipt)> {
        while let Some(deadline) = self.timeline.first() {
            let now = self.origin.tick(cx.now());
            let left = time_left(deadline, now);
            let (ticket, job) = self.pop_first();
            let learns = self.late == Late::DropHopeless && job.cost < 0;
            let gives_way = |metrics: &Arc<DeadlineMetrics>| {
                metrics.estimate.lock().is_hopeless(left, self.len())
            };
            if self.is_lost(left, job.cost)
                || (learns && !self.is_empty() && self.metrics.as_ref().is_some_and(gives_way))
            {
                self.expire(job, cx);
                continue;
            }
            self.waits.record(u64::try_from(now.saturating_sub(job.arrival)).unwrap_or(0));
            let origin = self.origin;
            let metrics = self
                .metrics
                .get_or_insert_with(|| DeadlineMetrics::new(cx.clock().clone(), origin).into());
            let (metrics, started) = (Some(Arc::clone(metrics)), learns.then_some(now));
            let importance = job.importance;
            let receipt = Receipt { metrics, origin, ticket, importance, deadline, started };
            return Pop::Ready((job.item, receipt));
        }
        Pop::Empty
    }

    #[inline]
    fn len(&self) -> usize {
        self.timeline.len()
    }

    fn drain(&mut self) -> Vec<T> {
        self.stats.removed += self.len() as u64;
        self.stats.depths = [0; 3];
        self.timeline.drain().map(|job| job.item).collect()
    }

    fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let job = self.timeline.remove(ticket)?;
        self.stats.removed += 1;
        self.stats.depths[job.importance as usize] -= 1;
        Some(job.item)
    }
}

impl<T> fmt::Debug for EarliestDeadline<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EarliestDeadline")
            .field("len", &self.len())
            .field("late", &self.late)
            .finish()
    }
}
