//! Pools that can fork and join on the stack.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::mpsc;

use micropool::iter::{ExactParallelSourceExt, IntoExactParallelSource, ParallelIteratorExt};
use parking_lot::Mutex;
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use shiftwork_pool::{ThreadPool, ThreadPoolHandle};

use super::named;
use super::pool::{Pool, Rayon};
use crate::{probe, startup};

/// A fork-join library. Its methods are inlined, so what is timed is what a user would write.
pub(crate) trait Forks {
    /// What a recursive function is passed, so that it can join.
    type Context<'a, 'pool: 'a>;

    /// Calls `job` on one of `threads` that compute, with the others up and idle.
    fn enter<R: Send>(threads: usize, job: impl FnOnce(Self::Context<'_, '_>) -> R + Send) -> R;

    /// The same context, for one call of several.
    fn reborrow<'a, 'b: 'a, 'pool: 'b>(
        context: &'a mut Self::Context<'b, 'pool>,
    ) -> Self::Context<'a, 'pool>;

    fn join<A: Send, B: Send>(
        context: Self::Context<'_, '_>,
        a: impl FnOnce(Self::Context<'_, '_>) -> A + Send,
        b: impl FnOnce(Self::Context<'_, '_>) -> B + Send,
    ) -> (A, B);

    /// Calls `body` with each index below `count`. A library that has no loop halves by joins.
    #[inline(always)]
    fn for_each(context: Self::Context<'_, '_>, count: usize, body: impl Fn(usize) + Sync) {
        halve::<Self>(context, 0, count, &body);
    }
}

fn halve<F: Forks + ?Sized>(
    context: F::Context<'_, '_>,
    start: usize,
    end: usize,
    body: &(impl Fn(usize) + Sync),
) {
    if end - start < 2 {
        return (start..end).for_each(body);
    }
    let middle = start.midpoint(end);
    F::join(context, |c| halve::<F>(c, start, middle, body), |c| halve::<F>(c, middle, end, body));
}

pub(crate) struct Chili;
pub(crate) struct Forte;
/// Enters its pool anew for each outermost join or loop, which after a pause wakes no worker.
pub(crate) struct ForteFromOutside;
/// Its loop gives each thread an equal part, as its README shows, or shares the work out by item.
pub(crate) struct Micropool<const PER_ITEM: bool = false>;

named!(Peer: Chili = "chili", Forte = "forte", ForteFromOutside = "forte from outside", Micropool = "micropool", Micropool<true> = "micropool per item");

impl Forks for ThreadPool {
    type Context<'a, 'pool: 'a> = &'a ThreadPoolHandle;

    fn enter<R: Send>(threads: usize, job: impl FnOnce(&ThreadPoolHandle) -> R + Send) -> R {
        job(&Self::ready(threads - 1))
    }

    #[inline(always)]
    fn reborrow<'a, 'b: 'a, 'pool: 'b>(
        pool: &'a mut Self::Context<'b, 'pool>,
    ) -> Self::Context<'a, 'pool> {
        pool
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        pool: &ThreadPoolHandle,
        a: impl FnOnce(&ThreadPoolHandle) -> A + Send,
        b: impl FnOnce(&ThreadPoolHandle) -> B + Send,
    ) -> (A, B) {
        pool.join(|| a(pool), || b(pool))
    }

    #[inline(always)]
    fn for_each(pool: &ThreadPoolHandle, count: usize, body: impl Fn(usize) + Sync) {
        pool.for_each(0..count, body);
    }
}

impl Forks for Rayon {
    type Context<'a, 'pool: 'a> = ();

    /// The whole job runs inside the pool, so no call pays for a way in.
    fn enter<R: Send>(threads: usize, job: impl FnOnce(()) -> R + Send) -> R {
        Self::ready(threads).install(|| job(()))
    }

    #[inline(always)]
    fn reborrow<'a, 'b: 'a, 'pool: 'b>(
        (): &'a mut Self::Context<'b, 'pool>,
    ) -> Self::Context<'a, 'pool> {
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        (): (),
        a: impl FnOnce(()) -> A + Send,
        b: impl FnOnce(()) -> B + Send,
    ) -> (A, B) {
        rayon::join(|| a(()), || b(()))
    }

    #[inline(always)]
    fn for_each((): (), count: usize, body: impl Fn(usize) + Sync) {
        IntoParallelIterator::into_par_iter(0..count).for_each(&body);
    }
}

impl Forks for Chili {
    type Context<'a, 'pool: 'a> = &'a mut chili::Scope<'pool>;

