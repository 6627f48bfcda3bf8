//! The deadlines of waiting fibers: the discipline of a delay queue, with no lock around it.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::time_left;
use shiftwork_sync_queue::{Context, Discipline, Pop, Ticket};
use shiftwork_timed_queue::Delay;

use crate::error::WaitError;
use crate::fiber::Fiber;

/// What ends at a deadline.
pub(crate) enum Timer {
    /// The fiber's wait.
    Wait(Fiber),
    /// One of the fiber's shields.
    Shield(Fiber),
}

#[derive(Default)]
pub(crate) struct Timers(RefCell<Delay<Timer>>);

impl Timers {
    pub(crate) fn set(&self, at: Instant, timer: Timer) -> Option<Ticket> {
        self.0.borrow_mut().push(at.into(), timer, &mut Context::new())
    }

    /// Cancels a timer. Returns `false` if it has fired.
    pub(crate) fn clear(&self, ticket: Ticket) -> bool {
        self.0.borrow_mut().remove(ticket).is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Returns how long the loop may sleep. `None` means no limit.
    pub(crate) fn time_to_next(&self) -> Option<Duration> {
        time_left(self.0.borrow_mut().not_before())
    }

    /// Ends the waits and shields whose deadlines have passed.
    pub(crate) fn fire(&self) {
        let (mut timers, mut cx) = (self.0.borrow_mut(), Context::new());
        while let Pop::Ready(timer) = timers.pop(&mut cx) {
            match timer {
                Timer::Wait(fiber) => _ = fiber.end_wait(Err(WaitError::TimedOut)),
                Timer::Shield(fiber) => fiber.remove_shield(),
            }
        }
    }
}
