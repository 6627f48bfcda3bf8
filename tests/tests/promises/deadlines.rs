//! The deadline pool, and the deadline adaptor over a plain one.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;

use shiftwork_adaptor::{DeadlineAdaptor, from_fn};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{
    BuildError, DeadlineHandle, DeadlinePool, Importance, Late, ManualClock, Reason, Task,
    ThreadPool, Wait,
};
use shiftwork_tests::{Gate, HOUR, Log, tests, until};

use crate::timers::MS;
use crate::{discarded, ends};

/// Runs `test` on a pool and on an adaptor, each with one job at a time and a manual clock.
macro_rules! on_both {
    ($late:expr $(, $option:ident($($argument:expr),*))*; $test:expr) => {{
        let test: fn(&DeadlineHandle, ManualClock) = $test;
        let clock = ManualClock::new();
        let pool = DeadlinePool::builder($late).clock(clock.clone())$(.$option($($argument),*))*;
        test(&pool.workers(1).build().unwrap(), clock.clone());
        let adaptor = DeadlineAdaptor::builder($late).clock(clock.clone())$(.$option($($argument),*))*;
        let host = ThreadPool::builder().workers(2).build().unwrap();
        test(&adaptor.max_in_flight(1).build(host).unwrap(), clock);
    }};
}

