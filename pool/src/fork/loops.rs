//! Parallel loops, by lazy binary splitting.
//!
//! A loop begins by halving itself down to one item, so that all the rest is on offer however long
//! that item takes. A half that comes back unstolen is run in order, a block at a time. Between two
//! blocks the strand looks whether thieves have taken all that it offered, and only then halves
//! what is left. So a loop makes few forks, and makes them where the work turns out to be.

use std::marker::PhantomData;
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use shiftwork_scheduler::internal::sync::CachePadded;

use super::history::{Run, Shape};
use super::strand::Strand;
use crate::ThreadPoolHandle;

/// A block is at most this share of what is left, since no thief can have any of it.
const BLOCKS: usize = 16;
/// The most items in a block. Enough to hide the look between two, and to vectorise.
const LARGEST_BLOCK: usize = 256;

impl ThreadPoolHandle {
    /// Calls `body` with each index, on the calling thread and on the workers that are free.
    ///
    /// The range is split as workers ask for work, so the calls may be of any size and need not be
    /// even. All that [`join`](Self::join) says of the pool holds here too, and no call may wait for
    /// another.
    ///
    /// A loop that this thread last finished alone within 30 µs wakes no worker until it has taken
    /// that long, which it checks between calls.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let by_last_digit = [const { AtomicUsize::new(0) }; 10];
    /// pool.for_each(0..1000, |n| _ = by_last_digit[n * n % 10].fetch_add(1, Relaxed));
    /// assert_eq!(by_last_digit[6].load(Relaxed), 200);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `body` panics, once the calls under way have ended. Indices may then be left out.
    #[doc(alias("parallel_for", "par_iter", "into_par_iter"))]
    pub fn for_each(&self, indices: Range<usize>, body: impl Fn(usize) + Sync) {
        self.run_loop(indices, move |block, _| block.for_each(&body), |(), ()| ());
    }

    /// As [`for_each`](Self::for_each), with each item of a slice.
    ///
    /// ```
    /// let pool = shiftwork_pool::ThreadPool::builder().build()?;
    /// let mut rows = [[3, 1, 2], [9, 8, 7]];
    /// pool.for_each_mut(&mut rows, |row| row.sort());
    /// assert_eq!(rows, [[1, 2, 3], [7, 8, 9]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// The items go to other threads:
    ///
    /// ```compile_fail,E0277
    /// # let pool = shiftwork_pool::ThreadPool::builder().build().unwrap();
    /// pool.for_each_mut(&mut [std::rc::Rc::new(1)], |_| ());
    /// ```
    ///
    /// # Panics
    ///
    /// As `for_each` does.
    #[doc(alias = "par_iter_mut")]
    pub fn for_each_mut<T: Send>(&self, items: &mut [T], body: impl Fn(&mut T) + Sync) {
        self.run_loop(items, move |block, _| block.iter_mut().for_each(&body), |(), ()| ());
    }

    /// As [`for_each`](Self::for_each), but stops at the first error.
    ///
    /// ```
    /// let pool = shiftwork_pool::ThreadPool::builder().build()?;
    /// let fields = ["1", "2", "three", "4"];
    /// let check = |index: usize| fields[index].parse::<u8>().map(drop).map_err(|_| index);
    /// assert_eq!(pool.try_for_each(0..fields.len(), check), Err(2));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a call fails. Calls that are under way finish, and if several fail, the error is that of
    /// the lowest index among them. A lower one may not have been tried.
    ///
    /// # Panics
    ///
    /// As `for_each` does.
    pub fn try_for_each<E: Send>(
        &self,
        indices: Range<usize>,
        body: impl Fn(usize) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        self.run_loop(indices, move |block, stop| stop.try_each(block, &body), Result::and)
            .unwrap_or(Ok(()))
    }

    /// As [`try_for_each`](Self::try_for_each), with each item of a slice.
    ///
    /// ```
    /// let pool = shiftwork_pool::ThreadPool::builder().build()?;
    /// let double = |n: &mut u8| n.checked_mul(2).map(|twice| *n = twice).ok_or(*n);
    /// assert_eq!(pool.try_for_each_mut(&mut [1, 2, 3], double), Ok(()));
    /// assert_eq!(pool.try_for_each_mut(&mut [1, 200, 3], double), Err(200));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a call fails.
    ///
    /// # Panics
    ///
    /// As `for_each` does.
    pub fn try_for_each_mut<T: Send, E: Send>(
        &self,
        items: &mut [T],
        body: impl Fn(&mut T) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        self.run_loop(items, move |block, stop| stop.try_each(block, &body), Result::and)
            .unwrap_or(Ok(()))
    }

    /// Calls `map` with each index as [`for_each`](Self::for_each) would, and combines the results
    /// with `reduce`. Returns `None` if the range is empty.
    ///
    /// The results keep their order, so `reduce` need not be commutative. It should be associative,
    /// since they are grouped differently from run to run.
    ///
    /// ```
    /// let pool = shiftwork_pool::ThreadPool::builder().build()?;
    /// assert_eq!(pool.map_reduce(1..101, |n| n * n, |a, b| a + b), Some(338_350));
    /// let digits = pool.map_reduce(0..10, |n| n.to_string(), |a, b| a + &b);
    /// assert_eq!(digits.as_deref(), Some("0123456789"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As `for_each` does, if `map` or `reduce` panics.
    #[doc(alias("reduce", "reduce_with", "fold"))]
    pub fn map_reduce<R: Send>(
        &self,
        indices: Range<usize>,
        map: impl Fn(usize) -> R + Sync,
        reduce: impl Fn(R, R) -> R + Sync,
    ) -> Option<R> {
        let reduce = &reduce;
        let block = move |block: Range<usize>, _: &Stop| {
            block.map(&map).reduce(reduce).expect("a block is not empty")
        };
        self.run_loop(indices, block, reduce)
    }

