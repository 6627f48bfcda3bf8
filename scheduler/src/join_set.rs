//! A set of handles that gives their results in the order of finishing.
//!
//! Each handle is polled once, when it is inserted, with a waker of its own: its [`Member`]. A wake
//! appends the member to the set's [`Finished`] queue, and takes the consumer's waker under the same
//! lock. The consumer leaves its waker only if it finds the queue empty under that lock, so no
//! wake-up is lost. Wakers are cloned, woken and dropped outside the lock.
//!
//! A task that ends during the first poll is announced twice, by itself and by `insert`. Only the
//! first announcement queues the member.

#[cfg(all(test, shiftwork_loom))]
mod model;

use std::collections::VecDeque;
use std::error::Error;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use shiftwork_sync_queue::internal::deadline_after;
use shiftwork_sync_queue::internal::sync::{AtomicBool, AtomicUsize, Mutex, Ordering};

use crate::block::{self, Blocked};
use crate::{JoinError, JoinHandle};

/// The [`JoinHandle`]s of tasks on any executors, whose results it gives as they finish.
///
/// Each result costs constant time, however large the set is, and the set's memory shrinks with it.
///
/// Dropping the set drops its handles: their tasks run on, except those whose handles were made to
/// [`cancel_on_drop`](JoinHandle::cancel_on_drop).
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, JoinSet, Scheduler, Task};
///
/// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
/// let mut squares: JoinSet<u32> =
///     (1..=3).map(|n| pool.spawn(move || n * n)).collect::<Result<_, _>>()?;
/// let mut sum = 0;
/// while let Some(square) = squares.join_next() {
///     sum += square?;
/// }
/// assert_eq!(sum, 14);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("FuturesUnordered", "CompletionService", "as_completed"))]
pub struct JoinSet<T> {
    entries: Vec<Entry<T>>,
    finished: Arc<Finished>,
    /// `join_next` has tried to run each of the entries before this index.
    tried: usize,
    /// Where `join_next` last found a task that could end while it waited.
    can_end: usize,
    /// Whether the last wait ended with an error that was no task's result.
    has_failed_to_wait: bool,
}

struct Entry<T> {
    handle: JoinHandle<T>,
    /// What the first poll gave.
    result: Option<Result<T, JoinError>>,
    member: Arc<Member>,
}

/// The waker of one handle.
struct Member {
    set: Weak<Finished>,
    /// The place of its entry. Relaxed: only the owner of the set touches it.
    index: AtomicUsize,
    /// Relaxed: it only picks one of two announcements.
    is_announced: AtomicBool,
}

/// The members whose tasks have ended, in that order, and the consumer's waker if there are none.
#[derive(Default)]
struct Finished(Mutex<(VecDeque<Arc<Member>>, Option<Waker>)>);

impl<T> JoinSet<T> {
    /// Creates an empty set.
    ///
    /// ```
    /// assert_eq!(shiftwork_scheduler::JoinSet::<u32>::new().join_next(), None);
    /// ```
    #[must_use]
    pub fn new() -> Self {
        let finished = Arc::default();
        Self { entries: Vec::new(), finished, tried: 0, can_end: 0, has_failed_to_wait: false }
    }

    /// Adds a handle. A task that has ended already counts as finishing now.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinSet, Task};
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// let mut set = JoinSet::new();
    /// set.insert(handle);
    /// task.run();
    /// assert_eq!(set.join_next(), Some(Ok(42)));
    /// ```
    ///
    /// # Panics
    ///
    /// If the handle has already given its result to a poll.
    pub fn insert(&mut self, mut handle: JoinHandle<T>) {
        let member = Arc::new(Member {
            set: Arc::downgrade(&self.finished),
            index: AtomicUsize::new(self.entries.len()),
            is_announced: AtomicBool::new(false),
        });
        let waker = Waker::from(Arc::clone(&member));
        match Pin::new(&mut handle).poll(&mut Context::from_waker(&waker)) {
            Poll::Pending => self.entries.push(Entry { handle, result: None, member }),
            Poll::Ready(result) => {
                self.entries.push(Entry { handle, result: Some(result), member });
                waker.wake();
            }
        }
    }

