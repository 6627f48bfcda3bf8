//! Drives the library's own disciplines in virtual time.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::{Context, Discipline, Fifo, Pop, Priority};
use shiftwork_timed_queue::{Deadline, EarliestDeadline, Receipt};

use super::policy::Policy;
use super::score::Finishes;
use super::trace::{Job, Trace};

/// A job that a worker has taken: its index in the trace, and its receipt if the queue gives them.
type Taken = (usize, Option<Receipt>);

/// Runs `trace` on `workers` that take no time between jobs.
///
/// A job that ends just as another arrives frees its worker first.
pub(super) fn simulate(trace: &Trace, policy: Policy, workers: usize) -> Finishes {
    let simulation = Simulation { jobs: trace.jobs(), policy, workers, start: Instant::now() };
    match policy {
        Policy::Fifo | Policy::FifoBounded(_) | Policy::FifoExpire => {
            simulation.run(Fifo::new(), |_| (), |index| (index, None))
        }
        Policy::Priority => {
            simulation.run(Priority::new(), |job| job.importance, |(_, index)| (index, None))
        }
        Policy::Edf { late, hinted } => {
            let terms = |job: &Job| {
                let terms = Deadline::within(job.allowance).importance(job.importance);
                if hinted { terms.cost(job.cost) } else { terms }
            };
            let taken = |(index, receipt)| (index, Some(receipt));
            simulation.run(EarliestDeadline::new(late), terms, taken)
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
    ) -> Finishes {
        let mut finishes = vec![None; self.jobs.len()];
        let mut running = Priority::<Reverse<Duration>, Taken>::new();
        let mut arrivals = self.jobs.iter().enumerate().peekable();
        loop {
            let next_finish = running.peek().map(|(Reverse(time), _)| *time);
            let comes_first = |(_, job): &(_, &Job)| next_finish.is_none_or(|t| job.arrival < t);
            let now = if let Some((index, job)) = arrivals.next_if(comes_first) {
                let (key, cx) = (key(job), &mut Context::at(self.start + job.arrival));
                let full = matches!(self.policy, Policy::FifoBounded(n) if waiting.len() >= n);
                if !full && waiting.admit(&key, cx).is_ok() {
                    waiting.push(key, index, cx);
                }
                job.arrival
            } else if let Pop::Ready((Reverse(now), job)) = running.pop(&mut Context::new()) {
                let (index, receipt) = job;
                finishes[index] = Some(now);
                if let Some(receipt) = receipt {
                    receipt.finish_at(self.start + now);
                }
                now
            } else {
                return finishes;
            };

            while running.len() < self.workers
                && let Pop::Ready(output) = waiting.pop(&mut Context::at(self.start + now))
            {
                let (index, receipt) = taken(output);
                let job = &self.jobs[index];
                if self.policy != Policy::FifoExpire || now <= job.deadline() {
                    running.push(Reverse(now + job.cost), (index, receipt), &mut Context::new());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use shiftwork_timed_queue::Importance;

    use super::*;
    use crate::replay::bursty;
    use crate::replay::score::Score;

    fn named(name: &str) -> Policy {
        Policy::all(2).into_iter().find(|(other, _)| *other == name).unwrap().1
    }

    /// When each job finishes, in milliseconds; 0 if it is dropped.
    fn finishes(trace: &Trace, name: &str, workers: usize) -> Vec<u128> {
        let finishes = simulate(trace, named(name), workers);
        finishes.into_iter().map(|finish| finish.unwrap_or_default().as_millis()).collect()
    }

    #[test]
    fn each_policy_orders_and_drops_a_backlog_as_it_says() {
        let trace = Trace::of_millis(&[[0, 10, 10], [1, 10, 99], [2, 10, 3], [3, 10, 12]]);
        let mut jobs = trace.jobs().to_vec();
        (jobs[1].importance, jobs[3].importance) = (Importance::Low, Importance::High);
        let trace = Trace::new(jobs).unwrap();
        for (name, expected) in [
            ("fifo", [10, 20, 30, 40]),
            ("fifo-bounded", [10, 20, 30, 0]),
            ("fifo-expire", [10, 20, 0, 0]),
            ("priority", [10, 40, 30, 20]),
            ("edf", [10, 40, 20, 30]),
            ("edf-expire", [10, 30, 0, 20]),
            ("edf-hinted", [10, 20, 0, 0]),
        ] {
            assert_eq!(finishes(&trace, name, 1), expected, "{name}");
        }
    }

    #[test]
    fn workers_run_side_by_side() {
        let trace = Trace::of_millis(&[[0, 30, 99], [0, 10, 99], [0, 10, 99], [50, 5, 99]]);
        assert_eq!(finishes(&trace, "fifo", 2), [30, 10, 20, 55]);
        assert_eq!(finishes(&trace, "fifo", 1000), [30, 10, 10, 55]);
    }

    #[test]
    fn a_job_that_ends_makes_room_for_one_that_arrives_at_that_instant() {
        let trace = Trace::of_millis(&[[0, 10, 99], [0, 10, 99], [0, 10, 99], [10, 10, 99]]);
        assert_eq!(finishes(&trace, "fifo-bounded", 1), [10, 20, 30, 40]);
    }

    #[test]
    fn under_overload_the_more_a_policy_knows_the_more_jobs_are_on_time() {
        for seed in 0..3 {
            let trace = bursty::generate(seed).at_load(2.0, 2).unwrap();
            let [edf, expire, learned, hinted] = ["edf", "edf-expire", "edf-learned", "edf-hinted"]
                .map(|name| Score::new(name, &trace, 2, &simulate(&trace, named(name), 2)).all);
            assert!(edf.on_time < expire.on_time / 4, "{edf:?} {expire:?}");
            assert!(expire.on_time * 3 / 2 < learned.on_time, "{expire:?} {learned:?}");
            assert!(learned.on_time < hinted.on_time, "{learned:?} {hinted:?}");
            assert_eq!((edf.dropped, hinted.late), (0, 0));
        }
    }
}
