//! Every pool and adaptor behind one trait.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_adaptor::{
    ControlledDelayAdaptor, DeadlineAdaptor, FromRayon, InlineExecutor, KeyedAdaptor,
    SchedulingAdaptor, SerialExecutor, from_rayon,
};
#[cfg(unix)]
use shiftwork_fiber::{FiberPool, FiberThread};
use shiftwork_pool::{
    ControlledDelayPool, DeadlinePool, FifoPool, KeyedPool, PriorityPool, ScheduledPool, ThreadPool,
};
use shiftwork_scheduler::{Executor, LaneQueue, Late, Scheduler, Stats, Task, Unfinished};

use crate::HOUR;

/// The methods that the owner of any executor has.
pub trait Owner: Executor + Debug {
    /// A handle, with its type erased.
    fn executor(&self) -> Arc<dyn Executor>;
    /// The counts so far.
    fn stats(&self) -> Stats;
    /// Waits until nothing runs and nothing is due.
    fn wait_idle(&self);
    /// Waits for suspended futures and timers too, for at most `timeout`.
    fn wait_empty_timeout(&self, timeout: Duration) -> bool;
    /// Begins a graceful shutdown.
    fn close(&self);
    /// Ready once a shutdown has finished.
    fn closed(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>>;
    /// Shuts down gracefully.
    fn shutdown(&self);
    /// Shuts down gracefully for at most `timeout`.
    fn shutdown_timeout(&self, timeout: Duration) -> Unfinished;
    /// Shuts down, and returns the backlog.
    fn shutdown_now(&self) -> Vec<Task>;
}

macro_rules! owners {
    ($($Owner:ty),*) => {$(
        impl Owner for $Owner {
            fn executor(&self) -> Arc<dyn Executor> {
                Arc::new(self.handle())
            }

            fn stats(&self) -> Stats {
                (**self).stats()
            }

            fn wait_idle(&self) {
                (**self).wait_idle();
            }

            fn wait_empty_timeout(&self, timeout: Duration) -> bool {
                (**self).wait_empty_timeout(timeout)
            }

            fn close(&self) {
                self.close();
            }

            fn closed(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
                Box::pin((**self).closed())
            }

            fn shutdown(&self) {
                self.shutdown();
            }

            fn shutdown_timeout(&self, timeout: Duration) -> Unfinished {
                self.shutdown_timeout(timeout)
            }

            fn shutdown_now(&self) -> Vec<Task> {
                self.shutdown_now()
            }
        }
    )*};
}

owners!(ThreadPool, FifoPool, PriorityPool, ScheduledPool, DeadlinePool);
owners!(SerialExecutor, SchedulingAdaptor, DeadlineAdaptor, Scheduler<LaneQueue<Task>>);
owners!(KeyedPool<u32>, KeyedAdaptor<u32>, ControlledDelayPool, ControlledDelayAdaptor);
#[cfg(unix)]
owners!(FiberThread, FiberPool);

/// A type of executor.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A [`ThreadPool`].
    ThreadPool,
    /// A [`FifoPool`].
    FifoPool,
    /// A [`PriorityPool`].
    PriorityPool,
    /// A [`ScheduledPool`].
    ScheduledPool,
    /// A [`DeadlinePool`] that drops expired jobs.
    DeadlinePool,
    /// A [`DeadlinePool`] under triage.
    TriagePool,
    /// A [`ControlledDelayPool`] that is never overloaded.
    ControlledDelayPool,
    /// A [`ControlledDelayAdaptor`] that is never overloaded and owns its pool.
    ControlledDelayAdaptor,
    /// A [`KeyedPool`] with no limits for a key.
    KeyedPool,
    /// A [`FiberThread`].
    #[cfg(unix)]
    FiberThread,
    /// A [`FiberPool`].
    #[cfg(unix)]
    FiberPool,
    /// A [`SerialExecutor`] that owns its pool.
    SerialExecutor,
    /// A [`SchedulingAdaptor`] that runs its tasks inline, so that it can have a backlog.
    SchedulingAdaptor,
    /// A [`DeadlineAdaptor`] that drops expired jobs and owns its pool.
    DeadlineAdaptor,
    /// A [`KeyedAdaptor`] that owns its pool.
    KeyedAdaptor,
    /// A user's [`Scheduler`], whose bound is that of its [`LaneQueue`].
    SchedulerOverLanes,
}