    /// How many results are still to be taken, whether or not their tasks have ended.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinSet, Task};
    ///
    /// let (task, handle) = Task::with_handle(|| ());
    /// let set = JoinSet::from_iter([handle]);
    /// task.run();
    /// assert_eq!(set.len(), 1);
    /// ```
    #[must_use]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether every result has been taken.
    ///
    /// ```
    /// assert!(shiftwork_scheduler::JoinSet::<u32>::new().is_empty());
    /// ```
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Waits for the next result, or gives `None` if the set is empty. In a fiber, only that fiber
    /// waits.
    ///
    /// A `ThreadPool` worker that finds no result runs an unstarted task of the set itself, if one
    /// is queued on its own pool.
    ///
    /// Two errors are no task's result, and take nothing out of the set:
    ///
    /// - [`JoinError::Deadlock`], if none of the tasks can end while the caller waits, as when it is
    ///   the only worker of the `FifoPool` that has them all queued.
    /// - [`JoinError::Interrupted`], if the caller is a fiber that is cancelled or panicking.
    ///
    /// If the next call cannot wait either, it gives `None`, so that a `while let` loop ends.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinSet, Task};
    ///
    /// let (slow, first) = Task::with_handle(|| "slow");
    /// let (fast, second) = Task::with_handle(|| "fast");
    /// let mut set = JoinSet::from_iter([first, second]);
    /// std::thread::spawn(|| (fast.run(), slow.run()));
    /// assert_eq!(set.join_next(), Some(Ok("fast")));
    /// assert_eq!(set.join_next(), Some(Ok("slow")));
    /// assert_eq!(set.join_next(), None);
    /// ```
    #[expect(clippy::missing_panics_doc, reason = "the wait has no deadline")]
    pub fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        loop {
            if let Poll::Ready(next) = self.take_or_listen(None) {
                return next;
            }
            let Some(untried) = self.entries.get(self.tried) else { break };
            untried.handle.help();
            self.tried += 1;
        }
        if self.would_deadlock() {
            return self.fail_to_wait(JoinError::Deadlock);
        }
        self.wait(None).expect("a wait with no deadline does not time out")
    }

    /// Calls [`join_next`](Self::join_next) until it gives `None`, and returns the results.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinError, JoinSet, Task};
    ///
    /// let [(first, a), (second, b)] = [1, 2].map(|n| Task::with_handle(move || n));
    /// let set = JoinSet::from_iter([a, b]);
    /// second.run();
    /// first.cancel();
    /// assert_eq!(set.join_all(), [Ok(2), Err(JoinError::Cancelled)]);
    /// ```
    #[doc(alias = "invokeAll")]
    pub fn join_all(mut self) -> Vec<Result<T, JoinError>> {
        std::iter::from_fn(|| self.join_next()).collect()
    }

    /// As [`join_next`](Self::join_next), but waits for at most `timeout` of real time. It never
    /// runs a task itself, and reports no deadlock.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinSet, Task};
    /// use std::time::Duration;
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// let (mut set, moment) = (JoinSet::from_iter([handle]), Duration::from_millis(1));
    /// assert!(set.join_next_timeout(moment).is_err());
    /// task.run();
    /// assert_eq!(set.join_next_timeout(moment), Ok(Some(Ok(42))));
    /// assert_eq!(set.join_next_timeout(moment), Ok(None));
    /// ```
    ///
    /// # Errors
    ///
    /// If the set has tasks, and none of them ends in time.
    pub fn join_next_timeout(
        &mut self,
        timeout: Duration,
    ) -> Result<Option<Result<T, JoinError>>, JoinTimeoutError> {
        match self.take_or_listen(None) {
            Poll::Ready(next) => Ok(next),
            Poll::Pending => self.wait(deadline_after(timeout)),
        }
    }

    /// The next result, if a task has ended. [`is_empty`](Self::is_empty) tells whether more will
    /// come.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinSet, Task};
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// let mut set = JoinSet::from_iter([handle]);
    /// assert_eq!(set.try_join_next(), None);
    /// task.run();
    /// assert_eq!(set.try_join_next(), Some(Ok(42)));
    /// ```
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        if let Poll::Ready(next) = self.take_or_listen(None) { next } else { None }
    }

    /// Awaits the next result, or gives `None` if the set is empty. It needs no runtime.
    ///
    /// Dropping the future loses no result, so it may be a branch of a `select!`.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinSet, Task};
    /// use std::pin::pin;
    /// use std::task::{Context, Poll, Waker};
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// let (mut set, mut cx) = (JoinSet::from_iter([handle]), Context::from_waker(Waker::noop()));
    /// assert!(pin!(set.join_next_async()).poll(&mut cx).is_pending());
    /// task.run();
    /// assert_eq!(pin!(set.join_next_async()).poll(&mut cx), Poll::Ready(Some(Ok(42))));
    /// ```
    pub async fn join_next_async(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// One poll of [`join_next_async`](Self::join_next_async), for a `Future` or a `Stream` of your
    /// own. Only the waker of the latest poll is woken.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinSet, Task};
    /// use std::task::{Context, Poll, Waker};
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// let (mut set, mut cx) = (JoinSet::from_iter([handle]), Context::from_waker(Waker::noop()));
    /// assert_eq!(set.poll_join_next(&mut cx), Poll::Pending);
    /// task.run();
    /// assert_eq!(set.poll_join_next(&mut cx), Poll::Ready(Some(Ok(42))));
    /// ```
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.take_or_listen(Some(cx.waker()))
    }

    /// [Cancels](JoinHandle::cancel) every task, and says how many of them it kept from starting.
    /// They all stay in the set, and each still gives a result.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinError, JoinSet, Task};
    ///
    /// let (_queued, handle) = Task::with_handle(|| 42);
    /// let mut set = JoinSet::from_iter([handle]);
    /// assert_eq!(set.cancel_all(), 1);
    /// assert_eq!(set.join_next(), Some(Err(JoinError::Cancelled)));
    /// ```
    #[doc(alias = "abort_all")]
    pub fn cancel_all(&self) -> usize {
        self.entries.iter().filter(|entry| entry.handle.cancel()).count()
    }

    fn wait(
        &mut self,
        deadline: Option<Instant>,
    ) -> Result<Option<Result<T, JoinError>>, JoinTimeoutError> {
        let mut next = Poll::Pending;
        let blocked = block::block_on(deadline, &mut |waker| {
            next = self.take_or_listen(Some(waker));
            next.is_ready()
        });
        match next {
            Poll::Ready(next) => Ok(next),
            _ if blocked == Blocked::Interrupted => Ok(self.fail_to_wait(JoinError::Interrupted)),
            _ => {
                self.has_failed_to_wait = false;
                Err(JoinTimeoutError)
            }
        }
    }

    /// Gives the error and `None` in turn.
    fn fail_to_wait(&mut self, error: JoinError) -> Option<Result<T, JoinError>> {
        self.has_failed_to_wait = !self.has_failed_to_wait;
        self.has_failed_to_wait.then_some(Err(error))
    }

    /// The search resumes where it last stopped, so it passes the blocked tasks once and not for
    /// each result.
    fn would_deadlock(&mut self) -> bool {
        let start = self.can_end.min(self.len().saturating_sub(1));
        let mut indices = (start..self.len()).chain((0..start).rev());
        let found = indices.find(|&index| self.entries[index].handle.help());
        self.can_end = found.unwrap_or(start);
        found.is_none()
    }

    fn take_or_listen(&mut self, waker: Option<&Waker>) -> Poll<Option<Result<T, JoinError>>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        let member = self.finished.pop(None).or_else(|| self.finished.pop(Some(waker?.clone())));
        let Some(member) = member else { return Poll::Pending };
        let Entry { handle, result, .. } = self.remove(member.index.load(Ordering::Relaxed));
        self.has_failed_to_wait = false;
        Poll::Ready(Some(result.unwrap_or_else(|| handle.join())))
    }

    /// Fills the gap so that the tried entries stay in front of the others.
    fn remove(&mut self, mut index: usize) -> Entry<T> {
        if index < self.tried {
            self.tried -= 1;
            let gap = mem::replace(&mut index, self.tried);
            self.entries.swap(gap, index);
            self.note_place(gap);
        }
        let entry = self.entries.swap_remove(index);
        self.note_place(index);
        if let Some(capacity) = smaller_capacity(self.entries.len(), self.entries.capacity()) {
            self.entries.shrink_to(capacity);
        }
        entry
    }

    fn note_place(&self, index: usize) {
        if let Some(entry) = self.entries.get(index) {
            entry.member.index.store(index, Ordering::Relaxed);
        }
    }
}

