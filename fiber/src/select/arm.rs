//! What a select needs from one kind of arm.

use std::time::Instant;

use crate::context::Context;
use crate::state::WaitingFor;

/// One operation of a [`Select`](super::Select), which adds it with `Select::arm`.
///
/// | the select | calls |
/// |---|---|
/// | begins, or has been woken without a hand-off | `attempt` on each arm, until one succeeds |
/// | is about to suspend | `register` on each arm |
/// | has resumed, for whatever reason | `deregister` on each arm |
/// | ends | `drop` on each arm, and then the handler of the one that succeeded |
///
/// No other code runs between `register` and the suspension, or between that and `deregister`.
/// An arm wakes the fiber with `Fiber::wake_if_waiting_for`, or by a hand-off in a wait list. Only
/// a suspended fiber can be woken, so at most one arm gets a hand-off.
pub(crate) trait Arm {
    /// What the arm's handler is given.
    type Output;

    /// The wait that the arm stands for, from which the loop knows whether to poll for I/O and
    /// whether it is deadlocked. Only a `Future` may run user code in `attempt`, or suspend there.
    fn waiting_for(&self) -> WaitingFor;

    /// Performs the operation if that needs no wait. Otherwise it must lose nothing.
    fn attempt(&mut self, cx: &Context<'_>) -> Option<Self::Output>;

    /// Arranges for the fiber to be woken, unless `attempt` has done so already.
    fn register(&mut self, _cx: &Context<'_>) {}

    /// Undoes `register`, and completes the operation if it was handed something meanwhile.
    fn deregister(&mut self, _cx: &Context<'_>) -> Option<Self::Output> {
        None
    }

    /// Returns whether it has been woken since its last attempt, so that the fiber must not sleep.
    fn is_woken(&self) -> bool {
        false
    }

    /// Returns the time at which it becomes ready by itself.
    fn deadline(&self) -> Option<Instant> {
        None
    }
}

/// An arm with its handler, so that arms of all kinds have one type. It keeps its own output.
pub(super) trait Branch<R>: Arm<Output = ()> {
    /// Drops the arm, which has succeeded, and passes its output to the handler.
    fn finish(self: Box<Self>) -> R;
}

pub(super) struct WithHandler<A: Arm, H> {
    arm: A,
    handler: H,
    output: Option<A::Output>,
}

impl<A: Arm, H> WithHandler<A, H> {
    pub(super) fn new(arm: A, handler: H) -> Self {
        Self { arm, handler, output: None }
    }
}

impl<A: Arm, H> Arm for WithHandler<A, H> {
    type Output = ();

    fn waiting_for(&self) -> WaitingFor {
        self.arm.waiting_for()
    }

    fn attempt(&mut self, cx: &Context<'_>) -> Option<()> {
        self.arm.attempt(cx).map(|output| self.output = Some(output))
    }

    fn register(&mut self, cx: &Context<'_>) {
        self.arm.register(cx);
    }

    fn deregister(&mut self, cx: &Context<'_>) -> Option<()> {
        self.arm.deregister(cx).map(|output| self.output = Some(output))
    }

    fn is_woken(&self) -> bool {
        self.arm.is_woken()
    }

    fn deadline(&self) -> Option<Instant> {
        self.arm.deadline()
    }
}

impl<A: Arm, H: FnOnce(A::Output) -> R, R> Branch<R> for WithHandler<A, H> {
    fn finish(self: Box<Self>) -> R {
        let Self { arm, handler, output } = *self;
        drop(arm);
        handler(output.expect("the chosen arm has succeeded"))
    }
}
