//! A closure that ends exactly once.

mod body;
mod future;
mod layered;
mod raw;
mod recycled;
mod step;
mod stub;

use std::fmt;
use std::num::NonZeroU64;

use body::Body;
use layered::{Follower, Layered};
use raw::{RawTask, fits};
use recycled::{Recycled, is_recyclable};
use stub::Stub;

use crate::join::{Abort, Cell};
use crate::layer::{Layer, OnFinish};
use crate::panic::ignore_panic;
use crate::span::{Span, SuspendedSpans};
use crate::{JoinHandle, Outcome, Panic, Reason, context};

/// The largest closure that is kept in its join cell. A cancelled task's cell may stay queued for a
/// while, so a larger one gets a box of its own, which the cancel frees.
const LARGEST_IN_CELL: usize = 512;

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
#[doc(alias("FutureTask", "job"))]
pub struct Task(RawTask);

/// The body of a task that nobody listens to.
struct Plain<F>(F);

impl<F: FnOnce() + Send + 'static> Body for Plain<F> {
    const IS_OBSERVED: bool = false;

    #[inline]
    fn run(self) -> Outcome {
        Panic::catch(self.0).map_or_else(Outcome::Panicked, Outcome::from)
    }

    fn discard(self, reason: Reason) -> Outcome {
        ignore_panic(|| drop(self));
        Outcome::Discarded(reason)
    }
}

impl Task {
    /// Creates a task with no handle.
    ///
    /// ```
    /// let (reply, replies) = std::sync::mpsc::channel();
    /// shiftwork_scheduler::Task::new(move || reply.send(42).unwrap()).run();
    /// assert_eq!(replies.try_recv(), Ok(42));
    /// ```
    #[inline]
    pub fn new(work: impl FnOnce() + Send + 'static) -> Self {
        match Span::current() {
            None => Self::without_span(work),
            Some(span) => Self::without_span(move || span.run(work)),
        }
    }

    /// As [`new`](Self::new), but it does not take the caller's `tracing` span with it: for a task
    /// that runs other tasks, which bring their own.
    ///
    /// ```
    /// use shiftwork_scheduler::{Outcome, Task};
    ///
    /// let batch = [Task::new(|| ()), Task::new(|| ())];
    /// let turn = Task::without_span(|| batch.into_iter().for_each(|task| drop(task.run())));
    /// assert_eq!(turn.run(), Outcome::Completed);
    /// ```
    #[inline]
    pub fn without_span<F: FnOnce() + Send + 'static>(work: F) -> Self {
        if const { fits::<F>() } {
            Self(RawTask::new(Plain(work)))
        } else if const { is_recyclable::<F>() } {
            let work = Recycled::new(work);
            Self(RawTask::new(Plain(move || work.into_inner()())))
        } else {
            Self(RawTask::new(Plain(Box::new(work))))
        }
    }

    /// Creates a task, and the handle that gets its result. The type has an example.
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
    pub(crate) fn joinable<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        work: F,
    ) -> (Self, JoinHandle<T>) {
        let (cell, reader) = if const { size_of::<F>() <= LARGEST_IN_CELL } {
            Cell::new(work)
        } else {
            Cell::new(Box::new(work))
        };
        (Self(RawTask::of_stub(Stub::new(cell))), JoinHandle::new(reader))
    }

    /// Runs the closure, unless the task was cancelled. It never unwinds: a panic is an outcome.
    ///
    /// Run from inside another task, it sees neither that task's cancel nor its `tracing` span.
    /// [`Outcome`] has an example.
    #[inline]
    pub fn run(self) -> Outcome {
        if context::has_cancel_flag() || Span::is_running() {
            self.run_nested()
        } else {
            self.0.run()
        }
    }

    #[cold]
    fn run_nested(self) -> Outcome {
        let _spans = Span::is_running().then(|| SuspendedSpans::above(None));
        context::without_cancel_flag(|| self.0.run())
    }

    /// Runs the task in `slot` and leaves `None` there. It is for a worker, which is in no task.
    /// Not moving the task first saves a third of the time of tasks that spawn tasks.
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
        let Some(task) = slot.0 else { return Outcome::Cancelled };
        // SAFETY: `slot` forgets the task next, however this call ends.
        unsafe { task.0.run_in_place() }
    }

    /// Drops the closure, and tells the handle why. The outcome is `Cancelled` if that came first.
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinError, Reason, Task};
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// task.discard(Reason::Shed);
    /// assert_eq!(handle.join(), Err(JoinError::Discarded(Reason::Shed)));
    /// ```
    pub fn discard(self, reason: Reason) -> Outcome {
        self.0.discard(reason)
    }

    /// Drops the closure as a cancel through its handle would, which then reports the cancel. It is
    /// for a task that has been [removed](crate::Handle::remove) from its queue. One that has no
    /// handle is discarded as [`Reason::Dropped`].
    ///
    /// ```
    /// use shiftwork_scheduler::{JoinError, Task};
    ///
    /// let (task, handle) = Task::with_handle(|| 42);
    /// task.cancel();
    /// assert_eq!(handle.join(), Err(JoinError::Cancelled));
    /// ```
    pub fn cancel(self) {
        if let Some(cell) = self.step().map(|future| &**future).or_else(|| self.cell()) {
            cell.revoke(Abort::Cancelled);
        }
        self.discard(Reason::Dropped);
    }

    /// Calls `hook` when the task ends, in whatever way, before its handle resolves. The hook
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

    pub(crate) fn wrap(mut self, layer: impl Layer) -> Self {
        if let Some(step) = self.as_step() {
            step.wrap(Box::new(layer));
            return self;
        }
        if let Some(cell) = self.cell() {
            cell.wrap(Box::new(layer));
            return self;
        }
        let stamp = self.stamp();
        let layered = Layered { task: Some(self.0), if_dropped: Reason::Dropped, layer };
        let mut task = Self(RawTask::new(Box::new(layered)));
        task.set_stamp(stamp);
        task
    }

    /// Gives the task a join cell if it has none, so that an executor hears of its end anywhere.
    pub(crate) fn ensure_cell(&mut self) -> &Cell {
        if self.cell().is_none() {
            let task = std::mem::replace(self, Self::joinable(|| ()).0);
            self.set_stamp(task.stamp());
            self.cell().expect("it has a handle").wrap(Box::new(Follower(Some(task.0))));
        }
        self.cell().expect("it has a handle")
    }

    /// Whether somebody hears how it ends, through a handle or a hook.
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.0.is_observed()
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

    /// Whether it has no handle, future or stamp, so that an executor need only count it.
    #[inline]
    pub(crate) fn needs_only_running(&self) -> bool {
        !self.0.is_stub_or_step() && self.stamp().is_none()
    }

    /// Whether it has no handle, hook or stamp, so that a submit need only count it.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        !self.is_observed() && self.stamp().is_none()
    }

    /// Ends the task's attachment to its executor as it leaves the queue. False if it is a
    /// *tombstone*: its handle ended it while it was queued, and has counted it already.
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
        assert!(Panic::catch(|| Task::run_in_place(&mut slot)).is_err());
        assert!(slot.is_none());
    }
}
