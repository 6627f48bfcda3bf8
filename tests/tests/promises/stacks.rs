//! One set of tests for the scheduling and serial adaptors, over every kind of executor.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::*;
#[cfg(unix)]
use shiftwork_fiber::FiberThread;
use shiftwork_pool::{PriorityPool, ThreadPool};
use shiftwork_tests::{Gate, HOUR, Log, until};

use crate::timers::MS;
use crate::{discarded, ends, fail};

type Host = Arc<dyn Executor>;

fn timers_over(host: Host) -> (ManualClock, SchedulingAdaptor) {
    let clock = ManualClock::new();
    (
        clock.clone(),
        SchedulingAdaptor::builder().clock(clock).name("forwarder").build(host).unwrap(),
    )
}

fn what_fell_due_has_run_when_the_adaptor_is_idle(host: Host) {
    let ((clock, timers), log) = (timers_over(host), Log::default());
    let on_host =
        timers.after(MS).spawn(|| thread::current().name() != Some("forwarder-0")).unwrap();
    let cancelled = timers.after(MS).spawn(|| ()).unwrap();
    (0..100).for_each(|_| timers.after(MS).execute(log.noting(())).unwrap());
    timers.after(MS).execute(|| fail("a timer")).unwrap();
    let far = timers.after(HOUR).spawn(|| ()).unwrap();
    assert!(cancelled.cancel());
    timers.wait_idle();
    assert!(log.take().is_empty());
    clock.advance(MS);
    timers.wait_idle();
    assert!(on_host.is_finished() && on_host.join().unwrap());
    assert_eq!(log.take().len(), 100);
    timers.shutdown();
    assert_eq!((discarded(far), ends(timers.stats())), (Reason::Shutdown, [101, 1, 1, 1]));
}

fn a_periodic_task_runs_at_each_tick(host: Host) {
    let (clock, timers) = timers_over(host);
    timers.every(MS).start(|| ()).unwrap();
    for ticks in 1..=50 {
        clock.advance(MS);
        timers.wait_idle();
        assert_eq!(timers.stats().completed, ticks);
    }
}

/// Checks that a task which starts during `shutdown` can still have a child run.
fn finishes_its_children(adaptor: impl Executor + Clone + 'static, shutdown: impl FnOnce() + Send) {
    let (log, handle) = (Log::default(), adaptor.clone());
    let (gate, child) = (Gate::holding(&adaptor, 1), log.noting("child"));
    adaptor.execute(move || handle.execute(child).unwrap()).unwrap();
    thread::scope(|s| {
        s.spawn(shutdown);
        until(|| adaptor.execute(|| ()).is_err());
        drop(gate);
    });
    assert_eq!(log.take(), ["child"]);
}

fn a_shutdown_finishes_the_children_and_leaves_the_host_alone(host: Host) {
    let (timers, serial) = (timers_over(host.clone()).1, SerialExecutor::new(host.clone()));
    finishes_its_children(timers.handle(), || drop(timers));
    finishes_its_children(serial.handle(), || drop(serial));
    assert_eq!(host.spawn(|| 1).unwrap().join(), Ok(1));
}

fn an_adaptor_may_be_dropped_on_the_thread_that_it_needs(host: Host) {
    let (timers, serial) = (timers_over(host.clone()).1, SerialExecutor::new(host.clone()));
    let dropper = move || [timers.spawn(|| 1).unwrap(), serial.spawn(|| 2).unwrap()];
    assert_eq!(host.spawn(dropper).unwrap().join().unwrap().map(JoinHandle::join), [Ok(1), Ok(2)]);
}

