//! A lock that may be held across a suspension.

use std::cell::{RefCell, RefMut};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use crate::context::Context;
use crate::error::WaitError;
use crate::fiber::Fiber;
use crate::semaphore::Permits;
use crate::state::WaitingFor;

/// A mutex for fibers, which may be held while its holder is suspended.
///
/// State that is only touched between suspensions needs no more than a `RefCell`. The lock goes
/// to waiters in order of arrival. A panic releases it and poisons nothing.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Mutex, WaitError};
/// use std::rc::Rc;
///
/// fn add_slowly(total: &Mutex<u32>) -> Result<(), WaitError> {
///     let mut total = total.lock()?;
///     let before = *total;
///     fiber::yield_now()?;
///     *total = before + 1;
///     Ok(())
/// }
///
/// let main = || {
///     let total = Rc::new(Mutex::new(0));
///     let shared = Rc::clone(&total);
///     fiber::spawn(move || add_slowly(&shared)).unwrap();
///     add_slowly(&total).unwrap();
///     assert_eq!(*total.lock().unwrap(), 2);
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
pub struct Mutex<T: ?Sized> {
    lock: Lock,
    value: RefCell<T>,
}

impl<T> Mutex<T> {
    /// Creates an unlocked mutex around `value`.
    pub const fn new(value: T) -> Self {
        Self {
            lock: Lock { permit: Permits::new(1), holder: RefCell::new(None) },
            value: RefCell::new(value),
        }
    }

    /// Consumes the mutex, and returns its value.
    ///
    /// # Examples
    ///
    /// ```
    /// assert_eq!(shiftwork_fiber::Mutex::new(7).into_inner(), 7);
    /// ```
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Takes the lock, suspending the calling fiber until it is free.
    ///
    /// # Errors
    ///
    /// [`WaitError::Deadlock`] if the caller holds the lock already; else see [`WaitError`].
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let mutex = Mutex::new(7);
    /// let guard = mutex.lock()?;
    /// assert_eq!(*guard, 7);
    /// assert_eq!(mutex.lock().unwrap_err(), WaitError::Deadlock);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn lock(&self) -> Result<MutexGuard<'_, T>, WaitError> {
        self.lock.acquire(None).map(|()| self.guard())
    }

    /// Like [`lock`](Self::lock), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock).
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let mutex = Rc::new(Mutex::new(()));
    /// let (shared, _held) = (Rc::clone(&mutex), mutex.lock()?);
    /// let child = fiber::spawn(move || shared.lock_timeout(Duration::from_millis(1)).err())?;
    /// assert_eq!(child.join()?, Some(WaitError::TimedOut));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn lock_timeout(&self, timeout: Duration) -> Result<MutexGuard<'_, T>, WaitError> {
        self.lock.acquire(Some(timeout)).map(|()| self.guard())
    }

    /// Takes the lock if it is free. This works in a cancelled fiber, and outside a fiber.
    ///
    /// # Errors
    ///
    /// [`WaitError::WouldBlock`] if it is not free.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{Mutex, WaitError};
    ///
    /// let mutex = Mutex::new(());
    /// let _held = mutex.try_lock().unwrap();
    /// assert_eq!(mutex.try_lock().unwrap_err(), WaitError::WouldBlock);
    /// ```
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, WaitError> {
        self.lock.permit.try_acquire().map(|()| self.guard())
    }

    fn guard(&self) -> MutexGuard<'_, T> {
        self.lock.holder.replace(Fiber::current());
        MutexGuard { value: self.value.borrow_mut(), lock: &self.lock }
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mutex")
            .field("holder", &*self.lock.holder.borrow())
            .field("value", &&self.value)
            .finish()
    }
}

struct Lock {
    permit: Permits,
    holder: RefCell<Option<Fiber>>,
}

impl Lock {
    fn acquire(&self, timeout: Option<Duration>) -> Result<(), WaitError> {
        Context::enter(|cx| {
            if self.holder.borrow().as_ref() == Some(&cx.fiber) {
                return Err(WaitError::Deadlock);
            }
            self.permit.acquire(cx, WaitingFor::Mutex, timeout)
        })
    }

    fn release(&self) {
        self.holder.take();
        self.permit.release();
    }
}

/// Access to the value in a [`Mutex`]. Dropping it releases the lock.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let log = Mutex::new(Vec::new());
/// let mut guard = log.lock()?;
/// guard.push("before");
/// fiber::yield_now()?;
/// guard.push("after");
/// drop(guard);
/// assert_eq!(*log.try_lock()?, ["before", "after"]);
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[must_use = "the lock is released when the guard is dropped"]
pub struct MutexGuard<'a, T: ?Sized> {
    value: RefMut<'a, T>,
    lock: &'a Lock,
}

impl<T: ?Sized> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: ?Sized> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.lock.release();
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for MutexGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
