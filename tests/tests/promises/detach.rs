//! Executors whose drop does not wait.

use std::time::Duration;

use shiftwork_adaptor::{DeadlineAdaptor, Late, SchedulingAdaptor, SerialExecutor};
use shiftwork_pool::prelude::*;
use shiftwork_pool::{FifoPool, PriorityPool, Reason, ScheduledPool, ThreadPool};
use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{Background, Gate, PATIENCE, eventually, tests, thread_pool};

use crate::{discarded, ends};

/// Drops a detached executor of one worker, while that is stuck and has a backlog.
macro_rules! assert_detaches {
    ($executor:expr) => {{
        let executor = $executor;
        executor.detach();
        let (handle, gate) = (executor.handle(), Gate::holding(&executor, 1));
        let backlog: Vec<_> = (0..200).map(|n| executor.spawn(move || n).unwrap()).collect();
        Background::start(move || drop(executor)).result("the drop returns");
        assert_eq!(handle.execute(|| ()).unwrap_err().reason(), Reason::Closed);
        drop(gate);
        assert!(backlog.into_iter().map(|task| task.join().unwrap()).eq(0..200));
        futures::executor::block_on(handle.closed());
        assert_eq!(ends(handle.stats()), [201, 0, 0, 0]);
    }};
}

tests! {
    fn a_detached_pool_finishes_its_backlog_after_the_drop() {
        assert_detaches!(ThreadPool::new(1).unwrap());
        assert_detaches!(FifoPool::builder().workers(1).build().unwrap());
        assert_detaches!(PriorityPool::builder().workers(1).build().unwrap());
        assert_detaches!(ScheduledPool::builder().workers(1).build().unwrap());
        assert_detaches!(ThreadPool::builder().workers(0).max_workers(1).build().unwrap());
        #[cfg(unix)]
        assert_detaches!(fiber_thread());
    }

    fn a_detached_adaptor_keeps_the_pool_that_it_owns_until_its_backlog_is_done() {
        let pool = thread_pool(1);
        let host = pool.handle();
        assert_detaches!(SerialExecutor::new(pool));
        eventually("the pool is dropped", || host.is_closed());
        assert_detaches!(SchedulingAdaptor::new(thread_pool(1)).unwrap());
        assert_detaches!(DeadlineAdaptor::builder(Late::DropExpired).max_in_flight(1).build(thread_pool(1)).unwrap());
    }

    fn a_detached_hosted_executor_keeps_its_host_for_a_turn_that_comes_after_the_drop() {
        let hosted = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_hosted(thread_pool(1));
        let hosted = hosted.unwrap();
        let (tasks, task) = (hosted.handle(), hosted.spawn(|| 42).unwrap());
        hosted.detach();
        drop(hosted);
        assert!(!tasks.wait_idle_timeout(Duration::from_millis(20)));
        let turn = tasks.clone();
        tasks.submit_to_host(Task::new(move || _ = turn.run_queued(1)));
        assert!(tasks.wait_idle_timeout(PATIENCE / 3));
        assert_eq!(task.join(), Ok(42));
        eventually("the host is dropped", || tasks.host().is_none());
    }

    fn an_explicit_shutdown_of_a_detached_pool_still_waits() {
        let pool = thread_pool(1);
        pool.detach();
        let gate = Gate::holding(&pool, 1);
        let shutdown = Background::until_blocked(move || pool.shutdown());
        assert!(!shutdown.has_returned());
        drop(gate);
        shutdown.result("the shutdown returns");
    }

    fn a_detached_executor_with_no_threads_discards_its_backlog() {
        let executor = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_threadless().unwrap();
        let (_kept, task) = (executor.handle(), executor.spawn(|| ()).unwrap());
        executor.detach();
        drop(executor);
        assert_eq!(discarded(task), Reason::Shutdown);
    }
}
