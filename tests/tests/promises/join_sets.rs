//! Results as they finish, from a `JoinSet`.

use std::iter;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use shiftwork_adaptor::SerialExecutor;
use shiftwork_pool::prelude::*;
use shiftwork_pool::{
    FifoPool, FifoPoolHandle, JoinError, JoinSet, JoinTimeoutError, Outcome, Reason, Task,
};
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{Background, Gate, HOUR, OnDrop, tests, thread_pool};
use static_assertions::assert_impl_all;

use crate::fail;

assert_impl_all!(JoinSet<std::cell::Cell<u8>>: Send);
assert_impl_all!(JoinSet<std::marker::PhantomPinned>: Send, Sync, Unpin, Default);

/// Tasks that give their own numbers, for the test to run, and the set of their handles.
fn numbered(count: usize) -> (Vec<Task>, JoinSet<usize>) {
    (0..count).map(|number| Task::with_handle(move || number)).unzip()
}

fn join_all<T>(set: &mut JoinSet<T>) -> Vec<Result<T, JoinError>> {
    iter::from_fn(|| set.join_next()).collect()
}

async fn await_sum(mut set: JoinSet<usize>) -> usize {
    let mut sum = 0;
    while let Some(number) = set.join_next_async().await {
        sum += number.unwrap();
    }
    sum
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

/// A waker that calls a closure when its last clone is woken or dropped.
struct Calling<G>(G);

impl<G> Wake for Calling<G> {
    fn wake(self: Arc<Self>) {
        drop(Arc::into_inner(self).map(|Self(guard)| guard));
    }
}

/// Calls `action` once the set wakes its consumer, or is waited for again.
fn poll_calling(set: &mut JoinSet<usize>, action: impl FnOnce() + Send + 'static) {
    let waker = Waker::from(Arc::new(Calling(Mutex::new(OnDrop::new(action)))));
    assert!(set.poll_join_next(&mut Context::from_waker(&waker)).is_pending());
}

fn on_the_only_worker<T: Send + 'static>(
    task: impl FnOnce(FifoPoolHandle) -> T + Send + 'static,
) -> T {
    let pool = FifoPool::builder().workers(1).build().unwrap();
    let handle = pool.handle();
    pool.spawn(|| task(handle)).unwrap().join().unwrap()
}

