//! Every executor under cancels, a full queue and user code that blocks.

use std::sync::Mutex;
use std::time::Duration;

use shiftwork_adaptor::{
    DeadlineAdaptor, ManualExecutor, SchedulingAdaptor, SerialExecutor, from_tokio,
    from_tokio_blocking,
};
use shiftwork_pool::{DeadlinePool, FifoPool, PriorityPool, ScheduledPool, ThreadPool};
use shiftwork_scheduler::testkit::{check_memory, check_shutdown, check_wake_ups};
use shiftwork_scheduler::{Executor, Late};
use shiftwork_tests::{HOUR, Kind, alone, every_executor, rayon_pool, thread_pool};

use crate::HEAP;

/// Checks the bytes on the heap, so the test must have the process to itself.
fn check_heap(executor: impl Executor + 'static) {
    let meter = HEAP.meter();
    check_memory(executor, move |_| meter.growth());
}

fn cancels_take_no_lasting_memory(kind: Kind) {
    check_heap(kind.unbounded());
    check_heap(kind.bounded(16));
}
every_executor!(alone cancels_take_no_lasting_memory);

#[test]
fn cancels_take_no_lasting_memory_in_a_host_or_with_no_workers() {
    alone(|| {
        check_heap(SchedulingAdaptor::new(thread_pool(1)).unwrap());
        check_heap(ManualExecutor::new());
    });
}

fn a_shutdown_releases_waiting_submitters(kind: Kind) {
    check_shutdown(kind.bounded(3), |owner| owner.shutdown());
    check_shutdown(kind.bounded(3), |owner| drop(owner.shutdown_now()));
    check_shutdown(kind.bounded(3), |owner| drop(owner.shutdown_timeout(HOUR)));
}
every_executor!(guarded a_shutdown_releases_waiting_submitters);

fn user_code_that_blocks_the_only_worker_swallows_no_wake_up(kind: Kind) {
    check_wake_ups(1, |_| kind.unbounded());
    check_wake_ups(1, |_| kind.bounded(1));
}
every_executor!(guarded user_code_that_blocks_the_only_worker_swallows_no_wake_up);

#[test]
fn user_code_that_blocks_one_worker_of_a_pool_swallows_no_wake_up() {
    let timers = || ScheduledPool::builder().workers(2);
    let jobs = || DeadlinePool::builder(Late::DropHopeless).workers(2).default_deadline(HOUR);
    check_wake_ups(3, |_| ThreadPool::builder().workers(3).build().unwrap());
    check_wake_ups(2, |_| FifoPool::builder().workers(2).build().unwrap());
    check_wake_ups(2, |_| PriorityPool::builder().workers(2).build().unwrap());
    check_wake_ups(2, |clock| timers().clock(clock).build().unwrap());
    check_wake_ups(2, |clock| jobs().clock(clock).build().unwrap());

    // With a delay, a worker reads the clock on its way to sleep.
    let owners = Mutex::new(Vec::new());
    check_wake_ups(2, |clock| {
        let pool = timers().clock(clock).build().unwrap();
        let view = pool.after(Duration::from_millis(1));
        owners.lock().unwrap().push(pool);
        view
    });
}

#[test]
fn user_code_that_blocks_one_worker_of_a_host_swallows_no_wake_up() {
    let jobs = || DeadlineAdaptor::builder(Late::DropExpired).default_deadline(HOUR);
    let timers = SchedulingAdaptor::builder;
    check_wake_ups(2, |clock| timers().clock(clock).build(thread_pool(2)).unwrap());
    check_wake_ups(2, |clock| jobs().max_in_flight(2).clock(clock).build(thread_pool(2)).unwrap());
    check_wake_ups(1, |_| SerialExecutor::new(rayon_pool(2)));
    check_wake_ups(2, |_| rayon_pool(2));

    // A task that blocks one of tokio's own workers may hold up the others.
    let tokio = tokio::runtime::Builder::new_multi_thread().build().unwrap();
    check_wake_ups(1, |_| from_tokio(tokio.handle().clone()));
    check_wake_ups(2, |_| from_tokio_blocking(tokio.handle().clone()));
}
