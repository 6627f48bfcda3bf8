//! The one loop in which a thread waits: it spins for a moment, and then sleeps.

use std::time::{Duration, Instant};

use super::backoff::{Backoff, Streak};
use super::event_count::{EventCount, Prepared};
use super::limit::time_left;

/// Tells an executor when its worker sleeps for want of work. See [`Backend::next`](crate::Backend::next).
///
/// ```
/// use shiftwork_sync_queue::{FifoQueue, ParkHooks, Queue};
///
/// /// Closes the queue as soon as its worker has run out of work.
/// struct CloseWhenIdle<'a>(&'a FifoQueue<u8>);
///
/// impl ParkHooks for CloseWhenIdle<'_> {
///     fn begin(&self) {
///         self.0.close();
///     }
///     fn end(&self) {}
/// }
///
/// let queue = FifoQueue::unbounded();
/// assert_eq!(queue.backend().unwrap().next(0, &CloseWhenIdle(&queue)), None);
/// ```
pub trait ParkHooks {
    /// The worker is about to sleep. It holds no item, and takes none before [`end`](Self::end).
    /// This may use the queue, so no lock is held.
    fn begin(&self);

    /// The worker is about to look for work again. This must not block.
    fn end(&self);

    /// When the worker wants to stop waiting, if it does. It is asked after each
    /// [`begin`](Self::begin), and a sleep ends early if its thread is unparked. From that time on,
    /// [`next`](crate::Backend::next) may return `None` from a queue that is open.
    ///
    /// ```
    /// use shiftwork_sync_queue::{FifoQueue, ParkHooks, Queue};
    /// use std::time::Instant;
    ///
    /// struct Impatient;
    ///
    /// impl ParkHooks for Impatient {
    ///     fn begin(&self) {}
    ///     fn end(&self) {}
    ///     fn deadline(&self) -> Option<Instant> {
    ///         Some(Instant::now())
    ///     }
    /// }
    ///
    /// assert_eq!(FifoQueue::<u8>::unbounded().backend().unwrap().next(0, &Impatient), None);
    /// ```
    fn deadline(&self) -> Option<Instant> {
        None
    }
}

/// For a consumer that is nobody's worker.
impl ParkHooks for () {
    fn begin(&self) {}
    fn end(&self) {}
}

/// How far a wait has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The attempt need not prepare to sleep.
    Spinning,
    /// The attempt should prepare to sleep.
    Sleepy,
    /// The time is up, and no attempt follows.
    Last,
}

/// The result of one attempt.
pub(crate) enum Step<'a, T> {
    Done(T),
    Retry,
    /// Sleep until notified, or for this long.
    Sleep(Prepared<'a>, Option<Duration>),
}

/// Calls `attempt` until it is done or `deadline` passes. Also says whether the thread was woken,
/// and so must pass on what it leaves undone.
#[inline]
pub(crate) fn block<'a, T>(
    backoff: Backoff,
    mut deadline: Option<Instant>,
    hooks: &dyn ParkHooks,
    mut attempt: impl FnMut(Phase) -> Step<'a, T>,
) -> (Option<T>, bool) {
    let streak = Streak::take();
    let (mut backoff, mut has_slept, mut was_woken) = (streak.backoff(backoff), false, false);
    loop {
        let phase = if time_left(deadline) == Some(Duration::ZERO) {
            Phase::Last
        } else if std::mem::take(&mut has_slept) || backoff.pause() {
            Phase::Spinning
        } else {
            Phase::Sleepy
        };
        match attempt(phase) {
            Step::Done(result) => return (Some(result), was_woken),
            _ if phase == Phase::Last => return (None, was_woken),
            Step::Retry => {}
            Step::Sleep(prepared, limit) => {
                hooks.begin();
                deadline = deadline.or_else(|| hooks.deadline());
                let since = Instant::now();
                let left = deadline.map(|deadline| deadline.saturating_duration_since(since));
                was_woken |= prepared.park(left.into_iter().chain(limit).min());
                streak.slept(since.elapsed());
                hooks.end();
                (backoff, has_slept) = (Backoff::default(), true);
            }
        }
    }
}

impl EventCount {
    /// Calls `attempt` until it gives something or `deadline` passes. `more` says whether another
    /// waiter could now succeed.
    pub fn wait_for<T>(
        &self,
        deadline: Option<Instant>,
        hooks: &dyn ParkHooks,
        attempt: impl FnMut() -> Option<T>,
        more: impl FnOnce() -> bool,
    ) -> Option<T> {
        let (found, was_woken) = self.wait(|| false, Backoff::default(), deadline, hooks, attempt);
        if was_woken && more() {
            self.notify();
        }
        found
    }

    /// As [`wait_for`](Self::wait_for), for an attempt that may overlook a notifier which is under
    /// way. `is_ready` must not: the thread sleeps only if that says no.
    #[inline]
    pub(crate) fn wait_until_ready<T>(
        &self,
        is_ready: impl Fn() -> bool,
        backoff: Backoff,
        deadline: Option<Instant>,
        hooks: &dyn ParkHooks,
        attempt: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let (found, was_woken) = self.wait(&is_ready, backoff, deadline, hooks, attempt);
        if was_woken && is_ready() {
            self.notify();
        }
        found
    }

    #[inline]
    fn wait<T>(
        &self,
        is_ready: impl Fn() -> bool,
        backoff: Backoff,
        deadline: Option<Instant>,
        hooks: &dyn ParkHooks,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> (Option<T>, bool) {
        block(backoff, deadline, hooks, |phase| {
            let prepared = (phase == Phase::Sleepy).then(|| self.prepare());
            match (attempt(), prepared) {
                (Some(found), _) => Step::Done(found),
                (None, Some(prepared)) if !is_ready() => Step::Sleep(prepared, None),
                (None, _) => Step::Retry,
            }
        })
    }
}
