//! A task inside a layer, and a layer that is a task.

use super::body::Body;
use super::raw::RawTask;
use crate::layer::{Layer, through};
use crate::{Outcome, Reason};

/// A task with no handle, inside a layer. One with a handle keeps its layers in its join cell.
pub(super) struct Layered<L: Layer> {
    /// `None` once it has ended.
    pub(super) task: Option<RawTask>,
    pub(super) if_dropped: Reason,
    pub(super) layer: L,
}

impl<L: Layer> Layered<L> {
    fn end(&mut self, end: impl FnOnce(RawTask) -> Outcome) -> Outcome {
        let task = self.task.take().expect("a task ends once");
        through(&mut self.layer, || end(task))
    }
}

impl<L: Layer> Body for Box<Layered<L>> {
    fn run(mut self) -> Outcome {
        match self.layer.veto() {
            None => self.end(RawTask::run),
            Some(reason) => self.discard(reason),
        }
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

/// Ends a task with no handle in the same way as the empty task that this wraps, and so lends it
/// that task's join cell.
pub(super) struct Follower(pub(super) Option<RawTask>);

impl Layer for Follower {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        let task = self.0.take().expect("a task ends once");
        match end() {
            Outcome::Discarded(reason) => task.discard(reason),
            _ => task.run(),
        }
    }
}
