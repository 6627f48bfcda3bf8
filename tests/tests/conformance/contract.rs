//! Every pool, adaptor and bridge keeps the contract of an executor.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use shiftwork_adaptor::{
    ControlledDelayAdaptor, DeadlineAdaptor, InlineExecutor, KeyedAdaptor, ManualExecutor,
    SchedulingAdaptor, SerialExecutor, from_fn, from_rayon, from_tokio, from_tokio_blocking,
};
use shiftwork_pool::{
    ControlledDelayPool, DeadlinePool, FifoPool, KeyedPool, PriorityPool, ScheduledPool, ThreadPool,
};
use shiftwork_scheduler::internal::watchdog::watched;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::testkit::check_executor;
use shiftwork_scheduler::{LaneQueue, Late, Scheduler, Task, Wait};
use shiftwork_tests::HOUR;

fn pool() -> ThreadPool {
    ThreadPool::builder().workers(3).build().unwrap()
}

/// Checks what `$builder` builds, without a bound and with one.
macro_rules! check_builder {
    ($builder:expr $(, $host:expr)?) => {
        check_executor(|| $builder.build($($host)?).unwrap());
        check_executor(|| $builder.bounded(3, HOUR).build($($host)?).unwrap());
    };
}

#[test]
fn thread_pool_keeps_the_contract() {
    for workers in [1, 8] {
        check_builder!(ThreadPool::builder().workers(workers));
    }
}

#[test]
fn ordered_pools_keep_the_contract() {
    check_builder!(FifoPool::builder().workers(3));
    check_builder!(PriorityPool::builder().workers(3));
    check_builder!(ScheduledPool::builder().workers(3));
    check_builder!(DeadlinePool::builder(Late::DropHopeless).workers(3));
}

#[test]
fn executors_that_shed_load_keep_the_contract() {
    check_builder!(DeadlinePool::builder(Late::Triage).default_deadline(HOUR).workers(3));
    check_builder!(ControlledDelayPool::builder(HOUR, HOUR).workers(3));
    // Always overloaded, and so newest first.
    check_builder!(ControlledDelayAdaptor::builder(HOUR, Duration::ZERO).max_in_flight(2), pool());
}

#[test]
fn keyed_executors_keep_the_contract() {
    check_builder!(KeyedPool::<u32>::builder().workers(3));
    check_builder!(KeyedAdaptor::<u32>::builder().max_in_flight(2), pool());
    let limited =
        KeyedPool::builder().running_per_key(1).rate_per_key(50, Duration::from_millis(1));
    let tenants = limited.workers(3).build().unwrap();
    check_executor(|| tenants.key("acme"));
}

#[test]
fn handles_and_views_keep_the_contract() {
    let (pool, jobs) = (pool(), PriorityPool::builder().build().unwrap());
    let timers = ScheduledPool::builder().build().unwrap();
    let gate = DeadlinePool::builder(Late::DropExpired).build().unwrap();
    check_executor(|| pool.handle());
    check_executor(|| jobs.priority(9));
    check_executor(|| timers.after(Duration::from_micros(50)));
    check_executor(|| gate.within(HOUR));
}

#[test]
fn a_scheduler_over_a_queue_with_a_bound_of_its_own_keeps_the_contract() {
    check_executor(|| {
        let lanes = LaneQueue::strict(2).unwrap().bounded(3);
        Scheduler::builder(lanes).workers(2).build(|_| |task: Task| task.run()).unwrap()
    });
}

#[test]
fn adaptors_keep_the_contract() {
    check_builder!(SerialExecutor::builder(), pool());
    check_builder!(SchedulingAdaptor::builder(), pool());
    check_builder!(DeadlineAdaptor::builder(Late::Run).max_in_flight(2), pool());
    check_executor(|| {
        let timers = SchedulingAdaptor::new(SerialExecutor::new(InlineExecutor)).unwrap();
        SerialExecutor::new(DeadlineAdaptor::builder(Late::Run).build(timers).unwrap())
    });
}

#[test]
fn threadless_executors_keep_the_contract() {
    check_executor(|| InlineExecutor);
    check_executor(|| SerialExecutor::new(InlineExecutor));
    check_executor(|| {
        let manual = ManualExecutor::new();
        from_fn(move |task| {
            manual.submit(task, Wait::NONE).unwrap();
            manual.run_one();
        })
    });
}

#[test]
fn bridges_keep_the_contract() {
    let rayon = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    let mut tokio = tokio::runtime::Builder::new_multi_thread();
    let tokio = tokio.max_blocking_threads(4).build().unwrap();
    check_executor(|| from_rayon(rayon.clone()));
    check_executor(|| SerialExecutor::new(from_rayon(rayon.clone())));
    check_executor(|| from_tokio(tokio.handle().clone()));
    check_executor(|| from_tokio_blocking(tokio.handle().clone()));
}

#[test]
fn submits_that_go_on_after_a_refusal_do_not_hold_up_a_shutdown() {
    let shutdowns: [fn(&FifoPool); 2] = [FifoPool::shutdown, |pool| drop(pool.shutdown_now())];
    for shutdown in shutdowns {
        watched(move |watchdog| {
            let pool = FifoPool::builder().workers(1).bounded(64, Duration::ZERO).build().unwrap();
            let (over, start) = (AtomicBool::new(false), std::sync::Barrier::new(33));
            watchdog.scope(|threads| {
                for _ in 0..32 {
                    threads.spawn(|| {
                        start.wait();
                        while !over.load(Ordering::Relaxed) {
                            drop(pool.execute(|| ()));
                        }
                    });
                }
                start.wait();
                shutdown(&pool);
                over.store(true, Ordering::Relaxed);
            });
            assert_eq!(pool.stats().queued, 0);
        });
    }
}
