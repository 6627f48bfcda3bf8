//! Drives the library's own disciplines in virtual time.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::{Context, Discipline, Fifo, Pop, Priority};
use shiftwork_timed_queue::{ControlledDelay, Deadline, EarliestDeadline, Receipt};

use super::policy::{Knows, Policy};
use super::score::{End, Ends};
use super::trace::{Job, Trace};

/// A job that a worker has taken: its index in the trace, and its receipt if the queue gives them.
type Taken = (usize, Option<Receipt>);

/// Runs `trace` on `workers` that take no time between jobs.
///
/// A job that ends just as another arrives frees its worker first.
pub(super) fn simulate(trace: &Trace, policy: Policy, workers: usize) -> Ends {
    let simulation = Simulation { jobs: trace.jobs(), policy, workers, start: Instant::now() };
    match policy {
        Policy::Fifo | Policy::FifoBounded(_) | Policy::FifoExpire => {
            simulation.run(Fifo::new(), |_| (), |index| (index, None))
        }
        Policy::Priority => {
            simulation.run(Priority::new(), |job| job.importance, |(_, index)| (index, None))
        }
        Policy::Edf { late, knows } => {
            let terms = |job: &Job| {
                let terms = Deadline::within(job.allowance).importance(job.importance);
                if knows == Knows::Cost {
                    terms.cost(job.cost)
                } else {
                    terms.class(knows.class(job))
                }
            };
            let taken = |(index, receipt)| (index, Some(receipt));
            simulation.run(EarliestDeadline::new(late).workers(workers), terms, taken)
        }
        Policy::ControlledDelay { target, interval } => {
            simulation.run(ControlledDelay::new(target, interval), |_| (), |index| (index, None))
        }
    }
}

struct Simulation<'a> {
    jobs: &'a [Job],
    policy: Policy,
    workers: usize,
    /// The instant that stands for the first arrival.
    start: Instant,
}

impl Simulation<'_> {
    fn run<D: Discipline<Item = usize>>(
        &self,
        mut waiting: D,
        key: impl Fn(&Job) -> D::Key,
        taken: impl Fn(D::Output) -> Taken,
    ) -> Ends {
        // A job that is refused is told as it arrives.
        let mut ends = Vec::from_iter(self.jobs.iter().map(|job| End::Dropped(job.arrival)));
        let mut running = Priority::<Reverse<Duration>, Taken>::new();
        let mut arrivals = self.jobs.iter().enumerate().peekable();
        loop {
            let next_finish = running.peek().map(|(Reverse(time), _)| *time);
            let arrival = arrivals.next_if(|(_, job)| next_finish.is_none_or(|t| job.arrival < t));
            let Some(now) = arrival.map(|(_, job)| job.arrival).or(next_finish) else {
                return ends;
            };
            let cx = &mut Context::at(self.start + now);

            if let Some((index, job)) = arrival {
                let key = key(job);
                let full = matches!(self.policy, Policy::FifoBounded(n) if waiting.len() >= n);
                if !full && waiting.admit(&key, cx).is_ok() {
                    waiting.push(key, index, cx);
                }
            } else if let Pop::Ready((_, (index, receipt))) = running.pop(&mut Context::new()) {
                ends[index] = End::Finished(now);
                if let Some(receipt) = receipt {
                    receipt.finish_at(self.start + now);
                }
            }

            while running.len() < self.workers
                && let Pop::Ready(output) = waiting.pop(cx)
            {
                let (index, receipt) = taken(output);
                let job = &self.jobs[index];
                if self.policy == Policy::FifoExpire && now > job.deadline() {
                    ends[index] = End::Dropped(now);
                } else {
                    running.push(Reverse(now + job.cost), (index, receipt), &mut Context::new());
                }
            }
            for (index, _) in cx.take_discarded() {
                // A deadline pool has a thread that tells a job at its deadline, if nobody has yet.
                let has_alarm = matches!(self.policy, Policy::Edf { .. });
                let told = if has_alarm { now.min(self.jobs[index].deadline()) } else { now };
                ends[index] = End::Dropped(told);
            }
        }
    }
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod workloads;
