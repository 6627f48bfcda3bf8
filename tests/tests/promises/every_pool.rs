//! What all five pools promise alike.

macro_rules! for_pool {
    ($module:ident, $builder:expr) => {
        mod $module {
            use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
            use std::sync::{Arc, mpsc};
            use std::thread;
            use std::time::Duration;

            use shiftwork_pool::prelude::*;
            use shiftwork_pool::*;
            use shiftwork_tests::{Gate, HOUR, Log, OnDrop, until};

            use crate::{discarded, ends, fail};

            building!($builder);
            bounds!($builder);
            shutdowns!($builder);
        }
    };
}

macro_rules! building {
    ($builder:expr) => {
        shiftwork_tests::tests! {
            fn a_bad_option_is_an_error_that_names_it() {
                for (builder, option) in [
                    ($builder.workers(0), "`workers`"),
                    ($builder.workers(usize::MAX), "`workers`"),
                    ($builder.name("a\0b"), "`name`"),
                    ($builder.bounded(0, HOUR), "`bounded`"),
                ] {
                    assert!(builder.build().unwrap_err().to_string().contains(option));
                }
            }

            fn each_thread_is_named_and_calls_its_hooks() {
                let log = Log::default();
                let hook = |event| {
                    let log = log.clone();
                    move |index| log.note(format!("{event} {index} {}", thread::current().name().unwrap()))
                };
                let builder = $builder.workers(2).name("io").stack_size(1 << 20);
                drop(builder.on_thread_start(hook("start")).on_thread_stop(hook("stop")).build());
                let mut events = log.take();
                events.sort();
                assert_eq!(events, ["start 0 io-0", "start 1 io-1", "stop 0 io-0", "stop 1 io-1"]);
            }

            fn a_start_hook_that_panics_fails_the_build() {
                let built = $builder.workers(3).on_thread_start(|index| if index == 1 { fail("no gpu") }).build();
                assert!(built.unwrap_err().to_string().contains("no gpu"));
            }

            fn a_panic_is_reported_and_costs_no_worker() {
                let log = Log::default();
                let noted = log.clone();
                let handler = move |panic: &Panic| {
                    noted.note(panic.message().unwrap().to_owned());
                    fail("the handler too");
                };
                let pool = $builder.workers(1).on_panic(handler).build().unwrap();
                pool.execute(|| fail("plain")).unwrap();
                pool.wait_idle();
                assert!(matches!(pool.spawn(|| fail("joined")).unwrap().join(), Err(JoinError::Panicked(_))));
                assert_eq!(pool.spawn(|| 1).unwrap().join(), Ok(1));
                pool.wait_idle();
                assert_eq!(log.take(), ["plain", "joined"]);
                assert_eq!(ends(pool.stats()), [1, 2, 0, 0]);
            }

            fn the_stats_show_what_waits_and_what_runs_and_for_how_long() {
                let pool = $builder.workers(1).time_every_task(true).build().unwrap();
                let gate = Gate::holding(&pool, 1);
                (0..3).for_each(|_| pool.execute(|| ()).unwrap());
                assert_eq!((pool.stats().queued, pool.stats().running), (3, 1));
                assert!(!pool.wait_idle_timeout(Duration::from_millis(5)));
                drop(gate);
                pool.wait_idle();
                let Stats { waiting_time, running_time, .. } = pool.stats();
                assert_eq!((waiting_time.samples, running_time.samples), (4, 4));
                assert!(waiting_time.p50.min(running_time.p99) > Duration::from_millis(4));
            }

            fn wait_idle_sees_every_task_and_child_end_as_workers_fall_asleep() {
                let pool = $builder.workers(2).build().unwrap();
                let done = Arc::new(AtomicU64::new(0));
                for round in 1..=300 {
                    let (handle, done_too) = (pool.handle(), Arc::clone(&done));
                    let child = move || _ = done_too.fetch_add(1, SeqCst);
                    pool.execute(move || handle.execute(child).unwrap()).unwrap();
                    pool.wait_idle();
                    assert_eq!(done.load(SeqCst), round);
                }
            }

            fn a_task_that_waits_for_its_own_pool_to_be_idle_is_told_so() {
                let pool = $builder.build().unwrap();
                let handle = pool.handle();
                let error = pool.spawn(move || handle.wait_idle()).unwrap().join().unwrap_err();
                assert!(error.to_string().contains("deadlock"), "{error}");
            }

            fn a_child_of_a_blocked_task_runs_on_an_idle_worker() {
                let pool = $builder.workers(2).build().unwrap();
                for _ in 0..200 {
                    let handle = pool.handle();
                    let parent = pool.spawn(move || {
                        let (send, from_child) = mpsc::channel();
                        handle.execute(move || send.send(1).unwrap()).unwrap();
                        from_child.recv()
                    });
                    assert_eq!(parent.unwrap().join(), Ok(Ok(1)));
                }
            }

            fn sixty_four_workers_run_every_task() {
                let pool = $builder.workers(64).build().unwrap();
                let gate = Gate::holding(&pool, 63);
                (0..5000).for_each(|_| pool.execute(|| ()).unwrap());
                drop(gate);
                pool.wait_idle();
                assert_eq!(ends(pool.stats()), [5063, 0, 0, 0]);
            }
        }
    };
}

