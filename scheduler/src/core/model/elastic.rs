//! Workers that leave and are added, against submits.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use shiftwork_sync_queue::internal::sync::explore;
use shiftwork_sync_queue::internal::sync::loom::thread::{JoinHandle, spawn};

use super::unstarted;
use crate::core::config::Config;
use crate::core::handle::LiveThread;
use crate::prelude::*;
use crate::{FifoQueue, Scheduler, Task};

type Threads = Arc<Mutex<Vec<JoinHandle<()>>>>;

/// A pool of up to two workers that leave as soon as they are idle. The system gives it `allowed`
/// threads.
fn elastic(allowed: usize) -> (Arc<Scheduler<FifoQueue<Task>>>, Threads) {
    let (max_workers, keep_alive) = (Some(2), Some(Duration::ZERO));
    let config = Config { max_workers, keep_alive, ..Config::default() };
    let (pool, threads) = (unstarted(FifoQueue::unbounded(), config), Threads::default());
    let (root, started, left) = (pool.handle(), Arc::clone(&threads), Mutex::new(0..allowed));
    pool.shared().size.set(0);
    pool.shared().set_launch(Some(Arc::new(move |index, _| {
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
