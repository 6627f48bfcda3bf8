//! Sections in which a cancel is held back.
//!
//! A fiber counts the shields that hold, and a cancel is delivered when the count is zero. A time
//! limit is a timer that takes its shield out of the count early.

use std::time::{Duration, Instant};

use shiftwork_sync_queue::Ticket;

use crate::context::Context;
use crate::timers::Timer;
use crate::wait::deadline;

/// Runs `section` with the calling fiber's cancel held back, so that it can clean up.
///
/// Waits in the section go on, whether the cancel came before it or arrives meanwhile, and the
/// first wait after it fails. [`Fiber::is_cancelled`](crate::Fiber::is_cancelled) tells of the
/// cancel all along. Shields nest, and do not cover the fibers that the section spawns. Outside a
/// fiber this only calls `section`.
///
/// A loop does not end before its fibers do, so give a section that waits for a peer a
/// [limit](shield_timeout).
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{self as fiber, WaitError};
///
/// let main = || {
///     let (sender, receiver) = fiber::channel(0);
///     let child = fiber::spawn_now(move || {
///         assert_eq!(fiber::park(), Err(WaitError::Cancelled));
///         fiber::shield(|| sender.send("goodbye"))?;
///         fiber::yield_now()
///     })
///     .unwrap();
///     child.cancel();
///     assert_eq!(receiver.recv(), Ok("goodbye"));
///     assert_eq!(child.join().unwrap(), Err(WaitError::Cancelled));
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[doc(alias("uninterruptible", "non_cancellable"))]
pub fn shield<R>(section: impl FnOnce() -> R) -> R {
    shield_until(None, section)
}

/// Like [`shield`], but the shield holds for at most `timeout` from this call.
///
/// After that the section runs as if it had none: if the fiber is cancelled, and no other shield
/// holds, its waits fail with [`WaitError::Cancelled`](crate::WaitError::Cancelled). The limit ends
/// no wait of a fiber that is not cancelled. It is a timer: it fires only while the fiber is
/// suspended or yields, and the loop reports no deadlock while it is pending.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber::{self as fiber, Fiber, WaitError};
/// use std::time::Duration;
///
/// let main = || {
///     Fiber::current().unwrap().cancel();
///     fiber::shield_timeout(Duration::from_millis(1), || fiber::sleep(Duration::MAX))
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Err(WaitError::Cancelled));
/// ```
pub fn shield_timeout<R>(timeout: Duration, section: impl FnOnce() -> R) -> R {
    shield_until(deadline(Some(timeout)), section)
}

fn shield_until<R>(deadline: Option<Instant>, section: impl FnOnce() -> R) -> R {
    Context::with(|cx| {
        let _shield = cx.map(|cx| Shield::new(cx, deadline));
        section()
    })
}

struct Shield<'a> {
    cx: &'a Context<'a>,
    timer: Option<Ticket>,
}

impl<'a> Shield<'a> {
    fn new(cx: &'a Context<'a>, deadline: Option<Instant>) -> Self {
        cx.fiber.add_shield();
        let set = |at| cx.runtime.timers.set(at, Timer::Shield(cx.fiber.clone()));
        Self { cx, timer: deadline.and_then(set) }
    }
}

impl Drop for Shield<'_> {
    fn drop(&mut self) {
        if self.timer.is_none_or(|ticket| self.cx.runtime.timers.clear(ticket)) {
            self.cx.fiber.remove_shield();
        }
    }
}
