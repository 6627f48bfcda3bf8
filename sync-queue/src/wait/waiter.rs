//! What a future holds while it waits.

use std::fmt;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::block::Step;
use super::event_count::{Listener, Prepared};
use super::limit::deadline_after;
use super::timer::Timer;

/// How often a future looks at a queue that cannot wake it.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// A future's place in the wait list of a queue, and an optional alarm in real time.
///
/// A future keeps one from poll to poll and lends it to
/// [`Backend::poll_room`](crate::Backend::poll_room) or [`poll_item`](crate::Backend::poll_item).
/// Dropping it leaves the list, cancels the alarm and passes on a wake-up that it had, so drop it as
/// soon as the wait is over. Creating one allocates nothing.
///
/// ```
/// use shiftwork_sync_queue::{FifoQueue, Queue, Waiter};
/// use std::task::Waker;
///
/// let queue = FifoQueue::bounded(1);
/// queue.push("backlog")?;
/// let (backend, mut waiter) = (queue.backend().unwrap(), Waiter::default());
/// assert!(backend.poll_room(&(), &mut waiter, Waker::noop()).is_pending());
/// queue.pop()?;
/// assert!(backend.poll_room(&(), &mut waiter, Waker::noop()).is_ready());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct Waiter<'a> {
    listener: Option<Listener<'a>>,
    alarm: Timer,
}

impl<'a> Waiter<'a> {
    /// Wakes `waker` at `time` on the system's clock, in place of this waiter's earlier alarm. It is
    /// cheap if neither has changed. A queue that is lent the waiter may replace or cancel the
    /// alarm, so a timeout of your own needs a second `Waiter`.
    ///
    /// All alarms share one thread, `shiftwork-alarm`, which starts on first need and ends when it is
    /// unused. It runs nothing but wakers, and a panic in one goes no further. If the system refuses
    /// that thread, `waker` is woken at once: the future then polls busily, and each call tries again.
    ///
    /// ```
    /// use shiftwork_sync_queue::Waiter;
    /// use std::task::Poll;
    /// use std::time::{Duration, Instant};
    ///
    /// let (time, mut waiter) = (Instant::now() + Duration::from_millis(2), Waiter::default());
    /// futures_lite::future::block_on(std::future::poll_fn(|cx| {
    ///     if Instant::now() >= time {
    ///         return Poll::Ready(());
    ///     }
    ///     waiter.wake_at(time, cx.waker());
    ///     Poll::Pending
    /// }));
    /// assert!(Instant::now() >= time);
    /// ```
    pub fn wake_at(&mut self, time: Instant, waker: &Waker) {
        if !self.alarm.set(time, waker) {
            std::thread::yield_now();
            waker.wake_by_ref();
        }
    }

    /// Calls `attempt` until it is done, or `waker` is registered for the sleep that it asks for.
    #[inline]
    pub(crate) fn poll<T>(
        &mut self,
        waker: &Waker,
        mut attempt: impl FnMut() -> Step<'a, T>,
    ) -> Poll<T> {
        self.leave();
        loop {
            match attempt() {
                Step::Done(result) => return Poll::Ready(result),
                Step::Retry => {}
                Step::Sleep(prepared, limit) => {
                    if prepared.listen_with(self, waker) {
                        self.wake_after(limit, waker);
                        return Poll::Pending;
                    }
                }
            }
        }
    }

    /// Sets the alarm for `delay` from now, or cancels it.
    fn wake_after(&mut self, delay: Option<Duration>, waker: &Waker) {
        match delay.and_then(deadline_after) {
            Some(time) => self.wake_at(time, waker),
            None => self.alarm.cancel(),
        }
    }

    /// Sets the alarm for the next look at a queue that has no wait list.
    pub(crate) fn poll_later<T>(&mut self, waker: &Waker) -> Poll<T> {
        self.wake_after(Some(POLL_INTERVAL), waker);
        Poll::Pending
    }

    /// Leaves the list. A wake-up that it has had is still passed on when it is dropped.
    #[inline]
    pub(crate) fn leave(&mut self) {
        if let Some(listener) = &mut self.listener {
            listener.leave();
        }
    }

    /// Leaves the list, and keeps a wake-up that it has had from being passed on.
    pub(crate) fn use_wake_up(&mut self) {
        if let Some(listener) = &mut self.listener {
            listener.take_wake_up();
        }
    }
}

impl<'a> Prepared<'a> {
    /// Registers `waker` in `waiter`, which leaves any other list. False means that there has been
    /// a notification: check again.
    #[must_use]
    pub fn listen_with(self, waiter: &mut Waiter<'a>, waker: &Waker) -> bool {
        self.listen(&mut waiter.listener, waker)
    }
}

impl fmt::Debug for Waiter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waiter").finish_non_exhaustive()
    }
}