/// Halves a large buffer that is under a quarter full, which is a constant cost for each removal.
fn smaller_capacity(len: usize, capacity: usize) -> Option<usize> {
    (capacity > 64 && len < capacity / 4).then_some(capacity / 2)
}

impl Finished {
    /// Takes the first member, or else leaves `waker`, if given one, for the next.
    fn pop(&self, mut waker: Option<Waker>) -> Option<Arc<Member>> {
        // A parameter outlives the guard, so whichever waker is left over is dropped after unlocking.
        let (members, consumer) = &mut *self.0.lock();
        let member = members.pop_front();
        if member.is_none() && waker.is_some() {
            mem::swap(consumer, &mut waker);
        }
        if let Some(capacity) = smaller_capacity(members.len(), members.capacity()) {
            members.shrink_to(capacity);
        }
        member
    }

    fn push(&self, member: Arc<Member>) {
        let mut guard = self.0.lock();
        guard.0.push_back(member);
        let consumer = guard.1.take();
        drop(guard);
        consumer.into_iter().for_each(Waker::wake);
    }
}

impl Wake for Member {
    fn wake(self: Arc<Self>) {
        if !self.is_announced.swap(true, Ordering::Relaxed)
            && let Some(finished) = self.set.upgrade()
        {
            finished.push(self);
        }
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<JoinHandle<T>> for JoinSet<T> {
    fn extend<I: IntoIterator<Item = JoinHandle<T>>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| self.insert(handle));
    }
}

impl<T> FromIterator<JoinHandle<T>> for JoinSet<T> {
    fn from_iter<I: IntoIterator<Item = JoinHandle<T>>>(handles: I) -> Self {
        let mut set = Self::new();
        set.extend(handles);
        set
    }
}

/// No result is ever pinned.
impl<T> Unpin for JoinSet<T> {}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// Neither a task of a [`JoinSet`] nor a [`Periodic`](crate::Periodic) ended within the timeout. They
/// go on, and can be joined again.
///
/// ```
/// use shiftwork_scheduler::{JoinSet, JoinTimeoutError, Task};
/// use std::time::Duration;
///
/// let (_queued, handle) = Task::with_handle(|| 42);
/// let mut set = JoinSet::from_iter([handle]);
/// assert_eq!(set.join_next_timeout(Duration::ZERO), Err(JoinTimeoutError));
/// assert_eq!(set.len(), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinTimeoutError;

impl fmt::Display for JoinTimeoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("no task ended within the timeout")
    }
}

impl Error for JoinTimeoutError {}
