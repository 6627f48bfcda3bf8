//! Giving a queued task another priority, and a pending timer another time.

use std::cmp::Reverse;
use std::time::Duration;

use shiftwork_adaptor::{InlineExecutor, SchedulingAdaptor};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinError, ManualClock, PriorityPool, ScheduledPool, TimerHandle};
use shiftwork_scheduler::PriorityQueue;
use shiftwork_tests::{Gate, HOUR, Log, tests, yield_now};

use crate::ends;
use crate::timers::manual;

fn one_worker() -> PriorityPool {
    PriorityPool::builder().workers(1).build().unwrap()
}

fn assert_timers_move(clock: &ManualClock, timers: &TimerHandle) {
    let log = Log::default();
    let [late, early] =
        ["late", "early"].map(|name| timers.after(2 * HOUR).spawn(log.noting(name)).unwrap());
    assert!(timers.reschedule(&late, 3 * HOUR) && timers.reschedule(&early, clock.now() + HOUR));
    for fired in [&["early"][..], &[], &["late"]] {
        clock.advance(HOUR);
        timers.wait_idle();
        assert_eq!(log.take(), fired);
    }
    assert!(!timers.reschedule(&late, HOUR));
    let cancelled = timers.after(HOUR).spawn(|| ()).unwrap();
    assert!(timers.reschedule(&cancelled, 2 * HOUR) && cancelled.cancel());
    assert!(!timers.reschedule(&cancelled, HOUR));
    timers.wait_empty();
    assert_eq!(ends(timers.stats()), [2, 0, 1, 0]);
}

