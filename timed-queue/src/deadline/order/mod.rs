//! The discipline of deadlines.

mod dropping;
mod triage;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use shiftwork_sync_queue::internal::sync::Ordering;

use self::dropping::Judged;
use super::job::{Demand, Job};
use super::plan::{Place, Plan};
use super::receipt::DeadlineMetrics;
use crate::latency::Histogram;
use crate::source::Source;
use crate::tick::{NEVER, Origin, Tick, ticks};
use crate::timeline::Timeline;
use crate::{
    Context, Deadline, DeadlineStats, Discipline, Importance, Late, Pop, Reason, Receipt, Ticket,
    WhenFull,
};

/// The most jobs that one pop sets aside one by one.
const STRIDE: usize = 1024;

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
    /// Woken futures, by deadline and arrival. They have started, so they need no free slot, and are
    /// neither counted, dropped nor removed here.
    resumed: BTreeMap<(Tick, Ticket), Job<T>>,
    origin: Origin,
    late: Late,
    /// The depth at which each importance is refused.
    shed_at: [usize; 3],
    /// How many more jobs may be in flight, if there is a limit.
    pub(super) free_slots: Option<usize>,
    /// Kept only by the policies that go by how long jobs run.
    demand: Demand,
    /// Kept only under triage. It leaves out the jobs that have no deadline.
    plan: Plan,
    /// How many workers there are, if it has been told.
    workers: Option<usize>,
    /// Counted only for want of that.
    most_in_flight: usize,
    /// How many jobs have been given out.
    started: u64,
    stats: DeadlineStats,
    waits: Histogram,
    /// Made by the first pop, which shows whose clock the receipts go by.
    metrics: Option<Arc<DeadlineMetrics>>,
}

impl<T> EarliestDeadline<T> {
    /// Creates an empty discipline that treats late work as `late` says. The type has an example.
    #[must_use]
    pub fn new(late: Late) -> Self {
        Self {
            timeline: Timeline::eager(),
            resumed: BTreeMap::new(),
            origin: Origin::new(),
            late,
            shed_at: [usize::MAX; 3],
            free_slots: None,
            demand: Demand::default(),
            plan: Plan::default(),
            workers: None,
            most_in_flight: 0,
            started: 0,
            stats: DeadlineStats { source: Source::unique(), ..DeadlineStats::default() },
            waits: Histogram::default(),
            metrics: None,
        }
    }

