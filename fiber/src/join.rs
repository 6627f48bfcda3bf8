//! A fiber's closure, its result, and the handle that waits for it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::time::Duration;

use shiftwork_scheduler::internal::ignore_panic;
use shiftwork_scheduler::{JoinError, Panic};

use crate::context::Context;
use crate::control::{Body, Part};
use crate::error::WaitError;
use crate::fiber::{Fiber, Header};
use crate::state::WaitingFor;
use crate::wait::deadline;

enum Slot<T> {
    Pending,
    Filled(Result<T, JoinError>),
    /// The handle has taken the result, or is gone.
    Detached,
}

struct Job<F, T> {
    closure: Cell<Option<F>>,
    discarded: Cell<bool>,
    result: RefCell<Slot<T>>,
}

impl<F, T> Job<F, T> {
    /// A result that nobody wants is dropped here, so that freeing a fiber runs no user code.
    #[inline(always)]
    fn finish(&self, result: Result<T, JoinError>) {
        if matches!(*self.result.borrow(), Slot::Pending) {
            *self.result.borrow_mut() = Slot::Filled(result);
        } else {
            ignore_panic(|| drop(result));
        }
    }
}

impl<F: FnOnce() -> T, T> Body for Job<F, T> {
    fn run(&self, cancelled: bool) {
        if cancelled {
            self.discard();
        } else if let Some(closure) = self.closure.take() {
            self.finish(Panic::catch(closure).map_err(JoinError::Panicked));
        }
    }

    fn discard(&self) -> bool {
        if let Some(closure) = self.closure.take() {
            self.discarded.set(true);
            self.finish(Err(JoinError::Cancelled));
            ignore_panic(|| drop(closure));
        }
        self.discarded.get()
    }
}

/// A join handle for a fiber. Dropping it detaches the fiber, which runs on.
///
/// ```
/// use shiftwork_fiber::{self as fiber, JoinError, WaitError};
/// use std::time::Duration;
///
/// let main = || {
///     let queued = fiber::spawn(|| "never").unwrap();
///     assert!(queued.cancel());
///     assert_eq!(queued.join(), Err(JoinError::Cancelled));
///
///     let started = fiber::spawn_now(|| fiber::sleep(Duration::MAX)).unwrap();
///     assert!(!started.cancel());
///     assert_eq!(started.join().unwrap(), Err(WaitError::Cancelled));
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[doc(alias = "JoinHandle")]
pub struct Child<T>(Part<Header, RefCell<Slot<T>>>);

impl<T> Child<T> {
    #[inline(always)]
    pub(crate) fn new(header: Header, closure: impl FnOnce() -> T + 'static) -> Self
    where
        T: 'static,
    {
        let body = Job {
            closure: Cell::new(Some(closure)),
            discarded: Cell::new(false),
            result: RefCell::new(Slot::Pending),
        };
        Self(Part::new(header, body, |job| &job.result))
    }

    /// Returns a reference to the fiber.
    #[must_use]
    #[inline]
    pub fn fiber(&self) -> Fiber {
        Fiber(self.0.control().clone())
    }

    /// Cancels the fiber; see [`Fiber::cancel`].
    pub fn cancel(&self) -> bool {
        self.fiber().cancel()
    }

    /// Returns whether [`join`](Self::join) would return at once.
    #[must_use]
    #[inline]
    pub fn is_finished(&self) -> bool {
        matches!(*self.0.borrow(), Slot::Filled(_))
    }

    /// Suspends the calling fiber until this one has ended, and returns its result.
    ///
    /// # Errors
    ///
    /// If the fiber panicked, or was cancelled before it started, or the caller could not wait. In
    /// the last case the fiber runs on, detached.
    #[inline(always)]
    pub fn join(self) -> Result<T, JoinError> {
        self.wait(None).map_err(join_error)?;
        self.take()
    }

    /// Like [`join`](Self::join), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// Returns the handle if the time runs out.
    pub fn join_timeout(self, timeout: Duration) -> Result<Result<T, JoinError>, Self> {
        match self.wait(Some(timeout)) {
            Ok(()) => Ok(self.take()),
            Err(WaitError::TimedOut) => Err(self),
            Err(error) => Ok(Err(join_error(error))),
        }
    }

    #[inline(always)]
    fn wait(&self, timeout: Option<Duration>) -> Result<(), WaitError> {
        if self.is_finished() {
            return Ok(());
        }
        let header = self.0.control().header();
        Context::enter(
            #[inline(always)]
            |cx| {
                if std::ptr::eq(header, cx.fiber.header()) {
                    return Err(WaitError::Deadlock);
                }
                header.joiner.set(Some(cx.fiber.clone()));
                let woken = cx.suspend(WaitingFor::Fiber, deadline(timeout));
                header.joiner.set(None);
                // Nobody else can take the result, so a late cancel or timeout must not lose it.
                if self.is_finished() { Ok(()) } else { woken.map(drop) }
            },
        )
    }

    #[inline]
    fn take(self) -> Result<T, JoinError> {
        match self.0.replace(Slot::Detached) {
            Slot::Filled(result) => result,
            Slot::Pending | Slot::Detached => unreachable!("a fiber that has ended has a result"),
        }
    }
}

fn join_error(failed_wait: WaitError) -> JoinError {
    match failed_wait {
        WaitError::Deadlock => JoinError::Deadlock,
        _ => JoinError::Interrupted,
    }
}

impl<T> Drop for Child<T> {
    #[inline]
    fn drop(&mut self) {
        self.0.replace(Slot::Detached);
    }
}

impl<T> fmt::Debug for Child<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Child").field(&self.fiber()).finish()
    }
}
