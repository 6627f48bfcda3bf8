//! Thread pools: nested tasks, handles, and the cost of waking.

use std::thread;
use std::time::Duration;

use shiftwork_pool::{FifoPool, ThreadPool};

use crate::contenders::channel_pool::{Channel, Crossfire, Kanal};
use crate::contenders::pool::{
    Elastic, ExecutorsChannel, ExecutorsStealing, Pool, Rayon, Threadpool, Tokio, TokioBlocking,
};
use crate::contenders::with_contenders;
use crate::output::count;
use crate::probe::{SharedPtr, Tally, checksum, cpu_time_per, median, share, time_per};
use crate::{Case, Group, Setup, Unit};

const MOST_THREADS: usize = 64;

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let depth = setup.size(1 << 18).ilog2();
    let handles = setup.size(100_000);
    let wakes = setup.size(200);
    let case = |name, title: String, unit| Case::new(Group::Pools, name, title, unit);

    let tree_title = format!("tasks that spawn tasks, a tree of depth {depth}");
    let join_title = format!("spawn {} with handles, then join all", count(handles));
    let trip_title = "round trip to a pool idle for 2 ms, median".to_owned();
    let trickle_title = "processor time at one task a millisecond".to_owned();
    let sleeping = setup.size(1000);
    let elastic_title = format!(
        "{} tasks that sleep 1 ms, on a pool that grows to {MOST_THREADS}",
        count(sleeping)
    );
    vec![
        with_contenders!(
            case("pool-tree", tree_title, Unit::Ns),
            tree(workers, depth),
            [ThreadPool, FifoPool, Channel, ExecutorsStealing, Rayon, Tokio, Threadpool]
        )
        .peer("rayon scope", move || tree_in_rayon_scope(workers, depth)),
        with_contenders!(
            case("pool-join", join_title, Unit::Ns),
            spawn_and_join(workers, handles),
            [
                ThreadPool,
                FifoPool,
                Channel,
                Kanal,
                Crossfire,
                ExecutorsChannel,
                ExecutorsStealing,
                Rayon,
                Tokio,
                Threadpool
            ]
        ),
        with_contenders!(
            case("pool-round-trip", trip_title, Unit::Ns),
            round_trip(workers, wakes),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, TokioBlocking, Threadpool]
        ),
        with_contenders!(
            case("pool-trickle", trickle_title, Unit::CpuNs),
            trickle(workers, wakes),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, TokioBlocking, Threadpool]
        ),
        with_contenders!(
            case("pool-elastic", elastic_title, Unit::Ns),
            sleepers(sleeping),
            [Elastic<ThreadPool>, Elastic<FifoPool>, TokioBlocking]
        ),
    ]
}

/// The children of `node` in a complete binary tree of `nodes`, numbered level by level.
fn children(node: usize, nodes: usize) -> impl Iterator<Item = usize> {
    2 * node + 1..(2 * node + 3).min(nodes)
}

/// Times a tree of tasks, which `spawn_root` starts when given the number of nodes.
fn time_tree(depth: u32, spawn_root: impl FnOnce(usize)) -> f64 {
    let nodes = (2 << depth) - 1;
    let tally = Tally::start();
    time_per(nodes, || {
        spawn_root(nodes);
        tally.wait_for(nodes);
    })
}

/// Tasks reach their pool by pointer, since cloning a handle for each would measure the contention
/// on its reference count.
#[allow(unsafe_code)]
fn tree<P: Pool>(workers: usize, depth: u32) -> f64 {
    fn visit<P: Pool>(pool: SharedPtr<P>, node: usize, nodes: usize) {
        for child in children(node, nodes) {
            pool.execute(move || visit(pool, child, nodes));
        }
        Tally::mark(node);
    }
    let run =
        |pool: SharedPtr<P>| time_tree(depth, |nodes| pool.execute(move || visit(pool, 0, nodes)));
    // SAFETY: a task borrows the pool only for its calls to `execute`, which return before it marks
    // the tally, and `time_tree` returns only when it has seen every mark.
    unsafe { share(Box::new(P::ready(workers)), run) }
}

