//! Code that is wrapped around a task's end.

use crate::panic::ignore_panic;
use crate::{Outcome, Reason};

/// Wraps a task's end, whichever end that is. A layer must not panic. It is dropped once the task's
/// handle has resolved.
pub(crate) trait Layer: Send + 'static {
    /// Called once. It calls `end` once, which runs the closure or drops it, and returns the outcome.
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome;

    /// Asked just before the task would run. Given a reason, it is discarded instead.
    fn veto(&mut self) -> Option<Reason> {
        None
    }
}

/// Calls `end` inside `layer`.
pub(crate) fn through<L: Layer + ?Sized>(layer: &mut L, end: impl FnOnce() -> Outcome) -> Outcome {
    let mut end = Some(end);
    layer.around(&mut || end.take().expect("a layer ends its task once")())
}

/// Two layers as one.
pub(crate) struct Nested {
    inner: Box<dyn Layer>,
    outer: Box<dyn Layer>,
}

impl Nested {
    pub(crate) fn around(inner: Option<Box<dyn Layer>>, outer: Box<dyn Layer>) -> Box<dyn Layer> {
        match inner {
            None => outer,
            Some(inner) => Box::new(Self { inner, outer }),
        }
    }
}

impl Layer for Nested {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        self.outer.around(&mut || self.inner.around(end))
    }

    fn veto(&mut self) -> Option<Reason> {
        self.outer.veto().or_else(|| self.inner.veto())
    }
}

pub(crate) struct OnFinish<H>(pub(crate) Option<H>);

impl<H: FnOnce(&Outcome) + Send + 'static> Layer for OnFinish<H> {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        let outcome = end();
        if let Some(hook) = self.0.take() {
            ignore_panic(|| hook(&outcome));
        }
        outcome
    }
}
