//! Maps that borrow.

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

use super::window::{Order, Window};
use crate::{JoinError, Scope, ScopedJoinHandle};

impl<'scope, 'env> Scope<'scope, 'env> {
    /// As [`MapExt::map`](crate::MapExt::map), but the items, the closure and the results may
    /// borrow.
    ///
    /// Each item is a task of this scope. So none is discarded, and the calling thread maps an item
    /// itself rather than wait for one that has not started.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let text = String::from(" one\ntwo \n three ");
    /// let words = pool.scope(|s| s.map(text.lines(), 8, str::trim).collect::<Result<Vec<_>, _>>());
    /// assert_eq!(words?, ["one", "two", "three"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// The items must outlast the scope, since the iterator might be forgotten:
    ///
    /// ```compile_fail,E0597
    /// # use shiftwork_pool::{ThreadPool, prelude::*};
    /// # let pool = ThreadPool::builder().build().unwrap();
    /// pool.scope(|s| {
    ///     let short_lived = [1, 2, 3];
    ///     s.map(&short_lived, 2, |n| n + 1).count();
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If `window` is zero. The scope raises the panic of an item whose result was never taken.
    #[track_caller]
    pub fn map<I, F, R>(
        &'scope self,
        items: I,
        window: usize,
        map: F,
    ) -> ScopedMap<'scope, 'env, I::IntoIter, F, R>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> R + Send + Sync + 'scope,
        R: Send + 'scope,
    {
        let window = Window::new(items.into_iter(), window, Order::OfItems);
        ScopedMap { scope: self, map: Arc::new(map), window }
    }

    /// As [`map`](Self::map), but gives the results as they finish.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let rows = [[1, 2], [3, 4]];
    /// let total: Result<u32, _> =
    ///     pool.scope(|s| s.map_unordered(&rows, 8, |row| row.iter().sum::<u32>()).sum());
    /// assert_eq!(total?, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As `map` does.
    #[track_caller]
    pub fn map_unordered<I, F, R>(
        &'scope self,
        items: I,
        window: usize,
        map: F,
    ) -> ScopedMap<'scope, 'env, I::IntoIter, F, R>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> R + Send + Sync + 'scope,
        R: Send + 'scope,
    {
        let window = Window::new(items.into_iter(), window, Order::OfFinishing);
        ScopedMap { scope: self, map: Arc::new(map), window }
    }
}

/// The results of [`Scope::map`] or [`Scope::map_unordered`]. Dropping it drops the items that have
/// not started.
///
/// ```
/// use shiftwork_pool::prelude::*;
///
/// let (pool, wanted) = (shiftwork_pool::ThreadPool::new(2)?, String::from("144"));
/// let root = pool.scope(|s| {
///     s.map(0_u64.., 8, |n| (n * n).to_string() == wanted).position(|is_root| is_root == Ok(true))
/// });
/// assert_eq!(root, Some(12));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "iterators are lazy"]
pub struct ScopedMap<'scope, 'env, I, F, R> {
    scope: &'scope Scope<'scope, 'env>,
    map: Arc<F>,
    window: Window<I, ScopedJoinHandle<'scope, R>>,
}

impl<'scope, I, F, R> Iterator for ScopedMap<'scope, '_, I, F, R>
where
    I: Iterator<Item: Send + 'scope>,
    F: Fn(I::Item) -> R + Send + Sync + 'scope,
    R: Send + 'scope,
{
    type Item = Result<R, JoinError>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = |item, guard| {
            let map = Arc::clone(&self.map);
            self.scope.spawn(move || {
                let _guard = guard;
                map(item)
            })
        };
        let next = self.window.next(self.scope.executor(), start, ScopedJoinHandle::run_if_queued);
        next.map(ScopedJoinHandle::join)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.window.size_hint()
    }
}

impl<I, F, R> FusedIterator for ScopedMap<'_, '_, I, F, R> where Self: Iterator {}

impl<I, F, R> Drop for ScopedMap<'_, '_, I, F, R> {
    fn drop(&mut self) {
        self.window.take_pending().for_each(ScopedJoinHandle::cancel);
    }
}

impl<I, F, R> fmt::Debug for ScopedMap<'_, '_, I, F, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.window.describe("ScopedMap", f)
    }
}
