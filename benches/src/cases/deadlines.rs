//! Executors that run the earliest deadline first.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{DeadlinePool, Late};

use super::{MILLION, seeded};
use crate::contenders::heap::BlockingHeap;
use crate::contenders::pool::{Boxed, WorkerThreads};
use crate::output::count;
use crate::probe::{self, Tally, time_per};
use crate::startup::require;
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let jobs = setup.size(MILLION);
    let title = format!("{} jobs with deadlines, from outside", count(jobs));
    vec![
        Case::new(Group::Deadlines, "deadline-outside", title, Unit::Ns)
            .ours("DeadlinePool, Run", move || deadline_pool(Late::Run, workers, jobs))
            .ours("DeadlinePool, DropHopeless", move || {
                deadline_pool(Late::DropHopeless, workers, jobs)
            })
            .peer("Mutex<BinaryHeap> + threads", move || locked_heap(workers, jobs)),
    ]
}

/// Times `submit(allowance, number)` for each job, until all have run. The allowances are of three
/// classes, mixed at random, and too long for any job to expire.
fn outside(jobs: usize, submit: impl Fn(Duration, usize)) -> f64 {
    let allowances = [10, 40, 200].map(|minutes| Duration::from_secs(60 * minutes));
    let mut rng = seeded();
    let tally = Tally::start();
    probe::pause_for_threads();
    time_per(jobs, || {
        for number in 0..jobs {
            submit(allowances[rng.usize(..allowances.len())], number);
        }
        tally.wait_for(jobs);
    })
}

fn deadline_pool(late: Late, workers: usize, jobs: usize) -> f64 {
    let pool = require("a pool", DeadlinePool::builder(late).workers(workers).build());
    outside(jobs, |allowance, number| {
        pool.within(allowance).execute(move || Tally::mark(number)).expect("the pool is open");
    })
}

/// Threads on a heap of boxes, which keep no statistics of jobs on time.
fn locked_heap(workers: usize, jobs: usize) -> f64 {
    let heap = Arc::new(BlockingHeap::<_, Option<Boxed>>::new(None));
    let shared = Arc::clone(&heap);
    let _threads = WorkerThreads::start(workers, move || {
        while let Some(job) = shared.pop() {
            job();
        }
    });
    let cost = outside(jobs, |allowance, number| {
        let job = Box::new(move || Tally::mark(number));
        heap.push(Reverse(Instant::now() + allowance), Some(job));
    });
    (0..workers).for_each(|_| heap.push(Reverse(Instant::now()), None));
    cost
}
