//! An iterator mapped over an executor, in bounded memory.

mod scoped;
mod window;

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

pub use self::scoped::ScopedMap;
use self::window::{EndGuard, Order, Window};
use crate::{Executor, JoinError, JoinHandle, Reason, Task, Wait};

/// [`map`](Self::map) and [`map_unordered`](Self::map_unordered), for every [`Executor`].
///
/// ```
/// use shiftwork_pool::prelude::*;
///
/// let jobs = shiftwork_pool::PriorityPool::new(2)?;
/// let background = jobs.priority(-1);
/// assert!(background.map(["to", "be", "or", "not"], 2, str::len).eq([2, 2, 2, 3].map(Ok)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait MapExt: Executor {
    /// Calls `map` on each of `items` as a task, and gives the results in the order of the items.
    /// To borrow, use [`Scope::map`](crate::Scope::map).
    ///
    /// At most `window` items have been read whose results have not been taken, so `items` may be
    /// endless. They are read on the calling thread. A result that is ready comes before the next
    /// read, unless the source's `size_hint` promises more and no read has yet taken 100 µs. A read
    /// cannot be interrupted, so a source that waits for an earlier result needs a window of 1.
    ///
    /// An item that finds the executor full is mapped on the calling thread, and one that is refused
    /// for another reason gives [`JoinError::Discarded`]. In a task of the same executor, one that
    /// no worker is left to run gives [`JoinError::Deadlock`], which a `ThreadPool` avoids by helping.
    /// Dropping the iterator cancels the tasks that have not started.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let squares = pool.map(1_u64.., 16, |n| n * n).take(4);
    /// assert_eq!(squares.collect::<Result<Vec<_>, _>>()?, [1, 4, 9, 16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `window` is zero.
    #[track_caller]
    #[doc(alias = "buffered", alias = "imap")]
    fn map<I, F, R>(&self, items: I, window: usize, map: F) -> Map<'_, Self, I::IntoIter, F, R>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(I::Item) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        let window = Window::new(items.into_iter(), window, Order::OfItems);
        Map { tasks: Tasks { executor: self, map: Arc::new(map), window } }
    }

    /// As [`map`](Self::map), but gives the results as they finish, so a slow item holds up no other.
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
    ///
    /// # Panics
    ///
    /// If `window` is zero.
    #[track_caller]
    #[doc(alias("buffer_unordered", "imap_unordered", "par_bridge"))]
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
        let window = Window::new(items.into_iter(), window, Order::OfFinishing);
        MapUnordered { tasks: Tasks { executor: self, map: Arc::new(map), window } }
    }
}

impl<E: Executor + ?Sized> MapExt for E {}

/// The results of [`MapExt::map`], in the order of the items.
///
/// ```
/// use shiftwork_pool::prelude::*;
///
/// let pool = shiftwork_pool::ThreadPool::new(2)?;
/// let mut shares = pool.map([2, 0, 3], 8, |parts| 6 / parts);
/// assert_eq!(shares.next(), Some(Ok(3)));
/// assert!(shares.next().unwrap().is_err()); // That item panicked, and the rest go on.
/// assert_eq!(shares.next(), Some(Ok(2)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "iterators are lazy"]
pub struct Map<'a, E: ?Sized, I, F, R> {
    tasks: Tasks<'a, E, I, F, R>,
}

/// The results of [`MapExt::map_unordered`], as they finish.
///
/// ```
/// use shiftwork_pool::prelude::*;
///
/// let pool = shiftwork_pool::ThreadPool::new(2)?;
/// let (resume, paused) = std::sync::mpsc::channel::<()>();
/// let mut was_paused = pool.map_unordered([Some(paused), None], 2, |pause| {
///     pause.map(|paused| paused.recv()).is_some()
/// });
/// assert_eq!(was_paused.next(), Some(Ok(false)));
/// drop(resume);
/// assert_eq!(was_paused.next(), Some(Ok(true)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "iterators are lazy"]
pub struct MapUnordered<'a, E: ?Sized, I, F, R> {
    tasks: Tasks<'a, E, I, F, R>,
}

struct Tasks<'a, E: ?Sized, I, F, R> {
    executor: &'a E,
    map: Arc<F>,
    window: Window<I, JoinHandle<R>>,
}

/// Runs `work` as a task, or here if the executor is full. `guard` is dropped when it ends.
fn start<R: Send + 'static>(
    executor: &(impl Executor + ?Sized),
    work: impl FnOnce() -> R + Send + 'static,
    guard: EndGuard,
) -> JoinHandle<R> {
    let (task, handle) = Task::with_handle(work);
    if let Err(refused) = executor.submit(task.on_finish(|_| drop(guard)), Wait::DEFAULT) {
        match refused.reason() {
            Reason::Full | Reason::TimedOut => refused.into_inner().run(),
            reason => refused.into_inner().discard(reason),
        };
    }
    handle.cancel_on_drop()
}

macro_rules! iterators {
    ($($Map:ident),*) => {$(
        impl<E, I, F, R> Iterator for $Map<'_, E, I, F, R>
        where
            E: Executor + ?Sized,
            I: Iterator<Item: Send + 'static>,
            F: Fn(I::Item) -> R + Send + Sync + 'static,
            R: Send + 'static,
        {
            type Item = Result<R, JoinError>;

            fn next(&mut self) -> Option<Self::Item> {
                let Tasks { executor, map, window } = &mut self.tasks;
                let start = |item, guard| {
                    let map = Arc::clone(map);
                    start(*executor, move || map(item), guard)
                };
                window.next(*executor, start, |_| false).map(JoinHandle::join_unless_stuck)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.tasks.window.size_hint()
            }
        }

        impl<E: ?Sized, I, F, R> FusedIterator for $Map<'_, E, I, F, R> where Self: Iterator {}

        impl<E: ?Sized, I, F, R> fmt::Debug for $Map<'_, E, I, F, R> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.tasks.window.describe(stringify!($Map), f)
            }
        }
    )*};
}

iterators!(Map, MapUnordered);
