//! Waiting for a future, and so for any other thread.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use shiftwork_scheduler::internal::{Blocked, FiberHooks};

use crate::context::Context;
use crate::inbox::{Inbox, Message};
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
///
/// This is also how a fiber waits for any Shiftwork queue:
///
/// ```
/// use shiftwork_fiber as fiber;
/// use shiftwork_timed_queue::DelayQueue;
/// use std::time::Duration;
///
/// let queue = DelayQueue::unbounded();
/// queue.push(Duration::from_millis(1).into(), "due").unwrap();
/// let main = move || fiber::block_on(queue.pop_async());
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(Ok("due")));
/// ```
#[doc(alias = "await")]
pub fn block_on<F: IntoFuture>(future: F) -> Result<F::Output, WaitError> {
    block_until(future, None)
}

/// Like [`block_on`], but waits for at most `timeout`.
///
/// # Errors
///
/// As for [`block_on`].
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let never = std::future::pending::<()>();
/// assert_eq!(fiber::block_on_timeout(never, Duration::from_millis(1)), Err(WaitError::TimedOut));
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[doc(alias = "timeout")]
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
        let waker = FutureWaker::new(cx);
        let mut future = pin!(future.into_future());
        loop {
            if let Some(output) = waker.poll(future.as_mut()) {
                return Ok(output);
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(WaitError::TimedOut);
            }
            let waited = if waker.is_woken() {
                cx.yield_now()
            } else {
                cx.suspend(WaitingFor::Future, deadline).map(drop)
            };
            let woken = waker.take_woken();
            if let Err(error) = waited {
                // Whoever woke the future may have handed it something that nobody else can take.
                return woken.then(|| waker.poll(future)).flatten().ok_or(error);
            }
        }
    })
}

/// The fiber's end of the waker of one future.
pub(crate) struct FutureWaker {
    state: Arc<WakerState>,
    waker: Waker,
}

impl FutureWaker {
    pub(crate) fn new(cx: &Context<'_>) -> Self {
        let state = Arc::new(WakerState {
            inbox: Arc::clone(&cx.runtime.inbox),
            id: cx.runtime.tables.publish(&cx.fiber),
            woken: AtomicBool::new(false),
        });
        Self { waker: Waker::from(Arc::clone(&state)), state }
    }

    pub(crate) fn poll<F: Future>(&self, future: Pin<&mut F>) -> Option<F::Output> {
        match future.poll(&mut task::Context::from_waker(&self.waker)) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    /// Returns whether a wake has come. If so, the fiber must not count on another.
    pub(crate) fn is_woken(&self) -> bool {
        // Relaxed: a wake that is missed here is still on its way through the inbox.
        self.state.woken.load(Ordering::Relaxed)
    }

    /// Clears the wake before a poll, and returns whether there was one.
    pub(crate) fn take_woken(&self) -> bool {
        // Acquire: pairs with the release in `wake_by_ref`, for wakes that went no further.
        self.state.woken.swap(false, Ordering::Acquire)
    }
}

/// What a waker knows of its fiber.
struct WakerState {
    inbox: Arc<Inbox>,
    id: u64,
    /// Set from a wake to the next poll. It keeps repeated wakes out of the inbox, and remembers
    /// one that the loop delivered while the future had the fiber suspended for something else.
    woken: AtomicBool,
}

impl Wake for WakerState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Release: pairs with the acquire in `take_woken`.
        if !self.woken.swap(true, Ordering::Release) {
            self.inbox.post(Message::Poll(self.id));
        }
    }
}
