//! Runtimes that interleave fibers or futures on one thread.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hint::black_box;
use std::iter;
use std::sync::Arc;
use std::time::Instant;

use async_executor::LocalExecutor;
use async_task::{Runnable, Task};
use shiftwork_fiber as fiber;

use super::named;
use crate::probe::nanos;
use crate::startup::{require, require_threads};

/// Each job returns its nanoseconds, and the sum of the numbers that passed through it.
pub(crate) trait Runtime {
    fn yields(fibers: usize, each: usize) -> (f64, u64);
    fn spawns(batch: usize, batches: usize) -> (f64, u64);
    fn round_trips(trips: usize) -> (f64, u64);
}

/// Writes the jobs once, for blocking and async contenders alike. The contender has `run` and
/// `spawn`, and says here how it spells the rest.
macro_rules! jobs {
    (
        before_body: [$($body:tt)*],
        after_wait: [$($wait:tt)*],
        join: [$($join:tt)*],
        pause: $pause:expr,
        channel: $channel:expr,
    ) => {
        fn yields(fibers: usize, each: usize) -> (f64, u64) {
            Self::run($($body)* {
                let yielder = |_| Self::spawn($($body)* {
                    let mut sum = 0;
                    for turn in 0..each as u64 {
                        $pause;
                        sum += black_box(turn);
                    }
                    sum
                });
                let handles: Vec<_> = (0..fibers).map(yielder).collect();
                // Lets them start, which is the cost of a spawn and not of a yield.
                $pause;
                let (start, mut sum) = (Instant::now(), 0);
                for handle in handles {
                    sum += handle $($join)*;
                }
                (nanos(start.elapsed()), sum)
            })
        }

        fn spawns(batch: usize, batches: usize) -> (f64, u64) {
            Self::run($($body)* {
                let (mut handles, mut sum) = (Vec::with_capacity(batch), 0);
                let start = Instant::now();
                for _ in 0..batches {
                    handles.extend((0..batch as u64).map(|n| Self::spawn($($body)* { black_box(n) })));
                    for handle in handles.drain(..) {
                        sum += handle $($join)*;
                    }
                }
                (nanos(start.elapsed()), sum)
            })
        }

        // Only tokio's receivers have to be `mut`.
        #[allow(unused_mut)]
        fn round_trips(trips: usize) -> (f64, u64) {
            Self::run($($body)* {
                let ((ask, mut asked), (answer, mut answered)) = ($channel, $channel);
                let echo = Self::spawn($($body)* {
                    for _ in 0..trips {
                        let number: u64 = asked.recv() $($wait)*.unwrap();
                        answer.send(number) $($wait)*.unwrap();
                    }
                });
                let (start, mut sum) = (Instant::now(), 0);
                for number in 0..trips as u64 {
                    ask.send(number) $($wait)*.unwrap();
                    sum += answered.recv() $($wait)*.unwrap();
                }
                let time = nanos(start.elapsed());
                echo $($join)*;
                (time, sum)
            })
        }
    };
}

pub(crate) struct Fibers;
pub(crate) struct Tokio<const SELF_WAKING: bool = false>;
pub(crate) struct Smol;
pub(crate) struct May;

/// Tokio with a future that yields by waking itself. Its own `yield_now` also polls its drivers.
pub(crate) type SelfWaking = Tokio<true>;

/// The least that can run futures: async-task on a `VecDeque`, with no timers, no I/O and no way to
/// be woken from another thread.
pub(crate) struct AsyncTask;

named!(Ours: Fibers = "shiftwork fibers");
named!(Peer:
    Tokio = "tokio current-thread",
    SelfWaking = "tokio, self-waking",
    Smol = "async-executor",
    AsyncTask = "async-task + VecDeque",
    May = "may",
);

impl Runtime for Fibers {
    jobs! {
        before_body: [move ||],
        after_wait: [],
        join: [.join().unwrap()],
        pause: fiber::yield_now().unwrap(),
        channel: fiber::channel(1),
    }
}

impl<const SELF_WAKING: bool> Runtime for Tokio<SELF_WAKING> {
    jobs! {
        before_body: [async move],
        after_wait: [.await],
        join: [.await.unwrap()],
        pause: if SELF_WAKING {
            futures_lite::future::yield_now().await;
        } else {
            tokio::task::yield_now().await;
        },
        channel: tokio::sync::mpsc::channel(1),
    }
}

impl Runtime for AsyncTask {
    jobs! {
        before_body: [async move],
        after_wait: [.await],
        join: [.await],
        pause: futures_lite::future::yield_now().await,
        channel: tokio::sync::mpsc::channel(1),
    }
}

impl Runtime for Smol {
    jobs! {
        before_body: [async move],
        after_wait: [.await],
        join: [.await],
        pause: futures_lite::future::yield_now().await,
        channel: async_channel::bounded(1),
    }
}