    /// Refuses jobs of this importance and lower while `depth` jobs or more are queued.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, EarliestDeadline, Importance, Late, Reason, SyncQueue};
    ///
    /// let queue = SyncQueue::new(EarliestDeadline::new(Late::Run).shed_at(Importance::Medium, 1));
    /// queue.push(Deadline::default(), "first")?;
    /// assert_eq!(queue.push(Deadline::default(), "second").unwrap_err().reason(), Reason::Shed);
    /// assert_eq!(queue.inspect(EarliestDeadline::stats).shed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn shed_at(mut self, importance: Importance, depth: usize) -> Self {
        for limit in &mut self.shed_at[..=importance as usize] {
            *limit = depth.min(*limit);
        }
        self
    }

    /// Says how many jobs run at once: see
    /// [`DeadlineQueueBuilder::workers`](crate::DeadlineQueueBuilder::workers). Zero counts as one.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Context, Deadline, Discipline, EarliestDeadline, Late};
    /// use std::time::{Duration, Instant};
    ///
    /// let (mut cx, second) = (Context::at(Instant::now()), Duration::from_secs(1));
    /// let mut jobs = EarliestDeadline::new(Late::Triage).workers(3);
    /// (0..9).for_each(|job| _ = jobs.push(Deadline::within(second).cost(second), job, &mut cx));
    /// assert_eq!(jobs.drain(), [0, 1, 2]);
    /// ```
    #[must_use]
    pub fn workers(mut self, count: usize) -> Self {
        self.set_workers(count);
        self
    }

    pub(super) fn set_workers(&mut self, count: usize) {
        if self.workers.replace(count) != Some(count) {
            self.revise_all();
        }
    }

    /// The counts so far. [`shed_at`](Self::shed_at) has an example.
    #[must_use]
    pub fn stats(&self) -> DeadlineStats {
        let mut stats = DeadlineStats { waiting_time: self.waits.latency(), ..self.stats };
        if let Some(metrics) = &self.metrics {
            [stats.on_time, stats.late, stats.abandoned] =
                [&metrics.on_time, &metrics.late, &metrics.abandoned]
                    .map(|n| n.load(Ordering::Relaxed));
            stats.expired += metrics.expired.load(Ordering::Relaxed);
        }
        stats
    }

    #[inline]
    fn deadline(&self, terms: &Deadline, cx: &mut Context<'_, T>) -> Tick {
        let time = terms.due.and_then(|due| due.time(|| cx.now()));
        time.map_or(NEVER, |time| self.origin.tick(time))
    }

    /// How many jobs run at once. Futures that are suspended may make that more than the workers.
    fn concurrency(&self) -> usize {
        self.workers.unwrap_or(self.most_in_flight).max(self.in_flight()).max(1)
    }

    fn in_flight(&self) -> usize {
        let ended = self.metrics.as_ref().map_or(0, |metrics| metrics.ended());
        self.started.saturating_sub(ended) as usize
    }

    /// Takes a job that has left the timeline out of the totals and the plan.
    #[inline]
    fn forget(&mut self, place: Place, job: &Job<T>) {
        self.stats.depths[job.importance as usize] -= 1;
        if self.late.uses_costs() {
            self.demand.remove(place.deadline, job);
        }
        if self.late == Late::Triage {
            self.plan.remove(place);
        }
    }

    /// Takes the job whose deadline the timeline has just given as the first.
    #[inline]
    fn take_first(&mut self, deadline: Tick) -> (Ticket, Job<T>) {
        let (ticket, _) = self.timeline.peek_first().expect("the first job was just seen");
        let job = self.timeline.pop_first().expect("the first job was just seen");
        self.forget(Place { deadline, ticket }, &job);
        (ticket, job)
    }

    fn take(&mut self, ticket: Ticket) -> Option<T> {
        let (deadline, _) = self.timeline.get(ticket)?;
        let job = self.timeline.remove(ticket)?;
        self.forget(Place { deadline, ticket }, &job);
        Some(job.item)
    }

    /// Gives out the job with the earliest deadline, which is live.
    #[inline]
    fn start_first(&mut self, deadline: Tick, now: Tick, cx: &mut Context<'_, T>) -> (T, Receipt) {
        let (ticket, job) = self.take_first(deadline);
        self.started += 1;
        self.waits.record(u64::try_from(now.saturating_sub(job.arrival)).unwrap_or(0));
        let mut receipt = self.uncounted_receipt(ticket, deadline, job.importance, cx);
        receipt.is_counted = true;
        if self.late.uses_costs() {
            receipt.started = Some((now, job.lesson()));
            if deadline != NEVER {
                receipt.last_start = deadline.saturating_sub(job.cost.max(0));
            }
            if self.workers.is_none() {
                self.most_in_flight = self.most_in_flight.max(self.in_flight());
            }
        }
        if let Some(free) = &mut self.free_slots {
            *free -= 1;
            receipt._in_flight = Some(cx.in_flight(0));
        }
        (job.item, receipt)
    }

    #[inline]
    fn uncounted_receipt(
        &mut self,
        ticket: Ticket,
        deadline: Tick,
        importance: Importance,
        cx: &mut Context<'_, T>,
    ) -> Receipt {
        let origin = self.origin;
        let metrics = self
            .metrics
            .get_or_insert_with(|| DeadlineMetrics::new(cx.clock().clone(), origin).into());
        Receipt {
            metrics: Some(Arc::clone(metrics)),
            origin,
            ticket,
            importance,
            deadline,
            is_counted: false,
            started: None,
            last_start: if self.late == Late::Run { NEVER } else { deadline },
            _in_flight: None,
        }
    }

    /// Gives out the first woken future, unless a job that can start comes before it.
    #[inline(never)]
    fn pop_resumed(&mut self, cx: &mut Context<'_, T>) -> Option<(T, Receipt)> {
        let first = self.timeline.first().filter(|_| self.free_slots != Some(0));
        let next = first.and_then(|deadline| Some((deadline, self.timeline.peek_first()?)));
        let woken = self.resumed.first_entry()?;
        let place = (woken.key().0, woken.get().arrival);
        if next.is_some_and(|(deadline, (_, job))| (deadline, job.arrival) <= place) {
            return None;
        }
        let ((deadline, ticket), job) = woken.remove_entry();
        Some((job.item, self.uncounted_receipt(ticket, deadline, job.importance, cx)))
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
            let (deadline, now) = (self.deadline(terms, cx), self.origin.tick(cx.now()));
            if self.is_lost(time_left(deadline, now), terms.cost.map_or(0, ticks)) {
                return Err(Reason::TooLate);
            }
            if self.late == Late::Triage && self.is_shed_by_triage(terms, deadline, now, cx) {
                self.stats.shed += 1;
                return Err(Reason::Shed);
            }
        }
        let depth = self.shed_at[terms.importance as usize];
        // In a mass expiry the true depth is not known, and the job gets the benefit of the doubt.
        if self.backlog() >= depth && !self.expire_below(depth, cx) && self.backlog() >= depth {
            self.stats.shed += 1;
            return Err(Reason::Shed);
        }
        Ok(())
    }

    fn make_room(&mut self, terms: &Deadline, cx: &mut Context<'_, T>) -> WhenFull {
        let deadline = self.deadline(terms, cx);
        self.expire_below(self.backlog(), cx);
        if deadline <= self.origin.tick(cx.now()) {
            return WhenFull::Refuse(Reason::TooLate);
        }
        let next = deadline.min(self.next_expiry());
        self.origin.time(next).map_or(WhenFull::Wait, WhenFull::AskAgain)
    }

    #[inline]
    fn push(&mut self, terms: Deadline, item: T, cx: &mut Context<'_, T>) -> Option<Ticket> {
        let (deadline, arrival) = (self.deadline(&terms, cx), self.origin.tick(cx.now()));
        let job = Job::new(item, &terms, arrival);
        if terms.is_resumed {
            let ticket = Ticket::unique();
            self.resumed.insert((deadline, ticket), job);
            return Some(ticket);
        }
        self.stats.admitted += 1;
        self.stats.depths[job.importance as usize] += 1;
        if self.late.uses_costs() {
            self.demand.add(deadline, &job);
        }
        let ticket = self.timeline.insert(deadline, job);
        if self.late == Late::Triage {
            self.replan(ticket);
            self.triage(arrival, cx);
        }
        Some(ticket)
    }

    #[inline]
    fn pop(&mut self, cx: &mut Context<'_, T>) -> Pop<(T, Receipt)> {
        if !self.resumed.is_empty()
            && let Some(woken) = self.pop_resumed(cx)
        {
            return Pop::Ready(woken);
        }
        if self.is_empty() {
            return Pop::Empty;
        }
        // With no free slot nothing starts, so it is too early to say what is hopeless.
        if self.free_slots == Some(0) {
            return Pop::Blocked;
        }
        let now = self.origin.tick(cx.now());
        if self.late == Late::Triage && !self.triage_before_start(now, cx) {
            cx.retry();
            return Pop::Blocked;
        }
        let mut first = self.timeline.first();
        if self.timeline.has_aside()
            || first.is_some_and(|first| self.first_is_lost(first, now, Judged::AtStart))
        {
            if !self.skip_lost(now, cx) {
                cx.retry();
                return Pop::Blocked;
            }
            if let Some(woken) = self.pop_resumed(cx) {
                return Pop::Ready(woken);
            }
            first = self.timeline.first();
        }
        match first {
            Some(deadline) => Pop::Ready(self.start_first(deadline, now, cx)),
            None if self.is_empty() => Pop::Empty,
            // What is left was set aside, for the next call to drop.
            None => Pop::Until(cx.now()),
        }
    }

    fn finish(&mut self, _: usize, _: &mut Context<'_, T>) {
        self.free_slots = self.free_slots.map(|free| free + 1);
    }

    fn is_throttled(&self) -> bool {
        self.free_slots == Some(0)
    }

    #[inline]
    fn len(&self) -> usize {
        self.backlog() + self.resumed.len()
    }

    #[inline]
    fn backlog(&self) -> usize {
        self.timeline.len()
    }

    fn resume_key(terms: &Deadline) -> Option<Deadline> {
        Some(Deadline { is_resumed: true, ..*terms })
    }

    fn drain(&mut self) -> Vec<T> {
        self.stats.removed += self.backlog() as u64;
        (self.stats.depths, self.demand, self.plan) = Default::default();
        let resumed = std::mem::take(&mut self.resumed).into_values();
        self.timeline.drain(NEVER).chain(resumed).map(|job| job.item).collect()
    }

    fn remove(&mut self, ticket: Ticket) -> Option<T> {
        self.take(ticket).inspect(|_| self.stats.removed += 1)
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
