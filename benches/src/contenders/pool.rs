//! Thread pools.

use std::thread::{self, JoinHandle};

use tokio::runtime::Runtime;
use tokio::sync::oneshot;

use super::named;
use crate::probe;

/// The capacity of the bounded pools.
pub(crate) const BOUND: usize = 1024;

const RUNS: &str = "the task runs to its end";

pub(crate) type Boxed = Box<dyn FnOnce() + Send>;

/// Something that runs closures on other threads.
pub(crate) trait Pool: Sized + Sync + 'static {
    fn start(workers: usize) -> Self;

    fn execute(&self, task: impl FnOnce() + Send + 'static);

    /// Spawns every task with a handle of its own, then joins them all and adds up the results.
    ///
    /// A pool without handles gets a one-shot channel for each task.
    fn gather(&self, tasks: impl Iterator<Item: FnOnce() -> u64 + Send + 'static>) -> u64 {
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
        probe::settle();
        pool
    }
}

fn call(task: impl FnOnce() -> u64) -> u64 {
    task()
}

pub(crate) type Rayon = rayon::ThreadPool;
pub(crate) type Threadpool = threadpool::ThreadPool;

named!(Peer:
    Rayon = "rayon",
    Tokio = "tokio",
    TokioBlocking = "tokio spawn_blocking",
    Threadpool = "threadpool",
    Channel = "crossbeam-channel + threads",
    BoundedChannel = "crossbeam-channel + threads",
);

impl Pool for Rayon {
    fn start(workers: usize) -> Self {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(workers);
        builder.build().expect("rayon starts")
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.spawn(task);
    }
}

impl Pool for Threadpool {
    fn start(workers: usize) -> Self {
        Self::new(workers)
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.execute(task);
    }
}

/// Tokio's multi-threaded runtime, given each closure as a future.
pub(crate) struct Tokio(pub(crate) Runtime);

/// Joins all the handles within one `block_on`.
fn await_all(runtime: &Runtime, handles: Vec<tokio::task::JoinHandle<u64>>) -> u64 {
    runtime.block_on(async {
        let mut sum = 0;
        for handle in handles {
            sum += handle.await.expect(RUNS);
        }
        sum
    })
}

impl Pool for Tokio {
    fn start(workers: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        Self(builder.worker_threads(workers).build().expect("tokio starts"))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn(async { task() });
    }

    fn gather(&self, tasks: impl Iterator<Item: FnOnce() -> u64 + Send + 'static>) -> u64 {
        let handles = tasks.map(|task| self.0.spawn(async { task() }));
        await_all(&self.0, handles.collect())
    }
}

/// Tokio's pool for blocking work.
pub(crate) struct TokioBlocking(Runtime);

impl Pool for TokioBlocking {
    fn start(workers: usize) -> Self {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.max_blocking_threads(workers);
        Self(builder.build().expect("tokio starts"))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.0.spawn_blocking(task);
    }

    fn gather(&self, tasks: impl Iterator<Item: FnOnce() -> u64 + Send + 'static>) -> u64 {
        let handles = tasks.map(|task| self.0.spawn_blocking(task));
        await_all(&self.0, handles.collect())
    }
}

/// Threads that are joined when this is dropped.
pub(crate) struct Crew(Vec<JoinHandle<()>>);

impl Crew {
    pub(crate) fn start(workers: usize, work: impl FnOnce() + Clone + Send + 'static) -> Self {
        Self((0..workers).map(|_| thread::spawn(work.clone())).collect())
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            thread.join().expect(RUNS);
        }
    }
}

/// Threads that receive boxed closures from one crossbeam channel.
pub(crate) struct Channel<const BOUNDED: bool = false> {
    // Dropped first, which is what ends the threads.
    sender: crossbeam_channel::Sender<Boxed>,
    _crew: Crew,
}

pub(crate) type BoundedChannel = Channel<true>;

impl<const BOUNDED: bool> Pool for Channel<BOUNDED> {
    fn start(workers: usize) -> Self {
        let (sender, receiver) = if BOUNDED {
            crossbeam_channel::bounded::<Boxed>(BOUND)
        } else {
            crossbeam_channel::unbounded()
        };
        let _crew = Crew::start(workers, move || receiver.iter().for_each(|task| task()));
        Self { sender, _crew }
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        self.sender.send(Box::new(task)).expect(RUNS);
    }
}
