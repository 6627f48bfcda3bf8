//! Drops the jobs at the head of the queue that are expired or hopeless.

use std::time::Instant;

use super::{EarliestDeadline, STRIDE, time_left};
use crate::tick::{NEVER, Tick};
use crate::{Context, Discipline, Importance, Late, Reason, Ticket};

/// How much time a job with no hint must have left.
#[derive(Clone, Copy)]
pub(super) enum Judged {
    /// The least that it ever needs, so that a job which fails now would fail at its start too.
    Alone,
    /// As much as the jobs behind it call for.
    AtStart,
}

impl<T> EarliestDeadline<T> {
    /// Whether a job is dropped for what is known of it, with no estimate.
    #[inline]
    pub(super) fn is_lost(&self, left: Tick, cost: Tick) -> bool {
        match self.late {
            Late::Run => false,
            Late::DropExpired => left < 0,
            Late::DropHopeless | Late::Triage => left < cost.max(0),
        }
    }

    /// Whether the job with the earliest deadline is to be dropped.
    #[inline]
    pub(super) fn first_is_lost(&mut self, deadline: Tick, now: Tick, judged: Judged) -> bool {
        let left = time_left(deadline, now);
        let Some((ticket, job)) =
            self.late.uses_costs().then(|| self.timeline.peek_first()).flatten()
        else {
            return self.is_lost(left, 0);
        };
        if self.is_lost(left, job.cost) {
            return true;
        }
        let is_estimated = job.is_estimated() && self.backlog() > 1 && deadline != NEVER;
        let Some(metrics) = self.metrics.as_ref().filter(|_| is_estimated) else { return false };
        let demand = || match judged {
            Judged::Alone => 0.0,
            Judged::AtStart => {
                // Under triage it gives way to no job of less importance.
                let least =
                    if self.late == Late::Triage { job.importance } else { Importance::Low };
                // It is about to be in flight itself.
                let workers = self.concurrency().max(self.in_flight() + 1);
                self.demand.besides(deadline, job, least) / workers as f64
            }
        };
        let is_hopeless = metrics.estimate.lock().is_hopeless(job.class, left, demand);
        is_hopeless && !self.make_probe(ticket)
    }

    /// Spares a job that its estimate condemns, if its class is due for a probe.
    #[cold]
    pub(super) fn make_probe(&mut self, ticket: Ticket) -> bool {
        let (Some(job), Some(metrics)) = (self.timeline.get_mut(ticket), &self.metrics) else {
            return false;
        };
        if !job.is_estimated() || !metrics.estimate.lock().grant_probe(job.class) {
            return false;
        }
        job.is_probe = true;
        if self.late == Late::Triage {
            self.replan(ticket);
        }
        true
    }

    /// Drops one job: one that was set aside, or else the first if it `is_lost`. False if there is none.
    pub(super) fn drop_one(
        &mut self,
        cx: &mut Context<'_, T>,
        is_lost: impl FnOnce(&mut Self, Tick) -> bool,
    ) -> bool {
        if let Some(ticket) = self.timeline.next_aside() {
            self.drop_job(ticket, cx);
        } else if let Some(deadline) = self.timeline.first().filter(|&first| is_lost(self, first)) {
            let (_, job) = self.take_first(deadline);
            self.discard(job.item, cx);
        } else {
            return false;
        }
        true
    }

    pub(super) fn drop_job(&mut self, ticket: Ticket, cx: &mut Context<'_, T>) {
        if let Some(item) = self.take(ticket) {
            self.discard(item, cx);
        }
    }

    fn discard(&mut self, item: T, cx: &mut Context<'_, T>) {
        self.stats.expired += 1;
        cx.discard(item, Reason::TooLate);
    }

    /// Drops expired jobs, if the policy allows, until fewer than `depth` are queued. It drops one
    /// whatever the budget, and returns true if it stopped for want of more.
    pub(super) fn expire_below(&mut self, depth: usize, cx: &mut Context<'_, T>) -> bool {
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
    pub(in crate::deadline) fn expire(&mut self, cx: &mut Context<'_, T>) -> Option<Instant> {
        if self.expire_below(0, cx) { Some(cx.now()) } else { self.origin.time(self.next_expiry()) }
    }

    pub(super) fn next_expiry(&mut self) -> Tick {
        let first = self.timeline.first().filter(|_| self.late != Late::Run);
        first.map_or(NEVER, |first| first.saturating_add(1))
    }

    /// Gets the lost jobs out of the way of the first live one: drops them as far as the budget
    /// goes, and otherwise sets them aside. False if the queue should unlock and ask again.
    #[cold]
    pub(super) fn skip_lost(&mut self, now: Tick, cx: &mut Context<'_, T>) -> bool {
        let is_lost =
            |this: &mut Self, deadline| this.first_is_lost(deadline, now, Judged::AtStart);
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
}