tests! {
    fn a_task_runs_at_its_new_priority_and_keeps_its_place_among_equals() {
        let (jobs, log) = (one_worker(), Log::default());
        let gate = Gate::holding(&jobs, 1);
        let [a, _b, c, _d] = [("a", 1), ("b", 5), ("c", 9), ("d", 3)]
            .map(|(name, priority)| jobs.priority(priority).spawn(log.noting(name)).unwrap());
        assert!(jobs.set_priority(&a, 5) && jobs.set_priority(&c, 0));
        drop(gate);
        jobs.wait_idle();
        assert_eq!(log.take(), ["a", "b", "d", "c"]);
    }

    fn a_new_priority_leaves_the_bound_the_stats_a_cancel_and_a_join_right() {
        let jobs = PriorityPool::builder().workers(1).bounded(2, Duration::ZERO).build().unwrap();
        let gate = Gate::holding(&jobs, 1);
        let [kept, cancelled] = [1, 2].map(|n| jobs.spawn(move || n).unwrap());
        assert!(jobs.set_priority(&kept, 9) && jobs.set_priority(&cancelled, 8));
        assert!(jobs.stats().queued == 2 && jobs.execute(|| ()).is_err());
        assert!(cancelled.cancel() && !jobs.set_priority(&cancelled, 7));
        jobs.execute(|| ()).unwrap();
        drop(gate);
        assert_eq!((kept.join(), cancelled.join()), (Ok(1), Err(JoinError::Cancelled)));
        jobs.wait_idle();
        assert_eq!(ends(jobs.stats()), [3, 0, 1, 0]);
    }

    fn a_task_of_another_executor_is_not_moved() {
        let [ours, theirs] = [one_worker(), one_worker()];
        let _gates = [&ours, &theirs].map(|jobs| Gate::holding(jobs, 1));
        let [_, task] = [&ours, &theirs].map(|jobs| jobs.spawn(|| ()).unwrap());
        assert!(!ours.set_priority(&task, 9) && theirs.set_priority(&task, 9));

        let [ours, theirs] = [(); 2].map(|()| manual(ScheduledPool::builder()).1);
        let [_, timer] = [&ours, &theirs].map(|timers| timers.after(HOUR).spawn(|| ()).unwrap());
        assert!(!ours.reschedule(&timer, HOUR) && !ours.reschedule(&task, HOUR));
        assert!(theirs.reschedule(&timer, HOUR));
    }

    fn a_new_priority_moves_only_the_first_poll_of_a_future() {
        let (jobs, log) = (one_worker(), Log::default());
        let gate = Gate::holding(&jobs, 1);
        jobs.priority(5).execute(log.noting("other")).unwrap();
        let (first, second) = (log.noting("first poll"), log.noting("second poll"));
        let future = jobs.spawn_future(async move {
            first();
            yield_now().await;
            second();
        });
        assert!(jobs.set_priority(&future.unwrap(), 9));
        drop(gate);
        jobs.wait_empty();
        assert_eq!(log.take(), ["first poll", "other", "second poll"]);
    }

    fn a_long_priority_queue_stays_in_order_as_keys_change() {
        for keys in [3, 1000] {
            let (queue, mut random) = (PriorityQueue::unbounded(), fastrand::Rng::with_seed(keys));
            let mut model = std::collections::BTreeMap::new();
            for item in 0..1500 {
                queue.push(*model.entry(item).or_insert(random.u64(..keys)), item).unwrap();
            }
            while !model.is_empty() {
                for _ in 0..4 {
                    let (item, key) = (random.u32(..1500), random.u64(..keys));
                    let is_queued = model.get_mut(&item).map(|old| *old = key).is_some();
                    assert_eq!(queue.set_key(|&other| other == item, key), is_queued);
                }
                let (&item, &key) = model.iter().min_by_key(|(_, key)| Reverse(**key)).unwrap();
                model.remove(&item);
                assert_eq!((queue.try_pop_with_key(), queue.len()), (Ok((key, item)), model.len()));
            }
        }
    }

    fn a_timer_fires_at_its_new_time_only() {
        let (clock, pool) = manual(ScheduledPool::builder());
        assert_timers_move(&clock, &pool);
        let adaptor = SchedulingAdaptor::builder().clock(clock.clone()).build(InlineExecutor);
        assert_timers_move(&clock, &adaptor.unwrap());
    }

    fn a_sleeping_worker_wakes_for_a_future_whose_timer_is_brought_forward() {
        let timers = ScheduledPool::builder().workers(1).build().unwrap();
        let future = timers.after(HOUR).spawn_future(std::future::pending::<()>()).unwrap();
        let ready = timers.after(HOUR).spawn_future(async { 42 }).unwrap();
        timers.wait_idle();
        assert!(timers.reschedule(&future, Duration::ZERO));
        assert!(timers.reschedule(&ready, Duration::ZERO));
        assert_eq!(ready.join(), Ok(42));
        assert!(!timers.reschedule(&future, HOUR));
        future.cancel();
    }

    fn the_waiting_time_of_a_moved_timer_counts_from_its_new_time() {
        let (clock, timers) = manual(ScheduledPool::builder().time_every_task(true));
        let gate = Gate::holding(&timers, 1);
        let moved = [(); 9].map(|()| timers.spawn(|| ()).unwrap());
        assert!(moved.iter().all(|timer| timers.reschedule(timer, HOUR)));
        clock.advance(HOUR);
        drop(gate);
        timers.wait_idle();
        // In real time they ran before they were due.
        assert_eq!(timers.stats().waiting_time.p50, Duration::ZERO);
    }

    fn a_timer_cannot_be_moved_to_a_time_that_would_hold_up_a_shutdown() {
        for (waits, too_late) in [(false, HOUR), (true, Duration::MAX)] {
            let (_clock, timers) = manual(ScheduledPool::builder().wait_for_timers(waits));
            let gate = Gate::holding(&timers, 1);
            let due = timers.spawn(|| 42).unwrap();
            timers.close();
            let is_moved = timers.reschedule(&due, too_late);
            assert!(timers.reschedule(&due, Duration::ZERO) && !is_moved);
            drop(gate);
            assert_eq!(due.join(), Ok(42));
        }
    }
}
