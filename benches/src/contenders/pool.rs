//! Thread pools.

use std::thread;
use std::time::Duration;

use executors::crossbeam_workstealing_pool as stealing;
use executors::parker::{DynParker, SmallThreadData, StaticParker};
use shiftwork_adaptor::SerialExecutor;
use shiftwork_pool::{FifoPool, PriorityPool, ThreadPool};
use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::named;
use crate::probe;
use crate::startup::{require, require_threads};

/// The capacity of the bounded pools.
pub(crate) const BOUND: usize = 1024;

pub(super) const RUNS: &str = "the task runs to its end";

pub(crate) type Boxed = Box<dyn FnOnce() + Send>;

/// Something that runs closures on other threads.
pub(crate) trait Pool: Sized + Send + Sync + 'static {
    fn start(workers: usize) -> Self;

    /// Every contender inlines this, so that what is timed is the call that a user would write.
    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Spawns every task with a handle of its own, then joins them all and adds up the results.
    ///
    /// A pool without handles gets a one-shot channel for each task.
    fn spawn_and_sum(&self, tasks: impl Iterator<Item: FnOnce() -> u64 + Send + 'static>) -> u64 {
        let spawn = |task| {
            let (sender, receiver) = oneshot::channel();
            self.execute(move || sender.send(call(task)).expect("the handle is kept"));
            receiver
        };
        let handles: Vec<_> = tasks.map(spawn).collect();
        (handles.into_iter()).map(|handle| handle.blocking_recv().expect(RUNS)).sum()
    }

    /// A pool whose threads are up and idle.
    fn ready(workers: usize) -> Self {
        let pool = Self::start(workers);
        probe::pause_for_threads();
        pool
    }
}

fn call(task: impl FnOnce() -> u64) -> u64 {
    task()
}

/// A pool of ours that holds at most [`BOUND`] tasks.
pub(crate) struct Bounded<P>(P);

/// A pool of ours that starts with no thread, and grows to the given number.
pub(crate) struct Elastic<P>(P);

/// A serial executor, and the pool whose threads it borrows.
pub(crate) struct Serial {
    executor: SerialExecutor,
    _pool: ThreadPool,
}

/// An executor of ours: how to start it, and the field that takes tasks if it is a wrapper.
macro_rules! ours {
    ($pool:ty $([$field:tt])? = $name:literal, |$workers:ident| $start:expr) => {
        named!(Ours: $pool = $name);

        impl Pool for $pool {
            fn start($workers: usize) -> Self {
                require("a pool", $start)
            }

            #[inline(always)]
            fn execute(&self, task: impl FnOnce() + Send + 'static) {
                shiftwork_pool::ExecutorExt::execute(&(*self)$(.$field)?, task).expect(RUNS);
            }

            fn spawn_and_sum(&self, tasks: impl Iterator<Item: FnOnce() -> u64 + Send + 'static>) -> u64 {
                let spawn = |task| shiftwork_pool::ExecutorExt::spawn(&(*self)$(.$field)?, task);
                let handles: Vec<_> = tasks.map(|task| spawn(task).expect(RUNS)).collect();
                handles.into_iter().map(|handle| handle.join().expect(RUNS)).sum()
            }
        }
    };
}

ours!(ThreadPool = "ThreadPool", |n| ThreadPool::builder().workers(n).build());
ours!(FifoPool = "FifoPool", |n| FifoPool::builder().workers(n).build());
ours!(PriorityPool = "PriorityPool", |n| PriorityPool::builder().workers(n).build());
ours!(Bounded<ThreadPool>[0] = "ThreadPool", |n| {
    ThreadPool::builder().workers(n).bounded(BOUND, Duration::MAX).build().map(Bounded)
});
ours!(Bounded<FifoPool>[0] = "FifoPool", |n| {
    FifoPool::builder().workers(n).bounded(BOUND, Duration::MAX).build().map(Bounded)
});
ours!(Elastic<ThreadPool>[0] = "ThreadPool", |n| {
    ThreadPool::builder().workers(0).max_workers(n).build().map(Elastic)
});
ours!(Elastic<FifoPool>[0] = "FifoPool", |n| {
    FifoPool::builder().workers(0).max_workers(n).build().map(Elastic)
});
ours!(Serial[executor] = "SerialExecutor", |n| {
    let pool = ThreadPool::builder().workers(n).build();
    pool.map(|pool| Serial { executor: SerialExecutor::new(pool.handle()), _pool: pool })
});

