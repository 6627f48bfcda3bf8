//! A future keeps its priority, its deadline and its place from the first poll to the last.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use shiftwork_adaptor::{DeadlineAdaptor, SchedulingAdaptor, SerialExecutor};
use shiftwork_pool::{DeadlinePool, PriorityPool, ScheduledPool};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{DeadlineHandle, Late, ManualClock, Reason};
use shiftwork_tests::{
    Gate, HOUR, Kind, Log, Owner, Probe, cases, tests, thread_pool, until, yield_now,
};

use crate::{discarded, ends};

const MINUTE: Duration = Duration::from_secs(60);

fn a_future_that_wakes_itself_goes_behind_the_others(kind: Kind) {
    let (pool, log) = (kind.unbounded(), Log::default());
    let gate = Gate::holding(&pool, 1);
    for name in ['a', 'b', 'c'] {
        let log = log.clone();
        let turns = async move {
            for _ in 0..3 {
                log.note(name);
                yield_now().await;
            }
        };
        pool.executor().spawn_future(turns).unwrap();
    }
    drop(gate);
    pool.shutdown();
    assert_eq!(String::from_iter(log.take()), "abcabcabc");
}
cases!(guarded a_future_that_wakes_itself_goes_behind_the_others {
    thread_pool(Kind::ThreadPool),
    fifo_pool(Kind::FifoPool),
    priority_pool(Kind::PriorityPool),
    scheduled_pool(Kind::ScheduledPool),
    deadline_pool(Kind::DeadlinePool),
    #[cfg(unix)]
    fiber_thread(Kind::FiberThread),
});

fn with_deadlines(is_adaptor: bool, late: Late) -> (Box<dyn Owner>, DeadlineHandle, ManualClock) {
    let clock = ManualClock::new();
    if is_adaptor {
        let builder = DeadlineAdaptor::builder(late).max_in_flight(1).clock(clock.clone());
        let adaptor = builder.build(thread_pool(1)).unwrap();
        let handle = adaptor.handle();
        return (Box::new(adaptor), handle, clock);
    }
    let pool = DeadlinePool::builder(late).workers(1).clock(clock.clone()).build().unwrap();
    let handle = pool.handle();
    (Box::new(pool), handle, clock)
}

fn a_dropping_policy_drops_a_suspended_future_at_its_first_deadline(is_adaptor: bool) {
    let ((pool, jobs, clock), (probe, future)) =
        (with_deadlines(is_adaptor, Late::DropExpired), Probe::pair());
    let handle = jobs.within(3 * MINUTE).spawn_future(future).unwrap();
    jobs.wait_idle();
    clock.advance(2 * MINUTE);
    probe.waker().wake();
    jobs.wait_idle();
    assert_eq!(probe.polls_drops(), (2, 0));
    clock.advance(2 * MINUTE);
    assert_eq!((discarded(handle), probe.polls_drops()), (Reason::TooLate, (2, 1)));
    pool.shutdown();
    let stats = jobs.deadline_stats();
    assert_eq!((stats.admitted, stats.expired, stats.on_time + stats.late), (1, 1, 0));
    assert_eq!(ends(pool.stats()), [0, 0, 0, 1]);
}
cases!(guarded a_dropping_policy_drops_a_suspended_future_at_its_first_deadline {
    pool(false),
    adaptor(true),
});

fn a_future_is_on_time_or_late_by_its_last_poll(is_adaptor: bool) {
    let (pool, jobs, clock) = with_deadlines(is_adaptor, Late::Run);
    for wait in [MINUTE / 2, 2 * MINUTE] {
        let (probe, future) = Probe::pair();
        let handle = jobs.within(MINUTE).spawn_future(future).unwrap();
        jobs.wait_idle();
        clock.advance(wait);
        probe.finish();
        assert_eq!(handle.join(), Ok(()));
    }
    pool.shutdown();
    let stats = jobs.deadline_stats();
    assert_eq!((stats.admitted, stats.on_time, stats.late, stats.abandoned), (2, 1, 1, 0));
}
cases!(guarded a_future_is_on_time_or_late_by_its_last_poll { pool(false), adaptor(true) });

fn a_suspended_future_holds_its_place_but_no_thread(kind: Kind) {
    let (pool, log, (probe, future)) = (kind.unbounded(), Log::default(), Probe::pair());
    let last = log.noting("future");
    let first = async {
        future.await;
        last();
    };
    pool.executor().spawn_future(first).unwrap();
    pool.execute(log.noting("next")).unwrap();
    for polls in 1..100 {
        probe.await_polls(polls);
        probe.waker().wake();
    }
    probe.finish();
    pool.shutdown();
    assert_eq!(log.take(), ["future", "next"]);
}
cases!(guarded a_suspended_future_holds_its_place_but_no_thread {
    serial_executor(Kind::SerialExecutor),
    one_in_flight(Kind::DeadlineAdaptor),
});

