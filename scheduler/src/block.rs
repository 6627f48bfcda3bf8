//! Waiting for a waker: a thread parks, and a fiber suspends.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync;
use shiftwork_sync_queue::internal::{Backoff, EventCount, time_left};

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
    let mut backoff = Backoff::default();
    while !in_fiber() && time_left(deadline) != Some(Duration::ZERO) && backoff.pause() {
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
    let woken = Arc::new(Woken(EventCount::latest_first()));
    let waker = Waker::from(Arc::clone(&woken));
    loop {
        // A poll is user code, so it comes after preparing and before registering.
        let prepared = woken.0.prepare();
        if poll(&waker) {
            return Blocked::Ready;
        }
        match time_left(deadline) {
            Some(Duration::ZERO) => return Blocked::TimedOut,
            left => prepared.park(left),
        };
    }
}

struct Woken(EventCount);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_all();
    }
}
