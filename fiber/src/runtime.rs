//! The loop: it runs the ready fibers in rounds, and polls for events between rounds.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use corosensei::CoroutineResult;
use shiftwork_sync_queue::internal::ParkHooks;

use crate::context;
use crate::error::{SpawnError, WaitError};
use crate::fiber::{Fiber, Header, SwitchReason};
use crate::join::Child;
use crate::runtime_state::RuntimeState;
use crate::spawn::Builder;
use crate::state::{State, WaitingFor};

/// The most turns in a round.
const LONGEST_ROUND: usize = 128;
/// While rounds are quicker than this they grow, so that quick fibers seldom pay for a poll.
const QUICK_ROUND: Duration = Duration::from_micros(100);

/// One loop.
pub(crate) struct Runtime {
    pub(crate) state: Rc<RuntimeState>,
    /// The listing made at an earlier deadlock, so that a run of them costs one sort.
    oldest_first: RefCell<VecDeque<Fiber>>,
    next_round: Cell<usize>,
}

impl Runtime {
    pub(crate) fn new(state: RuntimeState) -> Self {
        Self { state: Rc::new(state), oldest_first: RefCell::default(), next_round: Cell::new(1) }
    }

    /// Reserves all that a fiber needs, for [`run_now`](Self::run_now).
    pub(crate) fn reserve(&self, options: Builder) -> Result<Header, SpawnError> {
        self.state.reserve(options.name, options.stack_size)
    }

    /// Refuses new fibers, and cancels the live ones.
    pub(crate) fn close(&self) {
        self.state.close();
    }

    /// Runs a new fiber until it first switches back, from outside any round.
    pub(crate) fn run_now(&self, header: Header, body: impl FnOnce() + 'static) {
        let fiber = Child::new(header, body).fiber();
        self.state.register(fiber.clone());
        let again = self.run_turn(fiber);
        self.state.ready.fibers.borrow_mut().extend(again);
        self.state.watchdog.end_round();
    }

    /// Runs until no fiber is left.
    pub(crate) fn run_to_end(&self) {
        while !self.state.live.borrow().is_empty() {
            self.poll_events(&(), Idle::SleepOrDeadlock);
            self.run_round();
        }
    }

    /// Runs ready fibers until the round is over or none is left.
    pub(crate) fn run_round(&self) {
        let state = &*self.state;
        let ready = &state.ready.fibers;
        if ready.borrow().is_empty() {
            return;
        }
        let length = self.next_round.get().max(ready.borrow().len()).min(LONGEST_ROUND);
        state.turns_left.set(length);
        let began = Instant::now();
        let mut next = ready.borrow_mut().pop_front();
        while let Some(fiber) = next {
            state.turns_left.update(|turns| turns - 1);
            let again = self.run_turn(fiber);
            let mut ready = ready.borrow_mut();
            if let Some(fiber) = again {
                ready.push_back(fiber);
            }
            next = if state.turns_left.get() > 0 { ready.pop_front() } else { None };
        }
        state.watchdog.end_round();
        let grow = !ready.borrow().is_empty() && began.elapsed() < QUICK_ROUND;
        self.next_round.set(if grow { length * 2 } else { 1 });
    }

    /// Runs `fiber` until it switches back, and returns it if it should be queued again.
    #[inline(always)]
    fn run_turn(&self, fiber: Fiber) -> Option<Fiber> {
        let state = &self.state;
        let header = fiber.header();
        header.state.set(State::Running);
        state.watchdog.begin_turn(header.id);
        let mut coroutine = header.coroutine.borrow_mut();
        let outcome = match &mut *coroutine {
            Some(started) => started.resume(()),
            unstarted => {
                let stack = state.stacks.borrow_mut().take(header.stack_size);
                unstarted
                    .insert(context::coroutine(stack, Rc::clone(state), fiber.clone()))
                    .resume(())
            }
        };
        drop(coroutine);
        match outcome {
            CoroutineResult::Yield(SwitchReason::Yield) => return Some(fiber),
            CoroutineResult::Yield(SwitchReason::Suspend) => {}
            CoroutineResult::Return(()) => state.finish(header),
        }
        None
    }

    /// Wakes the fibers whose I/O, futures or timers are ready. If that leaves none to run, it
    /// first sleeps as `idle` allows, between the calls of `hooks`.
    pub(crate) fn poll_events(&self, hooks: &dyn ParkHooks, idle: Idle) {
        let state = &self.state;
        let busy = idle == Idle::Poll || !state.ready.fibers.borrow().is_empty();
        let slept = !busy && self.sleep(hooks, idle);
        if !slept && state.io_waits.get() > 0 {
            state.reactor.poll(Some(Duration::ZERO));
        }
        for slot in state.inbox.take_woken() {
            // The slot may have passed to another fiber, which will poll its future once too often.
            if let Some(fiber) = state.live.borrow().get(slot) {
                fiber.wake_if_waiting_for(WaitingFor::Future);
            }
        }
        // Last, so that a wait that could have succeeded does not time out.
        state.timers.fire();
    }

    /// Sleeps in the reactor if there is nothing else to do, and returns whether it did.
    fn sleep(&self, hooks: &dyn ParkHooks, idle: Idle) -> bool {
        let state = &self.state;
        if idle == Idle::SleepOrDeadlock
            && state.external_waits.get() == 0
            && state.timers.is_empty()
        {
            self.break_deadlock();
            return false;
        }
        let more_to_trim = self.trim();
        let timeout = if more_to_trim { Some(Duration::ZERO) } else { state.timers.time_to_next() };
        state.inbox.sleep_unless_notified(|| {
            state.watchdog.pause();
            hooks.begin();
            state.reactor.poll(timeout);
            hooks.end();
            state.watchdog.resume();
        })
    }

    /// Fails the wait of the oldest fiber.
    #[cold]
    fn break_deadlock(&self) {
        let mut oldest_first = self.oldest_first.borrow_mut();
        while oldest_first.pop_front_if(|fiber| fiber.state() == State::Dead).is_some() {}
        if oldest_first.is_empty() {
            oldest_first.extend(self.state.fibers());
        }
        if let Some(oldest) = oldest_first.front() {
            oldest.end_wait(Err(WaitError::Deadlock));
        }
    }

    /// Frees a little of what a burst of fibers took, and returns whether more may be left.
    fn trim(&self) -> bool {
        let mut oldest_first = self.oldest_first.borrow_mut();
        if oldest_first.capacity() > self.state.live.borrow().len() * 4 {
            *oldest_first = VecDeque::new();
        }
        self.state.trim()
    }
}

/// What the loop does when no fiber is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idle {
    /// It does not sleep: its owner has work for it.
    Poll,
    /// It sleeps: its owner may yet bring work.
    Sleep,
    /// It sleeps unless nothing could wake it. Then the oldest fiber gets `Deadlock`.
    SleepOrDeadlock,
}
