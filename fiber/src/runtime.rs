//! The loop: it gives the ready fibers their turns, and between rounds looks for more to wake.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use corosensei::CoroutineResult;
use shiftwork_scheduler::internal::set_fiber_hooks;
use shiftwork_sync_queue::internal::ParkHooks;
use slab::Slab;

use crate::context::{self, Leave};
use crate::fiber::{Header, ReadyQueue};
use crate::future;
use crate::inbox::Inbox;
use crate::reactor::Reactor;
use crate::stack::{StackPool, StackSize};
use crate::timers::Timers;
use crate::watchdog::Watchdog;
use crate::{Builder, Child, EventLoop, Fiber, RunError, SpawnError, State, WaitError, WaitingFor};

/// The most turns in a round.
const LONGEST_ROUND: usize = 128;
/// While rounds are quicker than this they grow, so that quick fibers seldom pay for a poll.
const QUICK_ROUND: Duration = Duration::from_micros(100);
/// Tables no larger than this keep their memory.
const SMALL_TABLE: usize = 1024;
/// A shorter slice would keep the watchdog's thread busy.
const SHORTEST_SLICE: Duration = Duration::from_millis(1);

/// The parts of a loop that can fail to start. Unlike the loop, they can move to another thread.
pub(crate) struct Unstarted {
    poll: mio::Poll,
    pub(crate) inbox: Arc<Inbox>,
    watchdog: Watchdog,
    stack_size: StackSize,
}

impl Unstarted {
    pub(crate) fn new(settings: EventLoop) -> Result<Self, RunError> {
        if settings.slice < SHORTEST_SLICE {
            return Err(RunError::SliceTooShort);
        }
        let stack_size = StackSize::at_least(settings.stack_size).map_err(RunError::Spawn)?;
        let (poll, bell) = Reactor::open().map_err(RunError::Io)?;
        let watchdog = Watchdog::start(settings.slice, settings.on_stall).map_err(RunError::Io)?;
        Ok(Self { poll, inbox: Arc::new(Inbox::new(bell)), watchdog, stack_size })
    }

    pub(crate) fn start(self) -> Rc<Runtime> {
        set_fiber_hooks(Some(&future::HOOKS));
        Rc::new(Runtime {
            ready: Rc::default(),
            live: RefCell::default(),
            elders: RefCell::default(),
            last_id: Cell::new(0),
            closed: Cell::new(false),
            stacks: RefCell::default(),
            stack_size: self.stack_size,
            turns_left: Cell::new(0),
            next_round: Cell::new(1),
            outside_waits: Cell::new(0),
            io_waits: Cell::new(0),
            timers: Timers::default(),
            reactor: Rc::new(Reactor::new(self.poll)),
            inbox: self.inbox,
            watchdog: self.watchdog,
        })
    }
}

/// One loop. No cell of it stays borrowed across a switch, or while user code runs.
pub(crate) struct Runtime {
    ready: Rc<ReadyQueue>,
    live: RefCell<Slab<Fiber>>,
    /// The listing made at an earlier deadlock, so that a run of them costs one sort.
    elders: RefCell<VecDeque<Fiber>>,
    last_id: Cell<u64>,
    closed: Cell<bool>,
    stacks: RefCell<StackPool>,
    stack_size: StackSize,
    turns_left: Cell<usize>,
    next_round: Cell<usize>,
    /// How many fibers wait for something other than a fiber. If none does, waiting is a deadlock.
    outside_waits: Cell<usize>,
    /// How many of those wait for the reactor. If none does, a busy loop need not poll.
    io_waits: Cell<usize>,
    pub(crate) timers: Timers,
    pub(crate) reactor: Rc<Reactor>,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) watchdog: Watchdog,
}

