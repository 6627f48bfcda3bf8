//! Switching stacks, and how a fiber finds itself.
//!
//! A fiber gets its turn from the loop, or from a fiber that joins, and switches back to the same.
//! The functions on the way to a switch are `#[inline(always)]`: the processor predicts returns from
//! a stack of its own that knows nothing of fibers, so each call that is open across a switch costs
//! mispredictions.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;
use std::rc::Weak;
use std::thread;
use std::time::Instant;

use shiftwork_scheduler::internal::{Span, SuspendedSpans, TaskContext};

use crate::error::WaitError;
use crate::fiber::{Fiber, WakeReason, fill};
use crate::local_table::Locals;
use crate::runtime_state::RuntimeState;
use crate::stack::{Runner, Stack, StackTop, SwitchReason, Yielder};
use crate::state::{State, WaitingFor};
use crate::timers::Timer;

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
    pub(crate) locals: Locals,
    yielder: &'a Yielder,
    /// What the scheduler knows of the fiber, while that is suspended.
    task_context: Cell<TaskContext>,
    /// The `tracing` span around the loop, which a fiber stays in when it leaves its own.
    loop_span: Option<Span>,
}

/// Switches to `fiber`, whose turn has begun, and takes care of the runner when that switches back.
#[inline(always)]
pub(crate) fn run_turn(runtime: &RuntimeState, fiber: Fiber) {
    let size = fiber.header().stack_size;
    let take_stack = || runtime.stacks.take(size, |stack| runner(stack, runtime.weak.clone()));
    let mut runner = fiber.header().runner.take().unwrap_or_else(take_stack);
    fill(&runtime.running, Some(fiber));
    let reason = runner.run();
    let Some(fiber) = runtime.running.take() else {
        return runtime.stacks.put(size, runner);
    };
    fiber.header().runner.set(Some(runner));
    if matches!(reason, SwitchReason::Yield) {
        runtime.tables.ready.push_back(fiber);
    }
}

/// Sets up `stack` to run fibers. Outside a turn no fiber is `running`, so the runner returns.
#[cold]
fn runner(stack: Stack, runtime: Weak<RuntimeState>) -> Runner {
    Runner::new(stack, move |yielder| {
        while let Some(runtime) = runtime.upgrade()
            && let Some(first) = runtime.running.take()
        {
            run_fibers(&runtime, yielder, first);
            drop(runtime);
            yielder.suspend(SwitchReason::Idle);
        }
    })
}

/// Runs `first` to its end. For as long as the next turn is a fiber's first, that one then runs on
/// the same stack, with no switch in between.
#[inline(always)]
fn run_fibers(runtime: &RuntimeState, yielder: &Yielder, first: Fiber) {
    let mut next = Some(first);
    while let Some(fiber) = next {
        fiber.header().started.set(true);
        fill(&runtime.running, Some(fiber.clone()));
        let (locals, loop_span) = (Locals::default(), Span::current());
        let task_context = Cell::new(TaskContext::EMPTY);
        let cx = Context { runtime, fiber, locals, yielder, task_context, loop_span };
        CURRENT.set(ptr::from_ref(&cx).cast());
        cx.fiber.0.run(cx.fiber.is_cancelled(), &cx.locals);
        // Those that were made by the destructor of a closure or a result that nobody wanted.
        cx.locals.clear();
        CURRENT.set(ptr::null());
        runtime.running.set(None);
        let ended = cx.fiber.header();
        runtime.finish(ended);
        next =
            runtime.next_turn_if(|next| !next.started.get() && next.stack_size == ended.stack_size);
    }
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
        if self.fiber.is_interrupted() {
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

    /// Runs `other`, which is in the ready queue, next, and the caller right after it.
    pub(crate) fn yield_to(&self, other: Fiber) {
        if check_not_panicking().is_err() {
            return;
        }
        let ready = &self.runtime.tables.ready;
        ready.remove(other.header());
        ready.push_front(self.fiber.clone());
        ready.push_front(other);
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
        let timer =
            deadline.and_then(|at| self.runtime.timers.set(at, Timer::Wait(self.fiber.clone())));
        self.runtime.count_wait(what, 1);
        self.switch(State::Suspended(what), SwitchReason::Suspend);
        self.runtime.count_wait(what, -1);
        if let Some(ticket) = timer {
            self.runtime.timers.clear(ticket);
        }
        self.fiber.header().wait_result.get()
    }

    /// Does the loop's work for one turn, if that is a fiber's first, and returns whether the
    /// caller's own turn has begun after it. A fiber that joins the one it has just spawned thus
    /// saves two of four switches. The order of turns is the same.
    #[inline(always)]
    fn start_next(&self) -> bool {
        let runtime = self.runtime;
        let Some(next) = runtime.next_turn_if(|next| !next.started.get()) else {
            return false;
        };
        let own = runtime.running.take();
        run_turn(runtime, next);
        fill(&runtime.running, own);
        runtime.next_turn_if(|next| ptr::eq(next, self.fiber.header())).is_some()
    }

    #[inline(always)]
    fn switch(&self, state: State, reason: SwitchReason) {
        self.fiber.header().state.set(state);
        CURRENT.set(ptr::null());
        let _spans = SuspendedSpans::above(self.loop_span.as_ref());
        self.task_context.set(TaskContext::current());
        // SAFETY: it was read in the call that runs this round.
        unsafe { self.runtime.task_context.get().restore() };
        if !(state == State::Suspended(WaitingFor::Fiber) && self.start_next()) {
            self.fiber.header().stack_top.set(StackTop::here());
            self.yielder.suspend(reason);
        }
        // SAFETY: it points into this fiber's calls and those around the loop, which outlives its
        // fibers. None of them has returned.
        unsafe { self.task_context.get().restore() };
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
