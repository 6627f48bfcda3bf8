//! A limit on how many fibers do something at once.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use crate::context::Context;
use crate::error::WaitError;
use crate::state::WaitingFor;
use crate::wait::deadline;
use crate::wait_list::WaitList;

/// A counting semaphore: a concurrency limit for the fibers of one thread. Clones share its permits.
///
/// Permits go to waiters in order of arrival. A [`Permit`] borrows nothing, so a fiber can wait for
/// one and then move it into a new fiber.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Semaphore};
///
/// let main = || {
///     let limit = Semaphore::new(2);
///     for _ in 0..10 {
///         let permit = limit.acquire().unwrap();
///         fiber::spawn(move || drop(permit)).unwrap();
///         assert!(fiber::fibers().len() <= 1 + 2);
///     }
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[derive(Clone)]
pub struct Semaphore(Rc<Permits>);

impl Semaphore {
    /// Creates a semaphore with this many permits.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(shiftwork_fiber::Semaphore::new(3).available_permits(), 3);
    /// ```
    #[must_use]
    pub fn new(permits: usize) -> Self {
        Self(Rc::new(Permits::new(permits)))
    }

    /// Takes a permit, suspending the calling fiber until there is one.
    ///
    /// # Errors
    ///
    /// See [`WaitError`]. A fiber that is cancelled after it was given a permit passes it on.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Semaphore, WaitError};
    ///
    /// let main = || {
    ///     let semaphore = Semaphore::new(1);
    ///     let _only = semaphore.acquire().unwrap();
    ///     assert_eq!(semaphore.acquire().unwrap_err(), WaitError::Deadlock);
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    pub fn acquire(&self) -> Result<Permit, WaitError> {
        self.acquire_within(None)
    }

    /// Like [`acquire`](Self::acquire), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`acquire`](Self::acquire).
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Semaphore, WaitError};
    /// use std::time::Duration;
    ///
    /// let main = || Semaphore::new(0).acquire_timeout(Duration::from_millis(1)).unwrap_err();
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), WaitError::TimedOut);
    /// ```
    pub fn acquire_timeout(&self, timeout: Duration) -> Result<Permit, WaitError> {
        self.acquire_within(Some(timeout))
    }

    /// Takes a permit if one is free. This works in a cancelled fiber, and outside a fiber.
    ///
    /// # Errors
    ///
    /// [`WaitError::WouldBlock`] if none is free.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{Semaphore, WaitError};
    ///
    /// let semaphore = Semaphore::new(1);
    /// let _only = semaphore.try_acquire()?;
    /// assert_eq!(semaphore.try_acquire().unwrap_err(), WaitError::WouldBlock);
    /// # Ok::<(), WaitError>(())
    /// ```
    pub fn try_acquire(&self) -> Result<Permit, WaitError> {
        self.0.try_acquire().map(|()| Permit(self.clone()))
    }

    /// Returns how many permits are free.
    ///
    /// # Examples
    ///
    /// ```
    /// let semaphore = shiftwork_fiber::Semaphore::new(3);
    /// let _first = semaphore.try_acquire()?;
    /// assert_eq!(semaphore.available_permits(), 2);
    /// # Ok::<(), shiftwork_fiber::WaitError>(())
    /// ```
    #[must_use]
    pub fn available_permits(&self) -> usize {
        self.0.available.get()
    }

    fn acquire_within(&self, timeout: Option<Duration>) -> Result<Permit, WaitError> {
        Context::enter(|cx| self.0.acquire(cx, WaitingFor::Semaphore, timeout))?;
        Ok(Permit(self.clone()))
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore").field("available_permits", &self.available_permits()).finish()
    }
}

/// A permit of a [`Semaphore`]. Dropping it gives it back.
///
/// ```
/// let semaphore = shiftwork_fiber::Semaphore::new(1);
/// drop(semaphore.try_acquire()?);
/// assert_eq!(semaphore.available_permits(), 1);
/// # Ok::<(), shiftwork_fiber::WaitError>(())
/// ```
#[doc(alias("OwnedSemaphorePermit", "SemaphorePermit"))]
#[derive(Debug)]
#[must_use = "the permit is given back when it is dropped"]
pub struct Permit(Semaphore);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.0.release();
    }
}

/// The count and the waiters of a semaphore, or of a mutex.
pub(crate) struct Permits {
    /// A permit that passes from one fiber to the next is never available in between.
    available: Cell<usize>,
    waiters: WaitList,
}

impl Permits {
    pub(crate) const fn new(available: usize) -> Self {
        Self { available: Cell::new(available), waiters: WaitList::new() }
    }

    pub(crate) fn try_acquire(&self) -> Result<(), WaitError> {
        self.available.set(self.available.get().checked_sub(1).ok_or(WaitError::WouldBlock)?);
        Ok(())
    }

    pub(crate) fn acquire(
        &self,
        cx: &Context<'_>,
        what: WaitingFor,
        timeout: Option<Duration>,
    ) -> Result<(), WaitError> {
        // A free permit loses nothing, so one can always be passed on.
        let pass_on = || {
            self.release();
            true
        };
        self.try_acquire()
            .or_else(|_| self.waiters.wait(cx, what, deadline(timeout), pass_on).map(drop))
    }

    pub(crate) fn release(&self) {
        if self.waiters.wake_one().is_none() {
            self.available.update(|available| available + 1);
        }
    }
}
