//! An adaptor whose host has gone for good stops taking work.

use std::sync::Arc;

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::*;
use shiftwork_tests::{HOUR, Owner, cases, eventually, thread_pool};
use tokio::runtime::{Builder, Handle};

use crate::discarded;
use crate::timers::MS;

/// An executor, and a call that ends it.
type Host = (Arc<dyn Executor>, Box<dyn FnOnce()>);

fn pool() -> Host {
    let pool = thread_pool(1);
    (pool.executor(), Box::new(|| drop(pool)))
}

fn runtime(bridge: fn(Handle) -> FromTokio) -> Host {
    let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
    (Arc::new(bridge(runtime.handle().clone())), Box::new(|| drop(runtime)))
}

fn behind_a_serial_executor((host, end): Host) -> Host {
    (Arc::new(SerialExecutor::new(host)), end)
}

macro_rules! on_every_host {
    ($test:ident $(, $argument:expr)?) => {
        cases!(guarded $test {
            closed_pool(pool() $(, $argument)?),
            tokio_workers(runtime(from_tokio) $(, $argument)?),
            tokio_blocking(runtime(from_tokio_blocking) $(, $argument)?),
            closed_pool_further_down(behind_a_serial_executor(pool()) $(, $argument)?),
            tokio_further_down(behind_a_serial_executor(runtime(from_tokio)) $(, $argument)?),
        });
    };
}

/// An adaptor may lose one task in learning that its host has gone, and so may the one below it.
const LAYERS: usize = 2;

fn new_work_is_refused_once_the_host_is_seen_to_be_gone(
    (host, end): Host,
    wrap: fn(Arc<dyn Executor>) -> Box<dyn Owner>,
) {
    let adaptor = wrap(host);
    assert_eq!(adaptor.spawn(|| 7).unwrap().join(), Ok(7));
    adaptor.wait_idle();
    end();
    for _ in 0..LAYERS {
        _ = adaptor.spawn(|| ()).map(discarded);
        adaptor.wait_idle();
    }
    assert_eq!(adaptor.execute(|| ()).map_err(|refused| refused.reason()), Err(Reason::Closed));
}

macro_rules! adaptors {
    ($($module:ident: $wrap:expr,)*) => {$(
        mod $module {
            use super::*;

            on_every_host!(new_work_is_refused_once_the_host_is_seen_to_be_gone, $wrap);
        }
    )*};
}

adaptors! {
    serial_executor: |host| Box::new(SerialExecutor::new(host)),
    scheduling_adaptor: |host| Box::new(SchedulingAdaptor::new(host).unwrap()),
    deadline_adaptor: |host| Box::new(DeadlineAdaptor::builder(Late::Run).build(host).unwrap()),
}

/// Ends the host of a series that runs every millisecond and of one that runs every hour, and lets
/// a few milliseconds pass.
fn series_that_outlive((host, end): Host) -> (SchedulingAdaptor, [Periodic; 2]) {
    let clock = ManualClock::new();
    let timers = SchedulingAdaptor::builder().clock(clock.clone()).build(host).unwrap();
    let series = [MS, HOUR].map(|period| timers.every(period).start(|| ()).unwrap());
    end();
    for _ in 0..LAYERS {
        clock.advance(MS);
        timers.wait_idle();
    }
    (timers, series)
}

fn a_periodic_task_stops_when_its_host_is_gone(host: Host) {
    let (_timers, [frequent, _]) = series_that_outlive(host);
    eventually("the series stops", || frequent.is_stopped());
}

on_every_host!(a_periodic_task_stops_when_its_host_is_gone);

shiftwork_tests::tests! {
    fn a_periodic_task_that_is_not_due_stops_too_and_no_other_starts() {
        let (timers, [_, hourly]) = series_that_outlive(pool());
        let Err(PeriodicError::Refused(refused)) = timers.every(MS).start(|| ()) else {
            panic!("a new series was accepted");
        };
        assert_eq!(refused.reason(), Reason::Closed);
        eventually("the series stops", || hourly.is_stopped());
    }
}