macro_rules! bounds {
    ($builder:expr) => {
        shiftwork_tests::tests! {
            fn a_full_pool_gives_the_task_back_with_the_reason() {
                let pool = $builder.workers(1).bounded(2, Duration::from_millis(1)).build().unwrap();
                let (_gate, log) = (Gate::holding(&pool, 1), Log::default());
                (0..2).for_each(|_| pool.try_execute(|| ()).unwrap());
                for (refused, reason) in [
                    (pool.try_execute(log.noting(1)), Reason::Full),
                    (pool.execute(log.noting(2)), Reason::TimedOut),
                    (pool.spawn_timeout(log.noting(3), Duration::from_millis(1)).map(drop), Reason::TimedOut),
                ] {
                    assert_eq!(refused.as_ref().unwrap_err().reason(), reason);
                    refused.unwrap_err().into_inner().run();
                }
                assert_eq!(log.take(), [1, 2, 3]);
                let stats = pool.stats();
                assert_eq!((stats.refused, stats.refused_for(Reason::TimedOut), stats.accepted), (3, 2, 3));
                pool.submit(Task::new(|| ()), Wait::ADMITTED).unwrap();
                assert_eq!((pool.stats().queued, pool.capacity()), (3, Some(2)));
            }

            fn waiting_submitters_all_get_in() {
                let pool = $builder.workers(2).bounded(1, Duration::MAX).build().unwrap();
                thread::scope(|s| {
                    for _ in 0..4 {
                        s.spawn(|| (0..500).for_each(|_| pool.execute(|| ()).unwrap()));
                    }
                });
                pool.wait_idle();
                assert_eq!(ends(pool.stats()), [2000, 0, 0, 0]);
            }

            fn a_worker_is_refused_at_once_by_its_own_full_pool() {
                let pool = $builder.workers(1).bounded(1, HOUR).build().unwrap();
                let handle = pool.handle();
                let submits = pool.spawn(move || [(); 2].map(|()| handle.execute(|| ()).map_err(|r| r.reason())));
                assert_eq!(submits.unwrap().join(), Ok([Ok(()), Err(Reason::Full)]));
            }

            fn a_cancel_frees_the_room_and_the_closure_and_is_counted_at_once() {
                let pool = $builder.workers(1).bounded(1, HOUR).build().unwrap();
                let (gate, log) = (Gate::holding(&pool, 1), Log::default());
                let held = OnDrop::new(log.noting("dropped"));
                let doomed = pool.spawn(move || std::mem::forget(held)).unwrap();
                thread::scope(|s| {
                    s.spawn(|| pool.execute(|| ()).unwrap());
                    assert!(doomed.cancel());
                });
                assert_eq!((log.take(), pool.stats().cancelled, pool.stats().queued), (vec!["dropped"], 1, 1));
                drop(gate);
                pool.wait_idle();
                assert_eq!(ends(pool.stats()), [2, 0, 1, 0]);
            }

            fn the_largest_capacity_works() {
                let pool = $builder.bounded(usize::MAX, Duration::MAX).build().unwrap();
                for n in 0..3 {
                    assert_eq!(pool.spawn(move || n).unwrap().join(), Ok(n));
                }
            }
        }
    };
}

