//! A full executor holds up the tokio task that feeds it, and not the runtime's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use shiftwork_pool::prelude::*;
use shiftwork_tests::{Gate, Kind, Log, every_executor};

const CAPACITY: usize = 4;
const TASKS: usize = 1000;

every_executor!(guarded the_other_task_of_a_current_thread_runtime_runs_while_the_executor_is_full);

fn the_other_task_of_a_current_thread_runtime_runs_while_the_executor_is_full(kind: Kind) {
    let (owner, ran) = (kind.bounded(CAPACITY), Log::default());
    let gate = Gate::holding(&owner, 1);
    let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();

    let (executor, log, fed) = (owner.executor(), ran.clone(), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&fed);
    let feeder = tokio.spawn(async move {
        for number in 0..TASKS {
            executor.execute_async(log.noting(number)).await.unwrap();
            counter.fetch_add(1, SeqCst);
        }
    });
    // Only this task lets the executor go on, so a feeder that blocked the thread would hang.
    let other = tokio.spawn(async move {
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
        let fed_while_full = fed.load(SeqCst);
        drop(gate);
        fed_while_full
    });

    // Some executors count the task that is running against their bound.
    let fed_while_full = tokio.block_on(other).unwrap();
    assert!((CAPACITY - 1..=CAPACITY).contains(&fed_while_full), "{fed_while_full} went in");
    tokio.block_on(feeder).unwrap();
    owner.shutdown();
    let mut ran = ran.take();
    ran.sort_unstable();
    assert_eq!((ran, owner.stats().refused), ((0..TASKS).collect(), 0));
}