tests! {
    fn a_woken_future_keeps_its_priority() {
        let (pool, log) = (PriorityPool::builder().workers(1).build().unwrap(), Log::default());
        let probes = [-1, 9].map(|priority| {
            let ((probe, future), note) = (Probe::pair(), log.noting(priority));
            let work = async {
                future.await;
                note();
            };
            pool.priority(priority).spawn_future(work).unwrap();
            probe
        });
        pool.wait_idle();
        let gate = Gate::holding(&pool, 1);
        probes[0].finish();
        pool.execute(log.noting(0)).unwrap();
        probes[1].finish();
        drop(gate);
        pool.shutdown();
        assert_eq!(log.take(), [9, 0, -1]);
    }

    fn a_woken_future_keeps_its_absolute_deadline() {
        let ((pool, jobs, clock), log) = (with_deadlines(false, Late::Run), Log::default());
        let ((probe, future), note) = (Probe::pair(), log.noting("future"));
        let work = async {
            future.await;
            note();
        };
        jobs.within(10 * MINUTE).spawn_future(work).unwrap();
        jobs.wait_idle();
        clock.advance(8 * MINUTE);
        let gate = Gate::holding(&jobs, 1);
        jobs.within(MINUTE).execute(log.noting("sooner")).unwrap();
        jobs.within(3 * MINUTE).execute(log.noting("later")).unwrap();
        probe.finish();
        drop(gate);
        pool.shutdown();
        assert_eq!(log.take(), ["sooner", "future", "later"]);
    }

    fn a_timer_delays_only_the_first_poll() {
        let clock = ManualClock::new();
        let pool = ScheduledPool::builder().clock(clock.clone()).build().unwrap();
        let adaptor = SchedulingAdaptor::builder().clock(clock.clone()).build(thread_pool(1));
        let adaptor = adaptor.unwrap();
        for timers in [pool.handle(), adaptor.handle()] {
            let (probe, future) = Probe::pair();
            let handle = timers.after(HOUR).spawn_future(future).unwrap();
            timers.wait_idle();
            assert_eq!(probe.polls_drops(), (0, 0));
            clock.advance(HOUR);
            timers.wait_idle();
            probe.finish();
            assert_eq!((handle.join(), probe.polls_drops()), (Ok(()), (2, 1)));
        }
    }

    fn serial_futures_never_overlap_on_a_host_of_many_threads() {
        let (serial, log) = (SerialExecutor::new(thread_pool(4)), Log::default());
        for number in 0..2000 {
            let log = log.clone();
            let work = async move {
                log.note(number);
                for _ in 0..number % 3 {
                    yield_now().await;
                }
                log.note(number);
            };
            serial.spawn_future(work).unwrap();
        }
        serial.wait_empty();
        assert!(log.take().into_iter().eq((0..2000).flat_map(|number| [number; 2])));
    }

    fn a_future_passes_through_stacked_adaptors_as_one_task_of_the_outermost() {
        let inner = DeadlineAdaptor::builder(Late::Run).max_in_flight(1).build(thread_pool(1));
        let inner = inner.unwrap();
        let outer = SchedulingAdaptor::new(inner.handle()).unwrap();
        let (probe, future) = Probe::pair();
        let handle = outer.spawn_future(future).unwrap();
        outer.wait_idle();
        assert_eq!(inner.spawn(|| 7).unwrap().join(), Ok(7));
        probe.finish();
        assert_eq!(handle.join(), Ok(()));
        outer.shutdown();
        inner.shutdown();
        assert_eq!((ends(outer.stats()), ends(inner.stats())), ([1, 0, 0, 0], [3, 0, 0, 0]));
    }

    fn a_future_keeps_the_host_of_an_owner_that_it_has_dropped() {
        let (serial, (probe, future)) = (SerialExecutor::new(thread_pool(1)), Probe::pair());
        let timers = Arc::new(SchedulingAdaptor::new(thread_pool(1)).unwrap());
        let executors: [Arc<dyn Executor>; 2] = [Arc::new(serial.handle()), Arc::new(timers.handle())];
        let first = executors[0].spawn_future(async {
            drop(serial);
            future.await;
        });
        let second = executors[1].spawn_future(async {
            drop(Arc::into_inner(timers));
            yield_now().await;
        });
        probe.await_polls(1);
        probe.finish();
        assert_eq!([first.unwrap().join(), second.unwrap().join()], [Ok(()), Ok(())]);
    }

    fn futures_that_wake_each_other_for_ever_starve_nothing() {
        let (pool, is_over) = (thread_pool(1), Arc::new(AtomicBool::new(false)));
        let (pings, pongs) = (Probe::pair(), Probe::pair());
        let probes = [pings.0.clone(), pongs.0.clone()];
        for (mut own, other) in [(pings.1, pongs.0), (pongs.1, pings.0)] {
            let is_over = Arc::clone(&is_over);
            let game = std::future::poll_fn(move |cx| {
                if is_over.load(Ordering::Relaxed) { other.finish() } else { other.waker().wake() }
                std::pin::Pin::new(&mut own).poll(cx)
            });
            pool.spawn_future(game).unwrap();
        }
        until(|| probes[0].polls_drops().0 > 100);
        pool.execute(move || is_over.store(true, Ordering::Relaxed)).unwrap();
        pool.shutdown();
        assert_eq!(ends(pool.stats()), [3, 0, 0, 0]);
    }
}
