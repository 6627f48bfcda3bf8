//! Starting fibers.

use std::sync::Arc;

use crate::context::Context;
use crate::error::SpawnError;
use crate::join::Child;
use crate::runtime_state::RuntimeState;

/// Queues `body` as a new fiber, behind those that are ready. The caller keeps running.
///
/// # Errors
///
/// See [`SpawnError`].
///
/// # Examples
///
/// ```
/// use shiftwork_fiber as fiber;
/// use std::rc::Rc;
///
/// let main = || {
///     let word = Rc::new("need not be Send");
///     fiber::spawn(move || word.len()).unwrap().join().unwrap()
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), 16);
/// ```
#[doc(alias("spawn_local", "go"))]
#[inline]
pub fn spawn<T: 'static>(body: impl FnOnce() -> T + 'static) -> Result<Child<T>, SpawnError> {
    Builder::new().spawn(body)
}

/// Runs `body` as a new fiber at once. The caller resumes, ahead of the ready fibers, as soon as
/// the child suspends or ends.
///
/// During a panic, when no other fiber may run, the child is queued as by [`spawn`].
///
/// # Errors
///
/// See [`SpawnError`].
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let (sender, receiver) = fiber::channel(1);
/// fiber::spawn_now(move || sender.send("started"))?;
/// assert_eq!(receiver.try_recv(), Ok("started"));
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[inline]
pub fn spawn_now<T: 'static>(body: impl FnOnce() -> T + 'static) -> Result<Child<T>, SpawnError> {
    Builder::new().spawn_now(body)
}

/// Spawns a fiber with a name or a stack size of its own.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Builder};
///
/// let main = || {
///     let parser = Builder::new().name("parser").stack_size(4 << 20);
///     let child = parser.spawn(|| std::hint::black_box([1u8; 1 << 20]).len()).unwrap();
///     assert_eq!(child.fiber().name(), Some("parser"));
///     assert_eq!(child.join().unwrap(), 1 << 20);
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a builder does nothing until it spawns"]
pub struct Builder {
    pub(crate) name: Option<Arc<str>>,
    pub(crate) stack_size: Option<usize>,
}

impl Builder {
    /// Creates a builder for a fiber with no name, and the
    /// [loop's stack size](crate::EventLoop::stack_size).
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the fiber, for [listings](crate::fibers) and [stall reports](crate::Stall).
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into().into());
        self
    }

    /// Sets the size of its stack, which is rounded up to a power of two of at least 64 KiB.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = Some(bytes);
        self
    }

    /// Like [`spawn`], with these settings.
    ///
    /// # Errors
    ///
    /// See [`SpawnError`].
    #[inline]
    pub fn spawn<T: 'static>(
        self,
        body: impl FnOnce() -> T + 'static,
    ) -> Result<Child<T>, SpawnError> {
        Context::with(|cx| self.spawn_on(cx.ok_or(SpawnError::NotInFiber)?.runtime, body))
    }

    /// Like [`spawn_now`], with these settings.
    ///
    /// # Errors
    ///
    /// See [`SpawnError`].
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let reader = Builder::new().name("reader").spawn_now(fiber::park)?.fiber();
    /// assert_eq!(reader.name(), Some("reader"));
    /// assert_eq!(reader.state(), State::Suspended(WaitingFor::Wake));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[inline]
    pub fn spawn_now<T: 'static>(
        self,
        body: impl FnOnce() -> T + 'static,
    ) -> Result<Child<T>, SpawnError> {
        let child = self.spawn(body)?;
        Context::with(|cx| cx.map(|cx| cx.yield_to(child.fiber())));
        Ok(child)
    }

    /// Puts a new fiber at the back of a loop's ready queue.
    #[inline(always)]
    pub(crate) fn spawn_on<T: 'static>(
        self,
        runtime: &RuntimeState,
        body: impl FnOnce() -> T + 'static,
    ) -> Result<Child<T>, SpawnError> {
        let child = Child::new(runtime.reserve(self.name, self.stack_size)?, body);
        runtime.tables.live.push_back(child.fiber());
        runtime.tables.ready.push_back(child.fiber());
        Ok(child)
    }
}
