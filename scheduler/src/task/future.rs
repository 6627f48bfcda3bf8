//! The tasks that poll a future.

use super::Task;
use super::raw::RawTask;
use super::step::Step;
use super::stub::Stub;
use crate::join::{Cell, FutureCell};
use crate::panic::ignore_panic;
use crate::{Executor, JoinHandle, Reason};

impl Task {
    /// Creates the first poll of a future whose wakes go to `executor`.
    #[inline]
    pub(crate) fn of_future<F>(
        executor: impl Executor + 'static,
        future: F,
    ) -> (Self, JoinHandle<F::Output>)
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let (cell, reader) = Cell::of_future(executor, future);
        (Self(RawTask::of_stub(Stub::new(cell))), JoinHandle::new(reader))
    }

    #[inline]
    pub(crate) fn next_step(future: FutureCell) -> Self {
        Self(RawTask::of_step(Step::new(future, false)))
    }

    /// The future that this is a step of.
    #[inline]
    pub(crate) fn step(&self) -> Option<&FutureCell> {
        self.0.future_of_step()
    }

    /// The future that this is the first poll of, unless an executor counts it already.
    #[inline]
    pub(crate) fn homeless_future(&self) -> Option<&FutureCell> {
        self.cell()?.as_future().filter(|future| future.home_id().is_none())
    }

    /// Once a future has a home, its first poll becomes a step too: what is then wrapped around it
    /// lasts for that poll alone.
    pub(super) fn as_step(&mut self) -> Option<&mut Step> {
        let future = self.cell().and_then(Cell::as_future);
        if let Some(future) = future.filter(|future| future.home_id().is_some()).cloned() {
            self.0.stub_mut()?.cell = None;
            self.0 = RawTask::of_step(Step::new(future, true));
        }
        self.0.step_mut()
    }

    /// Drops a step without ending its future, which the caller knows that somebody else will do.
    pub(crate) fn dismiss(mut self) {
        let future = self.0.step_mut().and_then(|step| step.future.take());
        self.discard(Reason::Shutdown);
        ignore_panic(|| drop(future));
    }
}
