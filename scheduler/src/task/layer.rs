//! Code that is wrapped around a task's end.

use super::panic::ignore_panic;
use super::raw::Body;
use crate::{Outcome, Reason, Task};

/// Wraps a task's end, whichever end that is. A layer must not panic. It is dropped once the task's
/// handle has resolved.
pub trait Layer: Send + 'static {
    /// Called once. It calls `end` once, which runs the closure or drops it, and returns the outcome.
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome;
}

/// Calls `end` inside `layer`.
pub(crate) fn through<L: Layer + ?Sized>(layer: &mut L, end: impl FnOnce() -> Outcome) -> Outcome {
    let mut end = Some(end);
    layer.around(&mut || end.take().expect("a layer ends its task once")())
}

/// Two layers as one.
pub(crate) struct Nested {
    pub(crate) inner: Box<dyn Layer>,
    pub(crate) outer: Box<dyn Layer>,
}

impl Layer for Nested {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        self.outer.around(&mut || self.inner.around(end))
    }
}

pub(super) struct OnFinish<H>(pub(super) Option<H>);

impl<H: FnOnce(&Outcome) + Send + 'static> Layer for OnFinish<H> {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        let outcome = end();
        if let Some(hook) = self.0.take() {
            ignore_panic(|| hook(&outcome));
        }
        outcome
    }
}

/// A task with no handle, inside a layer. One with a handle keeps its layers in its join cell.
pub(super) struct Layered<L: Layer> {
    /// `None` once it has ended.
    pub(super) task: Option<Task>,
    pub(super) if_dropped: Reason,
    pub(super) layer: L,
}

impl<L: Layer> Layered<L> {
    fn end(&mut self, end: impl FnOnce(Task) -> Outcome) -> Outcome {
        let task = self.task.take().expect("a task ends once");
        through(&mut self.layer, || end(task))
    }
}

impl<L: Layer> Body for Box<Layered<L>> {
    fn run(mut self) -> Outcome {
        self.end(Task::run)
    }

    fn discard(mut self, reason: Reason) -> Outcome {
        self.end(|task| task.discard(reason))
    }

    fn if_dropped(&mut self, reason: Reason) {
        self.if_dropped = reason;
    }
}

impl<L: Layer> Drop for Layered<L> {
    fn drop(&mut self) {
        if self.task.is_some() {
            let reason = self.if_dropped;
            self.end(|task| task.discard(reason));
        }
    }
}