macro_rules! shutdowns {
    ($builder:expr) => {
        shiftwork_tests::tests! {
            fn a_shutdown_refuses_outsiders_and_finishes_the_backlog_and_its_children() {
                let pool = $builder.workers(1).build().unwrap();
                let (gate, log, handle) = (Gate::holding(&pool, 1), Log::default(), pool.handle());
                let noted = log.clone();
                let child = move || noted.note(current::is_shutting_down());
                pool.execute(move || handle.execute(child).unwrap()).unwrap();
                thread::scope(|s| {
                    s.spawn(|| pool.shutdown());
                    s.spawn(|| pool.shutdown());
                    until(|| pool.is_closed());
                    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Reason::Closed);
                    drop(gate);
                });
                assert_eq!((log.take(), ends(pool.stats())), (vec![true], [3, 0, 0, 0]));
            }

            fn a_handle_that_outlives_its_pool_gets_refusals() {
                let handle = $builder.build().unwrap().handle();
                assert_eq!(handle.spawn(|| ()).unwrap_err().reason(), Reason::Closed);
                handle.wait_idle();
            }

            fn a_task_that_races_with_a_shutdown_runs_or_comes_back() {
                for round in 0..60 {
                    let pool = $builder.workers(2).build().unwrap();
                    let ran = Arc::new(AtomicU64::new(0));
                    let submit = || {
                        let ran = Arc::clone(&ran);
                        pool.execute(move || _ = ran.fetch_add(1, SeqCst)).is_ok()
                    };
                    let (accepted, returned) = thread::scope(|s| {
                        let submitter = s.spawn(|| (0..).take_while(|_| submit()).count());
                        until(|| ran.load(SeqCst) > 0);
                        let returned = if round % 2 == 0 { pool.shutdown_now().len() } else { 0 };
                        pool.shutdown();
                        (submitter.join().unwrap(), returned as u64)
                    });
                    assert_eq!(accepted as u64, ran.load(SeqCst) + returned);
                    assert_eq!(ends(pool.stats()), [ran.load(SeqCst), 0, 0, returned]);
                }
            }

            fn shutdown_now_returns_the_backlog_and_wakes_those_who_wait() {
                let pool = $builder.workers(1).bounded(2, HOUR).build().unwrap();
                let _gate = Gate::holding(&pool, 1);
                pool.spawn(|| 0).unwrap().cancel();
                let [first, second] = [1, 2].map(|n| pool.spawn(move || n).unwrap());
                let mut backlog = thread::scope(|s| {
                    s.spawn(|| assert_eq!(pool.execute(|| ()).unwrap_err().reason(), Reason::Closed));
                    pool.shutdown_now()
                });
                assert_eq!(backlog.len(), 2);
                backlog.remove(0).run();
                drop(backlog);
                assert_eq!((first.join(), discarded(second)), (Ok(1), Reason::Shutdown));
            }

            fn a_timed_shutdown_lets_go_of_a_stuck_worker() {
                let pool = $builder.workers(1).build().unwrap();
                let _gate = Gate::holding(&pool, 1);
                pool.execute(|| ()).unwrap();
                let left = pool.shutdown_timeout(Duration::from_millis(1));
                assert_eq!((left.never_started.len(), left.still_running), (1, 1));
                drop(pool);
                assert!($builder.build().unwrap().shutdown_timeout(Duration::MAX).is_empty());
            }

            fn a_task_may_drop_the_last_reference_to_its_own_pool() {
                let (stopped, stops) = mpsc::channel();
                let builder = $builder.workers(2).on_thread_stop(move |_| stopped.send(()).unwrap());
                let (pool, gate) = (Arc::new(builder.build().unwrap()), Gate::shut());
                let (last, wait) = (Arc::clone(&pool), gate.waiter());
                let task = pool.spawn(move || (wait(), drop(last))).unwrap();
                drop((pool, gate));
                assert_eq!(task.join(), Ok(((), ())));
                assert_eq!(stops.iter().take(2).count(), 2);
            }

            fn a_cancelled_closure_may_hold_the_last_reference_to_its_pool() {
                let pool = Arc::new($builder.workers(1).build().unwrap());
                let (gate, handle) = (Gate::holding(&pool, 1), pool.handle());
                let held = (gate, Arc::clone(&pool));
                let task = pool.spawn(move || drop(held)).unwrap();
                drop(pool);
                assert!(task.cancel());
                assert_eq!(ends(handle.stats()), [1, 0, 1, 0]);
            }
        }
    };
}

for_pool!(thread_pool, ThreadPool::builder());
for_pool!(fifo_pool, FifoPool::builder());
for_pool!(priority_pool, PriorityPool::builder());
for_pool!(scheduled_pool, ScheduledPool::builder());
for_pool!(deadline_pool, DeadlinePool::builder(Late::DropHopeless));
