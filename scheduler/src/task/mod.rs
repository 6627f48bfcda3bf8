//! A closure that ends exactly once.

mod inline;
pub(crate) mod layer;
mod outcome;
pub(crate) mod panic;
pub(crate) mod span;

use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;

use inline::Inline;
use layer::{Layer, Layered, OnFinish};
pub use outcome::Outcome;
use panic::contain;
use span::Span;

use crate::join::{Cell, Claim, Stub};
use crate::{JoinHandle, Reason};

/// A closure that ends exactly once: it is [run](Self::run), [discarded](Self::discard), or
/// cancelled through its handle. Dropping it is a discard, so an executor that loses a task leaves
/// nobody waiting.
///
/// A closure of up to 40 bytes is kept inside the task, with no allocation.
///
/// ```
/// use shiftwork_scheduler::{JoinError, Outcome, Reason, Task};
///
/// let (task, answer) = Task::with_handle(|| 6 * 7);
/// assert_eq!(task.run(), Outcome::Completed);
/// assert_eq!(answer.join(), Ok(42));
///
/// let (task, answer) = Task::with_handle(|| 6 * 7);
/// drop(task);
/// assert_eq!(answer.join(), Err(JoinError::Discarded(Reason::Dropped)));
/// ```
#[must_use = "a task that is dropped never runs"]
pub struct Task {
    body: Body,
    /// When it became ready, if its executor chose to time it.
    pub(crate) stamp: Option<NonZeroU64>,
}

/// Two variants, so that the tag fits in a null pointer.
enum Body {
    Plain(Inline),
    Watched(Watched),
}

/// A task whose end somebody hears of.
enum Watched {
    Joinable(Stub),
    Layered(Box<Layered>),
}

// SAFETY: `&Task` reaches only a join cell, which is `Sync`, and never a layer.
#[allow(unsafe_code)]
unsafe impl Sync for Task {}

impl Task {
    /// A task with no handle.
    #[inline]
    pub fn new(work: impl FnOnce() + Send + 'static) -> Self {
        match Span::current() {
            None => Self::without_span(work),
            Some(span) => Self::without_span(move || span.run(work)),
        }
    }

    /// For a task that runs other tasks, which bring their own spans.
    #[doc(hidden)]
    #[inline]
    pub fn without_span(work: impl FnOnce() + Send + 'static) -> Self {
        Self { body: Body::Plain(Inline::new(work)), stamp: None }
    }

    /// A task, and the handle that gets its result.
    #[inline]
    pub fn with_handle<T: Send + 'static>(
        work: impl FnOnce() -> T + Send + 'static,
    ) -> (Self, JoinHandle<T>) {
        match Span::current() {
            None => Self::joinable(work),
            Some(span) => Self::joinable(move || span.run(work)),
        }
    }

    #[inline]
    pub(crate) fn joinable<T: Send + 'static>(
        work: impl FnOnce() -> T + Send + 'static,
    ) -> (Self, JoinHandle<T>) {
        let cell = Arc::new(Cell::new(work));
        let stub = Stub::new(Arc::clone(&cell) as _);
        (Self { body: Body::Watched(Watched::Joinable(stub)), stamp: None }, JoinHandle::new(cell))
    }

    /// Runs the closure, unless the task was cancelled. It never unwinds: a panic is an outcome.
    #[inline]
    pub fn run(self) -> Outcome {
        match self.body {
            Body::Plain(closure) => closure.call().map_or(Outcome::Completed, Outcome::Panicked),
            Body::Watched(watched) => watched.run(),
        }
    }

    /// Drops the closure, and tells the handle why. The outcome is `Cancelled` if that came first.
    pub fn discard(self, reason: Reason) -> Outcome {
        match self.body {
            Body::Plain(closure) => contain(|| drop(closure)),
            Body::Watched(Watched::Joinable(stub)) => return stub.discard(reason),
            Body::Watched(Watched::Layered(mut layered)) => layered.if_dropped = reason,
        }
        Outcome::Discarded(reason)
    }

    /// Has `hook` called when the task ends, in whatever way, before its handle resolves. The hook
    /// runs on the thread that ends the task, and a panic in it goes no further.
    ///
    /// ```
    /// use shiftwork_scheduler::{Outcome, Task};
    /// use std::sync::mpsc;
    ///
    /// let (ends, ended) = mpsc::channel();
    /// let (task, handle) = Task::with_handle(|| ());
    /// let _queued = task.on_finish(move |outcome| ends.send(outcome.clone()).unwrap());
    /// assert!(handle.cancel());
    /// assert_eq!(ended.try_recv(), Ok(Outcome::Cancelled));
    /// ```
    pub fn on_finish(self, hook: impl FnOnce(&Outcome) + Send + 'static) -> Self {
        self.wrap(OnFinish(Some(hook)))
    }

    #[doc(hidden)]
    pub fn wrap(self, layer: impl Layer) -> Self {
        if let Some(cell) = self.cell() {
            cell.wrap(Box::new(layer));
            return self;
        }
        let stamp = self.stamp;
        let layered = Layered { task: Some(self), if_dropped: Reason::Dropped, layer };
        Self { body: Body::Watched(Watched::Layered(Box::new(layered))), stamp }
    }

    #[inline]
    pub(crate) fn cell(&self) -> Option<&Arc<dyn Claim>> {
        match &self.body {
            Body::Watched(Watched::Joinable(stub)) => stub.cell.as_ref(),
            _ => None,
        }
    }

    /// Takes the task off its executor's books as it leaves the queue. False if it is a *husk*: its
    /// handle ended it while it was queued, and has done that already.
    #[inline]
    pub(crate) fn detach(&self) -> bool {
        self.cell().is_none_or(|cell| cell.detach())
    }

    /// Sets the reason that its handle gets if the task is dropped.
    pub(crate) fn if_dropped(&mut self, reason: Reason) {
        match &mut self.body {
            Body::Plain(_) => {}
            Body::Watched(Watched::Joinable(stub)) => stub.if_dropped = reason,
            Body::Watched(Watched::Layered(layered)) => layered.if_dropped = reason,
        }
    }
}

impl Watched {
    fn run(self) -> Outcome {
        match self {
            Self::Joinable(stub) => stub.run(),
            Self::Layered(mut layered) => layered.end(Task::run).expect("a task ends once"),
        }
    }
}

/// What a queue of tasks gives to a worker must show its task: see [`Handle::key`](crate::Handle::key).
impl AsRef<Task> for Task {
    #[inline]
    fn as_ref(&self) -> &Task {
        self
    }
}

impl<R> AsRef<Task> for (Task, R) {
    #[inline]
    fn as_ref(&self) -> &Task {
        &self.0
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("has_handle", &self.cell().is_some()).finish_non_exhaustive()
    }
}
