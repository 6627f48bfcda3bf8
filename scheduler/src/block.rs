//! Waiting for a waker: a thread parks, and a fiber suspends.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync::{self, Thread};
use shiftwork_sync_queue::internal::{Backoff, time_left};

/// How a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    /// The poll returned true.
    Ready,
    /// The deadline passed.
    TimedOut,
    /// The calling fiber may not wait.
    Interrupted,
}

/// Says whether the wait is over, and if not arranges for the waker to be woken.
pub type Poll<'a> = &'a mut dyn FnMut(&Waker) -> bool;

/// What a fiber loop tells this crate about its thread.
#[derive(Debug)]
pub struct FiberHooks {
    /// Whether the caller is a fiber.
    pub in_fiber: fn() -> bool,
    /// Suspends the calling fiber until the poll returns true. It polls at least once.
    pub block_on: fn(Option<Instant>, Poll<'_>) -> Blocked,
}

sync::thread_local! {
    static FIBERS: Cell<Option<&'static FiberHooks>> = const { Cell::new(None) };
}

/// Sets the calling thread's hooks, or clears them.
pub fn set_fiber_hooks(hooks: Option<&'static FiberHooks>) {
    FIBERS.with(|fibers| fibers.set(hooks));
}

#[inline]
fn fiber() -> Option<&'static FiberHooks> {
    FIBERS.with(Cell::get).filter(|hooks| (hooks.in_fiber)())
}

#[inline]
pub(crate) fn in_fiber() -> bool {
    fiber().is_some()
}

/// Gives `ready` a few microseconds to come true, unless there are other fibers to run.
pub(crate) fn spin_until(deadline: Option<Instant>, ready: impl Fn() -> bool) -> bool {
    let mut spin = Backoff::default();
    while !in_fiber() && time_left(deadline) != Some(Duration::ZERO) && spin.pause() {
        if ready() {
            return true;
        }
    }
    false
}

/// Waits until `poll` returns true. It polls at least once.
pub fn block_on(deadline: Option<Instant>, poll: Poll<'_>) -> Blocked {
    if let Some(hooks) = fiber() {
        return (hooks.block_on)(deadline, poll);
    }
    let waker = Waker::from(Arc::new(Unpark(sync::current())));
    while !poll(&waker) {
        match time_left(deadline) {
            None => sync::park(),
            Some(Duration::ZERO) => return Blocked::TimedOut,
            Some(left) => sync::park_timeout(left),
        }
    }
    Blocked::Ready
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
