//! Futures on several threads: spawning them, switching between them, and queues between them.

use std::hint::black_box;

use futures_lite::future::block_on;
use parking_lot::Mutex;
use shiftwork_pool::{FifoPool, PriorityPool, ThreadPool};
use tokio::sync::mpsc;

use super::MILLION;
use crate::contenders::async_pool::{
    AsyncExecutor, Job, SelfWaking, Smol, SmolBatched, SmolStatic, TokioTasks, sum,
};
use crate::contenders::async_queue::{AsyncChannel, AsyncQueue, Fifo, Flume, TokioMpsc};
use crate::contenders::with_contenders;
use crate::output::count;
use crate::probe::{checksum, in_parallel, nanos, time_per};
use crate::{Case, Group, Setup, Unit};

const YIELDERS: usize = 100;
const CAPACITY: usize = 1024;

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let (many, few) = (setup.size(MILLION), setup.size(100_000));
    let case = |name, title: &str| Case::new(Group::Futures, name, title, Unit::Ns);
    let spawning = |name, origin, is_nested| {
        with_contenders!(
            case(name, &format!("spawn {} futures from {origin}, then join all", count(few))),
            spawns(workers, few, is_nested),
            [ThreadPool, FifoPool, PriorityPool, TokioTasks, Smol, SmolBatched, SmolStatic]
        )
    };
    let queue = |name, ends| {
        let title = format!("an async queue between {ends}, bounded at {}", count(CAPACITY));
        case(name, &title).also_in(Group::Queues)
    };
    vec![
        spawning("future-spawn", "outside", false),
        spawning("future-spawn-nested", "a task", true),
        with_contenders!(
            case("future-yield", &format!("a yield among {YIELDERS} futures")),
            yields(workers, many),
            [ThreadPool, FifoPool, PriorityPool, TokioTasks, SelfWaking]
        ),
        with_contenders!(
            case("future-round-trip", "a round trip between two futures, over two channels"),
            round_trips(workers, few),
            [ThreadPool, FifoPool, PriorityPool, TokioTasks]
        ),
        with_contenders!(
            queue("async-queue", "two tokio tasks"),
            between_tasks(workers, many),
            [Fifo, AsyncChannel, Flume, TokioMpsc]
        ),
        with_contenders!(
            queue("async-queue-threads", "two threads").variation(),
            between_threads(many),
            [Fifo, AsyncChannel, Flume, TokioMpsc]
        ),
    ]
}

/// Runs the future that `root` makes as a task, and returns the nanoseconds for each of `items`. It
/// must give `expected`.
fn time_task<E: AsyncExecutor, J: Job>(
    workers: usize,
    items: usize,
    expected: u64,
    root: impl FnOnce(E::Spawner) -> J,
) -> f64 {
    let executor = E::idle(workers);
    let (spawner, root) = (executor.spawner(), root(executor.spawner()));
    time_per(items, || {
        let sum = executor.join_all(vec![E::spawn(&spawner, root)]);
        assert_eq!(sum, expected, "a number was lost or repeated");
    })
}

fn spawns<E: AsyncExecutor>(workers: usize, futures: usize, is_nested: bool) -> f64 {
    let jobs = (0..futures as u64).map(|number| async move { black_box(number) });
    if is_nested {
        let root = |spawner| async move { sum::<E>(E::spawn_all(&spawner, jobs)).await };
        return time_task::<E, _>(workers, futures, checksum(futures), root);
    }
    let executor = E::idle(workers);
    let spawner = executor.spawner();
    time_per(futures, || {
        let sum = executor.join_all(E::spawn_all(&spawner, jobs));
        assert_eq!(sum, checksum(futures), "a handle gave the wrong result");
    })
}

fn yields<E: AsyncExecutor>(workers: usize, total: usize) -> f64 {
    observed_yields::<E>(workers, total.div_ceil(YIELDERS), |_| ())
}

/// Each future calls `resumed` with its own number after each of its yields.
fn observed_yields<E: AsyncExecutor>(
    workers: usize,
    each: usize,
    resumed: impl Fn(usize) + Copy + Send + 'static,
) -> f64 {
    let yielders = (0..YIELDERS).map(move |number| async move {
        let mut sum = 0;
        for turn in 0..each as u64 {
            E::yield_now().await;
            resumed(number);
            sum += black_box(turn);
        }
        sum
    });
    let root = |spawner| async move { sum::<E>(E::spawn_all(&spawner, yielders)).await };
    time_task::<E, _>(workers, YIELDERS * each, YIELDERS as u64 * checksum(each), root)
}

fn round_trips<E: AsyncExecutor>(workers: usize, trips: usize) -> f64 {
    time_task::<E, _>(workers, trips, checksum(trips), |spawner| async move {
        let ((ask, mut asked), (answer, mut answered)) = (mpsc::channel(1), mpsc::channel(1));
        let echo = E::spawn(&spawner, async move {
            while let Some(number) = asked.recv().await {
                answer.send(number).await.unwrap();
            }
            0
        });
        let mut sum = 0;
        for number in 0..trips as u64 {
            ask.send(number).await.unwrap();
            sum += answered.recv().await.unwrap();
        }
        drop(ask);
        sum + E::unwrap(echo.await)
    })
}

fn between_tasks<Q: AsyncQueue + 'static>(workers: usize, items: usize) -> f64 {
    let (producer, consumer) = Q::ends(CAPACITY, items as u64);
    time_task::<TokioTasks, _>(workers, items, checksum(items), |tokio| async move {
        sum::<TokioTasks>(vec![tokio.spawn(producer), tokio.spawn(consumer)]).await
    })
}

fn between_threads<Q: AsyncQueue + 'static>(items: usize) -> f64 {
    let (producer, consumer) = Q::ends(CAPACITY, items as u64);
    let ends = (Mutex::new(Some(producer)), Mutex::new(Some(consumer)));
    let (span, sum) = in_parallel(2, items, move |thread| match thread {
        0 => ends.0.lock().take().map_or(0, block_on),
        _ => ends.1.lock().take().map_or(0, block_on),
    });
    assert_eq!(sum, checksum(items), "an item was lost or repeated");
    nanos(span.end - span.start) / items as f64
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    fn switches<E: AsyncExecutor>(each: usize) -> usize {
        static LAST: AtomicUsize = AtomicUsize::new(0);
        static SWITCHES: AtomicUsize = AtomicUsize::new(0);
        observed_yields::<E>(1, each, |number| {
            if LAST.swap(number, Relaxed) != number {
                SWITCHES.fetch_add(1, Relaxed);
            }
        });
        SWITCHES.swap(0, Relaxed)
    }

    #[test]
    fn the_yield_of_every_contender_switches_to_another_future() {
        let contenders = [
            switches::<ThreadPool>,
            switches::<FifoPool>,
            switches::<PriorityPool>,
            switches::<TokioTasks>,
            switches::<SelfWaking>,
        ];
        let switches = contenders.map(|switches| switches(100));
        assert!(switches.iter().all(|&switches| switches > 95 * YIELDERS), "{switches:?}");
    }
}