impl Runtime {
    /// Puts a new fiber at the back of the ready queue.
    #[inline]
    pub(crate) fn spawn<T: 'static>(
        &self,
        options: Builder,
        body: impl FnOnce() -> T + 'static,
    ) -> Result<Child<T>, SpawnError> {
        let child = self.enrol(self.admit(options)?, body);
        self.ready.fibers.borrow_mut().push_back(child.fiber());
        Ok(child)
    }

    /// Gives a new fiber its first turn, from outside any round.
    pub(crate) fn run_now(self: &Rc<Self>, header: Header, body: impl FnOnce() + 'static) {
        let fiber = self.enrol(header, body).fiber();
        let again = self.run_turn(fiber);
        self.ready.fibers.borrow_mut().extend(again);
        self.watchdog.end_round();
    }

    /// Reserves all that a fiber needs. The header must be used before the next one is made.
    #[inline(always)]
    pub(crate) fn admit(&self, options: Builder) -> Result<Header, SpawnError> {
        if self.closed.get() {
            return Err(SpawnError::Closed);
        }
        if self.ready.needs_sweep() {
            self.sweep();
        }
        let stack_size = options.stack_size.map_or(Ok(self.stack_size), StackSize::at_least)?;
        self.stacks.borrow_mut().reserve(stack_size)?;
        self.last_id.update(|id| id + 1);
        let id = self.last_id.get();
        if let Some(name) = &options.name {
            self.watchdog.learn_name(id, name);
        }
        let slot = self.live.borrow().vacant_key();
        Ok(Header::new(id, options.name, slot, stack_size, Rc::clone(&self.ready)))
    }

    /// Ends the fibers that were cancelled before they started. Otherwise each would keep its stack
    /// until its turn, and a fiber that spawns and cancels without yielding would run out of them.
    #[cold]
    fn sweep(&self) {
        for fiber in self.ready.sweep() {
            self.stacks.borrow_mut().unreserve(fiber.header().stack_size);
            self.bury(fiber.header());
        }
    }

    #[inline(always)]
    fn enrol<T: 'static>(&self, header: Header, body: impl FnOnce() -> T + 'static) -> Child<T> {
        let child = Child::new(header, body);
        self.live.borrow_mut().insert(child.fiber());
        child
    }

    /// The live fibers, oldest first.
    pub(crate) fn fibers(&self) -> Vec<Fiber> {
        let mut fibers: Vec<_> = self.live.borrow().iter().map(|(_, f)| f.clone()).collect();
        fibers.sort_unstable_by_key(Fiber::id);
        fibers
    }

    /// Refuses new fibers, and cancels the live ones.
    pub(crate) fn close(&self) {
        if !self.closed.replace(true) {
            self.fibers().iter().for_each(Fiber::interrupt);
        }
    }

    /// Runs until no fiber is left.
    pub(crate) fn run_to_end(self: &Rc<Self>) {
        while !self.live.borrow().is_empty() {
            self.look_outside(&(), Idle::Alone);
            self.run_round();
        }
    }

    /// Gives turns until the round is over or no fiber is ready.
    pub(crate) fn run_round(self: &Rc<Self>) {
        if self.ready.fibers.borrow().is_empty() {
            return;
        }
        let length = self.next_round.get().max(self.ready.fibers.borrow().len()).min(LONGEST_ROUND);
        self.turns_left.set(length);
        let began = Instant::now();
        let mut next = self.ready.fibers.borrow_mut().pop_front();
        while let Some(fiber) = next {
            self.turns_left.update(|turns| turns - 1);
            let again = self.run_turn(fiber);
            let mut ready = self.ready.fibers.borrow_mut();
            if let Some(fiber) = again {
                ready.push_back(fiber);
            }
            next = if self.turns_left.get() > 0 { ready.pop_front() } else { None };
        }
        self.watchdog.end_round();
        let grow = !self.ready.fibers.borrow().is_empty() && began.elapsed() < QUICK_ROUND;
        self.next_round.set(if grow { length * 2 } else { 1 });
    }

    /// Makes the present turn the last of its round.
    pub(crate) fn cut_round_short(&self) {
        self.turns_left.set(0);
    }

    /// Runs `fiber` until it switches back, and returns it if it should be queued again.
    #[inline(always)]
    fn run_turn(self: &Rc<Self>, fiber: Fiber) -> Option<Fiber> {
        let header = fiber.header();
        header.state.set(State::Running);
        self.watchdog.begin_turn(header.id);
        let mut coroutine = header.coroutine.borrow_mut();
        let outcome = match &mut *coroutine {
            Some(started) => started.resume(()),
            unstarted => {
                let stack = self.stacks.borrow_mut().take(header.stack_size);
                unstarted
                    .insert(context::coroutine(stack, Rc::clone(self), fiber.clone()))
                    .resume(())
            }
        };
        drop(coroutine);
        match outcome {
            CoroutineResult::Yield(Leave::Requeue) => return Some(fiber),
            CoroutineResult::Yield(Leave::Wait) => {}
            CoroutineResult::Return(()) => self.bury(header),
        }
        None
    }

    #[inline(always)]
    fn bury(&self, header: &Header) {
        header.state.set(State::Dead);
        if let Some(coroutine) = header.coroutine.take() {
            self.stacks.borrow_mut().give_back(header.stack_size, coroutine.into_stack());
        }
        if header.name.is_some() {
            self.watchdog.forget_name(header.id);
        }
        self.live.borrow_mut().remove(header.slot);
        if let Some(joiner) = header.joiner.take() {
            joiner.rouse_from(WaitingFor::Fiber);
        }
    }

    /// Counts a fiber into a wait, with a `change` of 1, or out of it, with -1.
    #[inline(always)]
    pub(crate) fn count_wait(&self, what: WaitingFor, change: isize) {
        let io = matches!(what, WaitingFor::Readable | WaitingFor::Writable);
        if io {
            self.io_waits.update(|waits| waits.wrapping_add_signed(change));
        }
        if io || matches!(what, WaitingFor::Timer | WaitingFor::Future) {
            self.outside_waits.update(|waits| waits.wrapping_add_signed(change));
        }
    }

    /// Wakes the fibers whose I/O, futures or timers are ready. If that leaves none to run, it
    /// first sleeps as `idle` allows, and tells `rest`.
    pub(crate) fn look_outside(&self, rest: &dyn ParkHooks, idle: Idle) {
        let busy = idle == Idle::Never || !self.ready.fibers.borrow().is_empty();
        let slept = !busy && self.sleep(rest, idle);
        if !slept && self.io_waits.get() > 0 {
            self.reactor.poll(Some(Duration::ZERO));
        }
        for slot in self.inbox.answer() {
            // The slot may have passed to another fiber, which will poll its future once too often.
            if let Some(fiber) = self.live.borrow().get(slot) {
                fiber.rouse_from(WaitingFor::Future);
            }
        }
        // Last, so that a wait that could have succeeded does not time out.
        self.timers.fire();
    }

    /// Sleeps in the reactor if there is nothing else to do, and says whether it did.
    fn sleep(&self, rest: &dyn ParkHooks, idle: Idle) -> bool {
        if idle == Idle::Alone && self.outside_waits.get() == 0 && self.timers.is_empty() {
            self.break_deadlock();
            return false;
        }
        let more_to_trim = self.trim();
        let timeout = if more_to_trim { Some(Duration::ZERO) } else { self.timers.time_to_next() };
        self.inbox.sleep_unless_rung(|| {
            self.watchdog.rest();
            rest.begin();
            self.reactor.poll(timeout);
            rest.end();
            self.watchdog.work();
        })
    }

    /// Fails the wait of the oldest fiber.
    #[cold]
    fn break_deadlock(&self) {
        let mut elders = self.elders.borrow_mut();
        while elders.pop_front_if(|fiber| fiber.state() == State::Dead).is_some() {}
        if elders.is_empty() {
            elders.extend(self.fibers());
        }
        if let Some(oldest) = elders.front() {
            oldest.end_wait(Err(WaitError::Deadlock));
        }
    }

    /// Gives back a little of what a burst of fibers took, and says whether more may be left.
    fn trim(&self) -> bool {
        let mut live = self.live.borrow_mut();
        if live.capacity() > SMALL_TABLE.max(live.len() * 4) {
            live.shrink_to_fit();
            self.ready.fibers.borrow_mut().shrink_to(SMALL_TABLE);
        }
        let mut elders = self.elders.borrow_mut();
        if elders.capacity() > live.len() * 4 {
            *elders = VecDeque::new();
        }
        self.stacks.borrow_mut().trim()
    }
}

/// What the loop does when no fiber is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Idle {
    /// It goes on: its owner has work for it.
    Never,
    /// It sleeps: its owner may yet bring work.
    Expectant,
    /// It sleeps unless nothing could wake it. Then the oldest fiber is told of the deadlock.
    Alone,
}
