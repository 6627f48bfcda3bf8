//! A condition variable for fibers.

use std::fmt;
use std::time::Duration;

use crate::context::Context;
use crate::error::WaitError;
use crate::state::WaitingFor;
use crate::wait::deadline;
use crate::wait_list::WaitList;

/// Lets fibers wait until another signals that something has changed.
///
/// It needs no mutex, since nothing runs between a fiber's check and its wait. Waiters are woken
/// in order of arrival and never spuriously, but other fibers may run between the notification
/// and the waiter, so check again in a loop. A notification that finds no waiter is not kept.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Condition};
/// use std::{cell::Cell, rc::Rc};
///
/// let main = || {
///     let shared = Rc::new((Cell::new(0), Condition::new()));
///     let writer = Rc::clone(&shared);
///     fiber::spawn(move || {
///         writer.0.set(7);
///         writer.1.notify_all();
///     })
///     .unwrap();
///     let (value, changed) = &*shared;
///     while value.get() == 0 {
///         changed.wait().unwrap();
///     }
///     value.get()
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), 7);
/// ```
#[doc(alias("Condvar", "Notify"))]
pub struct Condition {
    waiters: WaitList,
}

impl Condition {
    /// Creates a condition with no waiters.
    #[must_use]
    pub const fn new() -> Self {
        Self { waiters: WaitList::new() }
    }

    /// Suspends the calling fiber until it is notified.
    ///
    /// # Errors
    ///
    /// See [`WaitError`]. A wait that fails has not used up a [`notify_one`](Self::notify_one):
    /// a fiber that is cancelled after one chose it passes it to the next waiter, or returns `Ok`
    /// if there is none.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let changed = Rc::new(Condition::new());
    /// let notifier = Rc::clone(&changed);
    /// fiber::spawn(move || notifier.notify_one())?;
    /// assert_eq!(changed.wait(), Ok(()));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn wait(&self) -> Result<(), WaitError> {
        self.wait_for(None)
    }

    /// Like [`wait`](Self::wait), but for at most `timeout`.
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
    /// let changed = Condition::new();
    /// changed.notify_all(); // Nobody waits yet, so this is not kept.
    /// assert_eq!(changed.wait_timeout(Duration::from_millis(1)), Err(WaitError::TimedOut));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), WaitError> {
        self.wait_for(Some(timeout))
    }

    /// Wakes the fiber that has waited longest, and returns whether there was one.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let changed = Rc::new(Condition::new());
    /// let shared = Rc::clone(&changed);
    /// fiber::spawn_now(move || shared.wait())?;
    /// assert_eq!([changed.notify_one(), changed.notify_one()], [true, false]);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[doc(alias = "signal")]
    pub fn notify_one(&self) -> bool {
        self.waiters.wake_one().is_some()
    }

    /// Wakes every waiting fiber.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let changed = Rc::new(Condition::new());
    /// let waiters = [&changed; 2].map(Rc::clone).map(|it| fiber::spawn_now(move || it.wait()));
    /// changed.notify_all();
    /// for waiter in waiters {
    ///     assert_eq!(waiter?.join()?, Ok(()));
    /// }
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[doc(alias("signalAll", "notify_waiters", "broadcast"))]
    pub fn notify_all(&self) {
        self.waiters.wake_all();
    }

    fn wait_for(&self, timeout: Option<Duration>) -> Result<(), WaitError> {
        let pass_on = || self.notify_one();
        Context::enter(|cx| {
            self.waiters.wait(cx, WaitingFor::Condition, deadline(timeout), pass_on)?;
            Ok(())
        })
    }
}

impl Default for Condition {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Condition").finish_non_exhaustive()
    }
}
