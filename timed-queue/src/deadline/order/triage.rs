//! Keeps the backlog feasible.
//!
//! This is Moore and Hodgson's rule for the fewest late jobs, with importance put first: go through
//! the jobs by deadline, and at the first that would be late, drop the worst so far. The workers are
//! taken for one that is so many times as fast.
//!
//! Estimates change while jobs wait. Each start revises a few of those in the plan, so a backlog
//! is up to date again long before it has been worked off.

use super::dropping::Judged;
use super::{EarliestDeadline, STRIDE};
use crate::deadline::job::Job;
use crate::deadline::plan::{Entry, Place};
use crate::tick::{NEVER, Tick};
use crate::{Context, Deadline, Discipline, Ticket};

impl<T> EarliestDeadline<T> {
    fn entry<U>(&self, place: Place, job: &Job<U>) -> Entry {
        let mut estimate = self.metrics.as_ref().map(|metrics| metrics.estimate.lock());
        let need = job.need(place.deadline, estimate.as_deref_mut(), self.concurrency());
        Entry { place, importance: job.importance, need }
    }

    /// Puts a queued job in the plan as it is now.
    pub(super) fn replan(&mut self, ticket: Ticket) {
        if let Some((deadline, job)) = self.timeline.get(ticket).filter(|job| job.0 != NEVER) {
            self.plan.insert(self.entry(Place { deadline, ticket }, job));
        }
    }

    /// Whether so many queued jobs are more than can start at once.
    fn must_wait(&self, jobs: usize) -> bool {
        jobs + self.in_flight() > self.concurrency()
    }

    /// Revises the needs of the next few jobs. Returns false once it has been through them all.
    pub(super) fn revise(&mut self) -> bool {
        let workers = self.concurrency();
        let mut estimate = self.metrics.as_ref().map(|metrics| metrics.estimate.lock());
        self.plan.revise_next(|ticket| {
            let (deadline, job) =
                self.timeline.get(ticket).expect("the plan holds only queued jobs");
            job.need(deadline, estimate.as_deref_mut(), workers)
        })
    }

    pub(super) fn revise_all(&mut self) {
        // The rest of this round, and then a whole one.
        while self.revise() {}
        while self.revise() {}
    }

    /// Whether a job would be the first to be dropped if it were pushed.
    #[inline(never)]
    pub(super) fn is_shed_by_triage(
        &mut self,
        terms: &Deadline,
        deadline: Tick,
        now: Tick,
        cx: &mut Context<'_, T>,
    ) -> bool {
        // With a backlog that is still to be cut, the job gets the benefit of the doubt.
        if deadline == NEVER || !self.triage(now, cx) || !self.must_wait(self.backlog() + 1) {
            return false;
        }
        let (place, job) = (Place::last_at(deadline), Job::new((), terms, now));
        let overrun = self.plan.first_overrun(now, Some(self.entry(place, &job)));
        let wants_probe =
            || self.metrics.as_ref().is_some_and(|m| m.estimate.lock().wants_probe(job.class));
        overrun.is_some_and(|overrun| overrun.victim(now) == place.ticket && !overrun.is_one_job())
            && !(job.is_estimated() && wants_probe())
    }

    /// Returns false if it has dropped jobs, and the queue should unlock and ask again.
    #[inline(never)]
    pub(super) fn triage_before_start(&mut self, now: Tick, cx: &mut Context<'_, T>) -> bool {
        let before = self.backlog();
        self.revise();
        self.triage(now, cx);
        self.backlog() == before || cx.discard_budget().is_none()
    }

    /// Drops jobs until the rest can be done in time. Returns false if it left some for a later call.
    #[inline(never)]
    pub(super) fn triage(&mut self, now: Tick, cx: &mut Context<'_, T>) -> bool {
        let mut spared = 0;
        while cx.discard_budget() != Some(0) && spared < STRIDE {
            // First, so that no live job is dropped for one that is lost anyway.
            if self.drop_one(cx, |this, first| this.first_is_lost(first, now, Judged::Alone)) {
                continue;
            }
            let overrun = self.plan.first_overrun(now, None);
            let Some(overrun) = overrun.filter(|_| self.must_wait(self.backlog())) else {
                return true;
            };
            let victim = overrun.victim(now);
            if overrun.is_one_job() {
                // Dropping it would help nobody yet. It is judged when a worker comes to it.
                self.timeline.get_mut(victim).into_iter().for_each(|job| job.is_exempt = true);
                self.replan(victim);
            } else if !self.make_probe(victim) {
                self.drop_job(victim, cx);
                continue;
            }
            spared += 1;
        }
        false
    }
}
