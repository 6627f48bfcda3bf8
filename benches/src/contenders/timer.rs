//! Delay queues, and executors that run closures at a set time.

use std::time::{Duration, Instant};

use crossbeam_utils::sync::WaitGroup;
use scheduled_thread_pool::OnPoolDropBehavior;
use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinHandle, ScheduledPool};
use shiftwork_timed_queue::{DelayQueue, Ticket};
use tokio::runtime::Runtime;
use tokio_util::time::delay_queue;

use super::named;
use crate::startup::{require, require_threads};

/// A queue of pending items, any of which can be taken back.
pub(crate) trait Delays {
    type Ticket: Copy;

    /// The delay of an item that is not meant to fall due.
    const NEVER: Duration;

    /// Calls `job` with an empty queue, inside a runtime if the queue needs one.
    fn with<R>(job: impl FnOnce(&mut Self) -> R) -> R;
    fn insert(&mut self, delay: Duration, item: u64) -> Self::Ticket;
    fn cancel(&mut self, ticket: Self::Ticket) -> u64;
    fn reschedule(&mut self, ticket: Self::Ticket, delay: Duration);
}

/// An executor of delayed closures.
pub(crate) trait Timers: Sized {
    type Handle;

    fn start(workers: usize) -> Self;
    fn spawn_at(&self, due: Instant, task: impl FnOnce() + Send + 'static) -> Self::Handle;
    fn cancel(handle: Self::Handle);

    fn execute_at(&self, due: Instant, task: impl FnOnce() + Send + 'static) {
        self.spawn_at(due, task);
    }
}

/// An executor whose shutdown can be given a time limit.
pub(crate) trait TimedShutdown: Timers {
    /// Returns whatever outlives the call, so that dropping it is not timed.
    fn shutdown_within(self, timeout: Duration) -> impl Sized;
}

/// The name of [`tokio_with_timers`] as a contender.
pub(crate) const TOKIO_CURRENT_THREAD: &str = "tokio current-thread";

/// Tokio's current-thread runtime, with its timers on.
pub(crate) fn tokio_with_timers() -> Runtime {
    require("tokio", tokio::runtime::Builder::new_current_thread().enable_time().build())
}

pub(crate) type OurDelayQueue = DelayQueue<u64>;
pub(crate) type TokioDelayQueue = delay_queue::DelayQueue<u64>;

/// A tokio task for each timer, which sleeps and then runs the closure.
pub(crate) struct TokioSleep(Runtime);

/// The peer's pool, until it is dropped.
pub(crate) struct ScheduledThreadPool(Option<scheduled_thread_pool::ScheduledThreadPool>);

named!(Ours: OurDelayQueue = "DelayQueue", ScheduledPool = "ScheduledPool");
named!(Peer:
    TokioDelayQueue = "tokio-util DelayQueue",
    TokioSleep = "tokio spawn + sleep",
    ScheduledThreadPool = "scheduled-thread-pool",
);

impl Delays for OurDelayQueue {
    type Ticket = Ticket;

    const NEVER: Duration = Duration::MAX;

    fn with<R>(job: impl FnOnce(&mut Self) -> R) -> R {
        job(&mut Self::unbounded())
    }

    fn insert(&mut self, delay: Duration, item: u64) -> Ticket {
        self.push_after(delay, item).expect("the queue stays open")
    }

    fn cancel(&mut self, ticket: Ticket) -> u64 {
        self.remove(ticket).expect("the item is pending")
    }

    fn reschedule(&mut self, ticket: Ticket, delay: Duration) {
        assert!(Self::reschedule(self, ticket, delay), "the item is pending");
    }
}

impl Delays for TokioDelayQueue {
    type Ticket = delay_queue::Key;

    /// A year, since it panics at a delay of more than about two.
    const NEVER: Duration = Duration::from_hours(365 * 24);

    fn with<R>(job: impl FnOnce(&mut Self) -> R) -> R {
        tokio_with_timers().block_on(async { job(&mut Self::new()) })
    }

    fn insert(&mut self, delay: Duration, item: u64) -> Self::Ticket {
        self.insert(item, delay)
    }

    fn cancel(&mut self, ticket: Self::Ticket) -> u64 {
        self.remove(&ticket).into_inner()
    }

    fn reschedule(&mut self, ticket: Self::Ticket, delay: Duration) {
        self.reset(&ticket, delay);
    }
}

impl Timers for ScheduledPool {
    type Handle = JoinHandle<()>;

    fn start(workers: usize) -> Self {
        require("a pool", Self::builder().workers(workers).build())
    }

    fn spawn_at(&self, due: Instant, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        self.at(due).spawn(task).expect("the pool is open")
    }

    fn cancel(handle: Self::Handle) {
        assert!(handle.cancel(), "the timer is pending");
    }

    fn execute_at(&self, due: Instant, task: impl FnOnce() + Send + 'static) {
        self.at(due).execute(task).expect("the pool is open");
    }
}

impl TimedShutdown for ScheduledPool {
    fn shutdown_within(self, timeout: Duration) -> impl Sized {
        (self.shutdown_timeout(timeout), self)
    }
}

impl Timers for TokioSleep {
    type Handle = tokio::task::JoinHandle<()>;

    fn start(workers: usize) -> Self {
        require_threads(workers);
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(workers).enable_time();
        Self(require("tokio", builder.build()))
    }

    fn spawn_at(&self, due: Instant, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        self.0.spawn(async move {
            tokio::time::sleep_until(due.into()).await;
            task();
        })
    }

    fn cancel(handle: Self::Handle) {
        handle.abort();
    }
}

impl TimedShutdown for TokioSleep {
    fn shutdown_within(self, timeout: Duration) -> impl Sized {
        self.0.shutdown_timeout(timeout);
    }
}

impl Timers for ScheduledThreadPool {
    type Handle = scheduled_thread_pool::JobHandle;

    fn start(workers: usize) -> Self {
        require_threads(workers);
        let builder = scheduled_thread_pool::ScheduledThreadPool::builder().num_threads(workers);
        Self(Some(builder.on_drop_behavior(OnPoolDropBehavior::DiscardPendingScheduled).build()))
    }

    fn spawn_at(&self, due: Instant, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        let pool = self.0.as_ref().expect("the pool has not been dropped");
        pool.execute_after(due.saturating_duration_since(Instant::now()), task)
    }

    fn cancel(handle: Self::Handle) {
        handle.cancel();
    }
}

impl Drop for ScheduledThreadPool {
    /// Its threads free the pending timers after it has gone, which would count against the next
    /// contender. So wait for a timer that is last in its heap to be freed.
    fn drop(&mut self) {
        let freed = WaitGroup::new();
        let last = freed.clone();
        self.execute_at(Instant::now() + Duration::from_hours(24), move || drop(last));
        self.0 = None;
        freed.wait();
    }
}
