//! Scopes, and their handles.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use shiftwork_adaptor::{ManualExecutor, from_fn};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinError, Panic, ScopedJoinHandle, ThreadPool};
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{Background, Gate, HOUR, Kind, Latch, OnDrop, tests, thread_pool};

use crate::{ends, fail};

/// Counts through tasks, children and inner scopes that all borrow one counter.
fn count_to_300(executor: &dyn Executor) -> usize {
    let count = AtomicUsize::new(0);
    let add = || _ = count.fetch_add(1, SeqCst);
    executor.scope(|s| {
        for _ in 0..100 {
            s.execute(|| {
                add();
                s.execute(add);
                executor.scope(|inner| inner.execute(add));
            });
        }
    });
    count.into_inner()
}

tests! {
    fn a_scope_runs_every_task_whatever_its_executor_does_with_them() {
        let pool = ThreadPool::builder().workers(1).bounded(2, HOUR).build().unwrap();
        assert_eq!(count_to_300(&pool), 300);
        let handle = pool.handle();
        assert_eq!(pool.spawn(move || count_to_300(&handle)).unwrap().join(), Ok(300));
        pool.shutdown();
        assert_eq!(count_to_300(&pool), 300);
        assert_eq!(count_to_300(&from_fn(drop)), 300);
    }

    fn a_finished_scope_leaves_nothing_queued() {
        let executor = ManualExecutor::new();
        assert_eq!(count_to_300(&executor), 300);
        assert_eq!((executor.stats().queued, executor.run_all()), (0, 0));
    }

    fn the_stub_of_a_task_that_the_owner_took_serves_one_whose_stub_was_refused() {
        let pool = ThreadPool::builder().workers(1).bounded(1, Duration::ZERO).build().unwrap();
        let (busy, both) = (Gate::holding(&pool, 1), Barrier::new(2));
        pool.scope(|s| {
            s.execute(|| _ = (drop(busy), both.wait()));
            s.execute(|| _ = both.wait());
        });
        assert_eq!(pool.stats().refused, 1);
    }

    fn a_scope_waits_for_the_tasks_that_workers_took() {
        let pool = ThreadPool::builder().workers(2).build().unwrap();
        let (all_running, mut parts) = (Barrier::new(3), [0; 2]);
        pool.scope(|s| {
            for part in &mut parts {
                s.execute(|| {
                    all_running.wait();
                    std::thread::sleep(Duration::from_millis(2));
                    *part = 1;
                });
            }
            all_running.wait();
        });
        assert_eq!(parts, [1, 1]);
    }

    fn a_scope_finishes_every_task_and_then_raises_the_first_panic() {
        for (body_panics, first) in [(true, "body"), (false, "first")] {
            let mut finished = false;
            let raised = catch_unwind(AssertUnwindSafe(|| {
                from_fn(drop).scope(|s| {
                    s.execute(|| fail("first"));
                    s.execute(|| fail("second"));
                    s.execute(|| finished = true);
                    if body_panics {
                        fail("body");
                    }
                });
            }));
            assert_eq!((raised.unwrap_err().downcast_ref(), finished), (Some(&first), true));
        }
    }

    fn a_handle_gives_a_result_that_borrows_whoever_runs_the_task() {
        let (pool, words) = (thread_pool(2), ["a".to_owned(), "b".to_owned()]);
        for executor in [&pool as &dyn Executor, &from_fn(drop), &ManualExecutor::new()] {
            let joined = executor.scope(|s| {
                let first = s.spawn(|| &words[0]);
                s.spawn(|| [first.join().unwrap(), &words[1]]).join()
            });
            assert_eq!(joined, Ok([&words[0], &words[1]]));
        }
    }

    fn a_join_sleeps_until_the_worker_that_took_the_task_has_finished() {
        let (pool, latch) = (thread_pool(1), Latch::default());
        let (block, (started, has_started)) = (latch.blocker(), mpsc::channel());
        let joiner = Background::until_blocked(move || {
            pool.scope(|s| {
                let task = s.spawn(move || (started.send(()), block(), 7).2);
                has_started.recv().unwrap();
                task.join()
            })
        });
        latch.wait_until_reached();
        assert!(!joiner.has_returned());
        drop(latch);
        assert_eq!(joiner.result("the join returns"), Ok(7));
    }

    fn a_scope_raises_only_the_panics_that_no_handle_gave_out() {
        let raised = |finish: fn(ScopedJoinHandle<'_, ()>)| {
            let scope = || from_fn(drop).scope(|s| finish(s.spawn(|| fail("task"))));
            Panic::catch(scope).err().map(|panic| panic.message().unwrap().to_owned())
        };
        assert_eq!(raised(|task| assert!(matches!(task.join(), Err(JoinError::Panicked(_))))), None);
        assert_eq!(raised(|task| drop(task)).as_deref(), Some("task"));
    }

    fn forgetting_a_handle_does_not_hide_its_panic() {
        let scope = || from_fn(drop).scope(|s| mem::forget(s.spawn(|| fail("task"))));
        assert_eq!(Panic::catch(scope).unwrap_err().message(), Some("task"));
    }

    fn the_result_of_a_dropped_handle_is_dropped_before_the_scope_ends() {
        let pool = thread_pool(2);
        for _ in 0..if cfg!(miri) { 5 } else { 500 } {
            let mut is_dropped = false;
            pool.scope(|s| drop(s.spawn(|| OnDrop::new(|| is_dropped = true))));
            assert!(is_dropped);
        }
    }

    fn forgetting_a_handle_or_a_map_leaves_no_task_running_after_the_scope() {
        let (pool, ran) = (thread_pool(1), AtomicUsize::new(0));
        let _busy = Gate::holding(&pool, 1);
        pool.scope(|s| {
            mem::forget(s.spawn(|| ran.fetch_add(1, SeqCst)));
            let mut results = s.map(0..100, 4, |_| ran.fetch_add(1, SeqCst));
            results.next();
            mem::forget(results);
        });
        assert_eq!(ran.into_inner(), 5);
    }

    #[cfg_attr(miri, ignore = "Miri cannot switch stacks")]
    #[cfg(unix)]
    fn a_scope_on_its_own_fiber_thread_lets_its_suspended_tasks_finish() {
        let thread = fiber_thread();
        let handle = thread.handle();
        let body = move || {
            let mut is_finished = false;
            handle.scope(|s| {
                let (started, has_started) = shiftwork_pool::Task::with_handle(|| ());
                s.execute(|| {
                    started.run();
                    shiftwork_fiber::yield_now().unwrap();
                    shiftwork_fiber::yield_now().unwrap();
                    is_finished = true;
                });
                has_started.join().unwrap();
            });
            is_finished
        };
        assert_eq!(thread.spawn(body).unwrap().join(), Ok(true));
    }
}

fn a_scope_gives_back_the_room_of_the_tasks_that_it_ran_itself(kind: Kind) {
    let (owner, held) = (kind.bounded(4), Arc::new(()));
    let gate = Gate::holding(&owner, 1);
    owner.scope(|s| {
        for n in 0..20 {
            assert_eq!(s.spawn(move || n).join(), Ok(n));
        }
        assert_eq!((owner.stats().queued, owner.stats().refused), (0, 0));
        (0..20).map(|_| Arc::clone(&held)).for_each(|held| s.execute(|| drop(held)));
    });
    assert_eq!((owner.stats().queued, Arc::strong_count(&held)), (0, 1));
    (0..4).for_each(|_| owner.try_execute(|| ()).unwrap());
    drop(gate);
    owner.wait_idle();
    assert_eq!(ends(owner.stats()), [5, 0, 24, 0]);
}

#[cfg(not(miri))]
shiftwork_tests::every_executor!(guarded a_scope_gives_back_the_room_of_the_tasks_that_it_ran_itself);
