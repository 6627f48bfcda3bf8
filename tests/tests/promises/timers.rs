//! One-shot timers.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{ManualClock, Reason, ScheduledPool, ScheduledPoolBuilder};
use shiftwork_tests::{Gate, HOUR, Log, tests};

use crate::{discarded, ends};

pub(crate) const MS: Duration = Duration::from_millis(1);

/// A pool of one worker on a manual clock.
pub(crate) fn manual(builder: ScheduledPoolBuilder) -> (ManualClock, ScheduledPool) {
    let clock = ManualClock::new();
    (clock.clone(), builder.workers(1).clock(clock).build().unwrap())
}

tests! {
    fn timers_fire_in_order_and_not_a_nanosecond_early() {
        let ((clock, timers), log) = (manual(ScheduledPool::builder()), Log::default());
        let (start, nanosecond) = (timers.now(), Duration::from_nanos(1));
        timers.after(2 * MS).execute(log.noting("c")).unwrap();
        timers.at(start + MS).execute(log.noting("a")).unwrap();
        timers.after(MS).execute(log.noting("b")).unwrap();
        timers.at(start - MS).execute(log.noting("past")).unwrap();
        for (step, fired) in [(MS - nanosecond, &["past"][..]), (nanosecond, &["a", "b"]), (HOUR, &["c"])] {
            clock.advance(step);
            timers.wait_idle();
            assert_eq!(log.take(), fired);
        }
    }

    fn nothing_fires_early_on_the_real_clock() {
        let timers = ScheduledPool::builder().workers(2).build().unwrap();
        timers.after(HOUR).execute(|| ()).unwrap();
        let times = (0..200).map(|n| Instant::now() + n * MS / 20);
        let early = times.map(|due| timers.at(due).spawn(move || Instant::now() < due).unwrap());
        assert!(early.collect::<Vec<_>>().into_iter().all(|early| early.join() == Ok(false)));
    }

    fn a_views_delay_counts_from_each_submit() {
        let (clock, timers) = manual(ScheduledPool::builder());
        let later = timers.after(HOUR);
        clock.advance(HOUR);
        let timer = later.spawn(|| ()).unwrap();
        timers.wait_idle();
        assert!(!timer.is_finished());
        clock.advance(HOUR);
        assert_eq!(timer.join(), Ok(()));
    }

    fn a_slow_timer_does_not_hold_up_the_next() {
        let timers = ScheduledPool::builder().workers(2).build().unwrap();
        let gate = Gate::shut();
        timers.after(MS).execute(gate.waiter()).unwrap();
        assert_eq!(timers.after(3 * MS).spawn(|| ()).unwrap().join(), Ok(()));
    }

    fn wait_empty_waits_for_one_shots_until_they_fire_or_are_cancelled() {
        let (clock, timers) = manual(ScheduledPool::builder());
        timers.every(HOUR).start(|| ()).unwrap();
        timers.wait_empty();
        timers.after(MS).execute(|| ()).unwrap();
        let doomed = timers.after(HOUR).spawn(|| ()).unwrap();
        clock.advance(MS);
        timers.wait_idle();
        assert!(!timers.wait_empty_timeout(MS));
        thread::scope(|s| {
            s.spawn(|| timers.wait_empty());
            assert!(!timers.wait_empty_timeout(MS));
            doomed.cancel();
        });
    }

    fn dropping_the_pool_discards_timers_that_are_not_due_and_runs_those_that_are() {
        let (clock, timers) = manual(ScheduledPool::builder());
        let (gate, handle) = (Gate::holding(&timers, 1), timers.handle());
        let [far, never] = [HOUR, Duration::MAX].map(|delay| timers.after(delay).spawn(|| ()).unwrap());
        let child = handle.after(HOUR);
        let due = timers.after(MS).spawn(move || child.spawn(|| ()).unwrap()).unwrap();
        clock.advance(MS);
        thread::scope(|s| {
            s.spawn(|| drop(timers));
            assert_eq!([far, never].map(discarded), [Reason::Shutdown; 2]);
            drop(gate);
        });
        assert_eq!(discarded(due.join().unwrap()), Reason::Shutdown);
        assert_eq!(ends(handle.stats()), [2, 0, 0, 3]);
    }

    fn a_shutdown_waits_for_timers_if_it_was_asked_to() {
        let (clock, timers) = manual(ScheduledPool::builder().wait_for_timers(true));
        let [soon, doomed, never] =
            [MS, HOUR, Duration::MAX].map(|delay| timers.after(delay).spawn(|| ()).unwrap());
        timers.every(MS).start(|| ()).unwrap();
        thread::scope(|s| {
            s.spawn(|| timers.shutdown());
            assert_eq!(discarded(never), Reason::Shutdown);
            clock.advance(MS);
            assert_eq!(soon.join(), Ok(()));
            timers.wait_idle();
            assert!(doomed.cancel());
        });
        assert_eq!(ends(timers.stats()), [1, 0, 2, 1]);
    }

    fn a_timer_cancelled_during_its_own_submit_leaves_nothing_behind() {
        let timers = ScheduledPool::builder().workers(1).build().unwrap();
        let (send, handles) = mpsc::sync_channel::<shiftwork_pool::JoinHandle<()>>(0);
        let canceller = thread::spawn(move || handles.iter().all(|handle| handle.cancel()));
        for _ in 0..2000 {
            let (task, handle) = shiftwork_pool::Task::with_handle(|| ());
            send.send(handle).unwrap();
            timers.after(HOUR).submit(task, shiftwork_pool::Wait::NONE).unwrap();
        }
        drop(send);
        assert!(canceller.join().unwrap());
        timers.wait_empty();
        assert_eq!(ends(timers.stats()), [0, 0, 2000, 0]);
    }
}
