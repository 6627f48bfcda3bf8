//! Scopes and maps.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::time::Duration;

use shiftwork_adaptor::{ManualExecutor, from_fn};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinError, Reason, ThreadPool};
use shiftwork_tests::{Gate, HOUR, tests};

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

    fn a_map_gives_results_as_they_finish_and_reads_only_a_window_ahead() {
        let pool = ThreadPool::builder().workers(2).build().unwrap();
        let (gate, read) = (Gate::shut(), AtomicUsize::new(0));
        let wait = gate.waiter();
        let items = (0_usize..).inspect(|_| _ = read.fetch_add(1, SeqCst));
        let mut results = pool.map_unordered(items, 4, move |n| (n > 0).then_some(n).ok_or_else(&wait));
        for taken in 1..=1000 {
            assert!(results.next().unwrap().unwrap().is_ok());
            assert!(read.load(SeqCst) < taken + 4);
        }
        drop(gate);
        assert!(results.any(|result| result == Ok(Err(()))));
    }

    fn a_map_loses_no_item_to_a_bound_a_panic_or_a_shutdown() {
        let pool = ThreadPool::builder().workers(1).bounded(1, Duration::ZERO).build().unwrap();
        let results = pool.map_unordered(0..100, 8, |n| if n == 7 { fail("seven") });
        assert_eq!(results.map(|result| usize::from(result.is_ok())).sum::<usize>(), 99);
        pool.shutdown();
        let results: Vec<_> = pool.map_unordered(0..3, 2, |n| n).collect();
        assert_eq!(results, vec![Err(JoinError::Discarded(Reason::Closed)); 3]);
    }

    fn a_lone_worker_can_map_over_its_own_pool() {
        let pool = ThreadPool::builder().workers(1).build().unwrap();
        let handle = pool.handle();
        let sum = pool.spawn(move || handle.map_unordered(1..=100, 8, |n| n).sum::<Result<u32, _>>());
        assert_eq!(sum.unwrap().join(), Ok(Ok(5050)));
    }

    fn dropping_a_map_cancels_what_has_not_started() {
        let pool = ThreadPool::builder().workers(1).build().unwrap();
        let (gate, (started, has_started)) = (Gate::shut(), mpsc::channel());
        let wait = gate.waiter();
        let mut results = pool.map_unordered(0..100, 5, move |n| {
            if n > 0 {
                started.send(()).unwrap();
                wait();
            }
        });
        results.next();
        has_started.recv().unwrap();
        drop((results, gate));
        pool.wait_idle();
        assert_eq!(ends(pool.stats()), [2, 0, 3, 0]);
    }
}
