//! The arm that joins a fiber.

use shiftwork_scheduler::JoinError;

use super::{Arm, Select};
use crate::context::Context;
use crate::fiber::Fiber;
use crate::join::Child;
use crate::state::WaitingFor;

impl<'a, R> Select<'a, R> {
    /// Adds an arm that takes `child` once it has ended, and joins it.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Select};
    ///
    /// let main = || {
    ///     let mut slow = Some(fiber::spawn(|| fiber::park().map_or(0, |()| 1)).unwrap());
    ///     let mut quick = Some(fiber::spawn(|| 2).unwrap());
    ///     let first = Select::new().join(&mut slow, |n| n).join(&mut quick, |n| n).wait();
    ///     assert_eq!(first, Ok(Ok(2)));
    ///     assert!(slow.is_some() && quick.is_none());
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    pub fn join<T>(
        self,
        child: &'a mut Option<Child<T>>,
        handler: impl FnOnce(Result<T, JoinError>) -> R + 'a,
    ) -> Self {
        match child.as_ref().map(Child::fiber) {
            Some(fiber) => self.arm(JoinArm { child, fiber }, handler),
            None => self,
        }
    }
}

struct JoinArm<'a, T> {
    child: &'a mut Option<Child<T>>,
    fiber: Fiber,
}

impl<T> Arm for JoinArm<'_, T> {
    type Output = Result<T, JoinError>;

    fn waiting_for(&self) -> WaitingFor {
        WaitingFor::Fiber
    }

    fn attempt(&mut self, _: &Context<'_>) -> Option<Self::Output> {
        self.child.take_if(|child| child.is_finished()).map(Child::join)
    }

    fn register(&mut self, cx: &Context<'_>) {
        self.fiber.header().joiner.set(Some(cx.fiber.clone()));
    }

    fn deregister(&mut self, _: &Context<'_>) -> Option<Self::Output> {
        self.fiber.header().joiner.set(None);
        None
    }
}
