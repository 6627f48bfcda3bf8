//! Switching stacks, and how a fiber finds itself.
//!
//! Every switch is between the loop and one fiber. The functions on the way to a switch are
//! `#[inline(always)]`: the processor predicts returns from a stack of its own that knows nothing
//! of fibers, so each call that is open across a switch costs mispredictions.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::rc::Rc;
use std::thread;
use std::time::Instant;

use shiftwork_scheduler::internal::{Span, SuspendedSpans, TaskContext};

use crate::error::WaitError;
use crate::fiber::{Coroutine, Fiber, SwitchReason, WakeReason};
use crate::runtime_state::RuntimeState;
use crate::stack::Stack;
use crate::state::{State, WaitingFor};

thread_local! {
    /// The context of the running fiber, and null whenever none runs.
    ///
    /// It has no safe form, since the yielder is borrowed from the fiber's stack. With all but the
    /// yielder in an `Rc`, `fiber-yield` takes 44% longer.
    static CURRENT: Cell<*const Context<'static>> = const { Cell::new(ptr::null()) };
}

/// What a fiber needs to suspend itself. It lives in the first frame of the fiber's stack.
pub(crate) struct Context<'a> {
    pub(crate) runtime: &'a RuntimeState,
    pub(crate) fiber: Fiber,
    yielder: &'a corosensei::Yielder<(), SwitchReason>,
    /// What the scheduler knows of the loop itself. Every fiber begins with it.
    loop_context: TaskContext,
    /// The `tracing` span around the loop, which a fiber stays in when it leaves its own.
    loop_span: Option<Span>,
}

/// Sets up `stack` to run the body of `fiber`.
#[inline]
pub(crate) fn coroutine(stack: Stack, runtime: Rc<RuntimeState>, fiber: Fiber) -> Coroutine {
    Coroutine::with_stack(stack, move |yielder, ()| {
        let cx = Context {
            runtime: &runtime,
            fiber,
            yielder,
            loop_context: TaskContext::current(),
            loop_span: Span::current(),
        };
        CURRENT.set(ptr::from_ref(&cx).cast());
        cx.fiber.0.body().run(cx.fiber.is_cancelled());
        CURRENT.set(ptr::null());
    })
}

impl Context<'_> {
    /// Calls `f` with the context of the calling fiber, if the caller is one.
    #[inline(always)]
    pub(crate) fn with<R>(f: impl FnOnce(Option<&Context<'_>>) -> R) -> R {
        // SAFETY: the pointer is set only while its fiber runs, and a body never unwinds past the
        // reset. So this call is on that fiber's stack, above the frame that owns the context and
        // all that it borrows. `f` may suspend, but cannot outlast that frame or keep the borrow.
        f(unsafe { CURRENT.get().as_ref() })
    }

    /// Runs an operation that may wait, if [`check_can_wait`](Self::check_can_wait) allows.
    #[inline(always)]
    pub(crate) fn enter<R, E: From<WaitError>>(
        f: impl FnOnce(&Context<'_>) -> Result<R, E>,
    ) -> Result<R, E> {
        Self::with(
            #[inline(always)]
            |cx| f(Context::check_can_wait(cx)?),
        )
    }

    /// Only a fiber that is not cancelled may begin an operation that could wait. The rule holds
    /// even when no wait turns out to be needed, so that a busy fiber sees its cancel too.
    #[inline(always)]
    pub(crate) fn check_can_wait(cx: Option<&Self>) -> Result<&Self, WaitError> {
        let cx = cx.ok_or(WaitError::NotInFiber)?;
        cx.check_cancelled()?;
        Ok(cx)
    }

    #[inline(always)]
    pub(crate) fn check_cancelled(&self) -> Result<(), WaitError> {
        if self.fiber.is_cancelled() {
            return Err(WaitError::Cancelled);
        }
        Ok(())
    }

    /// Lets every other ready fiber run.
    #[inline(always)]
    pub(crate) fn yield_now(&self) -> Result<(), WaitError> {
        check_not_panicking()?;
        self.switch(State::Ready, SwitchReason::Yield);
        self.check_cancelled()
    }

    /// Runs the newest fiber in the ready queue next, and the caller right after it.
    pub(crate) fn yield_to_newest(&self) {
        if check_not_panicking().is_err() {
            return;
        }
        let mut ready = self.fiber.header().ready.fibers.borrow_mut();
        ready.push_back(self.fiber.clone());
        ready.rotate_right(2);
        drop(ready);
        self.switch(State::Ready, SwitchReason::Suspend);
    }

    /// Suspends until [`Fiber::end_wait`] or the deadline.
    ///
    /// A fiber that was woken and then cancelled before it could run gets `Ok`, so that it can
    /// pass on what it was handed.
    #[inline(always)]
    pub(crate) fn suspend(
        &self,
        what: WaitingFor,
        deadline: Option<Instant>,
    ) -> Result<WakeReason, WaitError> {
        self.check_cancelled()?;
        check_not_panicking()?;
        let timer = deadline.and_then(|at| self.runtime.timers.set(at, &self.fiber));
        self.runtime.count_wait(what, 1);
        self.switch(State::Suspended(what), SwitchReason::Suspend);
        self.runtime.count_wait(what, -1);
        if let Some(ticket) = timer {
            self.runtime.timers.clear(ticket);
        }
        self.fiber.header().wait_result.get()
    }

    #[inline(always)]
    fn switch(&self, state: State, reason: SwitchReason) {
        self.fiber.header().state.set(state);
        CURRENT.set(ptr::null());
        let _spans = SuspendedSpans::above(self.loop_span.as_ref());
        let own_context = TaskContext::current();
        // SAFETY: it points into the calls around the loop, which outlives its fibers.
        unsafe { self.loop_context.restore() };
        self.yielder.suspend(reason);
        // SAFETY: it points into those calls and this fiber's, none of which has returned.
        unsafe { own_context.restore() };
        CURRENT.set(ptr::from_ref(self).cast());
    }
}

/// The panic count belongs to the thread. A fiber that ran during another's panic would poison
/// every lock that it released.
#[inline(always)]
fn check_not_panicking() -> Result<(), WaitError> {
    if thread::panicking() {
        return Err(WaitError::Panicking);
    }
    Ok(())
}
