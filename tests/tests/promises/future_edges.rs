//! Futures that feed their own executor, that own it, or whose wakers outlive them.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use futures::executor::block_on;
use shiftwork_adaptor::{SerialExecutor, from_fn};
use shiftwork_pool::DeadlinePool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{DelayQueue, Scheduler};
use shiftwork_scheduler::{Late, ManualClock, Reason, Task};
use shiftwork_tests::{Gate, HOUR, Kind, Log, OnDrop, Probe, cases, tests, thread_pool, yield_now};

use crate::ends;

const MINUTE: Duration = Duration::from_secs(60);

/// A test for each executor in which a suspended future keeps no other task from starting.
macro_rules! with_room_for_more {
    ($test:ident) => {
        cases!(guarded $test {
            thread_pool(Kind::ThreadPool),
            priority_pool(Kind::PriorityPool),
            scheduled_pool(Kind::ScheduledPool),
            deadline_pool(Kind::DeadlinePool),
            #[cfg(unix)]
            fiber_thread(Kind::FiberThread),
            scheduling_adaptor(Kind::SchedulingAdaptor),
            scheduler_over_lanes(Kind::SchedulerOverLanes),
        });
    };
}

fn a_future_awaits_room_in_its_own_executor_during_a_graceful_shutdown(kind: Kind) {
    let (pool, (probe, future)) = (kind.bounded(2), Probe::pair());
    let executor = pool.executor();
    let producer = pool.executor().spawn_future(async move {
        future.await;
        for _ in 0..20 {
            executor.execute_async(|| ()).await.map_err(|refused| refused.reason())?;
        }
        Ok::<(), Reason>(())
    });
    pool.wait_idle();
    pool.close();
    probe.finish();
    assert_eq!(producer.unwrap().join(), Ok(Ok(())));
    pool.shutdown();
    assert_eq!(ends(pool.stats()), [21, 0, 0, 0]);
}
with_room_for_more!(a_future_awaits_room_in_its_own_executor_during_a_graceful_shutdown);

fn wakes_take_no_room_from_the_futures_that_await_it(kind: Kind) {
    let pool = kind.bounded(1);
    let probes = [(); 4].map(|()| {
        let (executor, (probe, future)) = (pool.executor(), Probe::pair());
        let producer = async move {
            future.await;
            for _ in 0..20 {
                executor.execute_async(|| ()).await.unwrap();
            }
        };
        pool.executor().spawn_future(producer).unwrap();
        pool.wait_idle();
        probe
    });
    let gate = Gate::holding(&pool, 1);
    probes.iter().for_each(Probe::finish);
    drop(gate);
    assert!(pool.wait_empty_timeout(HOUR));
    assert_eq!(ends(pool.stats()), [85, 0, 0, 0]);
}
with_room_for_more!(wakes_take_no_room_from_the_futures_that_await_it);

fn a_future_that_has_the_only_place_does_not_await_room_behind_itself(kind: Kind) {
    let pool = kind.bounded(1);
    let executor = pool.executor();
    let producer = pool.executor().spawn_future(async move {
        executor.execute_async(|| ()).await.unwrap();
        executor.execute_async(|| ()).await.map_err(|refused| refused.reason())
    });
    assert_eq!(producer.unwrap().join(), Ok(Err(Reason::Full)));
    pool.shutdown();
    assert_eq!((ends(pool.stats()), pool.stats().refused), ([2, 0, 0, 0], 1));
}
cases!(guarded a_future_that_has_the_only_place_does_not_await_room_behind_itself {
    serial_executor(Kind::SerialExecutor),
    one_in_flight(Kind::DeadlineAdaptor),
});

fn a_waker_does_not_keep_an_output_that_nobody_can_take(is_detached_first: bool) {
    let (pool, log, (probe, future)) = (thread_pool(1), Log::default(), Probe::pair());
    let output = OnDrop::new(log.noting("dropped"));
    let work = async {
        future.await;
        output
    };
    let handle = Some(pool.spawn_future(work).unwrap()).filter(|_| !is_detached_first);
    probe.finish();
    pool.wait_empty();
    drop(handle);
    assert_eq!(log.take(), ["dropped"]);
}
cases!(guarded a_waker_does_not_keep_an_output_that_nobody_can_take {
    detached_before_the_end(true),
    detached_after_the_end(false),
});

tests! {
    fn wakes_take_no_room_in_a_bounded_queue_of_timers() {
        let builder = Scheduler::builder(DelayQueue::<Task>::bounded(1)).max_wait(HOUR);
        let timers = builder.build_threadless().unwrap();
        let probes = [(); 4].map(|()| {
            let (own, (probe, future)) = (timers.handle(), Probe::pair());
            let producer = async move {
                future.await;
                own.execute_async(|| ()).await.unwrap();
            };
            timers.spawn_future(producer).unwrap();
            timers.run_queued(1);
            probe
        });
        probes.iter().for_each(Probe::finish);
        timers.run_queued(1000);
        assert_eq!(timers.stats().completed, 8);
    }

    fn a_wake_that_a_closed_host_refuses_does_not_drop_the_future_itself() {
        let (host, lock) = (thread_pool(1), Arc::new(std::sync::Mutex::new(())));
        let (serial, (probe, future)) = (SerialExecutor::new(host.handle()), Probe::pair());
        let in_destructor = Arc::clone(&lock);
        let handle = serial.spawn_future(async move {
            let _locks = OnDrop::new(move || drop(in_destructor.lock()));
            future.await;
        });
        serial.wait_idle();
        host.shutdown();
        let held = lock.lock();
        probe.finish();
        drop(held);
        assert_eq!(crate::discarded(handle.unwrap()), Reason::Closed);
    }

    fn a_future_that_awaited_room_keeps_the_deadline_of_its_first_attempt() {
        let (clock, log) = (ManualClock::new(), Log::default());
        let builder = DeadlinePool::builder(Late::Run).workers(1).clock(clock.clone());
        let pool = builder.bounded(2, HOUR).build().unwrap();
        let gate = Gate::holding(&pool, 1);
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        let ((probe, future), note) = (Probe::pair(), log.noting("future"));
        let view = pool.within(10 * MINUTE);
        let mut submit = pin!(view.spawn_future_async(async {
            future.await;
            note();
        }));
        assert!(submit.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        clock.advance(5 * MINUTE);
        drop(gate);
        block_on(submit).unwrap();
        pool.wait_idle();
        let gate = Gate::holding(&pool, 1);
        pool.within(7 * MINUTE).execute(log.noting("later")).unwrap();
        probe.finish();
        drop(gate);
        pool.shutdown();
        assert_eq!(log.take(), ["future", "later"]);
    }

    fn a_future_that_is_the_last_owner_of_its_executor_does_not_wait_for_the_backlog() {
        let (to_host, queued) = mpsc::channel::<Task>();
        let serial = Arc::new(SerialExecutor::new(from_fn(move |task| to_host.send(task))));
        serial.spawn_future(yield_now()).unwrap();
        let backlog = serial.spawn(|| 7).unwrap();
        drop(serial);
        queued.try_iter().for_each(|task| drop(task.run()));
        assert_eq!(backlog.join(), Ok(7));
    }
}
