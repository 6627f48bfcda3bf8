//! Workers that leave and are added, against submits and shutdowns.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use shiftwork_sync_queue::internal::sync::loom::thread::{JoinHandle, spawn, yield_now};
use shiftwork_sync_queue::internal::sync::{explore, fork};

use super::unstarted;
use crate::context::{self, Role};
use crate::core::config::Config;
use crate::core::handle::LiveThread;
use crate::prelude::*;
use crate::{Cause, FifoQueue, Reason, ResizeError, Scheduler, Task};

type Threads = Arc<Mutex<Vec<JoinHandle<()>>>>;

/// A user's factory with a slow destructor. It pauses a close halfway, and costs no preemption.
struct YieldOnDrop;

impl Drop for YieldOnDrop {
    fn drop(&mut self) {
        yield_now();
    }
}

/// A pool of up to two workers that leave as soon as they are idle. The system gives it `allowed`
/// threads.
fn elastic(allowed: usize) -> (Arc<Scheduler<FifoQueue<Task>>>, Threads) {
    let (max_workers, keep_alive) = (Some(2), Some(Duration::ZERO));
    let config = Config { max_workers, keep_alive, ..Config::default() };
    let (pool, threads) = (unstarted(FifoQueue::unbounded(), config), Threads::default());
    let (root, started, left) = (pool.handle(), Arc::clone(&threads), Mutex::new(0..allowed));
    pool.shared().size.set(0);
    let factory = YieldOnDrop;
    pool.shared().set_launch(Some(Arc::new(move |index, _| {
        let _owned = &factory;
        left.lock().unwrap().next().ok_or(std::io::ErrorKind::WouldBlock)?;
        let thread = LiveThread::new(&root);
        let worker = spawn(move || {
            let shared = thread.handle().shared();
            let has_left = shared.work(index, |counters, slot| _ = shared.run_task(counters, slot));
            shared.end_worker(index, has_left);
        });
        started.lock().unwrap().push(worker);
        Ok(())
    })));
    (pool, threads)
}

fn finish(pool: &Scheduler<FifoQueue<Task>>, threads: &Threads) {
    pool.shutdown();
    let all = std::mem::take(&mut *threads.lock().unwrap());
    all.into_iter().for_each(|thread| thread.join().unwrap());
}

#[test]
fn a_submit_against_the_last_worker_leaving_is_run() {
    explore(2, || {
        let (pool, threads) = elastic(3);
        pool.shared().add_worker(|| true, None).unwrap();
        pool.execute(|| ()).unwrap();
        finish(&pool, &threads);
        assert_eq!(pool.stats().completed, 1);
    });
}

#[test]
fn with_no_thread_to_be_had_that_submit_is_run_or_refused() {
    explore(2, || {
        let (pool, threads) = elastic(1);
        pool.shared().add_worker(|| true, None).unwrap();
        let is_accepted = pool.execute(|| ()).is_ok();
        finish(&pool, &threads);
        assert_eq!(pool.stats().completed, u64::from(is_accepted));
    });
}

/// A draining pool takes some work from threads that do not count as awake.
fn is_run_or_refused_as_a_shutdown_ends(submit: fn(&Scheduler<FifoQueue<Task>>) -> bool) {
    explore(2, move || {
        let (pool, threads) = elastic(3);
        pool.shared().lifecycle.begin_draining();
        let submitter = fork(&pool, submit);
        pool.shared().check_idle();
        let is_accepted = submitter.join().unwrap();
        finish(&pool, &threads);
        assert_eq!(pool.stats().completed, u64::from(is_accepted));
    });
}

#[test]
fn a_submit_by_a_discarded_task_against_a_shutdown_is_run_or_refused() {
    is_run_or_refused_as_a_shutdown_ends(|pool| {
        let role = Role::Discarding(Reason::Shutdown);
        context::enter(&pool.shared().lifecycle, role, || pool.execute(|| ()).is_ok())
    });
}

#[test]
fn a_step_of_an_adaptor_against_a_shutdown_is_run_or_refused() {
    is_run_or_refused_as_a_shutdown_ends(|pool| {
        pool.resubmit(Task::new(|| ()), Cause::Resumed).is_ok()
    });
}

#[test]
fn a_resize_against_a_shutdown_succeeds_or_says_closed() {
    explore(2, || {
        let (pool, threads) = elastic(3);
        let resizer = fork(&pool, |pool| pool.set_workers(1));
        drop(pool.shutdown_now());
        let resized = resizer.join().unwrap();
        assert!(matches!(resized, Ok(()) | Err(ResizeError::Closed)), "{resized:?}");
        finish(&pool, &threads);
    });
}
