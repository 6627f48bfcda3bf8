//! A closure that ends exactly once.

pub(crate) mod layer;
mod outcome;
pub(crate) mod panic;
pub(crate) mod raw;
pub(crate) mod span;

use std::fmt;
use std::num::NonZeroU64;

use layer::{Layer, Layered, OnFinish};
pub use outcome::Outcome;
use panic::{catch, ignore_panic};
use raw::{Body, RawTask, fits};
use span::Span;

use crate::join::{Cell, Stub};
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
pub struct Task(RawTask);

/// The body of a task that nobody listens to.
struct Plain<F>(F);

impl<F: FnOnce() + Send + 'static> Body for Plain<F> {
    #[inline]
    fn run(self) -> Outcome {
        catch(self.0).map_or_else(Outcome::Panicked, Outcome::from)
    }

    fn discard(self, reason: Reason) -> Outcome {
        ignore_panic(|| drop(self));
        Outcome::Discarded(reason)
    }
}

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
    pub fn without_span<F: FnOnce() + Send + 'static>(work: F) -> Self {
        if const { fits::<F>() } {
            Self(RawTask::new(Plain(work)))
        } else {
            Self(RawTask::new(Plain(Box::new(work))))
        }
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
        let (cell, reader) = Cell::new(work);
        (Self(RawTask::of_stub(Stub::new(cell))), JoinHandle::new(reader))
    }

    /// Runs the closure, unless the task was cancelled. It never unwinds: a panic is an outcome.
    #[inline]
    pub fn run(self) -> Outcome {
        self.0.run()
    }

    /// Runs the task in `slot` and leaves `None` there. Not moving it first saves a worker a tenth
    /// of its time on tiny tasks.
    #[inline]
    #[allow(unsafe_code)]
    pub(crate) fn run_in_place(slot: &mut Option<Self>) -> Outcome {
        /// Empties the slot on unwinding too: a layer's end may reach a user's clock or destructor.
        struct Spent<'a>(&'a mut Option<Task>);
        impl Drop for Spent<'_> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: the pointer comes from a reference. The write forgets the dead task.
                unsafe { std::ptr::write(self.0, None) };
            }
        }
        let slot = Spent(slot);
        let task = slot.0.as_mut().expect("the slot holds a task");
        // SAFETY: `slot` forgets the task next, however this call ends.
        unsafe { task.0.run_in_place() }
    }

    /// Drops the closure, and tells the handle why. The outcome is `Cancelled` if that came first.
    pub fn discard(self, reason: Reason) -> Outcome {
        self.0.discard(reason)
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
        let stamp = self.stamp();
        let layered = Layered { task: Some(self), if_dropped: Reason::Dropped, layer };
        let mut task = Self(RawTask::new(Box::new(layered)));
        task.set_stamp(stamp);
        task
    }

    #[inline]
    pub(crate) fn cell(&self) -> Option<&Cell> {
        self.0.stub()?.cell.as_ref()
    }

    /// When it became ready, if its executor chose to time it.
    #[inline]
    pub(crate) fn stamp(&self) -> Option<NonZeroU64> {
        self.0.stamp
    }

    pub(crate) fn set_stamp(&mut self, stamp: Option<NonZeroU64>) {
        self.0.stamp = stamp;
    }

    /// Whether it has neither a handle nor a stamp, so that an executor need only count it.
    #[inline]
    pub(crate) fn is_bare(&self) -> bool {
        self.0.stub().is_none() && self.stamp().is_none()
    }

    /// Takes the task off its executor's books as it leaves the queue. False if it is a *tombstone*: its
    /// handle ended it while it was queued, and has done that already.
    #[inline]
    pub(crate) fn detach(&self) -> bool {
        self.cell().is_none_or(|cell| cell.detach())
    }

    /// Sets the reason that its handle gets if the task is dropped.
    pub(crate) fn if_dropped(&mut self, reason: Reason) {
        self.0.if_dropped(reason);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_run_in_place_is_gone_even_if_a_layer_unwinds() {
        struct Unwinds;
        impl Layer for Unwinds {
            fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
                std::panic::resume_unwind(Box::new(end()))
            }
        }
        // Never dropped, since a task left in it would be freed twice.
        let mut slot = std::mem::ManuallyDrop::new(Some(Task::new(|| ()).wrap(Unwinds)));
        assert!(catch(|| Task::run_in_place(&mut slot)).is_err());
        assert!(slot.is_none());
    }
}