impl Kind {
    /// Builds an unbounded executor that runs one task at a time.
    pub fn unbounded(self) -> Arc<dyn Owner> {
        self.build(None)
    }

    /// Builds an executor that runs one task at a time, and is full at `capacity`.
    pub fn bounded(self, capacity: usize) -> Arc<dyn Owner> {
        self.build(Some(capacity))
    }

    fn build(self, capacity: Option<usize>) -> Arc<dyn Owner> {
        macro_rules! finish {
            ($builder:expr $(, $host:expr)?) => {{
                let builder = capacity.into_iter().fold($builder, |b, n| b.bounded(n, HOUR));
                Arc::new(builder.build($($host)?).unwrap())
            }};
        }
        let late = Late::DropExpired;
        match self {
            Self::ThreadPool => finish!(ThreadPool::builder().workers(1)),
            Self::FifoPool => finish!(FifoPool::builder().workers(1)),
            Self::PriorityPool => finish!(PriorityPool::builder().workers(1)),
            Self::ScheduledPool => finish!(ScheduledPool::builder().workers(1)),
            Self::DeadlinePool => finish!(DeadlinePool::builder(late).workers(1)),
            Self::TriagePool => {
                finish!(DeadlinePool::builder(Late::Triage).default_deadline(HOUR).workers(1))
            }
            Self::ControlledDelayPool => {
                finish!(ControlledDelayPool::builder(HOUR, HOUR).workers(1))
            }
            Self::ControlledDelayAdaptor => {
                finish!(
                    ControlledDelayAdaptor::builder(HOUR, HOUR).max_in_flight(1),
                    thread_pool(1)
                )
            }
            Self::KeyedPool => finish!(KeyedPool::<u32>::builder().workers(1)),
            #[cfg(unix)]
            #[allow(unsafe_code)]
            // SAFETY: no test uses a scoped thread-local.
            Self::FiberThread => unsafe { finish!(FiberThread::builder()) },
            #[cfg(unix)]
            #[allow(unsafe_code)]
            // SAFETY: no test uses a scoped thread-local.
            Self::FiberPool => unsafe { finish!(FiberPool::builder().workers(1)) },
            Self::SerialExecutor => finish!(SerialExecutor::builder(), thread_pool(1)),
            Self::SchedulingAdaptor => finish!(SchedulingAdaptor::builder(), InlineExecutor),
            Self::DeadlineAdaptor => {
                finish!(DeadlineAdaptor::builder(late).max_in_flight(1), thread_pool(1))
            }
            Self::KeyedAdaptor => {
                finish!(KeyedAdaptor::<u32>::builder().max_in_flight(1), thread_pool(1))
            }
            Self::SchedulerOverLanes => {
                let lanes = LaneQueue::strict(2).unwrap();
                let lanes = capacity.into_iter().fold(lanes, LaneQueue::bounded);
                let builder = Scheduler::builder(lanes).workers(1).max_wait(HOUR);
                Arc::new(builder.build(|_| Task::run).unwrap())
            }
        }
    }
}

/// Builds a [`ThreadPool`] of that many workers.
pub fn thread_pool(workers: usize) -> ThreadPool {
    ThreadPool::builder().workers(workers).build().unwrap()
}

/// Builds a rayon pool of that many threads.
pub fn rayon_pool(threads: usize) -> FromRayon {
    from_rayon(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

/// Builds a [`FiberThread`].
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn fiber_thread() -> FiberThread {
    // SAFETY: no test uses a scoped thread-local.
    unsafe { FiberThread::builder().build() }.unwrap()
}
