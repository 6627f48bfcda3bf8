//! Periodic tasks.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{Clock, Every, ManualClock, PeriodicError, Reason, ScheduledPool, current};
use shiftwork_tests::{Gate, HOUR, Log, OnDrop, tests, until};

use crate::timers::{MS, manual};
use crate::{ends, fail};

thread_local!(static GOOD_READS: Cell<Option<u8>> = const { Cell::new(None) });

/// Panics once on a thread whose `GOOD_READS` have run out.
struct Flaky;

impl Clock for Flaky {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        let left = GOOD_READS.get();
        GOOD_READS.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) {
            fail("the clock");
        }
        Instant::now()
    }
}

/// The times in milliseconds at which a 10 ms series starts runs that take `cost`, as the clock
/// moves on by `steps`.
fn starts(
    options: fn(Every) -> Every,
    cost: u32,
    steps: impl IntoIterator<Item = u32>,
) -> Vec<u128> {
    let ((clock, timers), log) = (manual(ScheduledPool::builder()), Log::default());
    let (own, noted) = (clock.clone(), log.clone());
    let run = move || {
        noted.note(own.elapsed().as_millis());
        own.advance(cost * MS);
    };
    options(timers.every(10 * MS)).start(run).unwrap();
    for step in steps {
        timers.wait_idle();
        clock.advance(step * MS);
    }
    timers.wait_idle();
    log.take()
}

fn tick(clock: &ManualClock, timers: &ScheduledPool, times: usize) {
    for _ in 0..times {
        clock.advance(MS);
        timers.wait_idle();
    }
}

