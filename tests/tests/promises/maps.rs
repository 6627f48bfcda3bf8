//! Iterators mapped over an executor.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use shiftwork_adaptor::{ManualExecutor, from_fn};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{FifoPool, FifoPoolHandle, JoinError, Reason, Task, ThreadPool};
use shiftwork_tests::{Background, Gate, cases, tests, thread_pool, until};

use crate::{ends, fail};

type Results<'a> = &'a mut dyn Iterator<Item = Result<usize, JoinError>>;

#[derive(Clone, Copy)]
enum Form {
    Ordered,
    Unordered,
    ScopedOrdered,
    ScopedUnordered,
}

impl Form {
    /// Gives `consume` a map of this form that doubles each item.
    fn doubled<R>(
        self,
        executor: &dyn Executor,
        items: impl Iterator<Item = usize>,
        window: usize,
        consume: impl FnOnce(Results<'_>) -> R,
    ) -> R {
        let double = |n| 2 * n;
        match self {
            Self::Ordered => consume(&mut executor.map(items, window, double)),
            Self::Unordered => consume(&mut executor.map_unordered(items, window, double)),
            Self::ScopedOrdered => executor.scope(|s| consume(&mut s.map(items, window, double))),
            Self::ScopedUnordered => {
                executor.scope(|s| consume(&mut s.map_unordered(items, window, double)))
            }
        }
    }
}

macro_rules! every_form {
    ($test:ident) => {
        cases!(guarded $test {
            ordered(Form::Ordered),
            unordered(Form::Unordered),
            scoped_ordered(Form::ScopedOrdered),
            scoped_unordered(Form::ScopedUnordered),
        });
    };
}

/// Each task finishes during the read of the next item.
fn a_source_that_is_slow_or_may_be_is_not_read_while_a_result_is_ready(form: Form) {
    let mut of_unknown_length = (0_usize..).filter(|_| true);
    let mut slow = (0_usize..).inspect(|_| std::thread::sleep(Duration::from_micros(200)));
    for source in [&mut of_unknown_length as &mut dyn Iterator<Item = usize>, &mut slow] {
        let (executor, read) = (ManualExecutor::new(), AtomicUsize::new(0));
        let items = source.inspect(|_| _ = (executor.run_all(), read.fetch_add(1, SeqCst)));
        form.doubled(&executor, items, 64, |results| {
            for n in 0..10 {
                assert_eq!(results.next(), Some(Ok(2 * n)));
                assert_eq!(read.load(SeqCst), n + 2);
            }
        });
    }
}
every_form!(a_source_that_is_slow_or_may_be_is_not_read_while_a_result_is_ready);

fn a_quick_source_keeps_the_window_full(form: Form) {
    let inline = from_fn(|task: Task| drop(task.run()));
    let read_ahead = || {
        let read = AtomicUsize::new(0);
        let items = (0..100).inspect(|_| _ = read.fetch_add(1, SeqCst));
        form.doubled(&inline, items, 4, |results| results.take(2).count());
        read.into_inner()
    };
    // A thread that is preempted in a read takes its source for slow.
    until(|| read_ahead() == 5);
}
every_form!(a_quick_source_keeps_the_window_full);

fn dropping_a_map_of_any_form_cancels_what_has_not_started(form: Form) {
    let executor = ManualExecutor::new();
    // The first task finishes as the window fills.
    let items = (0..100).inspect(|&n| _ = (n == 4).then(|| executor.run_one()));
    form.doubled(&executor, items, 5, |results| {
        assert_eq!((results.next(), results.size_hint()), (Some(Ok(0)), (99, Some(99))));
    });
    assert_eq!(ends(executor.stats()), [1, 0, 4, 0]);
}
every_form!(dropping_a_map_of_any_form_cancels_what_has_not_started);

/// Every item ends in a result or in a reported deadlock.
fn map_on_own_pool(form: Form, pool: &FifoPoolHandle) -> usize {
    let is_allowed = |result: &Result<usize, JoinError>| match form {
        Form::Ordered | Form::Unordered => matches!(result, Ok(_) | Err(JoinError::Deadlock)),
        Form::ScopedOrdered | Form::ScopedUnordered => result.is_ok(),
    };
    form.doubled(pool, 0..20, 4, |results| results.filter(is_allowed).count())
}

fn maps_on_every_worker_of_their_own_pool_do_not_hang(form: Form) {
    let pool = FifoPool::builder().workers(2).build().unwrap();
    let both_running = Arc::new(Barrier::new(2));
    let tasks = [(); 2].map(|()| {
        let (handle, both_running) = (pool.handle(), Arc::clone(&both_running));
        pool.spawn(move || (both_running.wait(), map_on_own_pool(form, &handle)).1).unwrap()
    });
    assert_eq!(tasks.map(|task| task.join()), [Ok(20), Ok(20)]);
}
every_form!(maps_on_every_worker_of_their_own_pool_do_not_hang);

fn a_map_inside_an_item_of_a_map_does_not_hang(form: Form) {
    let pool = FifoPool::builder().workers(2).build().unwrap();
    let (outer, inner) = (pool.handle(), pool.handle());
    let task = move || {
        let counts = outer.map(0..4, 2, move |_| map_on_own_pool(form, &inner));
        counts.filter(|count| matches!(count, Ok(20) | Err(JoinError::Deadlock))).count()
    };
    assert_eq!(pool.spawn(task).unwrap().join(), Ok(4));
}
every_form!(a_map_inside_an_item_of_a_map_does_not_hang);

tests! {
    fn plain_joins_on_every_worker_wait_for_another_thread_to_run_their_tasks() {
        let pool = FifoPool::builder().workers(2).build().unwrap();
        let (both_running, (tell, told)) = (Arc::new(Barrier::new(2)), mpsc::channel());
        let parents = [(); 2].map(|()| {
            let (handle, both_running, tell) = (pool.handle(), both_running.clone(), tell.clone());
            let parent = move || {
                both_running.wait();
                let child = handle.spawn(|| 7).unwrap();
                tell.send(()).unwrap();
                child.join()
            };
            pool.spawn(parent).unwrap()
        });
        assert_eq!(told.iter().take(2).count(), 2);
        let joiner = Background::until_blocked(|| parents.map(|parent| parent.join()));
        pool.shutdown_now().into_iter().for_each(|child| drop(child.run()));
        assert_eq!(joiner.result("the children have run"), [Ok(Ok(7)), Ok(Ok(7))]);
    }

    fn a_worker_that_joins_is_told_of_no_deadlock_while_another_can_go_on() {
        let pool = FifoPool::builder().workers(2).build().unwrap();
        let (gate, handle) = (Gate::holding(&pool, 1), pool.handle());
        let parent = pool.spawn(move || handle.spawn(|| 7).unwrap().join_unless_stuck()).unwrap();
        let joiner = Background::until_blocked(|| parent.join());
        drop(gate);
        assert_eq!(joiner.result("the child runs"), Ok(Ok(7)));
    }

    fn an_ordered_map_keeps_the_order_and_the_window_when_tasks_finish_backwards() {
        let (held, read) = (Arc::new(std::sync::Mutex::new(Vec::new())), AtomicUsize::new(0));
        let backwards = from_fn(move |task: Task| {
            let mut held = held.lock().unwrap();
            held.push(task);
            if held.len() == 4 {
                held.drain(..).rev().for_each(|task| drop(task.run()));
            }
        });
        let items = (0_usize..).inspect(|_| _ = read.fetch_add(1, SeqCst));
        for (taken, result) in backwards.map(items, 4, |n| n).take(100).enumerate() {
            assert_eq!(result, Ok(taken));
            assert!(read.load(SeqCst) <= taken + 4);
        }
    }

    fn an_ordered_map_gives_a_panic_in_the_place_of_its_item() {
        let pool = thread_pool(2);
        let map = |n| if n == 7 { fail("seven") };
        let failed = |results: Vec<Result<(), _>>| results.iter().position(Result::is_err);
        assert_eq!(failed(pool.map(0..100, 8, map).collect()), Some(7));
        assert_eq!(failed(pool.scope(|s| s.map(0..100, 8, map).collect())), Some(7));
    }

    fn a_scoped_map_borrows_and_finishes_whatever_its_executor_does() {
        let (busy, closed) = (thread_pool(1), thread_pool(1));
        let _gate = Gate::holding(&busy, 1);
        closed.shutdown();
        for executor in [&thread_pool(2) as &dyn Executor, &busy, &closed, &from_fn(drop)] {
            let mut numbers = Vec::from_iter(0..100);
            let step = 1;
            let sum: Result<i32, _> = executor.scope(|s| {
                let raised = s.map(&mut numbers, 8, |n| (*n += step, &*n).1);
                s.map_unordered(raised, 8, |n| *n.unwrap()).sum()
            });
            assert_eq!((sum, numbers), (Ok(5050), Vec::from_iter(1..=100)));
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
