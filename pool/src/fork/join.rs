//! Two closures, perhaps in parallel.

use std::ptr;

use super::job::call_both;
use super::strand::Strand;
use crate::{Executor, ThreadPoolHandle};

impl ThreadPoolHandle {
    /// Calls `a` and `b`, in parallel if a worker is free, and returns both results. They may
    /// borrow, and may join in their turn.
    ///
    /// The calling thread runs `a` while `b` is on offer to idle workers, and then runs `b` too
    /// unless one has stolen it. So a join finishes on a pool that is busy, full or shut down. It
    /// allocates nothing, passes no bound, and is not counted in the stats.
    ///
    /// Joins are cheap enough to need no cut-off, because most are two plain calls: a thread that
    /// has three older forks on offer, and has taken back its last 64, offers no more until one is
    /// stolen. So neither closure may wait for the other, and either may run first.
    ///
    /// While it waits for a stolen `b`, the caller runs forks that `b` has made, and nothing else.
    /// A fiber suspends instead, which does allocate. A stolen `b` is no part of the caller's task,
    /// so it cannot count on that task's cancel or `tracing` span. It may submit and join tasks as a
    /// task of this pool would, and like one it must not call `wait_idle`.
    ///
    /// ```
    /// use shiftwork_pool::{ThreadPool, ThreadPoolHandle};
    ///
    /// fn sum(pool: &ThreadPoolHandle, numbers: &[u64]) -> u64 {
    ///     if let [] | [_] = numbers {
    ///         return numbers.iter().sum();
    ///     }
    ///     let (left, right) = numbers.split_at(numbers.len() / 2);
    ///     let (a, b) = pool.join(|| sum(pool, left), || sum(pool, right));
    ///     a + b
    /// }
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// assert_eq!(sum(&pool, &Vec::from_iter(1..=100)), 5050);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// The two cannot both change one thing:
    ///
    /// ```compile_fail,E0499
    /// # let pool = shiftwork_pool::ThreadPool::builder().build().unwrap();
    /// let mut count = 0;
    /// pool.join(|| count += 1, || count += 1);
    /// ```
    ///
    /// And neither what `b` holds nor what it returns may be tied to a thread:
    ///
    /// ```compile_fail,E0277
    /// # let pool = shiftwork_pool::ThreadPool::builder().build().unwrap();
    /// let count = std::cell::Cell::new(0);
    /// pool.join(|| (), || count.set(1));
    /// ```
    ///
    /// ```compile_fail,E0277
    /// # let pool = shiftwork_pool::ThreadPool::builder().build().unwrap();
    /// pool.join(|| (), || std::rc::Rc::new(1));
    /// ```
    ///
    /// # Panics
    ///
    /// If either closure panics, once both have ended. If both do, with the panic of `a`.
    #[inline(always)]
    #[doc(alias("fork", "RecursiveTask"))]
    pub fn join<A, B, RA, RB>(&self, a: A, b: B) -> (RA, RB)
    where
        A: FnOnce() -> RA + Send,
        B: FnOnce() -> RB + Send,
        RA: Send,
        RB: Send,
    {
        if Strand::is_plain(self.address()) { call_both(a, b) } else { self.join_with_offer(a, b) }
    }

    #[cold]
    #[inline(never)]
    fn join_with_offer<RA, RB: Send>(
        &self,
        a: impl FnOnce() -> RA,
        b: impl FnOnce() -> RB + Send,
    ) -> (RA, RB) {
        self.with_strand(|strand| strand.fork(self.address(), true, |_| a(), |_| b()))
    }

    #[inline(always)]
    pub(super) fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    #[inline]
    pub(super) fn with_strand<R>(&self, f: impl FnOnce(&Strand<'_>) -> R) -> R {
        Strand::with(self.queue(), Some(self), || self.list_for_root(), f)
    }

    /// A shutdown refuses work from outside, or a stream of joins could keep the workers for good.
    fn list_for_root(&self) -> usize {
        let forks = &self.queue().forks;
        let is_refused = self.is_closed() && !self.needs_this_thread();
        if is_refused { forks.private_list() } else { forks.root_list() }
    }
}
