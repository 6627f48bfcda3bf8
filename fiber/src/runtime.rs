//! The loop: it runs the ready fibers in rounds, and polls for events between rounds.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use shiftwork_scheduler::internal::TaskContext;
use shiftwork_sync_queue::internal::ParkHooks;

use crate::context::run_turn;
use crate::error::{SpawnError, WaitError};
use crate::fiber::Header;
use crate::inbox::Message;
use crate::join::Child;
use crate::runtime_state::RuntimeState;
use crate::spawn::Builder;
use crate::state::WaitingFor;

/// The most turns in a round.
const LONGEST_ROUND: usize = 128;
/// While rounds are quicker than this they grow, so that quick fibers seldom pay for a poll.
const QUICK_ROUND: Duration = Duration::from_micros(100);
/// So many ready fibers stay in the processor's nearest cache.
const FEW_FIBERS: usize = 32;

/// One loop.
pub(crate) struct Runtime {
    pub(crate) state: Rc<RuntimeState>,
    next_round: Cell<usize>,
}

impl Runtime {
    pub(crate) fn new(state: Rc<RuntimeState>) -> Self {
        Self { state, next_round: Cell::new(1) }
    }

    /// Reserves all that a fiber needs, for [`run_now`](Self::run_now).
    pub(crate) fn reserve(&self, options: Builder) -> Result<Header, SpawnError> {
        self.state.reserve(options.name, options.stack_size)
    }

    /// Returns whether any fiber waits for the thread.
    pub(crate) fn has_ready(&self) -> bool {
        !self.state.tables.ready.is_empty()
    }

    /// Returns how many fibers are live.
    pub(crate) fn fiber_count(&self) -> usize {
        self.state.tables.live.len()
    }

    /// Refuses new fibers, and cancels the live ones.
    pub(crate) fn close(&self) {
        self.state.close();
    }

    /// Runs a new fiber until it first switches back, from outside any round.
    pub(crate) fn run_now(&self, header: Header, body: impl FnOnce() + 'static) {
        let fiber = Child::new(header, body).fiber();
        self.state.tables.live.push_back(fiber.clone());
        self.state.begin_turn(fiber.header());
        self.state.end_round_after_turn();
        self.state.task_context.set(TaskContext::current());
        run_turn(&self.state, fiber);
        self.state.watchdog.end_round();
    }

    /// Runs until no fiber is left.
    pub(crate) fn run_to_end(&self) {
        while self.fiber_count() > 0 {
            self.poll_events(&(), Idle::SleepOrDeadlock);
            self.run_round();
        }
    }

    /// Runs ready fibers until the round is over or none is left.
    pub(crate) fn run_round(&self) {
        let state = &*self.state;
        let ready = &state.tables.ready;
        if ready.is_empty() {
            return;
        }
        let length = self.next_round.get().max(ready.len()).min(LONGEST_ROUND);
        state.turns_left.set(length);
        let began = Instant::now();
        state.task_context.set(TaskContext::current());
        while let Some(fiber) = state.next_turn_if(|_| true) {
            if ready.len() > FEW_FIBERS {
                ready.prefetch();
            }
            run_turn(state, fiber);
        }
        state.watchdog.end_round();
        let grow = !ready.is_empty() && began.elapsed() < QUICK_ROUND;
        self.next_round.set(if grow { length * 2 } else { 1 });
    }

    /// Wakes the fibers whose I/O, futures or timers are ready. If that leaves none to run, it
    /// first sleeps as `idle` allows, between the calls of `hooks`.
    pub(crate) fn poll_events(&self, hooks: &dyn ParkHooks, idle: Idle) {
        let state = &self.state;
        let busy = idle == Idle::Poll || self.has_ready();
        let slept = !busy && self.sleep(hooks, idle);
        if !slept && state.io_waits.get() > 0 {
            state.reactor.poll(Some(Duration::ZERO));
        }
        for message in state.inbox.take_messages() {
            match message {
                Message::Poll(id) => {
                    state.tables.find(id).inspect(|it| it.wake_if_waiting_for(WaitingFor::Future));
                }
                Message::Remote(handle) => handle.deliver(&state.tables),
            }
        }
        // Last, so that a wait that could have succeeded does not time out.
        state.timers.fire();
    }

    /// Sleeps in the reactor if there is nothing else to do, and returns whether it did.
    fn sleep(&self, hooks: &dyn ParkHooks, idle: Idle) -> bool {
        let state = &self.state;
        let has_remotes = state.tables.remotes.prune(&state.tables);
        if idle == Idle::SleepOrDeadlock
            && !has_remotes
            && state.external_waits.get() == 0
            && state.timers.is_empty()
        {
            self.break_deadlock();
            return false;
        }
        let more_to_trim = state.trim();
        let timeout = if more_to_trim { Some(Duration::ZERO) } else { state.timers.time_to_next() };
        let timeout = match idle {
            Idle::SleepAtMost(limit) => Some(timeout.map_or(limit, |timeout| timeout.min(limit))),
            _ => timeout,
        };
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
        if let Some(oldest) = self.state.tables.live.iter().next() {
            oldest.end_wait(Err(WaitError::Deadlock));
        }
    }
}

/// What the loop does when no fiber is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idle {
    /// It does not sleep: its owner has work for it.
    Poll,
    /// It sleeps: its owner may yet bring work.
    Sleep,
    /// As `Sleep`, but for no longer than this.
    SleepAtMost(Duration),
    /// It sleeps unless nothing could wake it. Then the oldest fiber gets `Deadlock`.
    SleepOrDeadlock,
}
