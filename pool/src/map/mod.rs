//! An iterator mapped over an executor, in bounded memory.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::{Fuse, FusedIterator};
use std::sync::Arc;

use shiftwork_scheduler::FifoQueue;

use crate::{Executor, JoinError, JoinHandle, Reason, Task, Wait};

/// [`map_unordered`](Self::map_unordered), for every [`Executor`].
pub trait MapExt: Executor {
    /// Calls `map` on each of `items` as a task, and gives the results as they finish.
    ///
    /// At most `window` items have been read whose results have not been taken, so `items` may be
    /// endless. An item that finds the executor full is mapped on the calling thread, and one that
    /// is refused for another reason gives [`JoinError::Discarded`]. Dropping the iterator cancels
    /// the tasks that have not started.
    ///
    /// # Panics
    ///
    /// If `window` is zero.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let squares = pool.map_unordered(1..=100_u64, 16, |n| n * n);
    /// assert_eq!(squares.sum::<Result<u64, _>>()?, 338_350);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    fn map_unordered<I, F, R>(
        &self,
        items: I,
        window: usize,
        map: F,
    ) -> MapUnordered<'_, Self, I::IntoIter, F, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        assert!(window > 0, "`map_unordered` needs a window of at least 1");
        MapUnordered {
            executor: self,
            items: items.into_iter().fuse(),
            map: Arc::new(map),
            window,
            started: 0,
            pending: BTreeMap::new(),
            finished: Arc::new(FifoQueue::unbounded()),
        }
    }
}

impl<E: Executor + ?Sized> MapExt for E {}

/// The results of [`MapExt::map_unordered`], as they finish.
#[must_use = "iterators are lazy"]
pub struct MapUnordered<'a, E: ?Sized, I, F, R> {
    executor: &'a E,
    items: Fuse<I>,
    map: Arc<F>,
    window: usize,
    started: u64,
    pending: BTreeMap<u64, JoinHandle<R>>,
    /// The numbers of the tasks that have ended.
    finished: Arc<FifoQueue<u64>>,
}

impl<E, I, F, R> Iterator for MapUnordered<'_, E, I, F, R>
where
    E: Executor + ?Sized,
    I: Iterator<Item: Send + 'static>,
    F: Fn(I::Item) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    type Item = Result<R, JoinError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.pending.len() < self.window
            && let Some(item) = self.items.next()
        {
            let (map, finished, number) = (self.map.clone(), self.finished.clone(), self.started);
            let (task, handle) = Task::with_handle(move || map(item));
            self.started += 1;
            self.pending.insert(number, handle.cancel_on_drop());
            let task = task.on_finish(move |_| _ = finished.push(number));
            if let Err(refused) = self.executor.submit(task, Wait::DEFAULT) {
                match refused.reason() {
                    Reason::Full | Reason::TimedOut => refused.into_inner().run(),
                    reason => refused.into_inner().discard(reason),
                };
                break;
            }
        }
        loop {
            let &oldest = self.pending.keys().next()?;
            // A worker must not just wait for its own executor. A join lets it run the task itself.
            let number = match self.executor.needs_this_thread() {
                true => self.finished.try_pop().unwrap_or(oldest),
                false => self.finished.pop().ok()?,
            };
            if let Some(handle) = self.pending.remove(&number) {
                return Some(handle.join());
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let ((least, most), pending) = (self.items.size_hint(), self.pending.len());
        (least.saturating_add(pending), most.and_then(|most| most.checked_add(pending)))
    }
}

impl<E: ?Sized, I, F, R> FusedIterator for MapUnordered<'_, E, I, F, R> where Self: Iterator {}

impl<E: ?Sized, I, F, R> fmt::Debug for MapUnordered<'_, E, I, F, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapUnordered")
            .field("window", &self.window)
            .field("pending", &self.pending.len())
            .finish_non_exhaustive()
    }
}
