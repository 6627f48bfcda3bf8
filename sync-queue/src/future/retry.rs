//! The one loop in which a future waits for a queue: it attempts, and registers if that fails.
//!
//! An attempt either completes the operation or changes nothing, and nothing is reserved between
//! polls. So all that a dropped future owes is a wake-up, which its [`Waiter`] passes on.

use std::task::{Poll, Waker, ready};
use std::time::{Duration, Instant};

use crate::wait::limit::deadline_after;
use crate::{Reason, Wait, Waiter};

/// How often one poll loses a race before it yields to the runtime's other tasks.
const ROUNDS: usize = 8;

/// The state of one operation between its attempts.
pub(super) struct Retry<'a> {
    pub(super) wait: Wait,
    /// `None` until an attempt has failed, so that an operation that need not wait pays nothing.
    waiting: Option<Waiting<'a>>,
}

struct Waiting<'a> {
    waiter: Waiter<'a>,
    deadline: Option<Instant>,
    timeout: Waiter<'a>,
}

impl<'a> Retry<'a> {
    #[inline]
    pub(super) fn new(wait: Wait) -> Self {
        Self { wait, waiting: None }
    }

    /// Calls `attempt` until it gives a result, and `poll_ready` between the calls. The outer error
    /// is that of `poll_ready`, or [`Wait::no_room`] if the wait has run out. Once it is ready, the
    /// next poll begins a new wait.
    #[inline]
    pub(super) fn poll<T, E>(
        &mut self,
        waker: &Waker,
        mut attempt: impl FnMut() -> Option<Result<T, E>>,
        poll_ready: impl FnMut(&mut Waiter<'a>) -> Poll<Result<(), Reason>>,
    ) -> Poll<Result<Result<T, E>, Reason>> {
        // Before the attempt, or a success could use up a wake-up that was sent after it.
        if let Some(waiting) = &mut self.waiting {
            waiting.waiter.leave();
        }
        match attempt() {
            Some(result) if self.waiting.is_none() => Poll::Ready(Ok(result)),
            Some(result) => Poll::Ready(self.finish(Ok(result))),
            None => self.poll_slowly(waker, attempt, poll_ready).map(|result| self.finish(result)),
        }
    }

    #[cold]
    fn poll_slowly<R>(
        &mut self,
        waker: &Waker,
        mut attempt: impl FnMut() -> Option<R>,
        mut poll_ready: impl FnMut(&mut Waiter<'a>) -> Poll<Result<(), Reason>>,
    ) -> Poll<Result<R, Reason>> {
        let Waiting { waiter, deadline, timeout } = self.waiting.get_or_insert_with(|| Waiting {
            waiter: Waiter::default(),
            deadline: deadline_after(self.wait.limit(Duration::MAX)),
            timeout: Waiter::default(),
        });
        if let Some(deadline) = *deadline {
            if deadline <= Instant::now() {
                return Poll::Ready(Err(self.wait.no_room()));
            }
            timeout.wake_at(deadline, waker);
        }
        for _ in 0..ROUNDS {
            ready!(poll_ready(waiter))?;
            if let Some(result) = attempt() {
                return Poll::Ready(Ok(result));
            }
        }
        waker.wake_by_ref();
        Poll::Pending
    }

    /// Ends the wait. Only a success has used its wake-up: any other end passes it on.
    #[cold]
    fn finish<T, E>(
        &mut self,
        result: Result<Result<T, E>, Reason>,
    ) -> Result<Result<T, E>, Reason> {
        if let (Some(waiting), Ok(Ok(_))) = (&mut self.waiting, &result) {
            waiting.waiter.use_wake_up();
        }
        self.waiting = None;
        result
    }
}
