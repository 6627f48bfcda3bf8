//! What a loop shares with its fibers: the tables that they spawn into and wait in.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use shiftwork_scheduler::internal::TaskContext;

use crate::block_cache;
use crate::error::SpawnError;
use crate::fairness::Fairness;
use crate::fiber::{Fiber, Header, Tables};
use crate::inbox::Inbox;
use crate::reactor::Reactor;
use crate::remote::Remotes;
use crate::stack::{StackPool, StackSize};
use crate::state::{State, WaitingFor};
use crate::timers::Timers;
use crate::watchdog::Watchdog;

/// The state of one loop. No cell of it stays borrowed across a switch, or while user code runs.
pub(crate) struct RuntimeState {
    /// For its runners, which must not keep it alive while they are idle.
    pub(crate) weak: Weak<Self>,
    pub(crate) tables: Rc<Tables>,
    last_id: Cell<u64>,
    closed: Cell<bool>,
    pub(crate) stacks: StackPool,
    stack_size: StackSize,
    /// The fiber whose turn it is. Its runner may pass the turn on to another.
    pub(crate) running: Cell<Option<Fiber>>,
    /// What the scheduler knows of the loop itself, during a round. Every fiber begins with it.
    pub(crate) task_context: Cell<TaskContext>,
    pub(crate) turns_left: Cell<usize>,
    /// How many fibers wait for something other than a fiber. If none does, waiting is a deadlock.
    pub(crate) external_waits: Cell<usize>,
    /// How many of those wait for the reactor. If none does, a busy loop need not poll.
    pub(crate) io_waits: Cell<usize>,
    pub(crate) fairness: Fairness,
    pub(crate) timers: Timers,
    pub(crate) reactor: Rc<Reactor>,
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) watchdog: Watchdog,
}

impl RuntimeState {
    pub(crate) fn new(
        stack_size: StackSize,
        reactor: Reactor,
        inbox: Arc<Inbox>,
        watchdog: Watchdog,
    ) -> Rc<Self> {
        Rc::new_cyclic(|weak| Self {
            weak: weak.clone(),
            tables: Rc::new(Tables::new(Remotes::new(&inbox))),
            last_id: Cell::new(0),
            closed: Cell::new(false),
            stacks: StackPool::new(),
            stack_size,
            running: Cell::new(None),
            task_context: Cell::new(TaskContext::EMPTY),
            turns_left: Cell::new(0),
            external_waits: Cell::new(0),
            io_waits: Cell::new(0),
            fairness: Fairness::default(),
            timers: Timers::default(),
            reactor: Rc::new(reactor),
            inbox,
            watchdog,
        })
    }

    /// Reserves all that a fiber needs.
    #[inline(always)]
    pub(crate) fn reserve(
        &self,
        name: Option<Arc<str>>,
        stack_size: Option<usize>,
    ) -> Result<Header, SpawnError> {
        if self.closed.get() {
            return Err(SpawnError::Closed);
        }
        if self.tables.needs_sweep() {
            self.sweep();
        }
        let stack_size = stack_size.map_or(Ok(self.stack_size), StackSize::at_least)?;
        self.stacks.reserve(stack_size)?;
        self.last_id.update(|id| id + 1);
        let id = self.last_id.get();
        if let Some(name) = name.clone() {
            self.watchdog.add_name(id, name);
        }
        Ok(Header::new(id, name, stack_size, Rc::clone(&self.tables)))
    }

    /// Ends the fibers that were cancelled before they started. Otherwise each would keep its stack
    /// until its turn, and a fiber that spawns and cancels without yielding would run out of them.
    #[cold]
    fn sweep(&self) {
        for fiber in self.tables.sweep() {
            self.finish(fiber.header());
        }
    }

    /// Refuses new fibers, and cancels the live ones.
    pub(crate) fn close(&self) {
        if !self.closed.replace(true) {
            self.tables.live.iter().for_each(|fiber| fiber.interrupt());
        }
    }

    /// Begins the turn of the first ready fiber, if the round goes on and the fiber is `wanted`.
    #[inline(always)]
    pub(crate) fn next_turn_if(&self, wanted: impl FnOnce(&Header) -> bool) -> Option<Fiber> {
        let turns_left = self.turns_left.get().checked_sub(1)?;
        let fiber = self.tables.ready.pop_front_if(wanted)?;
        self.turns_left.set(turns_left);
        self.begin_turn(fiber.header());
        Some(fiber)
    }

    #[inline(always)]
    pub(crate) fn begin_turn(&self, header: &Header) {
        header.state.set(State::Running);
        self.watchdog.begin_turn(header.id);
    }

    /// Makes the present turn the last of its round.
    pub(crate) fn end_round_after_turn(&self) {
        self.turns_left.set(0);
    }

    /// Marks a fiber as dead, frees its reservation, and wakes its joiner.
    #[inline(always)]
    pub(crate) fn finish(&self, header: &Header) {
        header.state.set(State::Dead);
        self.stacks.unreserve(header.stack_size);
        if header.name.is_some() {
            self.watchdog.remove_name(header.id);
        }
        self.tables.remove(header);
        if let Some(joiner) = header.joiner.take() {
            joiner.wake_if_waiting_for(WaitingFor::Fiber);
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
            self.external_waits.update(|waits| waits.wrapping_add_signed(change));
        }
    }

    /// Frees a little of what a burst of fibers took, and returns whether more may be left.
    pub(crate) fn trim(&self) -> bool {
        block_cache::clear();
        self.stacks.trim()
    }
}

impl Drop for RuntimeState {
    fn drop(&mut self) {
        block_cache::clear();
    }
}
