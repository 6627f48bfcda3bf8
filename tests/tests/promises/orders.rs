//! The order of each pool, and what a worker does while it joins.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{FifoPool, JoinError, PriorityPool, ThreadPool, ThreadPoolHandle};
use shiftwork_tests::{Gate, Log, tests};

use crate::ends;

fn count_nodes(pool: ThreadPoolHandle, depth: u32) -> u64 {
    let child = |_| {
        let handle = pool.clone();
        pool.spawn(move || count_nodes(handle, depth - 1)).unwrap()
    };
    let children: Vec<_> = (0..2).filter(|_| depth > 0).map(child).collect();
    1 + children.into_iter().map(|child| child.join().unwrap()).sum::<u64>()
}

fn chain(pool: ThreadPoolHandle, stop: Arc<AtomicBool>) {
    if !stop.load(SeqCst) {
        pool.clone().execute(move || chain(pool, stop)).unwrap();
    }
}

tests! {
    fn nested_joins_finish_on_any_number_of_workers_and_count_once() {
        for workers in [1, 2, 8] {
            let pool = ThreadPool::builder().workers(workers).build().unwrap();
            assert_eq!(count_nodes(pool.handle(), 10), 2047);
            pool.wait_idle();
            assert_eq!(ends(pool.stats()), [2046, 0, 0, 0]);
        }
    }

    fn every_worker_may_join_a_child_at_once() {
        let pool = ThreadPool::builder().workers(4).build().unwrap();
        let all_busy = Arc::new(Barrier::new(4));
        let parents = [0, 1, 2, 3].map(|n| {
            let (handle, all_busy) = (pool.handle(), Arc::clone(&all_busy));
            pool.spawn(move || (all_busy.wait(), handle.spawn(move || n).unwrap().join()).1).unwrap()
        });
        assert_eq!(parents.map(|parent| parent.join().unwrap().unwrap()), [0, 1, 2, 3]);
    }

    fn a_join_runs_no_other_task() {
        let pool = ThreadPool::builder().workers(1).build().unwrap();
        let (log, handle) = (Log::default(), pool.handle());
        let noted = log.clone();
        let parent = move || {
            let wanted = handle.spawn(noted.noting("wanted")).unwrap();
            handle.execute(noted.noting("other")).unwrap();
            wanted.join().unwrap();
            noted.note("joined");
        };
        pool.execute(parent).unwrap();
        pool.wait_idle();
        assert_eq!(log.take(), ["wanted", "joined", "other"]);
    }

    fn a_lone_worker_that_may_not_help_is_told_of_the_deadlock() {
        fn join_child(pool: impl Executor + Clone + 'static) -> Result<(), JoinError> {
            pool.clone().spawn(move || pool.spawn(|| ()).unwrap().join()).unwrap().join().unwrap()
        }
        let told_not_to = ThreadPool::builder().workers(1).help_on_join(false).build().unwrap();
        let ordered = FifoPool::builder().workers(1).build().unwrap();
        assert_eq!(join_child(told_not_to.handle()), Err(JoinError::Deadlock));
        assert_eq!(join_child(ordered.handle()), Err(JoinError::Deadlock));
    }

    fn an_endless_chain_starves_neither_outside_work_nor_an_older_sibling() {
        for from_outside in [true, false] {
            let pool = ThreadPool::builder().workers(1).build().unwrap();
            let (stop, handle) = (Arc::new(AtomicBool::new(false)), pool.handle());
            let stopper = Arc::clone(&stop);
            let mut stopper = Some(move || stopper.store(true, SeqCst));
            let sibling = stopper.take_if(|_| !from_outside);
            let start = move || {
                sibling.into_iter().for_each(|sibling| handle.execute(sibling).unwrap());
                chain(handle, stop);
            };
            pool.spawn(start).unwrap().join().unwrap();
            stopper.into_iter().for_each(|stopper| pool.execute(stopper).unwrap());
            pool.wait_idle();
        }
    }

    fn an_endless_chain_does_not_starve_the_child_of_a_blocked_worker() {
        let pool = ThreadPool::builder().workers(2).build().unwrap();
        let (stop, handle, gate) = (Arc::new(AtomicBool::new(false)), pool.handle(), Gate::shut());
        let (stopper, wait) = (Arc::clone(&stop), gate.waiter());
        let parent = move || {
            let (chained, (started, has_started)) = (handle.clone(), std::sync::mpsc::channel());
            handle.execute(move || (chain(chained, stop), started.send(()).unwrap()).0).unwrap();
            has_started.recv().unwrap();
            handle.execute(move || drop((stopper.store(true, SeqCst), gate))).unwrap();
            wait();
        };
        assert_eq!(pool.spawn(parent).unwrap().join(), Ok(()));
    }

    fn shutdown_now_returns_the_tasks_in_a_workers_own_deque() {
        let pool = ThreadPool::builder().workers(1).build().unwrap();
        let handle = pool.handle();
        let (gate, (spawned, has_spawned)) = (Gate::shut(), std::sync::mpsc::channel());
        let wait = gate.waiter();
        let parent = move || {
            (0..5000).for_each(|_| handle.execute(|| ()).unwrap());
            spawned.send(()).unwrap();
            wait();
        };
        pool.execute(parent).unwrap();
        has_spawned.recv().unwrap();
        assert_eq!(pool.shutdown_now().len(), 5000);
    }

    fn a_fifo_pool_starts_children_in_line_too() {
        let pool = FifoPool::builder().workers(1).build().unwrap();
        let (gate, log, handle) = (Gate::holding(&pool, 1), Log::default(), pool.handle());
        let child = log.noting(1000);
        pool.execute(move || handle.execute(child).unwrap()).unwrap();
        (0..1000).for_each(|n| pool.execute(log.noting(n)).unwrap());
        drop(gate);
        pool.wait_idle();
        assert!(log.take().into_iter().eq(0..=1000));
    }

    fn a_mixed_backlog_runs_in_exact_priority_order() {
        let pool = PriorityPool::builder().workers(1).build().unwrap();
        let (gate, log) = (Gate::holding(&pool, 1), Log::default());
        let priorities = [3, i32::MIN, 0, i32::MAX, -7].into_iter().cycle();
        let mut jobs: Vec<_> = priorities.zip(0..1000).collect();
        for &job in &jobs {
            match job {
                (0, n) if n % 2 == 0 => pool.execute(log.noting(job)).unwrap(),
                (priority, _) => pool.priority(priority).execute(log.noting(job)).unwrap(),
            }
        }
        drop(gate);
        pool.wait_idle();
        jobs.sort_by_key(|&(priority, _)| std::cmp::Reverse(priority));
        assert_eq!(log.take(), jobs);
    }
}