tests! {
    fn the_thousandth_run_is_on_the_grid() {
        let steps = std::iter::once(10).chain([7; 999]);
        assert!(starts(|every| every, 3, steps).into_iter().eq((1..=1000).map(|run| 10 * run)));
    }

    fn one_run_follows_a_stall_unless_it_catches_up() {
        assert_eq!(starts(|every| every, 0, [1005, 4, 1]), [1005, 1010]);
        assert_eq!(starts(|every| every, 0, [1000, 9, 1]), [1000, 1010]);
        assert_eq!(starts(Every::catch_up, 0, [35, 4, 1]), [35, 35, 35, 40]);
    }

    fn a_run_longer_than_the_period_skips_to_the_next_tick() {
        assert_eq!(starts(|every| every, 12, [10, 7, 1]), [10, 30]);
    }

    fn a_fixed_delay_counts_from_the_end_of_a_run() {
        assert_eq!(starts(Every::fixed_delay, 3, [10, 9, 1]), [10, 23]);
    }

    fn the_first_run_can_be_moved() {
        assert_eq!(starts(|every| every.first_after(Duration::ZERO), 0, [10]), [0, 10]);
        assert_eq!(starts(|every| every.first_after(3 * MS), 0, [3, 10]), [3, 13]);
    }

    fn runs_never_overlap() {
        let clock = ManualClock::new();
        let timers = ScheduledPool::builder().workers(4).clock(clock.clone()).build().unwrap();
        let (gate, (started, has_started)) = (Gate::shut(), mpsc::channel());
        let wait = gate.waiter();
        timers.every(MS).catch_up().start(move || (started.send(()), wait()).1).unwrap();
        clock.advance(5 * MS);
        has_started.recv().unwrap();
        assert_eq!((timers.stats().running, timers.stats().queued), (1, 0));
        drop(gate);
        timers.wait_idle();
        assert_eq!(has_started.try_iter().count(), 4);
    }

    fn a_panic_is_reported_and_the_series_goes_on_unless_told_to_stop() {
        for (options, runs) in [((|every| every) as fn(Every) -> Every, 3), (Every::stop_on_panic, 1)] {
            let log = Log::default();
            let noted = log.clone();
            let (clock, timers) = manual(ScheduledPool::builder().on_panic(move |_| noted.note(())));
            let beat = options(timers.every(MS)).start(|| fail("a beat")).unwrap();
            tick(&clock, &timers, 3);
            assert_eq!((log.take().len(), beat.is_stopped()), (runs, runs == 1));
        }
    }

    fn a_series_can_stop_itself() {
        let (clock, timers) = manual(ScheduledPool::builder());
        let mut left = 3;
        let countdown = move || {
            left -= 1;
            if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let series = timers.every(MS).start_until(countdown).unwrap();
        tick(&clock, &timers, 5);
        assert_eq!((ends(timers.stats()), series.cancel()), ([3, 0, 0, 0], false));
    }

    fn a_cancel_frees_the_closure_at_once_and_a_dropped_handle_does_not() {
        let ((clock, timers), log) = (manual(ScheduledPool::builder()), Log::default());
        let start = |name| {
            let held = OnDrop::new(log.noting(name));
            timers.every(MS).start(move || _ = &held).unwrap()
        };
        assert!(start("cancelled").cancel());
        drop(start("guarded").cancel_on_drop());
        drop(start("detached"));
        tick(&clock, &timers, 2);
        assert_eq!(log.take(), ["cancelled", "guarded"]);
        assert!(timers.shutdown_now().is_empty());
        assert_eq!((log.take(), ends(timers.stats())), (vec!["detached"], [2, 0, 3, 0]));
    }

    fn a_run_sees_its_cancel_and_is_the_last() {
        let (clock, timers) = manual(ScheduledPool::builder());
        let (gate, (report, reports)) = (Gate::shut(), mpsc::channel());
        let wait = gate.waiter();
        let run = move || {
            report.send(current::is_cancelled()).unwrap();
            wait();
            report.send(current::is_cancelled()).unwrap();
        };
        let beat = timers.every(MS).catch_up().start(run).unwrap();
        clock.advance(HOUR);
        assert!(!reports.recv().unwrap() && beat.cancel());
        drop(gate);
        assert_eq!(reports.iter().collect::<Vec<_>>(), [true]);
    }

    fn only_the_first_run_counts_against_the_bound() {
        let (clock, timers) = manual(ScheduledPool::builder().bounded(1, Duration::ZERO));
        let filler = timers.after(HOUR);
        timers.every(MS).start(move || _ = filler.execute(|| ())).unwrap();
        tick(&clock, &timers, 3);
        assert_eq!(timers.stats().completed, 3);

        let log = Log::default();
        let noted = log.clone();
        let second = timers.every(MS).start(move || noted.note("once"));
        let Err(PeriodicError::Refused(refused)) = second else { panic!("it was not refused") };
        assert_eq!(refused.reason(), Reason::Full);
        refused.into_inner().run();
        tick(&clock, &timers, 2);
        assert_eq!(log.take(), ["once"]);
    }

    fn a_period_of_zero_is_an_error_and_one_too_long_is_never() {
        let (clock, timers) = manual(ScheduledPool::builder());
        assert!(matches!(timers.every(Duration::ZERO).start(|| ()), Err(PeriodicError::ZeroPeriod)));
        timers.every(Duration::MAX).start(|| ()).unwrap();
        timers.every(Duration::MAX).first_after(MS).start(|| ()).unwrap();
        clock.advance(Duration::MAX);
        timers.wait_empty();
        timers.shutdown();
        assert_eq!(ends(timers.stats()), [1, 0, 2, 0]);
        assert!(matches!(timers.every(MS).start(|| ()), Err(PeriodicError::Refused(_))));
    }

    fn a_clock_that_panics_in_a_start_leaves_no_series_behind() {
        for reads in 0..4 {
            let timers = ScheduledPool::builder().clock(Flaky).build().unwrap();
            let (every, log) = (timers.every(HOUR), Log::default());
            let held = OnDrop::new(log.noting("dropped"));
            let start = std::thread::spawn(move || {
                GOOD_READS.set(Some(reads));
                let started = every.start(move || _ = &held);
                GOOD_READS.set(None);
                started.unwrap().cancel();
            });
            drop(start.join());
            timers.wait_empty();
            assert_eq!((log.take(), timers.stats().queued), (vec!["dropped"], 0), "read {reads}");
        }
    }

    fn a_clock_that_panics_between_two_runs_stops_the_series() {
        let timers = ScheduledPool::builder().clock(Flaky).build().unwrap();
        let series = timers.every(MS).start(|| GOOD_READS.set(Some(0))).unwrap();
        until(|| timers.stats().completed == 1);
        timers.after(HOUR).execute(|| ()).unwrap();
        assert_eq!((series.is_stopped(), timers.wait_empty_timeout(20 * MS)), (true, false));
    }
}
