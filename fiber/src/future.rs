//! Waiting for a future, and so for any other thread.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use shiftwork_scheduler::internal::{Blocked, FiberHooks};

use crate::context::Context;
use crate::inbox::Inbox;
use crate::wait::deadline;
use crate::{WaitError, WaitingFor};

/// Suspends the calling fiber until `future` is ready. Its waker may be used from any thread.
///
/// The loop is not an async runtime: a future that needs tokio's timers or sockets must be spawned
/// on tokio, and its handle given to this function.
///
/// # Errors
///
/// See [`WaitError`]. The future is dropped; pass a `&mut` to keep it.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber as fiber;
///
/// let main = || fiber::block_on(async { 6 * 7 });
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(42));
/// ```
pub fn block_on<F: IntoFuture>(future: F) -> Result<F::Output, WaitError> {
    block_until(future, None)
}

/// Like [`block_on`], but waits for at most `timeout`.
///
/// # Errors
///
/// As for [`block_on`].
pub fn block_on_timeout<F: IntoFuture>(
    future: F,
    timeout: Duration,
) -> Result<F::Output, WaitError> {
    block_until(future, deadline(Some(timeout)))
}

/// How the other Shiftwork crates suspend a fiber that joins one of their handles.
pub(crate) static HOOKS: FiberHooks = FiberHooks {
    in_fiber: || Context::with(|cx| cx.is_some()),
    block_on: |deadline, ready| {
        let future = poll_fn(|cx| if ready(cx.waker()) { Poll::Ready(()) } else { Poll::Pending });
        match block_until(future, deadline) {
            Ok(()) => Blocked::Ready,
            // A fiber that may not wait can still have what is there.
            Err(_) if ready(Waker::noop()) => Blocked::Ready,
            Err(WaitError::TimedOut) => Blocked::TimedOut,
            Err(_) => Blocked::Interrupted,
        }
    },
};

fn block_until<F: IntoFuture>(
    future: F,
    deadline: Option<Instant>,
) -> Result<F::Output, WaitError> {
    Context::enter(|cx| {
        let remote = Arc::new(Remote {
            inbox: Arc::clone(&cx.runtime.inbox),
            slot: cx.fiber.header().slot,
            woken: AtomicBool::new(false),
        });
        let waker = Waker::from(Arc::clone(&remote));
        let mut future = pin!(future.into_future());
        loop {
            if let Poll::Ready(output) =
                future.as_mut().poll(&mut task::Context::from_waker(&waker))
            {
                return Ok(output);
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(WaitError::TimedOut);
            }
            // Relaxed: a wake that is missed here is still on its way through the inbox.
            let waited = if remote.woken.load(Ordering::Relaxed) {
                cx.yield_now()
            } else {
                cx.suspend(WaitingFor::Future, deadline).map(drop)
            };
            // Acquire: pairs with the release in `wake_by_ref`, for wakes that went no further.
            let woken = remote.woken.swap(false, Ordering::Acquire);
            if let Err(error) = waited {
                // Whoever woke the future may have handed it something that nobody else can take.
                let last = woken.then(|| future.poll(&mut task::Context::from_waker(&waker)));
                return if let Some(Poll::Ready(output)) = last { Ok(output) } else { Err(error) };
            }
        }
    })
}

/// What a waker knows of its fiber.
struct Remote {
    inbox: Arc<Inbox>,
    slot: usize,
    /// Set from a wake to the next poll. It keeps repeated wakes out of the inbox, and remembers
    /// one that the loop delivered while the future had the fiber suspended for something else.
    woken: AtomicBool,
}

impl Wake for Remote {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Release: pairs with the acquire in `block_until`.
        if !self.woken.swap(true, Ordering::Release) {
            self.inbox.wake(self.slot);
        }
    }
}