fn tree_in_rayon_scope(workers: usize, depth: u32) -> f64 {
    fn visit(scope: &rayon::Scope<'_>, node: usize, nodes: usize) {
        for child in children(node, nodes) {
            scope.spawn(move |scope| visit(scope, child, nodes));
        }
        Tally::mark(node);
    }
    let pool = Rayon::ready(workers);
    time_tree(depth, |nodes| pool.scope(|scope| visit(scope, 0, nodes)))
}

fn spawn_and_join<P: Pool>(workers: usize, tasks: usize) -> f64 {
    let pool = P::ready(workers);
    time_per(tasks, || spawn_and_check(&pool, tasks))
}

fn spawn_and_check(pool: &impl Pool, tasks: usize) {
    let sum = pool.spawn_and_sum((0..tasks as u64).map(|number| move || number));
    assert_eq!(sum, checksum(tasks), "a handle gave the wrong result");
}

/// The pool has no thread at first, so the figure includes starting them.
fn sleepers<P: Pool>(tasks: usize) -> f64 {
    let pool = P::start(MOST_THREADS);
    let sleeper = |number| {
        move || {
            thread::sleep(Duration::from_millis(1));
            number
        }
    };
    time_per(tasks, || {
        assert_eq!(pool.spawn_and_sum((0..tasks as u64).map(sleeper)), checksum(tasks));
    })
}

fn round_trip<P: Pool>(workers: usize, trips: usize) -> f64 {
    let pool = P::ready(workers);
    median((0..trips as u64).map(|number| {
        thread::sleep(Duration::from_millis(2));
        time_per(1, || {
            assert_eq!(pool.spawn_and_sum(std::iter::once(move || number)), number);
        })
    }))
}

/// The figure includes the submitter's own sleeping and waking, which is the same for all.
fn trickle<P: Pool>(workers: usize, tasks: usize) -> f64 {
    let pool = P::ready(workers);
    let tally = Tally::start();
    cpu_time_per(tasks, || {
        for number in 0..tasks {
            pool.execute(move || Tally::mark(number));
            thread::sleep(Duration::from_millis(1));
        }
        tally.wait_for(tasks);
    })
}

#[cfg(test)]
mod tests {
    use std::panic;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    static SUBMITTING: AtomicUsize = AtomicUsize::new(0);
    static DROPPED: AtomicUsize = AtomicUsize::new(0);

    /// Runs each task on a thread of its own, and stays in `execute` until that has ended. With
    /// `SPURIOUS`, it also marks tasks that were never submitted.
    struct Lingering<const SPURIOUS: bool>;

    impl<const SPURIOUS: bool> Pool for Lingering<SPURIOUS> {
        fn start(_: usize) -> Self {
            Self
        }

        fn execute(&self, task: impl FnOnce() + Send + 'static) {
            SUBMITTING.fetch_add(1, SeqCst);
            thread::spawn(task).join().unwrap();
            if SPURIOUS {
                Tally::mark(0);
            }
            SUBMITTING.fetch_sub(1, SeqCst);
        }
    }

    impl<const SPURIOUS: bool> Drop for Lingering<SPURIOUS> {
        fn drop(&mut self) {
            assert_eq!(SUBMITTING.load(SeqCst), 0);
            DROPPED.fetch_add(1, SeqCst);
        }
    }

    #[test]
    fn the_tree_frees_its_pool_only_when_every_task_is_accounted_for() {
        assert!(panic::catch_unwind(|| tree::<Lingering<true>>(1, 2)).is_err());
        assert_eq!(DROPPED.load(SeqCst), 0);
        tree::<Lingering<false>>(1, 2);
        assert_eq!(DROPPED.load(SeqCst), 1);
    }
}
