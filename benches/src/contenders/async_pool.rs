//! Executors that run futures on several threads.

use std::sync::Arc;
use std::thread::JoinHandle as Thread;

use async_executor::{Executor, StaticExecutor, Task};
use futures_lite::future::block_on;
use shiftwork_pool::prelude::*;
use shiftwork_pool::{
    FifoPool, FifoPoolHandle, JoinError, JoinHandle, PriorityPool, PriorityPoolHandle, ThreadPool,
    ThreadPoolHandle,
};

use super::named;
use super::pool::{Pool, RUNS, Tokio, await_all};
use crate::{probe, startup};

/// A future that gives a number to be added up.
pub(crate) trait Job: Future<Output = u64> + Send + 'static {}

impl<F: Future<Output = u64> + Send + 'static> Job for F {}

pub(crate) trait AsyncExecutor: Sized + 'static {
    /// What a task keeps in order to spawn others.
    type Spawner: Send + Sync + 'static;
    type Handle: Future + Send + 'static;

    /// An executor whose threads are up and idle.
    fn idle(workers: usize) -> Self;

    fn spawner(&self) -> Self::Spawner;

    fn spawn(spawner: &Self::Spawner, job: impl Job) -> Self::Handle;

    fn spawn_all(spawner: &Self::Spawner, jobs: impl Iterator<Item: Job>) -> Vec<Self::Handle> {
        jobs.map(|job| Self::spawn(spawner, job)).collect()
    }

    fn unwrap(output: <Self::Handle as Future>::Output) -> u64;

    /// Adds up the results, from a thread that is not the executor's and runs none of its tasks.
    fn join_all(&self, handles: Vec<Self::Handle>) -> u64 {
        block_on(sum::<Self>(handles))
    }

    fn yield_now() -> impl Future<Output = ()> + Send {
        futures_lite::future::yield_now()
    }
}

/// Awaits each handle in turn, and adds up the results.
pub(crate) async fn sum<E: AsyncExecutor>(handles: Vec<E::Handle>) -> u64 {
    let mut sum = 0;
    for handle in handles {
        sum += E::unwrap(handle.await);
    }
    sum
}

macro_rules! ours {
    ($($pool:ty => $handle:ty),+) => {$(
        impl AsyncExecutor for $pool {
            type Spawner = $handle;
            type Handle = JoinHandle<u64>;

            fn idle(workers: usize) -> Self {
                Self::ready(workers)
            }

            fn spawner(&self) -> $handle {
                self.handle()
            }

            fn spawn(spawner: &$handle, job: impl Job) -> Self::Handle {
                spawner.spawn_future(job).expect(RUNS)
            }

            fn unwrap(output: Result<u64, JoinError>) -> u64 {
                output.expect(RUNS)
            }

            fn join_all(&self, handles: Vec<Self::Handle>) -> u64 {
                handles.into_iter().map(|handle| handle.join().expect(RUNS)).sum()
            }
        }
    )+};
}

ours!(ThreadPool => ThreadPoolHandle, FifoPool => FifoPoolHandle, PriorityPool => PriorityPoolHandle);

/// Tokio's multi-threaded runtime.
pub(crate) struct TokioTasks<const SELF_WAKING: bool = false>(Tokio);

/// Tokio with a future that yields by waking itself. Its own `yield_now` also polls its drivers.
pub(crate) type SelfWaking = TokioTasks<true>;

/// async-executor's `Executor`. With `BATCHED`, many futures are spawned in one call.
pub(crate) struct Smol<const BATCHED: bool = false> {
    executor: Arc<Executor<'static>>,
    _runners: Runners,
}

pub(crate) type SmolBatched = Smol<true>;

/// async-executor's `StaticExecutor`, which is never dropped and so keeps no list of its tasks.
pub(crate) struct SmolStatic {
    _runners: Runners,
}

named!(Peer:
    TokioTasks = "tokio",
    SelfWaking = "tokio, self-waking",
    Smol = "async-executor",
    SmolBatched = "async-executor spawn_many",
    SmolStatic = "async-executor static",
);

impl<const SELF_WAKING: bool> AsyncExecutor for TokioTasks<SELF_WAKING> {
    type Spawner = tokio::runtime::Handle;
    type Handle = tokio::task::JoinHandle<u64>;

    fn idle(workers: usize) -> Self {
        Self(Tokio::ready(workers))
    }

    fn spawner(&self) -> Self::Spawner {
        self.0.0.handle().clone()
    }

    fn spawn(spawner: &Self::Spawner, job: impl Job) -> Self::Handle {
        spawner.spawn(job)
    }

    fn unwrap(output: Result<u64, tokio::task::JoinError>) -> u64 {
        output.expect(RUNS)
    }

    fn join_all(&self, handles: Vec<Self::Handle>) -> u64 {
        await_all(&self.0.0, handles)
    }

    async fn yield_now() {
        if SELF_WAKING {
            futures_lite::future::yield_now().await;
        } else {
            tokio::task::yield_now().await;
        }
    }
}

/// The threads of an async-executor, which run it until this is dropped.
struct Runners {
    stop: async_channel::Sender<()>,
    threads: Vec<Thread<()>>,
}

impl Runners {
    /// Each thread calls `run` with a channel that is closed when it should return.
    fn start(
        workers: usize,
        run: impl Fn(async_channel::Receiver<()>) + Clone + Send + 'static,
    ) -> Self {
        let (stop, stopped) = async_channel::bounded(1);
        let start = |_| {
            let (run, stopped) = (run.clone(), stopped.clone());
            startup::spawn(move || run(stopped))
        };
        let threads = (0..workers).map(start).collect();
        probe::pause_for_threads();
        Self { stop, threads }
    }
}

impl Drop for Runners {
    fn drop(&mut self) {
        self.stop.close();
        self.threads.drain(..).for_each(|thread| thread.join().expect("a task's panic is caught"));
    }
}

impl<const BATCHED: bool> AsyncExecutor for Smol<BATCHED> {
    type Spawner = Arc<Executor<'static>>;
    type Handle = Task<u64>;

    fn idle(workers: usize) -> Self {
        let executor = Arc::new(Executor::new());
        let shared = Arc::clone(&executor);
        let _runners = Runners::start(workers, move |stop| _ = block_on(shared.run(stop.recv())));
        Self { executor, _runners }
    }

    fn spawner(&self) -> Self::Spawner {
        Arc::clone(&self.executor)
    }

    fn spawn(spawner: &Self::Spawner, job: impl Job) -> Task<u64> {
        Executor::spawn(spawner, job)
    }

    fn spawn_all(spawner: &Self::Spawner, jobs: impl Iterator<Item: Job>) -> Vec<Task<u64>> {
        let mut handles = Vec::with_capacity(jobs.size_hint().0);
        if BATCHED {
            spawner.spawn_many(jobs, &mut handles);
        } else {
            handles.extend(jobs.map(|job| Self::spawn(spawner, job)));
        }
        handles
    }

    fn unwrap(output: u64) -> u64 {
        output
    }
}

static SMOL: StaticExecutor = StaticExecutor::new();

impl AsyncExecutor for SmolStatic {
    type Spawner = ();
    type Handle = Task<u64>;

    fn idle(workers: usize) -> Self {
        Self { _runners: Runners::start(workers, |stop| _ = block_on(SMOL.run(stop.recv()))) }
    }

    fn spawner(&self) {}

    fn spawn((): &(), job: impl Job) -> Task<u64> {
        SMOL.spawn(job)
    }

    fn unwrap(output: u64) -> u64 {
        output
    }
}
