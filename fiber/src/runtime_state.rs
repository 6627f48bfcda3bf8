//! What a loop shares with its fibers: the tables that they spawn into and wait in.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use slab::Slab;

use crate::error::SpawnError;
use crate::fiber::{Fiber, Header, ReadyQueue};
use crate::inbox::Inbox;
use crate::reactor::Reactor;
use crate::stack::{StackPool, StackSize};
use crate::state::{State, WaitingFor};
use crate::timers::Timers;
use crate::watchdog::Watchdog;

/// Tables no larger than this keep their memory.
const SMALL_TABLE: usize = 1024;

/// The state of one loop. No cell of it stays borrowed across a switch, or while user code runs.
pub(crate) struct RuntimeState {
    pub(crate) ready: Rc<ReadyQueue>,
    pub(crate) live: RefCell<Slab<Fiber>>,
    last_id: Cell<u64>,
    closed: Cell<bool>,
    pub(crate) stacks: RefCell<StackPool>,
    stack_size: StackSize,
    pub(crate) turns_left: Cell<usize>,
    /// How many fibers wait for something other than a fiber. If none does, waiting is a deadlock.
    pub(crate) external_waits: Cell<usize>,
    /// How many of those wait for the reactor. If none does, a busy loop need not poll.
    pub(crate) io_waits: Cell<usize>,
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
    ) -> Self {
        Self {
            ready: Rc::default(),
            live: RefCell::default(),
            last_id: Cell::new(0),
            closed: Cell::new(false),
            stacks: RefCell::default(),
            stack_size,
            turns_left: Cell::new(0),
            external_waits: Cell::new(0),
            io_waits: Cell::new(0),
            timers: Timers::default(),
            reactor: Rc::new(reactor),
            inbox,
            watchdog,
        }
    }

    /// Reserves all that a fiber needs. The header must be used before the next one is made.
    #[inline(always)]
    pub(crate) fn reserve(
        &self,
        name: Option<Arc<str>>,
        stack_size: Option<usize>,
    ) -> Result<Header, SpawnError> {
        if self.closed.get() {
            return Err(SpawnError::Closed);
        }
        if self.ready.needs_sweep() {
            self.sweep();
        }
        let stack_size = stack_size.map_or(Ok(self.stack_size), StackSize::at_least)?;
        self.stacks.borrow_mut().reserve(stack_size)?;
        self.last_id.update(|id| id + 1);
        let id = self.last_id.get();
        if let Some(name) = &name {
            self.watchdog.add_name(id, name);
        }
        let slot = self.live.borrow().vacant_key();
        Ok(Header::new(id, name, slot, stack_size, Rc::clone(&self.ready)))
    }

    /// Ends the fibers that were cancelled before they started. Otherwise each would keep its stack
    /// until its turn, and a fiber that spawns and cancels without yielding would run out of them.
    #[cold]
    fn sweep(&self) {
        for fiber in self.ready.sweep() {
            self.stacks.borrow_mut().unreserve(fiber.header().stack_size);
            self.finish(fiber.header());
        }
    }

    /// Adds a fiber made from the latest header to the live ones.
    #[inline(always)]
    pub(crate) fn register(&self, fiber: Fiber) {
        self.live.borrow_mut().insert(fiber);
    }

    /// Returns the live fibers, oldest first.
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

    /// Makes the present turn the last of its round.
    pub(crate) fn end_round_after_turn(&self) {
        self.turns_left.set(0);
    }

    /// Marks a fiber as dead, frees its stack and its slot, and wakes its joiner.
    #[inline(always)]
    pub(crate) fn finish(&self, header: &Header) {
        header.state.set(State::Dead);
        if let Some(coroutine) = header.coroutine.take() {
            self.stacks.borrow_mut().put(header.stack_size, coroutine.into_stack());
        }
        if header.name.is_some() {
            self.watchdog.remove_name(header.id);
        }
        self.live.borrow_mut().remove(header.slot);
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
        let mut live = self.live.borrow_mut();
        if live.capacity() > SMALL_TABLE.max(live.len() * 4) {
            live.shrink_to_fit();
            self.ready.fibers.borrow_mut().shrink_to(SMALL_TABLE);
        }
        self.stacks.borrow_mut().trim()
    }
}
