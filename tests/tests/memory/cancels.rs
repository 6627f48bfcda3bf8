//! A task that has ended leaves nothing behind in a queue that no worker is reading.

use std::hint::black_box;
use std::sync::Arc;

use shiftwork_adaptor::{DeadlineAdaptor, ManualExecutor, SchedulingAdaptor};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinHandle, Late, PriorityPool};
use shiftwork_tests::{
    Gate, HOUR, Kind, Log, Owner, alone, cases, eventually, every_executor, thread_pool,
};

use crate::HEAP;

const TASKS: usize = 100_000;

/// Less than the queue entries of `TASKS` dead tasks, and enough for the closures of a thousand.
const LIMIT: usize = 2 << 20;

/// Calls `step`, which makes `tasks` tasks and ends them, until there have been `TASKS`.
#[track_caller]
fn stays_flat(tasks: usize, mut step: impl FnMut()) {
    let meter = HEAP.meter();
    for ended in (tasks..=TASKS).step_by(tasks) {
        step();
        let growth = meter.growth();
        assert!(growth < LIMIT, "{growth} bytes are held after {ended} tasks have ended");
    }
}

/// Spawns a task whose closure has a kilobyte.
fn spawn_large(executor: &impl Executor) -> JoinHandle<()> {
    let payload = [0_u8; 1024];
    executor.try_spawn(move || _ = black_box(payload)).unwrap()
}

/// Cancels each task once the next is queued, so that the newest entry is never a dead one.
#[track_caller]
fn cancel_many(executor: &impl Executor) {
    let mut newest = spawn_large(executor);
    stays_flat(1, || assert!(std::mem::replace(&mut newest, spawn_large(executor)).cancel()));
    assert!(newest.cancel());
}

fn cancelled_tasks_are_purged_and_the_live_ones_still_run(owner: Arc<dyn Owner>) {
    let (gate, log) = (Gate::holding(&owner, 1), Log::default());
    (0..8).for_each(|n| owner.execute(log.noting(n)).unwrap());
    cancel_many(&owner);
    drop(gate);
    owner.wait_idle();
    let stats = owner.stats();
    assert_eq!((log.take().len(), stats.queued, stats.cancelled), (8, 0, TASKS as u64 + 1));
}

fn cancelled_tasks_hold_no_memory_behind_a_bound(kind: Kind) {
    cancelled_tasks_are_purged_and_the_live_ones_still_run(kind.bounded(16));
}

every_executor!(alone cancelled_tasks_hold_no_memory_behind_a_bound);

fn cancelled_tasks_hold_no_memory_without_a_bound(kind: Kind) {
    cancelled_tasks_are_purged_and_the_live_ones_still_run(kind.unbounded());
}

every_executor!(alone cancelled_tasks_hold_no_memory_without_a_bound);

fn children_that_a_task_cancels_hold_no_memory(kind: Kind) {
    let owner = kind.unbounded();
    let executor = owner.executor();
    owner.spawn(move || cancel_many(&executor)).unwrap().join().unwrap();
}

every_executor!(alone children_that_a_task_cancels_hold_no_memory);

const BATCH: usize = 250;

fn tasks_cancelled_after_they_were_forwarded_hold_no_memory<O: Owner>(
    wrap: fn(Arc<dyn Executor>) -> O,
) {
    let host = thread_pool(1);
    let adaptor = wrap(host.executor());
    let _gate = Gate::holding(&host, 1);
    stays_flat(BATCH, || {
        let tasks = [(); BATCH].map(|()| spawn_large(&adaptor));
        eventually("the tasks are forwarded", || host.stats().queued == BATCH as u64);
        assert!(tasks.iter().all(JoinHandle::cancel));
    });
}

cases!(alone tasks_cancelled_after_they_were_forwarded_hold_no_memory {
    scheduling_adaptor(|host| SchedulingAdaptor::new(host).unwrap()),
    deadline_adaptor(|host| {
        DeadlineAdaptor::builder(Late::DropExpired).max_in_flight(BATCH).build(host).unwrap()
    }),
});

#[test]
fn cancelled_tasks_of_low_priority_hold_no_memory_and_the_order_of_the_rest_is_kept() {
    alone(|| {
        let pool = PriorityPool::builder().workers(1).bounded(16, HOUR).build().unwrap();
        let (gate, log) = (Gate::holding(&pool, 1), Log::default());
        for (priority, place) in [(-2, 4), (0, 1), (-1, 3), (0, 2), (1, 0)] {
            pool.priority(priority).execute(log.noting(place)).unwrap();
        }
        cancel_many(&pool.priority(-1));
        drop(gate);
        pool.wait_idle();
        assert_eq!(log.take(), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn cancelled_tasks_hold_no_memory_in_a_manual_executor_and_the_order_of_the_rest_is_kept() {
    alone(|| {
        let (executor, log) = (ManualExecutor::new(), Log::default());
        (0..8).for_each(|n| executor.execute(log.noting(n)).unwrap());
        cancel_many(&executor);
        executor.execute(log.noting(8)).unwrap();
        assert_eq!((executor.run_all(), log.take()), (9, (0..9).collect()));
    });
}

#[test]
fn tasks_that_their_joiner_ran_hold_no_memory() {
    alone(|| {
        let pool = thread_pool(1);
        let handle = pool.handle();
        let pipeline = move || {
            let mut newest = spawn_large(&handle);
            stays_flat(1, || std::mem::replace(&mut newest, spawn_large(&handle)).join().unwrap());
        };
        pool.spawn(pipeline).unwrap().join().unwrap();
    });
}

#[test]
fn scopes_whose_caller_ran_their_tasks_hold_no_memory() {
    alone(|| {
        let pool = thread_pool(1);
        let _gate = Gate::holding(&pool, 1);
        stays_flat(4, || pool.scope(|scope| (0..4).for_each(|_| scope.execute(|| ()))));
    });
}