impl Runtime for May {
    jobs! {
        before_body: [move ||],
        after_wait: [],
        join: [.join().unwrap()],
        pause: may::coroutine::yield_now(),
        channel: may::sync::spsc::channel(),
    }
}

impl Fibers {
    #[allow(unsafe_code)]
    pub(super) fn run<T: 'static>(job: impl FnOnce() -> T + 'static) -> T {
        // SAFETY: no job uses a scoped thread-local.
        require("an event loop", unsafe { fiber::run(job) })
    }

    pub(super) fn spawn<T: 'static>(body: impl FnOnce() -> T + 'static) -> fiber::Child<T> {
        fiber::spawn(body).unwrap()
    }

    pub(crate) fn bytes_each(fibers: usize) -> f64 {
        Self::run(move || {
            let before = resident();
            let parked: Vec<_> =
                (0..fibers).map(|_| fiber::spawn_now(fiber::park).unwrap()).collect();
            assert!(parked.iter().all(|child| !child.is_finished()), "a fiber did not wait");
            resident().saturating_sub(before) as f64 / fibers as f64
        })
    }
}

impl<const SELF_WAKING: bool> Tokio<SELF_WAKING> {
    /// As a task, which tokio wakes sooner than it does the future in `block_on`.
    fn run<T: Send + 'static>(job: impl Future<Output = T> + Send + 'static) -> T {
        let runtime = require("tokio", tokio::runtime::Builder::new_current_thread().build());
        runtime.block_on(runtime.spawn(job)).unwrap()
    }

    fn spawn<T: Send + 'static>(
        body: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        tokio::spawn(body)
    }
}

thread_local! {
    static SMOL: LocalExecutor<'static> = const { LocalExecutor::new() };
    static READY: RefCell<VecDeque<Runnable>> = const { RefCell::new(VecDeque::new()) };
}

impl Smol {
    fn run<T: 'static>(job: impl Future<Output = T> + 'static) -> T {
        SMOL.with(|smol| futures_lite::future::block_on(smol.run(smol.spawn(job))))
    }

    fn spawn<T: 'static>(body: impl Future<Output = T> + 'static) -> Task<T> {
        SMOL.with(|smol| smol.spawn(body))
    }
}

impl AsyncTask {
    fn run<T: Send + 'static>(job: impl Future<Output = T> + Send + 'static) -> T {
        let task = Self::spawn(job);
        while let Some(runnable) = READY.with_borrow_mut(VecDeque::pop_front) {
            runnable.run();
        }
        futures_lite::future::block_on(task)
    }

    /// Not `spawn_local`, which checks the thread at every poll.
    fn spawn<T: Send + 'static>(body: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let schedule = |runnable| READY.with_borrow_mut(|ready| ready.push_back(runnable));
        let (runnable, task) = async_task::spawn(body, schedule);
        runnable.schedule();
        task
    }
}

impl May {
    fn run<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
        // A worker and a timer thread.
        require_threads(2);
        // Its worker lasts as long as the process, and must not disturb other cases by waking.
        may::config().set_workers(1).set_timeout_ns(60_000_000_000);
        Self::spawn(job).join().unwrap()
    }

    #[allow(unsafe_code)]
    fn spawn<T: Send + 'static>(
        body: impl FnOnce() -> T + Send + 'static,
    ) -> may::coroutine::JoinHandle<T> {
        // SAFETY: no job uses a thread-local, or more than a few frames of stack.
        unsafe { may::coroutine::spawn(body) }
    }

    pub(crate) fn bytes_each(fibers: usize) -> f64 {
        Self::run(move || {
            let latch = Arc::new(may::sync::SyncFlag::new());
            let (arrive, arrivals) = may::sync::mpsc::channel();
            let wait =
                |(arrive, latch): (may::sync::mpsc::Sender<()>, Arc<may::sync::SyncFlag>)| {
                    Self::spawn(move || arrive.send(()).map(|()| latch.wait()).unwrap())
                };
            let park = |count| {
                let shared = (arrive.clone(), Arc::clone(&latch));
                let parked: Vec<_> = iter::repeat_n(shared, count).map(wait).collect();
                assert_eq!(arrivals.iter().take(count).count(), count, "a fiber did not start");
                parked
            };
            // Uses up may's pool of stacks, which are resident already and would seem free.
            let pooled = park(may::config().get_pool_capacity());
            let (before, parked) = (resident(), park(fibers));
            let bytes = resident().saturating_sub(before);
            latch.fire();
            pooled.into_iter().chain(parked).for_each(|handle| handle.join().unwrap());
            bytes as f64 / fibers as f64
        })
    }
}

fn resident() -> usize {
    memory_stats::memory_stats().expect("the system reports its memory").physical_mem
}
