//! A future's wakes against its polls, a cancel and a shutdown, and a submit that awaits room.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use shiftwork_sync_queue::internal::sync::loom::thread::spawn;
use shiftwork_sync_queue::internal::sync::{AtomicBool, AtomicUsize, Ordering, explore};

use super::{fifo, unstarted};
use crate::block::block_on;
use crate::core::config::Config;
use crate::prelude::*;
use crate::{FifoQueue, JoinError, JoinHandle, Reason, Scheduler, Submission, Task};

/// All relaxed, so only the future's state can publish them. The models do not see the mutex.
#[derive(Default)]
struct Trace {
    is_ready: AtomicBool,
    polls: AtomicUsize,
    drops: AtomicUsize,
    waker: Mutex<Option<Waker>>,
}

impl Trace {
    fn take_waker(&self) -> Waker {
        self.waker.lock().unwrap().take().expect("it has been polled")
    }

    fn drops(&self) -> usize {
        self.drops.load(Ordering::Relaxed)
    }
}

/// Leaves a waker at its first poll only.
struct Traced(Arc<Trace>);

impl Future for Traced {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        assert_eq!(self.0.drops(), 0);
        if self.0.polls.fetch_add(1, Ordering::Relaxed) == 0 {
            let waker = cx.waker().clone();
            *self.0.waker.lock().unwrap() = Some(waker);
        }
        if self.0.is_ready.load(Ordering::Relaxed) { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        self.0.drops.fetch_add(1, Ordering::Relaxed);
    }
}

type Pool = Arc<Scheduler<FifoQueue<Task>>>;

/// An executor with no thread, and a future that it has queued.
fn queued() -> (Pool, JoinHandle<()>, Arc<Trace>) {
    let (pool, trace) = (unstarted(FifoQueue::unbounded(), Config::default()), Arc::default());
    let handle = pool.handle().spawn_future(Traced(Arc::clone(&trace))).unwrap();
    (pool, handle, trace)
}

/// The same, after its first poll and a wake.
fn woken() -> (Pool, JoinHandle<()>, Arc<Trace>, Waker) {
    let (pool, handle, trace) = queued();
    pool.run_queued(1);
    let waker = trace.take_waker();
    waker.wake_by_ref();
    (pool, handle, trace, waker)
}

/// The result of a future that must have ended, and been dropped and counted once.
fn ended(pool: &Pool, handle: JoinHandle<()>, trace: &Trace) -> Result<(), JoinError> {
    pool.run_queued(9);
    let stats = pool.stats();
    assert!(handle.is_finished());
    assert_eq!((trace.drops(), stats.accepted, stats.queued, stats.running), (1, 1, 0, 0));
    handle.join()
}

#[test]
fn a_wake_during_a_poll_causes_another_that_sees_what_came_before_it() {
    explore(3, || {
        let (pool, handle, trace, waker) = woken();
        let seen = Arc::clone(&trace);
        let waking = spawn(move || {
            seen.is_ready.store(true, Ordering::Relaxed);
            waker.wake();
        });
        pool.run_queued(1);
        waking.join().unwrap();
        assert_eq!(ended(&pool, handle, &trace), Ok(()));
    });
}

#[test]
fn a_last_waker_that_goes_during_a_poll_ends_the_future() {
    explore(3, || {
        let (pool, handle, trace, waker) = woken();
        let dropping = spawn(move || drop(waker));
        pool.run_queued(1);
        dropping.join().unwrap();
        assert_eq!(ended(&pool, handle, &trace), Err(JoinError::Discarded(Reason::Dropped)));
    });
}

#[test]
fn a_cancel_against_a_wake_and_a_poll_drops_the_future_once() {
    explore(2, || {
        let (pool, handle, trace, waker) = woken();
        let cancelling = spawn(move || (handle.cancel(), handle));
        let waking = spawn(move || (waker.wake_by_ref(), waker));
        pool.run_queued(1);
        let ((was_unstarted, handle), _waker) = (cancelling.join().unwrap(), waking.join());
        assert!(!was_unstarted);
        assert_eq!(ended(&pool, handle, &trace), Err(JoinError::Cancelled));
    });
}

#[test]
fn a_cancel_against_the_first_poll_is_counted_once() {
    explore(3, || {
        let (pool, handle, trace) = queued();
        let cancelling = spawn(move || (handle.cancel(), handle));
        pool.run_queued(1);
        let (was_unstarted, handle) = cancelling.join().unwrap();
        assert_eq!(trace.polls.load(Ordering::Relaxed), usize::from(!was_unstarted));
        assert_eq!(ended(&pool, handle, &trace), Err(JoinError::Cancelled));
        trace.waker.lock().unwrap().take();
    });
}

#[test]
fn a_shutdown_now_against_the_first_poll_drops_the_future() {
    explore(3, || {
        let (pool, handle, trace) = queued();
        let closer = Arc::clone(&pool);
        let closing = spawn(move || drop(closer.shutdown_now()));
        pool.run_queued(1);
        closing.join().unwrap();
        assert_eq!(ended(&pool, handle, &trace), Err(JoinError::Discarded(Reason::Shutdown)));
        trace.waker.lock().unwrap().take();
    });
}

#[test]
fn a_shutdown_now_against_a_wake_drops_the_future() {
    explore(3, || {
        let (pool, handle, trace, waker) = woken();
        pool.run_queued(1);
        let waking = spawn(move || (waker.wake_by_ref(), waker));
        assert!(pool.shutdown_now().is_empty());
        let _waker = waking.join();
        assert_eq!(ended(&pool, handle, &trace), Err(JoinError::Discarded(Reason::Shutdown)));
    });
}

#[test]
fn a_graceful_shutdown_against_a_wake_finishes_the_future() {
    explore(2, || {
        let (pool, handle, trace) = queued();
        pool.run_queued(1);
        let (waker, runner) = (trace.take_waker(), Arc::clone(&pool));
        trace.is_ready.store(true, Ordering::Relaxed);
        let waking = spawn(move || {
            waker.wake();
            runner.run_queued(1);
        });
        pool.close();
        let mut closed = Box::pin(pool.closed());
        block_on(None, &mut |waker| {
            closed.as_mut().poll(&mut Context::from_waker(waker)).is_ready()
        });
        assert_eq!(ended(&pool, handle, &trace), Ok(()));
        waking.join().unwrap();
    });
}

#[test]
fn a_submit_that_awaits_room_is_woken_by_the_worker_that_makes_it() {
    explore(2, || {
        let rig = fifo(Some(1));
        rig.pool.execute(rig.work()).unwrap();
        let mut submission = Submission::new(Task::new(rig.work()));
        block_on(None, &mut |waker| rig.pool.poll_submit(&mut submission, waker).is_ready());
        drop(submission);
        assert_eq!(rig.finish(), [2, 0, 0]);
    });
}
