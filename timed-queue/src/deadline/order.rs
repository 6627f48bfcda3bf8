//! The discipline of deadlines.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use shiftwork_sync_queue::internal::sync::Ordering;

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
    /// Creates an empty discipline that treats late work as `late` says.
    #[must_use]
    pub fn new(late: Late) -> Self {
        Self {
            timeline: Timeline::eager(),
            resumed: BTreeMap::new(),
            origin: Origin::new(),
            late,
            shed_at: [usize::MAX; 3],
            free_slots: None,
            stats: DeadlineStats { source: Source::unique(), ..DeadlineStats::default() },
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
            stats.expired += metrics.expired.load(Ordering::Relaxed);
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

    /// Whether the job with the earliest deadline is to be dropped.
    #[inline]
    fn first_is_lost(&mut self, deadline: Tick, now: Tick) -> bool {
        let left = time_left(deadline, now);
        if self.late != Late::DropHopeless {
            return self.is_lost(left, 0);
        }
        let cost = self.timeline.peek_first().map_or(0, |(_, job)| job.cost);
        let behind = self.backlog() - 1;
        let gives_way =
            |metrics: &Arc<DeadlineMetrics>| metrics.estimate.lock().is_hopeless(left, behind);
        self.is_lost(left, cost)
            || (cost < 0 && behind > 0 && self.metrics.as_ref().is_some_and(gives_way))
    }

    /// Drops one job: one that was set aside, or else the first if it `is_lost`. False if there is none.
    fn drop_one(
        &mut self,
        cx: &mut Context<'_, T>,
        is_lost: impl FnOnce(&mut Self, Tick) -> bool,
    ) -> bool {
        let job = if self.timeline.has_aside() {
            self.timeline.pop_aside()
        } else if self.timeline.first().is_some_and(|deadline| is_lost(self, deadline)) {
            self.timeline.pop_first()
        } else {
            return false;
        };
        if let Some(job) = job {
            self.stats.depths[job.importance as usize] -= 1;
            self.stats.expired += 1;
            cx.discard(job.item, Reason::TooLate);
        }
        true
    }

    /// Drops expired jobs, if the policy allows, until fewer than `depth` are queued. It drops one
    /// whatever the budget, and returns true if it stopped for want of more.
    fn expire_below(&mut self, depth: usize, cx: &mut Context<'_, T>) -> bool {
        let (now, before) = (self.origin.tick(cx.now()), self.backlog());
        while self.late != Late::Run && self.backlog() >= depth {
            if self.backlog() < before && cx.discard_budget() == Some(0) {
                return true;
            }
            if !self.drop_one(cx, |_, deadline| deadline < now) {
                break;
            }
        }
        false
    }

    /// See [`Backend::expire`](crate::Backend::expire).
    pub(super) fn expire(&mut self, cx: &mut Context<'_, T>) -> Option<Instant> {
        if self.expire_below(0, cx) { Some(cx.now()) } else { self.origin.time(self.next_expiry()) }
    }

    fn next_expiry(&mut self) -> Tick {
        let first = self.timeline.first().filter(|_| self.late != Late::Run);
        first.map_or(NEVER, |first| first.saturating_add(1))
    }

    /// Gets the lost jobs out of the way of the first live one: drops them as far as the budget
    /// goes, and otherwise sets them aside. False if the queue should unlock and ask again.
    #[cold]
    fn skip_lost(&mut self, now: Tick, cx: &mut Context<'_, T>) -> bool {
        let is_lost = |this: &mut Self, deadline| this.first_is_lost(deadline, now);
        if cx.discard_budget() != Some(0) {
            while cx.discard_budget() != Some(0) && self.drop_one(cx, is_lost) {}
            return cx.discard_budget().is_none();
        }
        self.timeline.set_aside_before(now);
        (0..STRIDE).any(|_| {
            let is_live = self.timeline.first().is_none_or(|deadline| !is_lost(self, deadline));
            if !is_live {
                self.timeline.set_first_aside();
            }
            is_live
        })
    }

    /// Gives out the job with the earliest deadline, which is live.
    #[inline]
    fn start_first(&mut self, deadline: Tick, now: Tick, cx: &mut Context<'_, T>) -> (T, Receipt) {
        let (ticket, _) = self.timeline.peek_first().expect("the first job was just seen");
        let job = self.timeline.pop_first().expect("the first job was just seen");
        self.stats.depths[job.importance as usize] -= 1;
        self.waits.record(u64::try_from(now.saturating_sub(job.arrival)).unwrap_or(0));
        let mut receipt = self.uncounted_receipt(ticket, deadline, job.importance, cx);
        receipt.is_counted = true;
        receipt.started = (self.late == Late::DropHopeless && job.cost < 0).then_some(now);
        if self.late == Late::DropHopeless && deadline != NEVER {
            receipt.last_start = deadline.saturating_sub(job.cost.max(0));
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
            let left = time_left(self.deadline(terms, cx), self.origin.tick(cx.now()));
            if self.is_lost(left, terms.cost.map_or(0, ticks)) {
                return Err(Reason::TooLate);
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
        let Deadline { importance, cost, .. } = terms;
        let job = Job { item, arrival, cost: cost.map_or(-1, ticks), importance };
        if terms.is_resumed {
            let ticket = Ticket::unique();
            self.resumed.insert((deadline, ticket), job);
            return Some(ticket);
        }
        self.stats.admitted += 1;
        self.stats.depths[importance as usize] += 1;
        Some(self.timeline.insert(deadline, job))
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
        let mut first = self.timeline.first();
        if self.timeline.has_aside() || first.is_some_and(|first| self.first_is_lost(first, now)) {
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
        self.stats.depths = [0; 3];
        let resumed = std::mem::take(&mut self.resumed).into_values();
        self.timeline.drain(NEVER).chain(resumed).map(|job| job.item).collect()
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
