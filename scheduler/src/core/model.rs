//! Idleness, room and shutdown in every order of events, with the shipped worker loop on loom's
//! threads.

mod elastic;
mod futures;

use std::sync::Arc;
use std::time::Duration;

use shiftwork_sync_queue::internal::sync::loom::thread::{JoinHandle, spawn};
use shiftwork_sync_queue::internal::sync::{AtomicUsize, Ordering, explore, fork};

use super::config::Config;
use super::handle::LiveThread;
use super::shared::TaskAccess;
use crate::prelude::*;
use crate::{
    DelayQueue, Due, FifoQueue, JoinError, ManualClock, Queue, Reason, Scheduler, StealQueue, Task,
    Wait,
};

/// An executor with the slot of one worker, and no thread.
fn unstarted<Q>(queue: Q, config: Config) -> Arc<Scheduler<Q>>
where
    Q: Queue<Item = Task, Output = Task> + Send + Sync + 'static,
{
    let pool = Scheduler::new(queue, config, 1, false, None);
    pool.shared().tasks.get_or_init(TaskAccess::new);
    Arc::new(pool)
}

/// A pool of one worker, and a relaxed count of runs that only the pool can publish.
struct Rig<Q: Queue> {
    pool: Arc<Scheduler<Q>>,
    worker: JoinHandle<()>,
    runs: Arc<AtomicUsize>,
}

impl<Q: Queue<Item = Task, Output = Task> + Send + Sync + 'static> Rig<Q> {
    fn new(queue: Q, config: Config) -> Self {
        let pool = unstarted(queue, config);
        let thread = LiveThread::new(&pool);
        let worker = spawn(move || {
            let shared = thread.handle().shared();
            shared.queue.backend().inspect(|backend| backend.start_worker(0));
            shared.work(0, |counters, slot| _ = shared.run_task(counters, slot));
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
    Rig::new(FifoQueue::unbounded(), Config { bound, ..Config::default() })
}

fn timers() -> (Rig<DelayQueue<Task>>, ManualClock) {
    let clock = ManualClock::new();
    (Rig::new(DelayQueue::unbounded().with_clock(clock.clone()), Config::default()), clock)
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

/// With no worker, nothing but the tracker keeps a late task from being stranded.
#[test]
fn a_submit_that_races_with_shutdown_now_comes_back_one_way_or_the_other() {
    explore(4, || {
        let pool = unstarted(FifoQueue::unbounded(), Config::default());
        let submitter = fork(&pool, |pool| pool.execute(|| ()).is_ok());
        let backlog = pool.shutdown_now();
        assert_eq!(backlog.len(), usize::from(submitter.join().unwrap()));
    });
}

#[test]
fn a_tracked_submit_holds_the_queue_open() {
    explore(4, || {
        let pool = unstarted(FifoQueue::unbounded(), Config::default());
        let submitter = fork(&pool, |pool| {
            pool.execute(|| ()).map(|()| (pool.shared().lifecycle.is_over(), pool.run_queued(1)))
        });
        pool.shutdown();
        let completed = pool.stats().completed;
        match submitter.join().unwrap() {
            Ok(was_over_and_ran) => assert_eq!((was_over_and_ran, completed), ((false, 1), 1)),
            Err(refused) => assert_eq!(refused.reason(), Reason::Closed),
        }
    });
}

/// A stealing queue checks for a shutdown under its own lock, except for a task that is timed, as the
/// first is. A task that slipped in as the queue closed would run, but its child would be refused.
#[test]
fn a_submit_under_the_queues_lock_holds_the_queue_open() {
    explore(3, || {
        let pool = unstarted(StealQueue::new(), Config::default());
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.run_queued(1), 1);
        let submitter = fork(&pool, |pool| {
            pool.execute(|| ()).map(|()| (pool.shared().is_terminated(), pool.run_queued(1)))
        });
        pool.shutdown();
        match submitter.join().unwrap() {
            Ok(was_closed_and_ran) => assert_eq!(was_closed_and_ran, (false, 1)),
            Err(refused) => assert_eq!(refused.reason(), Reason::Closed),
        }
    });
}

#[test]
fn a_cancel_that_races_with_a_discard_is_counted_as_its_handle_tells() {
    explore(2, || {
        let pool = unstarted(FifoQueue::unbounded(), Config::default());
        let handle = pool.spawn(|| ()).unwrap();
        let canceller = spawn(move || handle.cancel());
        pool.discard_queued(Reason::Shed);
        let cancelled = u64::from(canceller.join().unwrap());
        let stats = pool.stats();
        assert_eq!((stats.cancelled, stats.discarded), (cancelled, 1 - cancelled));
    });
}

#[test]
fn a_cancel_that_races_with_a_submit_under_the_queues_lock_is_counted_once() {
    explore(2, || {
        let pool = unstarted(StealQueue::new(), Config::default());
        pool.execute(|| ()).unwrap();
        let (task, handle) = Task::with_handle(|| ());
        let canceller = spawn(move || handle.cancel());
        pool.submit(task, Wait::NONE).unwrap();
        pool.run_queued(2);
        let cancelled = u64::from(canceller.join().unwrap());
        let stats = pool.stats();
        assert_eq!(
            [stats.accepted, stats.completed, stats.cancelled],
            [2, 2 - cancelled, cancelled]
        );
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
    explore(2, || {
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
        let pool = unstarted(FifoQueue::unbounded(), Config::default());
        let handle = pool.for_worker(0).spawn(|| ()).unwrap();
        let canceller = spawn(move || handle.cancel());
        drop(pool.shutdown_now());
        canceller.join().unwrap();
        assert_eq!(pool.stats().queued, 0);
    });
}
