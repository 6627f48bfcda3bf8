//! The pool and the adaptor with controlled delay.

use futures::channel::oneshot;
use shiftwork_adaptor::{ControlledDelayAdaptor, InlineExecutor};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{BuildError, ControlledDelayHandle, ControlledDelayPool, ManualClock, Reason};
use shiftwork_tests::{Background, Gate, HOUR, Log, tests, thread_pool};

use crate::timers::MS;
use crate::{discarded, ends};

tests! {
    fn under_overload_the_newest_task_runs_first_and_a_stale_one_is_told() {
        let clock = ManualClock::new();
        let pool = ControlledDelayPool::builder(MS, 10 * MS).clock(clock.clone());
        let adaptor = ControlledDelayAdaptor::builder(MS, 10 * MS).clock(clock.clone());
        let pool = pool.workers(1).build().unwrap();
        let adaptor = adaptor.max_in_flight(1).build(thread_pool(2)).unwrap();
        for jobs in [&*pool, &*adaptor] as [&ControlledDelayHandle; 2] {
            let (gate, log) = (Gate::holding(jobs, 1), Log::default());
            let stale = jobs.spawn(log.noting("stale")).unwrap();
            clock.advance(11 * MS);
            ["older", "newer"].into_iter().for_each(|name| jobs.execute(log.noting(name)).unwrap());
            assert_eq!(discarded(stale), Reason::TooLate);
            drop(gate);
            jobs.wait_idle();
            assert_eq!((log.take(), ends(jobs.stats())), (vec!["newer", "older"], [3, 0, 0, 1]));
        }
    }

    fn a_future_that_has_started_is_not_dropped_however_long_its_wake_waits() {
        let clock = ManualClock::new();
        let pool = ControlledDelayPool::builder(MS, MS).clock(clock.clone()).workers(1).build().unwrap();
        let (send, receive) = oneshot::channel();
        let future = pool.spawn_future(receive).unwrap();
        let gate = Gate::holding(&pool, 1);
        send.send(7).unwrap();
        clock.advance(HOUR);
        drop(gate);
        assert_eq!(future.join(), Ok(Ok(7)));
    }

    fn a_suspended_future_keeps_its_place_in_flight() {
        let builder = ControlledDelayAdaptor::builder(HOUR, HOUR).max_in_flight(1);
        let (adaptor, log) = (builder.build(thread_pool(2)).unwrap(), Log::default());
        let ((send, receive), end) = (oneshot::channel(), log.noting("future"));
        drop(adaptor.spawn_future(async { receive.await.map(|()| end()) }).unwrap());
        adaptor.wait_idle();
        let task = adaptor.spawn(log.noting("task")).unwrap();
        assert!(!adaptor.wait_empty_timeout(5 * MS));
        send.send(()).unwrap();
        task.join().unwrap();
        assert_eq!(log.take(), ["future", "task"]);
    }

    fn stale_tasks_make_room_before_a_new_one_is_refused() {
        let clock = ManualClock::new();
        let pool = ControlledDelayPool::builder(MS, 10 * MS).clock(clock.clone()).workers(1);
        let pool = pool.bounded(1, HOUR).build().unwrap();
        let _gate = Gate::holding(&pool, 1);
        let (stale, jobs) = (pool.spawn(|| ()).unwrap(), pool.handle());
        assert_eq!(pool.try_execute(|| ()).unwrap_err().reason(), Reason::Full);
        let submit = Background::until_blocked(move || jobs.execute(|| ()).is_ok());
        clock.advance(11 * MS);
        assert!(submit.result("the stale task makes room"));
        assert_eq!(discarded(stale), Reason::TooLate);
    }

    fn a_limit_of_zero_fails_the_build() {
        let built = ControlledDelayAdaptor::builder(MS, MS).max_in_flight(0).build(InlineExecutor);
        assert!(matches!(built, Err(BuildError::ZeroInFlight)));
    }
}
