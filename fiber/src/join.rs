//! A fiber's closure, its result, and the handle that waits for it.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

use shiftwork_scheduler::internal::ignore_panic;
use shiftwork_scheduler::{JoinError, Panic};

use crate::context::Context;
use crate::control::{Body, Part};
use crate::error::WaitError;
use crate::fiber::{Fiber, Header, fill};
use crate::local_table::Locals;
use crate::state::WaitingFor;
use crate::wait::deadline;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Pending,
    Filled,
    /// The handle has taken the result, or is gone.
    Detached,
}

struct Slot<T> {
    stage: Cell<Stage>,
    result: Cell<Option<Result<T, JoinError>>>,
}

impl<T> Slot<T> {
    /// A result that nobody wants is dropped here, so that freeing a fiber runs no user code.
    #[inline(always)]
    fn fill(&self, result: Result<T, JoinError>) {
        if self.stage.get() == Stage::Pending {
            self.stage.set(Stage::Filled);
            fill(&self.result, Some(result));
        } else {
            ignore_panic(|| drop(result));
        }
    }
}

struct Job<F, T> {
    closure: Cell<Option<F>>,
    discarded: Cell<bool>,
    slot: Slot<T>,
}

impl<F: FnOnce() -> T, T> Body for Job<F, T> {
    #[inline(always)]
    fn run(&self, cancelled: bool, locals: &Locals) {
        if cancelled {
            self.discard();
        } else if let Some(closure) = self.closure.take() {
            let result = Panic::catch(closure);
            locals.clear();
            self.slot.fill(result.map_err(JoinError::Panicked));
        }
    }

    #[cold]
    fn discard(&self) -> bool {
        if let Some(closure) = self.closure.take() {
            self.discarded.set(true);
            self.slot.fill(Err(JoinError::Cancelled));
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
pub struct Child<T>(Part<Header, Slot<T>>);

impl<T> Child<T> {
    #[inline(always)]
    pub(crate) fn new(header: Header, closure: impl FnOnce() -> T + 'static) -> Self
    where
        T: 'static,
    {
        let body = Job {
            closure: Cell::new(Some(closure)),
            discarded: Cell::new(false),
            slot: Slot { stage: Cell::new(Stage::Pending), result: Cell::new(None) },
        };
        Self(Part::new(header, body, |job| &job.slot))
    }

    /// Returns a reference to the fiber.
    #[must_use]
    #[inline]
    pub fn fiber(&self) -> Fiber {
        Fiber(self.0.control().clone())
    }

    /// Cancels the fiber; see [`Fiber::cancel`]. [`Child`] has an example.
    #[doc(alias = "abort")]
    pub fn cancel(&self) -> bool {
        self.fiber().cancel()
    }

    /// Returns whether [`join`](Self::join) would return at once.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// assert!(!fiber::spawn(|| ())?.is_finished());
    /// assert!(fiber::spawn_now(|| ())?.is_finished());
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.0.stage.get() == Stage::Filled
    }

    /// Suspends the calling fiber until this one has ended, and returns its result.
    ///
    /// # Errors
    ///
    /// If the fiber panicked, or was cancelled before it started, or the caller could not wait. In
    /// the last case the fiber runs on, detached.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// assert_eq!(fiber::spawn(|| 6 * 7)?.join(), Ok(42));
    /// let doomed = fiber::spawn(|| assert_eq!(6 * 9, 42))?;
    /// assert!(matches!(doomed.join(), Err(JoinError::Panicked(_))));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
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
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let child = fiber::spawn(fiber::park)?;
    /// let child = child.join_timeout(Duration::from_millis(1)).unwrap_err();
    /// child.fiber().wake();
    /// assert_eq!(child.join()?, Ok(()));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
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
                fill(&header.joiner, Some(cx.fiber.clone()));
                let woken = cx.suspend(WaitingFor::Fiber, deadline(timeout));
                header.joiner.set(None);
                // Nobody else can take the result, so a late cancel or timeout must not lose it.
                if self.is_finished() { Ok(()) } else { woken.map(drop) }
            },
        )
    }

    #[inline]
    fn take(self) -> Result<T, JoinError> {
        self.0.stage.set(Stage::Detached);
        self.0.result.take().expect("a fiber that has ended has a result")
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
        if self.0.stage.replace(Stage::Detached) == Stage::Filled {
            self.0.result.take();
        }
    }
}

impl<T> fmt::Debug for Child<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Child").field(&self.fiber()).finish()
    }
}
