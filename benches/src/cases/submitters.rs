//! Closures submitted from outside a pool, by number of submitters, size and amount of work.

use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;

use shiftwork_pool::{FifoPool, PriorityPool, ThreadPool};

use super::{MILLION, part};
use crate::contenders::channel_pool::{BoundedCrossfire, Channel, Crossfire, Kanal};
use crate::contenders::pool::{
    BOUND, Bounded, ExecutorsChannel, ExecutorsStealing, Pool, Rayon, Threadpool, Tokio,
};
use crate::contenders::with_contenders;
use crate::output::{count, counted};
use crate::probe::{Tally, Work, in_parallel, nanos, time_per};
use crate::{Case, Group, Setup, Unit};

/// How many tasks there are, who submits them, and what each does.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) tasks: usize,
    pub(super) submitters: usize,
    pub(super) work_nanos: u32,
}

impl Load {
    /// Longer tasks are fewer, so that every load takes about as long.
    pub(super) fn new(setup: Setup, submitters: usize, work_nanos: u32) -> Self {
        let tasks = match work_nanos {
            0 => MILLION,
            1..1000 => MILLION / 4,
            _ => MILLION / 10,
        };
        Self { tasks: setup.size(tasks), submitters, work_nanos }
    }

    /// Gives each submitter its share of the task numbers, and returns the nanoseconds for each
    /// task until the last has marked the tally. A lone submitter is the calling thread.
    pub(super) fn time(self, submit: impl Fn(Range<usize>, Work) + Send + Sync + 'static) -> f64 {
        let Self { tasks, submitters, work_nanos } = self;
        let work = Work::lasting(work_nanos);
        let tally = Tally::start();
        if submitters == 1 {
            return time_per(tasks, || {
                submit(0..tasks, work);
                tally.wait_for(tasks);
            });
        }
        let (submitting, _) = in_parallel(submitters, tasks, move |index| {
            submit(part(tasks, index, submitters), work);
            0
        });
        tally.wait_for(tasks);
        nanos(submitting.start.elapsed()) / tasks as f64
    }
}

/// The words of padding that bring a task's closure to 24 bytes, and to 200.
const SMALL: usize = 1;
const LARGE: usize = 23;

fn task<const PADDING: usize>(number: usize, work: Work) -> impl FnOnce() + Send + 'static {
    let padding = [number as u64; PADDING];
    move || {
        black_box(&padding);
        work.run();
        Tally::mark(number);
    }
}

fn submit<P: Pool, const PADDING: usize>(workers: usize, load: Load) -> f64 {
    // This reference keeps the pool until its tasks have run.
    let pool = Arc::new(P::ready(workers));
    let shared = Arc::clone(&pool);
    load.time(move |numbers, work| {
        let pool = &*shared;
        numbers.for_each(|number| pool.execute(task::<PADDING>(number, work)));
    })
}

pub(super) fn small_closures<P: Pool>(workers: usize, load: Load) -> f64 {
    submit::<P, SMALL>(workers, load)
}

fn closures<P: Pool>(workers: usize, load: Load, bytes: usize) -> f64 {
    if bytes == 24 { small_closures::<P>(workers, load) } else { submit::<P, LARGE>(workers, load) }
}

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let mut cases = Vec::new();
    for work_nanos in [0, 100, 1000] {
        for bytes in [24, 200] {
            for submitters in [1, 4] {
                cases.push(outside(setup.workers, Load::new(setup, submitters, work_nanos), bytes));
            }
        }
    }
    let (workers, load) = (setup.workers, Load::new(setup, 1, 0));
    let title = format!("{} closures of 24 bytes, bounded at {}", count(load.tasks), count(BOUND));
    cases.push(with_contenders!(
        Case::new(Group::Pools, "pool-bounded", title, Unit::Ns),
        small_closures(workers, load),
        [Bounded<ThreadPool>, Bounded<FifoPool>, Channel<true>, Kanal<true>, BoundedCrossfire]
    ));
    cases
}

/// The case's name has a suffix for each way in which it differs from `pool-outside`.
fn outside(workers: usize, load: Load, bytes: usize) -> Case {
    let Load { submitters, work_nanos, .. } = load;
    let suffixes: Vec<String> = [
        (submitters > 1).then(|| format!("-x{submitters}")),
        (bytes > 24).then(|| format!("-{bytes}b")),
        (work_nanos > 0).then(|| format!("-{work_nanos}ns")),
    ]
    .into_iter()
    .flatten()
    .collect();
    let name = format!("pool-outside{}", suffixes.concat());
    let title = format!(
        "{bytes}-byte closures, {} ns of work, {}",
        count(work_nanos as usize),
        counted(submitters, "submitter")
    );
    let case = with_contenders!(
        Case::new(Group::Pools, name, title, Unit::Ns),
        closures(workers, load, bytes),
        [
            ThreadPool,
            FifoPool,
            Channel,
            Kanal,
            Crossfire,
            ExecutorsChannel,
            ExecutorsStealing,
            Rayon
        ]
    );
    match suffixes.len() {
        0 => {
            with_contenders!(case, small_closures(workers, load), [PriorityPool, Tokio, Threadpool])
        }
        1 => case,
        _ => case.variation(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closures_are_as_large_as_their_cases_say() {
        let work = Work::lasting(0);
        assert_eq!(size_of_val(&task::<SMALL>(0, work)), 24);
        assert_eq!(size_of_val(&task::<LARGE>(0, work)), 200);
    }
}