tests! {
    fn results_come_in_the_order_of_finishing_through_any_mix_of_calls() {
        let random = &mut fastrand::Rng::with_seed(1);
        let (mut set, mut unfinished) = (JoinSet::new(), Vec::new());
        let mut finished = std::collections::VecDeque::new();
        for number in 0..5000 {
            let (task, handle) = Task::with_handle(move || number);
            unfinished.push((number, task));
            let mut handle = Some(handle);
            if random.bool() {
                set.extend(handle.take());
            }
            let oldest = if handle.is_some() { unfinished.len() - 1 } else { 0 };
            let index = random.usize(oldest..unfinished.len());
            if random.u8(..4) > 0 {
                let (number, task) = unfinished.swap_remove(index);
                task.run();
                finished.push_back(Ok(number));
            }
            set.extend(handle);
            match random.u8(..3) {
                0 if !finished.is_empty() => assert_eq!(set.join_next(), finished.pop_front()),
                1 => assert_eq!(set.try_join_next(), finished.pop_front()),
                _ => {}
            }
            assert_eq!(set.len(), unfinished.len() + finished.len());
        }
    }

    fn every_kind_of_end_on_any_executor_is_a_result() {
        let pool = thread_pool(2);
        #[cfg(unix)]
        let other = fiber_thread();
        #[cfg(not(unix))]
        let other = thread_pool(1);
        let serial = SerialExecutor::new(pool.handle());
        let mut set = JoinSet::new();
        set.insert(serial.spawn(|| ()).unwrap());
        assert_eq!(set.join_next(), Some(Ok(())));
        set.insert(other.spawn(|| fail("no disk")).unwrap());
        assert!(matches!(set.join_next(), Some(Err(JoinError::Panicked(_)))));
        set.insert(Task::with_handle(|| ()).1);
        assert_eq!(join_all(&mut set), [Err(JoinError::Discarded(Reason::Dropped))]);
    }

    fn a_sleeping_thread_is_woken_by_the_first_task_to_end() {
        for timeout in [None, Some(HOUR), Some(Duration::MAX)] {
            let (mut tasks, mut set) = numbered(3);
            let joiner = Background::until_blocked(move || match timeout {
                None => set.join_next(),
                Some(timeout) => set.join_next_timeout(timeout).unwrap(),
            });
            tasks.remove(1).run();
            assert_eq!(joiner.result("the joiner wakes"), Some(Ok(1)));
        }
    }

    fn a_timeout_differs_from_an_empty_set_and_loses_nothing() {
        let (tasks, mut set) = numbered(1);
        assert_eq!(set.join_next_timeout(Duration::from_millis(1)), Err(JoinTimeoutError));
        tasks.into_iter().for_each(|task| drop(task.run()));
        assert_eq!(set.join_next_timeout(Duration::ZERO), Ok(Some(Ok(0))));
        assert_eq!(set.join_next_timeout(HOUR), Ok(None));
    }

    fn results_that_come_together_wake_the_latest_waker_once() {
        let (tasks, mut set) = numbered(100);
        let wakes = [(); 2].map(|()| Arc::<Wakes>::default());
        for wakes in &wakes {
            let waker = Waker::from(Arc::clone(wakes));
            assert!(set.poll_join_next(&mut Context::from_waker(&waker)).is_pending());
        }
        assert_eq!(set.try_join_next(), None);
        tasks.into_iter().for_each(|task| drop(task.run()));
        assert_eq!(wakes.each_ref().map(|wakes| wakes.0.load(SeqCst)), [0, 1]);
        assert_eq!(wakes.each_ref().map(Arc::strong_count), [1, 1]);
        let all = pin!(await_sum(set)).poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!(all, Poll::Ready(4950));
    }

    fn a_future_that_is_dropped_after_its_wake_loses_no_result() {
        let (mut tasks, mut set) = numbered(1);
        let mut next = Box::pin(set.join_next_async());
        assert!(next.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        tasks.remove(0).run();
        drop(next);
        assert_eq!(join_all(&mut set), [Ok(0)]);
    }

    fn a_waker_may_end_a_task_of_the_set_as_it_is_woken_or_dropped() {
        let (mut tasks, mut set) = numbered(3);
        let mut running_next = || {
            let task = tasks.remove(0);
            move || drop(task.run())
        };
        poll_calling(&mut set, running_next());
        assert!(set.poll_join_next(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(set.try_join_next(), Some(Ok(0)));
        let second = running_next();
        poll_calling(&mut set, running_next());
        second();
        assert_eq!(join_all(&mut set), [Ok(1), Ok(2)]);
    }

    fn a_waker_that_panics_loses_no_result() {
        let (mut tasks, mut set) = numbered(1);
        poll_calling(&mut set, || fail("in a waker"));
        assert_eq!(tasks.remove(0).run(), Outcome::Completed);
        assert_eq!(join_all(&mut set), [Ok(0)]);
    }

    fn a_set_is_awaited_under_tokio_under_block_on_and_in_a_fiber() {
        let pool = thread_pool(2);
        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
        // The tasks are held back until the set has been found waiting.
        let sum = || {
            let gate = Gate::holding(&pool, 2);
            let set = (0..1000).map(|number| pool.spawn(move || number).unwrap()).collect();
            async { futures::join!(await_sum(set), async { drop(gate) }).0 }
        };
        assert_eq!(tokio.block_on(tokio.spawn(sum())).unwrap(), 499_500);
        assert_eq!(futures::executor::block_on(sum()), 499_500);
        #[cfg(unix)]
        {
            let (fibers, sum) = (fiber_thread(), sum());
            let in_fiber = fibers.spawn(|| shiftwork_fiber::block_on(sum));
            assert_eq!(in_fiber.unwrap().join(), Ok(Ok(499_500)));
        }
    }

    #[cfg(unix)]
    fn a_fiber_that_waits_lets_the_other_fibers_run() {
        let fibers = fiber_thread();
        let handle = fibers.handle();
        let parent = fibers.spawn(move || {
            let mut set = JoinSet::from_iter(handle.spawn(|| 1));
            let first = set.join_next();
            set.extend(handle.spawn(|| 2));
            (first, set.join_next_timeout(HOUR))
        });
        assert_eq!(parent.unwrap().join(), Ok((Some(Ok(1)), Ok(Some(Ok(2))))));
    }

    #[cfg(unix)]
    fn a_cancelled_fiber_gets_what_has_finished_and_leaves_the_rest_in_the_set() {
        let (fibers, (mut tasks, mut set)) = (fiber_thread(), numbered(2));
        tasks.remove(1).run();
        let joiner = fibers.spawn(move || {
            let child = shiftwork_fiber::spawn_now(move || (join_all(&mut set), set)).unwrap();
            child.fiber().cancel();
            child.join().unwrap()
        });
        let (results, mut set) = joiner.unwrap().join().unwrap();
        assert_eq!(results, [Ok(1), Err(JoinError::Interrupted)]);
        tasks.remove(0).run();
        assert_eq!(join_all(&mut set), [Ok(0)]);
    }

    fn the_only_worker_of_a_thread_pool_runs_its_own_tasks_before_it_waits_for_others() {
        let pool = thread_pool(1);
        let handle = pool.handle();
        let parent = pool.spawn(move || {
            let (_foreign, mut set) = numbered(1);
            set.extend((1..=100).map(|number| handle.spawn(move || number).unwrap()));
            (0..100).map(|_| set.join_next().unwrap().unwrap()).sum::<usize>()
        });
        assert_eq!(parent.unwrap().join(), Ok(5050));
    }

    fn a_result_that_is_taken_makes_the_only_worker_overlook_none_of_its_own_tasks() {
        let pool = thread_pool(1);
        let handle = pool.handle();
        let parent = pool.spawn(move || {
            let (mut foreign, mut set) = numbered(3);
            set.extend([3, 4].map(|number| handle.spawn(move || number).unwrap()));
            let first = set.join_next();
            foreign.remove(1).run();
            [first, set.join_next(), set.join_next()]
        });
        assert_eq!(parent.unwrap().join(), Ok([3, 1, 4].map(|number| Some(Ok(number)))));
    }

    fn the_only_worker_of_another_pool_is_told_of_a_deadlock_once_nothing_else_can_end() {
        let (results, mut set) = on_the_only_worker(|pool| {
            let (mut foreign, mut set) = numbered(1);
            set.extend(pool.spawn(|| 7));
            poll_calling(&mut set, move || drop(foreign.remove(0).run()));
            (join_all(&mut set), set)
        });
        assert_eq!(results, [Ok(0), Err(JoinError::Deadlock)]);
        assert_eq!(join_all(&mut set), [Ok(7)]);
    }

    fn no_deadlock_is_reported_while_a_task_anywhere_in_the_set_can_end() {
        on_the_only_worker(|pool| {
            let serial = SerialExecutor::new(pool.clone());
            let [(early, second), (late, fourth)] = [1, 3].map(|n| Task::with_handle(move || n));
            let (first, third) = (serial.spawn(|| 0).unwrap(), pool.spawn(|| 2).unwrap());
            let mut set = JoinSet::from_iter([first, second, third, fourth]);
            poll_calling(&mut set, move || drop(serial.shutdown_now()));
            assert!(matches!(set.join_next(), Some(Err(JoinError::Discarded(_)))));
            early.run();
            assert_eq!(set.join_next(), Some(Ok(1)));
            poll_calling(&mut set, move || drop(late.run()));
            assert_eq!(join_all(&mut set), [Ok(3), Err(JoinError::Deadlock)]);
        });
    }

    fn a_deadlock_is_reported_again_after_a_result_or_a_timeout() {
        on_the_only_worker(|pool| {
            let mut set = JoinSet::from_iter(pool.spawn(|| 1));
            assert_eq!(set.join_next(), Some(Err(JoinError::Deadlock)));
            set.insert(Task::with_handle(|| 2).1);
            assert_eq!(set.join_next(), Some(Err(JoinError::Discarded(Reason::Dropped))));
            assert_eq!(set.join_next(), Some(Err(JoinError::Deadlock)));
            assert_eq!(set.join_next_timeout(Duration::ZERO), Err(JoinTimeoutError));
            assert_eq!(join_all(&mut set), [Err(JoinError::Deadlock)]);
        });
    }

    fn cancel_all_stops_the_tasks_that_have_not_started() {
        let (mut tasks, mut set) = numbered(3);
        tasks.remove(1).run();
        assert_eq!((set.cancel_all(), set.cancel_all(), set.len()), (2, 0, 3));
        let cancelled = Err(JoinError::Cancelled);
        assert_eq!(join_all(&mut set), [Ok(1), cancelled.clone(), cancelled]);
    }

    fn dropping_a_set_cancels_only_the_handles_that_cancel_on_drop_and_frees_every_result() {
        let result = Arc::new(());
        let [(early, first), (late, second), (cancelled, third)] = [(); 3].map(|()| {
            let result = Arc::clone(&result);
            Task::with_handle(move || result)
        });
        early.run();
        drop(JoinSet::from_iter([first, second, third.cancel_on_drop()]));
        assert_eq!((late.run(), cancelled.run()), (Outcome::Completed, Outcome::Cancelled));
        assert_eq!(Arc::strong_count(&result), 1);
    }
}
