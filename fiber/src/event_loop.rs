//! Starting a loop on the calling thread.

#![allow(unsafe_code)]

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_scheduler::Panic;
use shiftwork_scheduler::internal::set_fiber_hooks;

use crate::error::RunError;
use crate::fiber::Fiber;
use crate::future;
use crate::inbox::Inbox;
use crate::local::clear_locals;
use crate::reactor::Reactor;
use crate::runtime::Runtime;
use crate::runtime_state::RuntimeState;
use crate::spawn::Builder;
use crate::stack::StackSize;
use crate::watchdog::{Stall, StallHook, Watchdog};

/// A shorter slice would keep the watchdog's thread busy.
const SHORTEST_SLICE: Duration = Duration::from_millis(1);

/// Runs `main` as the first fiber of a loop on the calling thread, and returns its result.
///
/// When `main` ends, the other fibers are cancelled, and this returns once they have all ended.
/// [`EventLoop`] has the settings.
///
/// # Safety
///
/// No fiber of this loop may suspend while a thread-local points into its stack, or at anything
/// else that it only borrows. That is what *scoped* thread-locals do, such as those of the
/// `scoped-tls` crate: they count on scopes ending in the reverse order of their beginning. Fibers
/// share their thread's thread-locals and end in any order, so another fiber could be left with a
/// dangling reference. Thread-locals that own their values are safe.
///
/// # Errors
///
/// See [`RunError`].
///
/// # Panics
///
/// A panic in `main` resumes here, once the other fibers have ended.
///
/// # Examples
///
/// ```
/// use shiftwork_fiber as fiber;
///
/// let main = || fiber::spawn(|| 6).unwrap().join().unwrap() * 7;
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), 42);
/// ```
pub unsafe fn run<T: 'static>(main: impl FnOnce() -> T + 'static) -> Result<T, RunError> {
    // SAFETY: the caller makes the same promise.
    unsafe { EventLoop::new().run(main) }
}

/// The settings of a loop: its stack size, its slice, and the hook for stalls.
///
/// ```
/// use shiftwork_fiber::{self as fiber, EventLoop};
/// use std::time::Duration;
///
/// let event_loop = EventLoop::new()
///     .stack_size(64 << 10)
///     .slice(Duration::from_millis(100))
///     .on_stall(|stall| eprintln!("warning: {stall}"));
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { event_loop.run(fiber::yield_now) }.unwrap(), Ok(()));
/// ```
#[doc(alias("Runtime", "LocalSet", "LocalExecutor"))]
#[derive(Clone)]
#[must_use = "settings do nothing until a loop runs with them"]
pub struct EventLoop {
    stack_size: usize,
    slice: Duration,
    on_stall: StallHook,
}

impl EventLoop {
    /// Creates the default settings: stacks of 256 KiB, a slice of 500 ms, and stalls reported on
    /// standard error.
    pub fn new() -> Self {
        Self {
            stack_size: StackSize::DEFAULT_BYTES,
            slice: Duration::from_millis(500),
            on_stall: Arc::new(Stall::print),
        }
    }

    /// Sets the stack size of every fiber that [does not set its own](Builder::stack_size), the
    /// first one included. Only the pages that a fiber touches take memory.
    ///
    /// # Examples
    ///
    /// ```
    /// let event_loop = shiftwork_fiber::EventLoop::new().stack_size(8 << 20);
    /// let main = || std::hint::black_box([1u8; 1 << 20]).len();
    /// // SAFETY: no fiber suspends.
    /// assert_eq!(unsafe { event_loop.run(main) }.unwrap(), 1 << 20);
    /// ```
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = bytes;
        self
    }

    /// Sets how long a fiber may keep the thread before [`yield_if_due`](crate::yield_if_due)
    /// yields and, an eighth of that later, the stall is reported. `Duration::MAX` turns both off,
    /// and saves the watchdog's thread. `yield_if_due` has an example.
    pub fn slice(mut self, slice: Duration) -> Self {
        self.slice = slice;
        self
    }

    /// Calls `hook` once for each stall, on the watchdog's thread, while the stall lasts. The loop
    /// does not end before the hook has returned, and no slice is timed while it runs, so it should
    /// not block. [`Stall`] has an example.
    pub fn on_stall(mut self, hook: impl Fn(&Stall) + Send + Sync + 'static) -> Self {
        self.on_stall = Arc::new(hook);
        self
    }

    /// Like [`run`], with these settings.
    ///
    /// # Safety
    ///
    /// As for [`run`].
    ///
    /// # Errors
    ///
    /// See [`RunError`].
    ///
    /// # Panics
    ///
    /// As for [`run`].
    pub unsafe fn run<T: 'static>(self, main: impl FnOnce() -> T + 'static) -> Result<T, RunError> {
        if Fiber::current().is_some() {
            return Err(RunError::Nested);
        }
        let runtime = Unstarted::new(self)?.start();
        let closer = Rc::clone(&runtime);
        let main = move || {
            let result = Panic::catch(main);
            clear_locals();
            closer.close();
            result
        };
        let main =
            Builder::new().name("main").spawn_on(&runtime.state, main).map_err(RunError::Spawn)?;
        runtime.run_to_end();
        let result = main.join().expect("the first fiber always starts, and catches its panic");
        Ok(result.unwrap_or_else(|panic| panic.resume()))
    }
}

impl Default for EventLoop {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for EventLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventLoop")
            .field("stack_size", &self.stack_size)
            .field("slice", &self.slice)
            .finish_non_exhaustive()
    }
}

/// The parts of a loop that can fail to start. Unlike the loop, they can move to another thread.
pub(crate) struct Unstarted {
    poll: mio::Poll,
    pub(crate) inbox: Arc<Inbox>,
    watchdog: Watchdog,
    stack_size: StackSize,
}

impl Unstarted {
    pub(crate) fn new(settings: EventLoop) -> Result<Self, RunError> {
        if settings.slice < SHORTEST_SLICE {
            return Err(RunError::SliceTooShort);
        }
        let stack_size = StackSize::at_least(settings.stack_size).map_err(RunError::Spawn)?;
        let (poll, waker) = Reactor::open().map_err(RunError::Io)?;
        let watchdog = Watchdog::start(settings.slice, settings.on_stall).map_err(RunError::Io)?;
        Ok(Self { poll, inbox: Arc::new(Inbox::new(waker)), watchdog, stack_size })
    }

    pub(crate) fn start(self) -> Rc<Runtime> {
        set_fiber_hooks(Some(&future::HOOKS));
        let reactor = Reactor::new(self.poll);
        Rc::new(Runtime::new(RuntimeState::new(
            self.stack_size,
            reactor,
            self.inbox,
            self.watchdog,
        )))
    }
}
