//! Idleness, room and shutdown in every order of events, with the shipped worker loop on loom's
//! threads.

use std::sync::Arc;
use std::time::Duration;

use shiftwork_sync_queue::internal::sync::loom::thread::{JoinHandle, spawn};
use shiftwork_sync_queue::internal::sync::{AtomicUsize, Ordering, explore, fork};

use super::Settings;
use super::threads::Post;
use super::worker::ForTasks;
use crate::prelude::*;
use crate::{
    DelayQueue, Due, FifoQueue, JoinError, ManualClock, Queue, Reason, Scheduler, Task, Wait,
};

/// A pool of one worker, and a relaxed count of runs that only the pool can publish.
struct Rig<Q: Queue> {
    pool: Arc<Scheduler<Q>>,
    worker: JoinHandle<()>,
    runs: Arc<AtomicUsize>,
}

impl<Q: Queue<Item = Task, Output = Task> + Send + Sync + 'static> Rig<Q> {
    fn new(queue: Q, settings: &Settings) -> Self {
        let pool = Arc::new(Scheduler::without_threads(queue, 1, settings));
        let (handle, post) = (pool.handle(), Post::new(pool.handle()));
        let worker = spawn(move || {
            handle.shared().work(0, &mut ForTasks(|task: Task| Some(task.run())));
            drop(post);
        });
        Self { pool, worker, runs: Arc::default() }
    }

    fn work(&self) -> impl FnOnce() + Send + use<Q> {
        let runs = Arc::clone(&self.runs);
        move || _ = runs.fetch_add(1, Ordering::Relaxed)
    }

    fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    /// Shuts down, and gives the tasks that completed, were cancelled and were discarded.
    fn finish(self) -> [u64; 3] {
        self.pool.shutdown();
        self.worker.join().unwrap();
        let stats = self.pool.stats();
        assert_eq!((stats.queued, stats.running), (0, 0));
        [stats.completed, stats.cancelled, stats.discarded]
    }
}

fn fifo(capacity: Option<usize>) -> Rig<FifoQueue<Task>> {
    let bound = capacity.map(|capacity| (capacity, Duration::MAX));
    Rig::new(FifoQueue::unbounded(), &Settings { bound, ..Settings::default() })
}

fn timers() -> (Rig<DelayQueue<Task>>, ManualClock) {
    let clock = ManualClock::new();
    (Rig::new(DelayQueue::unbounded().with_clock(clock.clone()), &Settings::default()), clock)
}

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn wait_idle_returns_after_the_task_and_shows_what_it_did() {
    explore(3, || {
        let rig = fifo(None);
        rig.pool.execute(rig.work()).unwrap();
        rig.pool.wait_idle();
        assert_eq!(rig.runs(), 1);
        rig.finish();
    });
}

#[test]
fn wait_idle_after_a_jump_of_the_clock_waits_for_what_fell_due() {
    explore(3, || {
        let (rig, clock) = timers();
        rig.pool.key(Due::After(HOUR)).execute(rig.work()).unwrap();
        clock.advance(HOUR);
        rig.pool.wait_idle();
        assert_eq!(rig.runs(), 1);
        rig.finish();
    });
}

#[test]
fn cancelling_the_last_timer_ends_a_wait_for_emptiness() {
    explore(2, || {
        let (rig, _clock) = timers();
        let timer = rig.pool.key(Due::After(HOUR)).spawn(rig.work()).unwrap();
        let canceller = spawn(move || timer.cancel());
        rig.pool.wait_empty();
        assert!(canceller.join().unwrap());
        assert_eq!(rig.finish(), [0, 1, 0]);
    });
}

#[test]
fn a_submit_that_races_with_shutdown_runs_or_comes_back() {
    explore(2, || {
        let rig = fifo(None);
        let work = rig.work();
        let submitter = fork(&rig.pool, |pool| pool.execute(work).is_ok());
        rig.pool.shutdown();
        assert_eq!(rig.runs(), usize::from(submitter.join().unwrap()));
        rig.finish();
    });
}

/// With no worker, nothing but the door keeps a late task from being stranded.
#[test]
fn a_submit_that_races_with_shutdown_now_comes_back_one_way_or_the_other() {
    explore(4, || {
        let pool = Scheduler::without_threads(FifoQueue::unbounded(), 1, &Settings::default());
        let pool = Arc::new(pool);
        let submitter = fork(&pool, |pool| pool.execute(|| ()).is_ok());
        let backlog = pool.shutdown_now();
        assert_eq!(backlog.len(), usize::from(submitter.join().unwrap()));
    });
}

#[test]
fn a_submit_that_has_passed_the_door_holds_the_queue_open() {
    explore(4, || {
        let pool = Scheduler::without_threads(FifoQueue::unbounded(), 1, &Settings::default());
        let pool = Arc::new(pool);
        let submitter = fork(&pool, |pool| {
            pool.execute(|| ()).map(|()| (pool.shared().life.is_over(), pool.run_queued(None, 1)))
        });
        pool.shutdown();
        let completed = pool.stats().completed;
        match submitter.join().unwrap() {
            Ok(was_over_and_ran) => assert_eq!((was_over_and_ran, completed), ((false, 1), 1)),
            Err(refused) => assert_eq!(refused.reason(), Reason::Closed),
        }
    });
}

#[test]
fn shutdown_waits_for_a_child_that_the_backlog_spawns() {
    explore(3, || {
        let rig = fifo(None);
        let (handle, child) = (rig.pool.handle(), rig.work());
        rig.pool.execute(move || handle.execute(child).unwrap()).unwrap();
        rig.pool.shutdown();
        assert_eq!(rig.runs(), 1);
        rig.finish();
    });
}

#[test]
fn a_worker_that_takes_a_task_wakes_a_submitter_that_waits_for_room() {
    explore(3, || {
        let rig = fifo(Some(1));
        rig.pool.execute(rig.work()).unwrap();
        rig.pool.execute(rig.work()).unwrap();
        assert_eq!(rig.finish(), [2, 0, 0]);
    });
}

#[test]
fn a_cancel_that_races_with_its_submit_and_a_worker_is_counted_once() {
    explore(1, || {
        let (rig, _clock) = timers();
        let (task, handle) = Task::with_handle(rig.work());
        let canceller = spawn(move || handle.cancel());
        rig.pool.submit(task, Wait::NONE).unwrap();
        let cancelled = canceller.join().unwrap();
        assert_eq!(rig.finish(), [u64::from(!cancelled), u64::from(cancelled), 0]);
    });
}

#[test]
fn a_cancel_that_races_with_shutdown_now_is_counted_once() {
    explore(2, || {
        let rig = fifo(None);
        let handle = rig.pool.spawn(rig.work()).unwrap();
        let canceller = spawn(move || (handle.cancel(), handle.join()));
        drop(rig.pool.shutdown_now());
        let (cancelled, result) = canceller.join().unwrap();
        assert_eq!(cancelled, result == Err(JoinError::Cancelled));
        assert_eq!(rig.finish().iter().sum::<u64>(), 1);
    });
}

/// A worker may end between a drain and the counting of what was drained.
#[test]
fn a_cancel_is_counted_though_the_worker_that_queued_its_task_has_gone() {
    explore(2, || {
        let pool = Scheduler::without_threads(FifoQueue::unbounded(), 1, &Settings::default());
        let handle = pool.for_seat(0).spawn(|| ()).unwrap();
        let canceller = spawn(move || handle.cancel());
        drop(pool.shutdown_now());
        canceller.join().unwrap();
        assert_eq!(pool.stats().queued, 0);
    });
}
