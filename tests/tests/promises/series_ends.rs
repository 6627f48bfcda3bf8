//! Joining a series, and a series that chooses its delays.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

#[cfg(unix)]
use shiftwork_adaptor::SchedulingAdaptor;
use shiftwork_pool::prelude::*;
use shiftwork_pool::{
    Every, JoinError, JoinTimeoutError, ManualClock, Periodic, Reason, ScheduledPool,
};
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{Background, HOUR, Latch, Log, OnDrop, tests};

use crate::fail;
use crate::timers::manual;

/// The hours at which a series starts its runs, if each takes one and then chooses from `delays`.
fn hours_of_runs(settings: fn(Every) -> Every, delays: [u32; 3]) -> Vec<u64> {
    let ((clock, timers), log) = (manual(ScheduledPool::builder()), Log::default());
    let (time, starts, mut delays) = (clock.clone(), log.clone(), delays.into_iter());
    let series = settings(timers.every(HOUR)).start_dynamic(move || {
        starts.note(time.elapsed().as_secs() / 3600);
        time.advance(HOUR);
        delays.next().map(|hours| hours * HOUR)
    });
    clock.advance_stepwise(100 * HOUR, &[&timers]);
    assert_eq!(series.unwrap().join(), Ok(()));
    log.take()
}

tests! {
    fn a_join_says_what_ended_the_series() {
        let (clock, timers) = manual(ScheduledPool::builder());
        let done = timers.every(HOUR).start_until(|| ControlFlow::Break(())).unwrap();
        let failed = timers.every(HOUR).stop_on_panic().start(|| fail("no disk")).unwrap();
        let [cancelled, endless] = [(); 2].map(|()| timers.every(HOUR).start(|| ()).unwrap());
        assert_eq!(done.join_timeout(Duration::from_millis(1)), Err(JoinTimeoutError));
        clock.advance(HOUR);
        assert_eq!((done.join(), done.join_timeout(Duration::ZERO)), (Ok(()), Ok(Ok(()))));
        assert!(matches!(failed.join(), Err(JoinError::Panicked(p)) if p.message() == Some("no disk")));
        cancelled.cancel();
        timers.shutdown();
        assert_eq!(cancelled.join(), Err(JoinError::Cancelled));
        assert_eq!(endless.join(), Err(JoinError::Discarded(Reason::Shutdown)));
    }

    fn every_joiner_waits_for_the_last_run_and_for_the_closures_destructor() {
        let (_clock, timers) = manual(ScheduledPool::builder());
        let (run, destructor) = (Latch::default(), Latch::default());
        let (block, guard) = (run.blocker(), OnDrop::new(destructor.blocker()));
        let series = timers.every(HOUR).first_after(Duration::ZERO).start(move || {
            let _owned = &guard;
            block();
        });
        let series = Arc::new(series.unwrap());
        run.wait_until_reached();
        let joiners = [(); 2].map(|()| Arc::clone(&series));
        let joiners = joiners.map(|series| Background::until_blocked(move || series.join()));
        series.cancel();
        for latch in [run, destructor] {
            latch.wait_until_reached();
            assert_eq!(series.join_timeout(Duration::ZERO), Err(JoinTimeoutError));
        }
        for joiner in joiners {
            assert_eq!(joiner.result("the join returns"), Err(JoinError::Cancelled));
        }
    }

    fn a_join_from_the_series_own_run_or_destructor_reports_a_deadlock() {
        let clock = ManualClock::new();
        let timers = ScheduledPool::builder().workers(2).clock(clock.clone()).build().unwrap();
        let (own, (tell, told)) = (Arc::new(OnceLock::<Periodic>::new()), mpsc::channel());
        let series = Arc::clone(&own);
        let join = move || tell.send(series.wait().join()).unwrap();
        let (guard, series) = (OnDrop::new(join.clone()), Arc::clone(&own));
        let run = move || {
            let _owned = &guard;
            join();
            series.wait().cancel();
            join();
        };
        own.set(timers.every(HOUR).start(run).unwrap()).unwrap();
        clock.advance(HOUR);
        assert!(told.iter().eq(vec![Err(JoinError::Deadlock); 3]));
    }

    fn the_only_worker_can_join_a_series_only_once_it_is_stopped() {
        let (_clock, timers) = manual(ScheduledPool::builder());
        let series = timers.every(HOUR).start(|| ()).unwrap();
        let joins = timers.spawn(move || (series.join(), series.cancel(), series.join())).unwrap();
        assert_eq!(joins.join(), Ok((Err(JoinError::Deadlock), true, Err(JoinError::Cancelled))));
    }

    #[cfg(unix)]
    fn a_fiber_can_join_a_series_whose_run_is_suspended_on_the_same_thread() {
        let fibers = fiber_thread();
        let timers = SchedulingAdaptor::new(fibers.handle()).unwrap();
        let (resume, resumed) = shiftwork_pool::Task::with_handle(|| ());
        let (mut resumed, (tell, started)) = (Some(resumed), mpsc::channel());
        let series = timers.every(HOUR).first_after(Duration::ZERO).start_until(move || {
            tell.send(()).unwrap();
            resumed.take().unwrap().join().unwrap();
            ControlFlow::Break(())
        });
        started.recv().unwrap();
        let join = move || {
            resume.run();
            series.unwrap().join()
        };
        assert_eq!(fibers.spawn(join).unwrap().join(), Ok(Ok(())));
    }

    fn a_chosen_delay_counts_from_the_end_of_the_run_or_from_its_due_time() {
        assert_eq!(hours_of_runs(|every| every, [5, 0, 2]), [1, 7, 8, 11]);
        assert_eq!(hours_of_runs(Every::catch_up, [5, 0, 3]), [1, 6, 7, 9]);
    }

    fn a_run_that_panics_in_place_of_choosing_is_followed_after_the_period() {
        let ((clock, timers), log) = (manual(ScheduledPool::builder()), Log::default());
        let (time, starts) = (clock.clone(), log.clone());
        let series = timers.every(HOUR).start_dynamic(move || {
            starts.note(time.elapsed());
            if time.elapsed() == 6 * HOUR {
                fail("no disk");
            }
            Some(5 * HOUR)
        });
        clock.advance_stepwise(12 * HOUR, &[&timers]);
        assert_eq!(log.take(), [1, 6, 7, 12].map(|n| n * HOUR));
        assert!(series.unwrap().cancel());
    }
}
