//! Timers, idleness and the watchdog.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use shiftwork_fiber::{self as fiber, Builder, EventLoop, Fiber, RunError, WaitError};

use crate::support::{Events, MOMENT, PATIENCE, in_loop, in_loop_with};
#[cfg(target_os = "linux")]
use crate::support::{alone, status};

const SLICE: Duration = Duration::from_millis(8);

#[test]
fn a_short_sleep_is_never_early() {
    in_loop(|| {
        for micros in (0..200).chain([999, 1000, 1001]) {
            let (start, length) = (Instant::now(), Duration::from_micros(micros));
            fiber::sleep(length).unwrap();
            assert!(start.elapsed() >= length);
        }
    });
}

/// A loop that spun through its sleeps would never give up the processor of its own accord. A
/// sleep may be over before the loop gets to it, so the test asks for one in ten.
#[cfg(target_os = "linux")]
#[test]
fn a_loop_of_short_sleeps_does_not_spin() {
    in_loop(|| {
        let sleeps = || status("/proc/thread-self/status", "voluntary_ctxt_switches");
        let before = sleeps();
        (0..1000).try_for_each(|_| fiber::sleep(Duration::from_micros(50))).unwrap();
        assert!(sleeps() - before >= 100, "the thread slept {} times", sleeps() - before);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_loop_wakes_neither_its_thread_nor_the_watchdog() {
    let wakes = || -> usize {
        let threads = std::fs::read_dir("/proc/self/task").unwrap();
        let paths = threads.map(|thread| thread.unwrap().path().join("status"));
        paths.map(|path| status(path.to_str().unwrap(), "voluntary_ctxt_switches")).sum()
    };
    // A watchdog that stayed up would tick 1,600 times.
    let settings = EventLoop::new().slice(Duration::from_millis(1)).on_stall(|_| ());
    alone(move || {
        in_loop_with(settings, move || {
            let fewest = (0..3).map(|_| {
                let before = wakes();
                fiber::sleep(Duration::from_millis(200)).unwrap();
                wakes() - before
            });
            let fewest = fewest.min().unwrap();
            assert!(fewest < 100, "{fewest} wakes");
        });
    });
}

#[test]
fn sleepers_wake_in_order_of_their_deadlines_while_another_fiber_yields() {
    in_loop(|| {
        let events = Events::default();
        let never = fiber::spawn_now(|| fiber::sleep(Duration::MAX)).unwrap();
        let distant = fiber::spawn_now(|| fiber::sleep(Duration::from_secs(1 << 40))).unwrap();
        let sleepers = [1, 2, 3].map(|n| {
            let events = events.clone();
            fiber::spawn_now(move || fiber::sleep(MOMENT * n).map(|()| events.note(n))).unwrap()
        });
        while !sleepers[2].is_finished() {
            fiber::yield_now().unwrap();
        }
        assert_eq!(events.take(), ["1", "2", "3"]);
        fiber::sleep(MOMENT).unwrap();
        assert!(!never.is_finished() && !distant.is_finished());
    });
}

#[test]
fn the_timeout_of_a_wait_that_succeeded_does_not_end_a_later_one() {
    in_loop(|| {
        let child = fiber::spawn(|| (fiber::park_timeout(MOMENT), fiber::park())).unwrap();
        let handle = child.fiber();
        fiber::spawn(move || handle.wake()).unwrap();
        fiber::yield_now().unwrap();
        fiber::sleep(MOMENT * 2).unwrap();
        child.cancel();
        assert_eq!(child.join().unwrap().1, Err(WaitError::Cancelled));
    });
}

#[test]
fn the_watchdog_names_a_stalled_fiber_once_for_each_stall() {
    let (report, reports) = mpsc::channel();
    let settings = EventLoop::new().slice(SLICE).on_stall(move |stall| {
        if stall.name() == Some("hog") {
            report.send(stall.clone()).unwrap();
            panic!("a hook's panic does not end the watchdog");
        }
    });
    in_loop_with(settings, || {
        let hog = move || {
            for _ in 0..2 {
                let stall = reports.recv_timeout(PATIENCE).expect("no report");
                assert_eq!(stall.id(), Fiber::current().unwrap().id());
                assert!(stall.duration() >= SLICE);
                assert!(stall.to_string().starts_with("fiber 2 (hog) has not yielded for"));
                assert!(reports.recv_timeout(SLICE * 4).is_err(), "a second report");
                // Long enough for the watchdog to fall asleep.
                fiber::sleep(SLICE).unwrap();
            }
        };
        Builder::new().name("hog").spawn(hog).unwrap().join().unwrap();
    });
}

#[test]
fn yield_if_due_yields_only_after_a_whole_slice() {
    in_loop_with(EventLoop::new().slice(SLICE).on_stall(|_| ()), || {
        let start = Instant::now();
        fiber::yield_now().unwrap();
        let other = fiber::spawn(|| ()).unwrap();
        while !fiber::yield_if_due().unwrap() {
            assert!(!other.is_finished());
        }
        assert!(other.is_finished() && start.elapsed() >= SLICE);
    });
}

#[test]
fn a_timer_fires_at_the_first_yield_that_was_due() {
    in_loop_with(EventLoop::new().slice(SLICE).on_stall(|_| ()), || {
        // Quick rounds grow as long as they can.
        (0..1000).try_for_each(|_| fiber::yield_now()).unwrap();
        let sleeper = fiber::spawn_now(|| fiber::sleep(MOMENT)).unwrap();
        while !fiber::yield_if_due().unwrap() {}
        fiber::yield_now().unwrap();
        assert!(sleeper.is_finished());
    });
}

#[test]
fn a_slice_may_be_endless_but_not_zero() {
    // SAFETY: no test uses a scoped thread-local.
    let run = |slice| unsafe { EventLoop::new().slice(slice).run(fiber::yield_if_due) };
    assert_eq!(run(Duration::MAX).unwrap(), Ok(false));
    let error = run(Duration::ZERO).unwrap_err();
    assert!(matches!(error, RunError::SliceTooShort) && error.to_string().contains("`slice`"));
}