    fn enter<R: Send>(threads: usize, job: impl FnOnce(&mut chili::Scope<'_>) -> R + Send) -> R {
        // Its count includes the caller, and it has a thread for the heartbeat.
        startup::require_threads(threads);
        let config = chili::Config { thread_count: NonZero::new(threads), ..Default::default() };
        let pool = chili::ThreadPool::with_config(config);
        probe::pause_for_threads();
        job(&mut pool.scope())
    }

    #[inline(always)]
    fn reborrow<'a, 'b: 'a, 'pool: 'b>(
        scope: &'a mut Self::Context<'b, 'pool>,
    ) -> Self::Context<'a, 'pool> {
        scope
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        scope: Self::Context<'_, '_>,
        a: impl FnOnce(&mut chili::Scope<'_>) -> A + Send,
        b: impl FnOnce(&mut chili::Scope<'_>) -> B + Send,
    ) -> (A, B) {
        scope.join(a, b)
    }
}

/// A forte pool between two runs.
///
/// This version deadlocks if a pool is shrunk, so each lasts as long as the process. Its heartbeat
/// would wake every 100 µs through all other cases. So a thread holds the pool's lock meanwhile, by
/// staying in a resize that changes nothing, and the heartbeat sleeps on that lock.
struct PausedForte {
    pool: &'static forte::ThreadPool,
    /// Dropping it ends the pause.
    _resume: mpsc::Sender<()>,
}

impl PausedForte {
    fn new(pool: &'static forte::ThreadPool) -> Self {
        let ((locked, is_locked), (_resume, resumed)) = (mpsc::channel(), mpsc::channel());
        startup::spawn(move || {
            pool.resize(|size| {
                _ = locked.send(());
                _ = resumed.recv();
                size
            })
        });
        is_locked.recv().expect("a resize asks for the new size");
        Self { pool, _resume }
    }
}

fn with_forte<R>(threads: usize, job: impl FnOnce(&'static forte::ThreadPool) -> R) -> R {
    static POOLS: Mutex<BTreeMap<usize, PausedForte>> = Mutex::new(BTreeMap::new());
    let mut pools = POOLS.lock();
    let pool = pools.remove(&threads).map(|paused| paused.pool).unwrap_or_else(|| {
        // The workers but the caller, and a thread for the heartbeat.
        startup::require_threads(threads);
        let pool = &*Box::leak(Box::new(forte::ThreadPool::new()));
        pool.resize_to(threads - 1);
        pool
    });
    probe::pause_for_threads();
    let result = job(pool);
    pools.insert(threads, PausedForte::new(pool));
    result
}

impl Forks for ForteFromOutside {
    type Context<'a, 'pool: 'a> = &'static forte::ThreadPool;

    fn enter<R: Send>(
        threads: usize,
        job: impl FnOnce(&'static forte::ThreadPool) -> R + Send,
    ) -> R {
        with_forte(threads, job)
    }

    #[inline(always)]
    fn reborrow<'a, 'b: 'a, 'pool: 'b>(
        pool: &'a mut Self::Context<'b, 'pool>,
    ) -> Self::Context<'a, 'pool> {
        pool
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        pool: &'static forte::ThreadPool,
        a: impl FnOnce(&'static forte::ThreadPool) -> A + Send,
        b: impl FnOnce(&'static forte::ThreadPool) -> B + Send,
    ) -> (A, B) {
        pool.join(|_| a(pool), |_| b(pool))
    }

    #[inline(always)]
    fn for_each(pool: &'static forte::ThreadPool, count: usize, body: impl Fn(usize) + Sync) {
        pool.with_worker(|worker| Forte::for_each(worker, count, body));
    }
}

impl Forks for Forte {
    type Context<'a, 'pool: 'a> = &'a forte::Worker;

    fn enter<R: Send>(threads: usize, job: impl FnOnce(&forte::Worker) -> R + Send) -> R {
        with_forte(threads, |pool| pool.with_worker(job))
    }

    #[inline(always)]
    fn reborrow<'a, 'b: 'a, 'pool: 'b>(
        worker: &'a mut Self::Context<'b, 'pool>,
    ) -> Self::Context<'a, 'pool> {
        worker
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        worker: &forte::Worker,
        a: impl FnOnce(&forte::Worker) -> A + Send,
        b: impl FnOnce(&forte::Worker) -> B + Send,
    ) -> (A, B) {
        worker.join(a, b)
    }
}

impl<const PER_ITEM: bool> Forks for Micropool<PER_ITEM> {
    type Context<'a, 'pool: 'a> = &'a micropool::ThreadPool;

    fn enter<R: Send>(threads: usize, job: impl FnOnce(&micropool::ThreadPool) -> R + Send) -> R {
        startup::require_threads(threads - 1);
        let pool = micropool::ThreadPoolBuilder::default().num_threads(threads - 1).build();
        probe::pause_for_threads();
        job(&pool)
    }

    #[inline(always)]
    fn reborrow<'a, 'b: 'a, 'pool: 'b>(
        pool: &'a mut Self::Context<'b, 'pool>,
    ) -> Self::Context<'a, 'pool> {
        pool
    }

    #[inline(always)]
    fn join<A: Send, B: Send>(
        pool: &micropool::ThreadPool,
        a: impl FnOnce(&micropool::ThreadPool) -> A + Send,
        b: impl FnOnce(&micropool::ThreadPool) -> B + Send,
    ) -> (A, B) {
        pool.join(|| a(pool), || b(pool))
    }

    #[inline(always)]
    fn for_each(pool: &micropool::ThreadPool, count: usize, body: impl Fn(usize) + Sync) {
        let items = IntoExactParallelSource::into_par_iter(0..count);
        match PER_ITEM {
            true => items.with_thread_pool(pool.split_per_item()).for_each(body),
            false => items.with_thread_pool(pool.split_by_threads()).for_each(body),
        }
    }
}