fn serial_tasks_run_one_at_a_time_in_each_submitters_order(host: Host) {
    let (serial, log, busy) =
        (SerialExecutor::new(host), Log::default(), Arc::new(AtomicBool::new(false)));
    let submit = |submitter, n| {
        let (note, busy) = (log.noting((submitter, n)), Arc::clone(&busy));
        serial.execute(move || {
            assert!(!busy.swap(true, SeqCst));
            note();
            busy.store(false, SeqCst);
        })
    };
    thread::scope(|s| {
        for submitter in 0..3 {
            s.spawn(move || (0..1000).try_for_each(|n| submit(submitter, n)).unwrap());
        }
    });
    serial.wait_idle();
    let mut order = log.take();
    order.sort_by_key(|&(submitter, _)| submitter);
    assert!(
        order.into_iter().eq((0..3).flat_map(|submitter| (0..1000).map(move |n| (submitter, n))))
    );
}

fn an_endless_serial_backlog_leaves_others_their_turn(host: Host) {
    fn again(serial: SerialHandle, stop: Arc<AtomicBool>) {
        if !stop.load(SeqCst) {
            serial.clone().execute(move || again(serial, stop)).unwrap();
        }
    }
    let (serial, stop) = (SerialExecutor::new(host.clone()), Arc::new(AtomicBool::new(false)));
    again(serial.handle(), Arc::clone(&stop));
    until(|| serial.stats().completed > 1000);
    host.execute(move || stop.store(true, SeqCst)).unwrap();
    serial.wait_idle();
}

fn joining_ones_own_serial_executor_fails_clearly(host: Host) {
    let serial = SerialExecutor::new(host);
    let handle = serial.handle();
    let joined = serial.spawn(move || handle.spawn(|| ()).unwrap().join()).unwrap();
    assert_eq!(joined.join(), Ok(Err(JoinError::Deadlock)));
}

/// `$host` gives an executor of that many threads, and whatever must be kept alive with it.
macro_rules! over {
    ($($(#[$attribute:meta])* $module:ident: $host:expr;)*) => {$(
        $(#[$attribute])*
        over!(@tests $module, $host,
            what_fell_due_has_run_when_the_adaptor_is_idle: 2,
            a_periodic_task_runs_at_each_tick: 2,
            a_shutdown_finishes_the_children_and_leaves_the_host_alone: 2,
            an_adaptor_may_be_dropped_on_the_thread_that_it_needs: 1,
            serial_tasks_run_one_at_a_time_in_each_submitters_order: 3,
            an_endless_serial_backlog_leaves_others_their_turn: 1,
            joining_ones_own_serial_executor_fails_clearly: 2
        );
    )*};
    (@tests $module:ident, $host:expr, $($test:ident: $threads:expr),*) => {
        mod $module {
            use super::*;

            shiftwork_tests::tests! {$(
                fn $test() {
                    let (host, _owner) = $host($threads);
                    super::$test(Arc::new(host));
                }
            )*}
        }
    };
}

fn pool(threads: usize) -> ThreadPool {
    ThreadPool::builder().workers(threads).build().unwrap()
}

over! {
    thread_pool: |threads| {
        let pool = pool(threads);
        (pool.handle(), pool)
    };
    bounded_priority_view: |threads| {
        let pool = PriorityPool::builder().workers(threads).bounded(1, HOUR).build().unwrap();
        (pool.priority(9), pool)
    };
    rayon_pool: |threads| {
        (from_rayon(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()), ())
    };
    tokio_workers: |threads| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).build().unwrap();
        (from_tokio(runtime.handle().clone()), runtime)
    };
    tokio_blocking: |threads| {
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(threads).build().unwrap();
        (from_tokio_blocking(runtime.handle().clone()), runtime)
    };
    #[cfg(unix)]
    fiber_thread: |_threads| {
        // SAFETY: no test uses a scoped thread-local.
        #[allow(unsafe_code)]
        let thread = unsafe { FiberThread::builder().build() }.unwrap();
        (thread.handle(), thread)
    };
    serial_executor: |threads| {
        let serial = SerialExecutor::new(pool(threads));
        (serial.handle(), serial)
    };
    scheduling_adaptor: |threads| {
        let timers = SchedulingAdaptor::new(pool(threads)).unwrap();
        (timers.handle(), timers)
    };
}