    /// `None` if no block ran.
    fn run_loop<I: Items, R: Send>(
        &self,
        items: I,
        block: impl Fn(I, &Stop) -> R + Sync,
        reduce: impl Fn(R, R) -> R + Sync,
    ) -> Option<R> {
        let (stop, handle) = (Stop::default(), self.address());
        // Every thread reads it for each block, so it shares no line with the rest of this stack.
        let this = CachePadded::new(Loop { block, reduce, stop, handle, items: PhantomData });
        this.begin(self, items)
    }
}

/// What a loop runs over.
trait Items: Send + Sized {
    fn count(&self) -> usize;
    /// The first `count` items, and the rest.
    fn split(self, count: usize) -> (Self, Self);
}

impl Items for Range<usize> {
    #[inline]
    fn count(&self) -> usize {
        self.len()
    }

    #[inline]
    fn split(self, count: usize) -> (Self, Self) {
        (self.start..self.start + count, self.start + count..self.end)
    }
}

impl<T: Send> Items for &mut [T] {
    fn count(&self) -> usize {
        self.len()
    }

    fn split(self, count: usize) -> (Self, Self) {
        self.split_at_mut(count)
    }
}

/// Whether a call has failed or panicked. Relaxed: it carries no data.
#[derive(Default)]
struct Stop(AtomicBool);

impl Stop {
    #[inline]
    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn try_each<T, E>(
        &self,
        items: impl IntoIterator<Item = T>,
        body: impl Fn(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut items = items.into_iter().take_while(|_| !self.is_set());
        items.try_for_each(body).inspect_err(|_| self.set())
    }
}

struct StopOnUnwind<'a>(&'a Stop);

impl Drop for StopOnUnwind<'_> {
    fn drop(&mut self) {
        self.0.set();
    }
}

struct Loop<I, B, C> {
    block: B,
    reduce: C,
    stop: Stop,
    /// See [`Strand::is_plain`].
    handle: usize,
    items: PhantomData<fn(I)>,
}

impl<I: Items, R: Send, B, C> Loop<I, B, C>
where
    B: Fn(I, &Stop) -> R + Sync,
    C: Fn(R, R) -> R + Sync,
{
    #[inline]
    fn begin(&self, pool: &ThreadPoolHandle, mut items: I) -> Option<R> {
        if Strand::is_running() {
            return self.share(pool, items).0;
        }
        // Each closure has a type of its own, and so each loop a copy of this function.
        let run = Run::begin(Shape { code: (Self::run as *const ()).addr(), items: items.count() });
        let (mut result, mut is_alone) = (None, run.starts_alone());
        while is_alone && self.has_more(&items) {
            items = self.run_block(items, &mut result);
            is_alone = run.is_short();
        }
        let (rest, had_help) =
            if self.has_more(&items) { self.share(pool, items) } else { (None, false) };
        run.end(had_help);
        self.combine(result, rest)
    }

    /// Also says whether another thread has taken part.
    #[inline(never)]
    fn share(&self, pool: &ThreadPoolHandle, items: I) -> (Option<R>, bool) {
        pool.with_strand(|strand| {
            (self.run(strand, items, !strand.is_saturated()), strand.has_had_help())
        })
    }

    /// With `halve`, it begins by offering all but the first item.
    fn run(&self, strand: &Strand<'_>, mut items: I, halve: bool) -> Option<R> {
        let guard = StopOnUnwind(&self.stop);
        let mut result = None;
        while self.has_more(&items) {
            let half = items.count() / 2;
            if half > 0 && (halve || strand.has_no_offers()) {
                let (left, right) = items.split(half);
                let (left, right) = strand.fork(
                    self.handle,
                    half == 1,
                    |strand| self.run(strand, left, true),
                    |strand| self.run(strand, right, false),
                );
                result = self.combine(self.combine(result, left), right);
                break;
            }
            items = self.run_block(items, &mut result);
        }
        mem::forget(guard);
        result
    }

    #[inline]
    fn has_more(&self, items: &I) -> bool {
        items.count() > 0 && !self.stop.is_set()
    }

    /// Adds the first block to `result`, and gives back the rest.
    #[inline]
    fn run_block(&self, items: I, result: &mut Option<R>) -> I {
        let count = (items.count() / BLOCKS).clamp(1, LARGEST_BLOCK);
        let (block, rest) = items.split(count);
        *result = self.combine(result.take(), Some((self.block)(block, &self.stop)));
        rest
    }

    #[inline]
    fn combine(&self, first: Option<R>, second: Option<R>) -> Option<R> {
        match (first, second) {
            (Some(first), Some(second)) => Some((self.reduce)(first, second)),
            (first, second) => first.or(second),
        }
    }
}
