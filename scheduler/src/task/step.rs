//! One poll of a future, as a task.

use super::body::Body;
use crate::join::{Abort, FutureCell};
use crate::layer::{Layer, Nested, through};
use crate::panic::ignore_panic;
use crate::{Outcome, Reason};

/// If it is discarded or dropped, so is its future. It keeps its layers itself, so that its home
/// still knows it after a wrapper has given it a hook.
pub(super) struct Step {
    /// `None` once it has been used.
    pub(super) future: Option<FutureCell>,
    layer: Option<Box<dyn Layer>>,
    if_dropped: Reason,
    is_first: bool,
}

impl Step {
    #[inline]
    pub(super) fn new(future: FutureCell, is_first: bool) -> Self {
        Self { future: Some(future), layer: None, if_dropped: Reason::Dropped, is_first }
    }

    pub(super) fn wrap(&mut self, outer: Box<dyn Layer>) {
        self.layer = Some(Nested::around(self.layer.take(), outer));
    }

    /// Polls the future, or discards it if given a reason.
    #[inline]
    fn end(&mut self, reason: Option<Reason>) -> Outcome {
        let future = self.future.take();
        let end = || {
            let future = future?;
            let outcome = match (reason, self.is_first) {
                (None, false) => Some(future.run_step()),
                (None, true) => future.run(),
                (Some(reason), false) => future.abort(Abort::Discarded(reason)),
                (Some(reason), true) => future.discard(reason),
            };
            // The last reference drops the executor. Inside the layers, an owner does not wait for
            // work that may need this thread.
            ignore_panic(|| drop(future));
            outcome
        };
        let outcome = match &mut self.layer {
            None => end().unwrap_or(Outcome::Cancelled),
            Some(layer) => through(&mut **layer, || end().unwrap_or(Outcome::Cancelled)),
        };
        self.layer = None;
        outcome
    }
}

impl Body for Step {
    #[inline]
    fn run(mut self) -> Outcome {
        let veto = self.layer.as_mut().and_then(|layer| layer.veto());
        self.end(veto)
    }

    fn discard(mut self, reason: Reason) -> Outcome {
        self.end(Some(reason))
    }

    fn if_dropped(&mut self, reason: Reason) {
        self.if_dropped = reason;
    }
}

impl Drop for Step {
    #[inline]
    fn drop(&mut self) {
        if self.future.is_some() || self.layer.is_some() {
            self.end(Some(self.if_dropped));
        }
    }
}
