//! A lock that may be held across a suspension.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use crate::context::Context;
use crate::error::WaitError;
use crate::fiber::Fiber;
use crate::state::WaitingFor;
use crate::wait::deadline;
use crate::wait_list::WaitList;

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
            lock: Lock {
                locked: Cell::new(false),
                holder: RefCell::new(None),
                waiters: WaitList::new(),
            },
            value: RefCell::new(value),
        }
    }

    /// Consumes the mutex, and returns its value.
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
    pub fn lock(&self) -> Result<MutexGuard<'_, T>, WaitError> {
        self.lock.acquire(None).map(|()| self.guard())
    }

    /// Like [`lock`](Self::lock), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock).
    pub fn lock_timeout(&self, timeout: Duration) -> Result<MutexGuard<'_, T>, WaitError> {
        self.lock.acquire(Some(timeout)).map(|()| self.guard())
    }

    /// Takes the lock if it is free. This works in a cancelled fiber, and outside a fiber.
    ///
    /// # Errors
    ///
    /// [`WaitError::WouldBlock`] if it is not free.
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, WaitError> {
        if self.lock.locked.replace(true) {
            return Err(WaitError::WouldBlock);
        }
        Ok(self.guard())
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
    /// Stays set while the lock passes from one fiber to the next.
    locked: Cell<bool>,
    holder: RefCell<Option<Fiber>>,
    waiters: WaitList,
}

impl Lock {
    fn acquire(&self, timeout: Option<Duration>) -> Result<(), WaitError> {
        Context::enter(|cx| {
            if !self.locked.replace(true) {
                return Ok(());
            }
            if self.holder.borrow().as_ref() == Some(&cx.fiber) {
                return Err(WaitError::Deadlock);
            }
            // An unlocked mutex loses nothing, so the lock can always be passed on.
            let pass_on = || {
                self.release();
                true
            };
            self.waiters.wait(cx, WaitingFor::Mutex, deadline(timeout), pass_on)?;
            Ok(())
        })
    }

    fn release(&self) {
        self.holder.take();
        self.locked.set(self.waiters.wake_one().is_some());
    }
}

/// Access to the value in a [`Mutex`]. Dropping it releases the lock.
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