tests! {
    fn the_earliest_deadline_goes_first_whatever_its_importance() {
        on_both!(Late::Run, default_deadline(5 * MS); |jobs, clock| {
            let (gate, log) = (Gate::holding(jobs, 1), Log::default());
            jobs.within(9 * MS).importance(Importance::High).execute(log.noting(4)).unwrap();
            jobs.execute(log.noting(3)).unwrap();
            jobs.importance(Importance::Low).by(jobs.now() + MS).execute(log.noting(1)).unwrap();
            jobs.within(MS).execute(log.noting(2)).unwrap();
            assert_eq!(jobs.deadline_stats().depth(Importance::Medium), 2);
            clock.advance(5 * MS);
            drop(gate);
            jobs.wait_idle();
            assert_eq!(log.take(), [1, 2, 3, 4]);
            assert_eq!((jobs.deadline_stats().on_time, jobs.deadline_stats().late), (3, 2));
        });
    }

    fn triage_tells_the_least_important_job_at_once_while_every_worker_is_busy() {
        on_both!(Late::Triage; |jobs, _| {
            let gate = Gate::holding(jobs, 1);
            let of = |importance| jobs.within(25 * MS).cost(10 * MS).importance(importance);
            let [low, medium, high] =
                [Importance::Low, Importance::Medium, Importance::High].map(|i| of(i).spawn(|| ()).unwrap());
            assert_eq!(discarded(low), Reason::TooLate);
            assert_eq!(of(Importance::Low).spawn(|| ()).unwrap_err().reason(), Reason::Shed);
            drop(gate);
            assert_eq!([medium.join(), high.join()], [Ok(()), Ok(())]);
            jobs.wait_idle();
            assert_eq!(ends(jobs.stats()), [3, 0, 0, 1]);
        });
    }

    fn a_job_that_is_accepted_and_dropped_by_its_own_submit_is_told_and_counted() {
        on_both!(Late::Triage; |jobs, _| {
            let gate = Gate::holding(jobs, 1);
            let within = jobs.within(25 * MS);
            let urgent = within.clone().cost(20 * MS).importance(Importance::High).spawn(|| ()).unwrap();
            let (task, large) = Task::with_handle(|| ());
            within.cost(10 * MS).submit(task, Wait::ADMITTED).unwrap();
            assert_eq!(discarded(large), Reason::TooLate);
            drop(gate);
            assert_eq!(urgent.join(), Ok(()));
            jobs.wait_idle();
            assert_eq!(ends(jobs.stats()), [2, 0, 0, 1]);
        });
    }

    fn run_times_are_learned_for_each_class() {
        on_both!(Late::Triage; |jobs, clock| {
            for (class, run) in [(1, MS), (2, 100 * MS)].repeat(3) {
                let clock = clock.clone();
                jobs.class(class).spawn(move || clock.advance(run)).unwrap().join().unwrap();
                jobs.wait_idle();
            }
            let _gate = Gate::holding(jobs, 1);
            let accepts = |class| jobs.within(50 * MS).class(class).execute(|| ()).is_ok();
            assert_eq!([1, 2, 1].map(accepts), [true, false, true]);
        });
    }

    fn triage_plans_for_as_many_workers_as_the_pool_has_now() {
        let builder = DeadlinePool::builder(Late::Triage).clock(ManualClock::new());
        let pool = builder.workers(4).build().unwrap();
        for workers in [4, 1, 3] {
            pool.set_workers(workers).unwrap();
            until(|| pool.stats().live_workers == workers);
            let gate = Gate::holding(&pool, workers);
            let job = pool.within(20 * MS).cost(10 * MS);
            assert_eq!((0..20).filter(|_| job.execute(|| ()).is_ok()).count(), 2 * workers);
            drop(gate);
            pool.wait_idle();
        }
    }

    fn a_dropped_job_wakes_its_waiter_with_the_reason() {
        on_both!(Late::DropHopeless; |jobs, clock| {
            let gate = Gate::holding(jobs, 1);
            let expired = jobs.within(MS).spawn(|| ()).unwrap();
            let hopeless = jobs.within(10 * MS).cost(9 * MS).spawn(|| ()).unwrap();
            let feasible = jobs.within(10 * MS).cost(8 * MS).spawn(|| ()).unwrap();
            clock.advance(2 * MS);
            drop(gate);
            assert_eq!([expired, hopeless].map(discarded), [Reason::TooLate; 2]);
            assert_eq!(feasible.join(), Ok(()));
            jobs.wait_idle();
            assert_eq!((ends(jobs.stats()), jobs.deadline_stats().expired), ([2, 0, 0, 2], 2));
        });
    }

    fn low_importance_is_shed_without_a_wait_and_expired_jobs_make_room() {
        on_both!(Late::DropExpired, bounded(2, HOUR), shed_at(Importance::Low, 1); |jobs, clock| {
            let _gate = Gate::holding(jobs, 1);
            let stale = jobs.within(MS).spawn(|| ()).unwrap();
            let low = jobs.within(HOUR).importance(Importance::Low);
            assert_eq!(low.execute(|| ()).unwrap_err().reason(), Reason::Shed);
            jobs.within(HOUR).execute(|| ()).unwrap();
            clock.advance(2 * MS);
            jobs.within(HOUR).try_execute(|| ()).unwrap();
            assert_eq!((discarded(stale), jobs.stats().refused_for(Reason::Shed)), (Reason::TooLate, 1));
        });
    }

    fn no_submit_waits_past_its_deadline() {
        on_both!(Late::Run, bounded(1, HOUR); |jobs, clock| {
            let _gate = Gate::holding(jobs, 1);
            jobs.execute(|| ()).unwrap();
            let hurried = jobs.by(jobs.now() + MS);
            let waiter = thread::spawn(move || hurried.execute(|| ()).unwrap_err().reason());
            clock.advance(MS);
            assert_eq!(waiter.join().unwrap(), Reason::TooLate);
        });
    }

    fn the_jobs_after_one_very_slow_job_still_run() {
        on_both!(Late::DropHopeless; |jobs, clock| {
            let job = |cost: u32| {
                let clock = clock.clone();
                jobs.within(100 * MS).spawn(move || clock.advance(cost * MS)).unwrap()
            };
            for cost in [2000, 5, 5, 2000].into_iter().chain([5; 20]).chain([2000]) {
                assert_eq!(job(cost).join(), Ok(()));
                let gate = Gate::holding(jobs, 1);
                let burst = [5; 10].map(job);
                drop(gate);
                assert!(burst.into_iter().all(|job| job.join().is_ok()), "after a {cost} ms job");
            }
        });
    }

    fn an_expired_closure_may_hold_the_last_reference_to_its_pool() {
        let clock = ManualClock::new();
        let builder = DeadlinePool::builder(Late::DropExpired).workers(1).bounded(1, HOUR);
        let pool = Arc::new(builder.clock(clock.clone()).build().unwrap());
        let (gate, handle) = (Gate::holding(&pool, 1), pool.handle());
        handle.within(MS).execute(move || drop(pool)).unwrap();
        clock.advance(2 * MS);
        let last = handle.spawn(|| ()).unwrap();
        assert!(handle.is_closed());
        drop(gate);
        assert_eq!(last.join(), Ok(()));
    }

    fn the_adaptor_keeps_to_its_limit_in_flight() {
        let host = ThreadPool::builder().workers(8).build().unwrap();
        let jobs = DeadlineAdaptor::builder(Late::Run).max_in_flight(3).build(host.handle()).unwrap();
        let (gate, flying) = (Gate::holding(&jobs, 3), Arc::new(AtomicUsize::new(0)));
        let job = |_| {
            let flying = Arc::clone(&flying);
            let job = move || (flying.fetch_add(1, SeqCst), thread::yield_now(), flying.fetch_sub(1, SeqCst)).0;
            jobs.spawn(job).unwrap()
        };
        let others: Vec<_> = (0..300).map(job).collect();
        assert_eq!((jobs.stats().queued, host.stats().queued, host.stats().running), (300, 0, 3));
        drop(gate);
        assert!(others.into_iter().all(|others| others.join().unwrap() < 3));
    }

    fn a_job_that_the_host_drops_or_that_is_cancelled_there_frees_its_slot() {
        let (forward, forwarded) = mpsc::channel();
        let host = from_fn(move |task| forward.send(task).unwrap());
        let jobs = DeadlineAdaptor::builder(Late::Run).max_in_flight(1).build(host).unwrap();
        let [dropped, cancelled, run] = [(); 3].map(|()| jobs.spawn(|| ()).unwrap());
        drop(forwarded.recv());
        let _husk = forwarded.recv();
        assert!(cancelled.cancel());
        forwarded.recv().unwrap().run();
        assert_eq!((discarded(dropped), run.join()), (Reason::Dropped, Ok(())));
        jobs.wait_idle();
        assert_eq!((ends(jobs.stats()), jobs.deadline_stats().abandoned), ([1, 0, 1, 1], 2));
    }

    fn settings_that_cannot_work_fail_the_build() {
        let too_deep = DeadlinePool::builder(Late::Run).shed_at(Importance::Low, 9).bounded(8, MS);
        assert!(too_deep.build().unwrap_err().to_string().contains("`shed_at`"));
        let no_slot = DeadlineAdaptor::builder(Late::Run).max_in_flight(0).build(from_fn(drop));
        assert!(matches!(no_slot, Err(BuildError::ZeroInFlight)));
    }
}
