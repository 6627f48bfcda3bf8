//! Yielding, sleeping and parking.

use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::deadline_after;

use crate::context::Context;
use crate::error::WaitError;
use crate::state::WaitingFor;

/// Returns the deadline of a wait that starts now. A timeout too long to add means never.
#[inline]
pub(crate) fn deadline(timeout: Option<Duration>) -> Option<Instant> {
    timeout.and_then(deadline_after)
}

/// Lets every other ready fiber run once.
///
/// # Errors
///
/// See [`WaitError`]. A cancelled fiber still yields before it gets the error, so one that ignores
/// the error starves nobody.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber as fiber;
///
/// let main = || {
///     let child = fiber::spawn(|| ()).unwrap();
///     assert!(!child.is_finished());
///     fiber::yield_now().unwrap();
///     assert!(child.is_finished());
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[inline(always)]
pub fn yield_now() -> Result<(), WaitError> {
    Context::with(
        #[inline(always)]
        |cx| cx.ok_or(WaitError::NotInFiber)?.yield_now(),
    )
}

/// Yields only if the caller has used up its [slice](crate::EventLoop::slice), and returns whether
/// it did.
///
/// It reads no clock, so it is cheap enough for the inner loop of a long computation.
///
/// # Errors
///
/// See [`WaitError`]. A cancel is reported whether or not a yield is due.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{self as fiber, EventLoop};
/// use std::time::Duration;
///
/// let main = || {
///     let other = fiber::spawn(|| ()).unwrap();
///     while !fiber::yield_if_due().unwrap() {
///         // One step of a long computation.
///     }
///     assert!(other.is_finished());
/// };
/// let event_loop = EventLoop::new().slice(Duration::from_millis(2)).on_stall(|_| ());
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { event_loop.run(main) }.unwrap();
/// ```
#[doc(alias = "consume_budget")]
#[inline]
pub fn yield_if_due() -> Result<bool, WaitError> {
    Context::with(|cx| {
        let cx = cx.ok_or(WaitError::NotInFiber)?;
        if cx.runtime.watchdog.slice_is_used_up() {
            cx.runtime.end_round_after_turn();
            cx.yield_now().map(|()| true)
        } else {
            cx.check_cancelled().map(|()| false)
        }
    })
}

/// Suspends the calling fiber for at least `duration`. One too long to add means for ever.
///
/// # Errors
///
/// See [`WaitError`]. Only an error ends a sleep early.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let began = Instant::now();
/// fiber::sleep(Duration::from_millis(1))?;
/// assert!(began.elapsed() >= Duration::from_millis(1));
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
pub fn sleep(duration: Duration) -> Result<(), WaitError> {
    Context::enter(|cx| match cx.suspend(WaitingFor::Timer, deadline(Some(duration))) {
        Ok(_) | Err(WaitError::TimedOut) => cx.check_cancelled(),
        Err(error) => Err(error),
    })
}

/// Suspends the calling fiber until [`Fiber::wake`](crate::Fiber::wake).
///
/// A wake that came first is remembered, but several count as one. There are no spurious wakes.
///
/// # Errors
///
/// See [`WaitError`].
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// Fiber::current().unwrap().wake();
/// assert_eq!(fiber::park(), Ok(()));
/// // No other fiber is left to wake this one.
/// assert_eq!(fiber::park(), Err(WaitError::Deadlock));
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
pub fn park() -> Result<(), WaitError> {
    park_for(None)
}

/// Like [`park`], but waits for at most `timeout`.
///
/// # Errors
///
/// See [`WaitError`].
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// assert_eq!(fiber::park_timeout(Duration::from_millis(1)), Err(WaitError::TimedOut));
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
pub fn park_timeout(timeout: Duration) -> Result<(), WaitError> {
    park_for(Some(timeout))
}

fn park_for(timeout: Option<Duration>) -> Result<(), WaitError> {
    Context::enter(|cx| {
        let permit = &cx.fiber.header().permit;
        if !permit.get() {
            cx.suspend(WaitingFor::Wake, deadline(timeout))?;
        }
        permit.set(false);
        cx.check_cancelled()
    })
}
