//! Runs a trace on real threads, against the real clock.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::sync::WaitGroup;
use shiftwork_pool::prelude::*;
use shiftwork_pool::{ControlledDelayPool, DeadlinePool, FifoPool, PriorityPool};

use super::policy::{Knows, Policy};
use super::score::{End, Ends};
use super::trace::{Job, Trace};
use crate::contenders::Named;
use crate::contenders::pool::{self, Rayon, TokioBlocking};
use crate::output::figure;
use crate::probe;

/// The last part of a job, which its worker spins through since a sleep would overshoot it.
const SPIN: Duration = Duration::from_micros(150);
/// Jobs shorter than this on average are too short for the threads to keep time.
const SHORT: Duration = Duration::from_micros(200);

type Peer = (&'static str, fn(&Playback<'_>) -> Ends);

/// Each runs every job, in whatever order it likes.
pub(super) const PEERS: [Peer; 2] = [
    (Rayon::NAME, |playback| playback.run_peer::<Rayon>()),
    ("tokio", |playback| playback.run_peer::<TokioBlocking>()),
];

/// A trace, and how much faster than real time it is played.
pub(super) struct Playback<'a> {
    trace: &'a Trace,
    workers: usize,
    speed: f64,
}

/// One job on its way through a pool.
struct Work {
    deadline: Instant,
    cost: Duration,
    index: usize,
    has_run: bool,
    /// For each job, when it ended and whether it had run.
    ends: Arc<[OnceLock<(Instant, bool)>]>,
    /// Dropped when the job has ended, whether it ran or not.
    _pending: WaitGroup,
}

impl Work {
    /// Holds the worker for the job's cost. It sleeps for most of that, so that the figures do not
    /// depend on there being a core for each worker and one more for the arrivals.
    fn run(mut self) {
        let end = Instant::now() + self.cost;
        thread::sleep(self.cost.saturating_sub(SPIN));
        while Instant::now() < end {
            std::hint::spin_loop();
        }
        self.has_run = true;
    }

    fn run_unless_expired(self) {
        if Instant::now() <= self.deadline {
            self.run();
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        self.ends[self.index].get_or_init(|| (Instant::now(), self.has_run));
    }
}

impl<'a> Playback<'a> {
    /// Fits the arrivals and the work into `length`. A trace that fits already is not slowed down.
    pub(super) fn new(trace: &'a Trace, workers: usize, length: Duration) -> Self {
        let longest = trace.jobs().iter().map(|job| job.cost).fold(trace.span(), Duration::max);
        let natural = longest.max(trace.work().div_f64(workers as f64));
        Self { trace, workers, speed: natural.div_duration_f64(length).max(1.0) }
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let (speed, cost) = (figure(self.speed), self.trace.mean_cost().div_f64(self.speed));
        let compressed = (self.speed > 1.0).then(|| {
            format!("Played {speed} times faster than life; the times below are the trace's own.")
        });
        let short = (cost < SHORT).then(|| {
            format!(
                "A job lasted {cost:.1?} on average, so the threads' own delays weigh on these \
                 figures: raise --seconds, or use --simulate."
            )
        });
        compressed.into_iter().chain(short)
    }

    /// A job that is refused is dropped, which is all that the score needs to know.
    pub(super) fn run(&self, policy: Policy) -> anyhow::Result<Ends> {
        let fifo = || FifoPool::builder().workers(self.workers);
        Ok(match policy {
            Policy::Fifo => {
                let pool = fifo().build()?;
                self.play(|_, work| _ = pool.execute(|| work.run()))
            }
            Policy::FifoBounded(bound) => {
                let pool = fifo().bounded(bound, Duration::ZERO).build()?;
                self.play(|_, work| _ = pool.try_execute(|| work.run()))
            }
            Policy::FifoExpire => {
                let pool = fifo().build()?;
                self.play(|_, work| _ = pool.execute(|| work.run_unless_expired()))
            }
            Policy::Priority => {
                let pool = PriorityPool::builder().workers(self.workers).build()?;
                self.play(|job, work| {
                    _ = pool.priority(job.importance as i32).execute(|| work.run());
                })
            }
            Policy::Edf { late, knows } => {
                let pool = DeadlinePool::builder(late).workers(self.workers).build()?;
                self.play(|job, work| {
                    let view = pool.by(work.deadline).importance(job.importance);
                    let view = view.class(knows.class(job));
                    let view = if knows == Knows::Cost { view.cost(work.cost) } else { view };
                    // With a handle, so that it is told at its deadline if nobody has dropped it yet.
                    _ = view.spawn(|| work.run());
                })
            }
            Policy::ControlledDelay { target, interval } => {
                let [target, interval] = [target, interval].map(|time| time.div_f64(self.speed));
                let pool =
                    ControlledDelayPool::builder(target, interval).workers(self.workers).build()?;
                self.play(|_, work| _ = pool.execute(|| work.run()))
            }
        })
    }

    fn run_peer<P: pool::Pool>(&self) -> Ends {
        let pool = P::start(self.workers);
        self.play(|_, work| pool.execute(|| work.run()))
    }

    /// Submits each job at its time, and waits until all have ended.
    ///
    /// Deadlines count from when a job should arrive, so a late submit is held against the pool.
    fn play(&self, submit: impl Fn(&Job, Work)) -> Ends {
        let jobs = self.trace.jobs();
        let ends: Arc<[_]> = jobs.iter().map(|_| OnceLock::new()).collect();
        let pending = WaitGroup::new();
        probe::pause_for_threads();
        let start = Instant::now();
        for (index, job) in jobs.iter().enumerate() {
            let work = Work {
                deadline: start + job.deadline().div_f64(self.speed),
                cost: job.cost.div_f64(self.speed),
                index,
                has_run: false,
                ends: Arc::clone(&ends),
                _pending: pending.clone(),
            };
            thread::sleep(job.arrival.div_f64(self.speed).saturating_sub(start.elapsed()));
            submit(job, work);
        }
        pending.wait();
        let end = |end: &OnceLock<(Instant, bool)>| {
            let &(time, has_run) = end.get().expect("every job has been dropped");
            let time = (time - start).mul_f64(self.speed);
            if has_run { End::Finished(time) } else { End::Dropped(time) }
        };
        ends.iter().map(end).collect()
    }
}