pub(crate) type Rayon = rayon::ThreadPool;
pub(crate) type Threadpool = threadpool::ThreadPool;

named!(Peer:
    Rayon = "rayon",
    Tokio = "tokio",
    TokioBlocking = "tokio spawn_blocking",
    Threadpool = "threadpool",
    ExecutorsChannel = "executors channel pool",
    ExecutorsStealing = "executors work-stealing",
);

impl Pool for Rayon {
    fn start(workers: usize) -> Self {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(workers);
        require("rayon", builder.build())
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Pool for Threadpool {
    fn start(workers: usize) -> Self {
        require_threads(workers);
        Self::new(workers)
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

/// Tokio's multi-threaded runtime, given each closure as a future.
pub(crate) struct Tokio(pub(crate) Runtime);

/// Joins all the handles within one `block_on`.
pub(super) fn await_all(runtime: &Runtime, handles: Vec<tokio::task::JoinHandle<u64>>) -> u64 {
    runtime.block_on(async {
        let mut sum = 0;
        for handle in handles {
            sum += handle.await.expect(RUNS);
        }
        sum
    })
}

impl Tokio {
    pub(crate) fn handle(&self) -> tokio::runtime::Handle {
        self.0.handle().clone()
    }
}

impl Pool for Tokio {
    fn start(workers: usize) -> Self {
        require_threads(workers);
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        Self(require("tokio", builder.worker_threads(workers).build()))
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(async { task() });
    }

    fn spawn_and_sum(&self, tasks: impl Iterator<Item: FnOnce() -> u64 + Send + 'static>) -> u64 {
        let handles = tasks.map(|task| self.0.spawn(async { task() }));
        await_all(&self.0, handles.collect())
    }
}

/// Tokio's pool for blocking work.
pub(crate) struct TokioBlocking(Runtime);

impl Pool for TokioBlocking {
    fn start(workers: usize) -> Self {
        require_threads(workers);
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.max_blocking_threads(workers);
        Self(require("tokio", builder.build()))
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn_blocking(task);
    }

    fn spawn_and_sum(&self, tasks: impl Iterator<Item: FnOnce() -> u64 + Send + 'static>) -> u64 {
        let handles = tasks.map(|task| self.0.spawn_blocking(task));
        await_all(&self.0, handles.collect())
    }
}

/// The `executors` crate's pool with one queue, which it advises for tasks from outside.
pub(crate) type ExecutorsChannel = executors::crossbeam_channel_pool::ThreadPool;

impl Pool for ExecutorsChannel {
    fn start(workers: usize) -> Self {
        require_threads(workers);
        Self::new(workers)
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        executors::Executor::execute(self, task);
    }
}

/// The `executors` crate's work-stealing pool, with its fastest parker if that has room.
pub(crate) enum ExecutorsStealing {
    Small(stealing::ThreadPool<StaticParker<SmallThreadData>>),
    Large(stealing::ThreadPool<DynParker>),
}

impl Pool for ExecutorsStealing {
    fn start(workers: usize) -> Self {
        require_threads(workers);
        if workers <= SmallThreadData::MAX_THREADS {
            Self::Small(stealing::small_pool(workers))
        } else {
            Self::Large(stealing::pool_with_auto_parker(workers))
        }
    }

    #[inline(always)]
    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        match self {
            Self::Small(pool) => executors::Executor::execute(pool, task),
            Self::Large(pool) => executors::Executor::execute(pool, task),
        }
    }
}

impl Drop for ExecutorsStealing {
    /// Waits for its threads, which would otherwise run on into the next contender's time.
    fn drop(&mut self) {
        let stopped = match self {
            Self::Small(pool) => executors::Executor::shutdown_borrowed(pool),
            Self::Large(pool) => executors::Executor::shutdown_borrowed(pool),
        };
        assert!(stopped.is_ok() || thread::panicking(), "{stopped:?}");
    }
}
