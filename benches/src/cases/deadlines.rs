//! Executors that run the earliest deadline first.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{DeadlinePool, Importance, Late};
use shiftwork_timed_queue::{Deadline, DeadlineQueue, ManualClock};

use super::seeded;
use super::submitters::Load;
use crate::contenders::channel_pool::WorkerThreads;
use crate::contenders::locked::{Blocking, StableBinaryHeap};
use crate::contenders::pool::Boxed;
use crate::output::count;
use crate::probe::{self, Tally, Work, time_per};
use crate::startup::require;
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let case = |name, what, load: Load| {
        Case::new(Group::Deadlines, name, format!("{} {what}", count(load.tasks)), Unit::Ns)
            .ours("DeadlinePool, Run", move || deadline_pool(Late::Run, workers, load))
            .ours("DeadlinePool, DropHopeless", move || {
                deadline_pool(Late::DropHopeless, workers, load)
            })
            .peer("Mutex<BinaryHeap> + threads", move || locked_heap(workers, load))
    };
    let depth = setup.size(100_000);
    let title = format!("a push that drops a job, with {} queued", count(depth));
    vec![
        case("deadline-outside", "jobs with deadlines, from outside", Load::new(setup, 1, 0)),
        case("deadline-outside-x4-1000ns", "jobs of 1 µs, 4 submitters", Load::new(setup, 4, 1000)),
        Case::new(Group::Deadlines, "deadline-triage", title, Unit::Ns)
            .ours("DeadlineQueue, Triage", move || triage(depth))
            .variation(),
    ]
}

/// Pushes to a queue that has time for `depth` jobs and is about that deep.
fn triage(depth: usize) -> f64 {
    const COST: Duration = Duration::from_millis(1);
    let queue = require("a queue", DeadlineQueue::builder(Late::Triage).build());
    let (queue, mut rng) = (queue.with_clock(ManualClock::new()), seeded());
    let mut push = |jobs| {
        for job in 0..jobs {
            let importance =
                [Importance::Low, Importance::Medium, Importance::High][rng.usize(..3)];
            let terms = Deadline::within(COST * rng.u32(1..=depth as u32)).cost(COST);
            _ = queue.push(terms.importance(importance), job);
        }
    };
    push(2 * depth);
    let cost = time_per(depth, || push(depth));
    assert!((depth / 2..=depth).contains(&queue.len()), "triage keeps what there is time for");
    cost
}

#[derive(Clone, Copy)]
struct Job {
    number: usize,
    work: Work,
}

impl Job {
    fn run(self) {
        self.work.run();
        Tally::mark(self.number);
    }
}

/// Times `submit(allowance, job)` for each job, until all have run. The allowances are of three
/// classes, mixed at random, and too long for any job to expire.
fn outside(load: Load, submit: impl Fn(Duration, Job) + Send + Sync + 'static) -> f64 {
    let allowances = [10, 40, 200].map(Duration::from_mins);
    probe::pause_for_threads();
    load.time(move |numbers, work| {
        let mut rng = seeded();
        for number in numbers {
            submit(allowances[rng.usize(..allowances.len())], Job { number, work });
        }
    })
}

fn deadline_pool(late: Late, workers: usize, load: Load) -> f64 {
    let pool = Arc::new(require("a pool", DeadlinePool::builder(late).workers(workers).build()));
    let shared = Arc::clone(&pool);
    outside(load, move |allowance, job| {
        shared.within(allowance).execute(move || job.run()).expect("the pool is open");
    })
}

/// Threads on a heap of boxes, which keep no statistics of jobs on time.
fn locked_heap(workers: usize, load: Load) -> f64 {
    let heap = Arc::new(Blocking::<StableBinaryHeap<_, Option<Boxed>>>::new(None));
    let (for_workers, for_submitters) = (Arc::clone(&heap), Arc::clone(&heap));
    let _threads = WorkerThreads::start(workers, move || {
        while let (_, Some(job)) = for_workers.pop() {
            job();
        }
    });
    let cost = outside(load, move |allowance, job| {
        let job = Box::new(move || job.run());
        for_submitters.push((Reverse(Instant::now() + allowance), Some(job)));
    });
    (0..workers).for_each(|_| heap.push((Reverse(Instant::now()), None)));
    cost
}
