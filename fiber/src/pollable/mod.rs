//! Waiting on any source that the system can poll.

mod descriptor;
mod select;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

pub(crate) use self::descriptor::Descriptor;
use self::descriptor::unless_would_block;
pub use self::select::Source;
pub(crate) use self::select::{AsDescriptor, IoArm};
use crate::context::Context;
use crate::error::WaitError;
use crate::io_waiters::Direction;
use crate::reactor::Registration;
use crate::wait::deadline;

/// How many operations in a row may succeed on one source before the fiber yields anyway. Without
/// this, a peer that always has more input would keep the thread to itself.
const BUDGET: u8 = 64;

/// A pipe, a terminal, an `eventfd` or any other source on which fibers can wait.
///
/// The source may be owned or borrowed, but a descriptor can be in only one `Pollable` of a loop
/// at a time. Any number of fibers may wait on it at once. They are woken one after another, oldest
/// first, for as long as the source stays ready.
///
/// Failed waits are reported as [`io::Error`]s that wrap a [`WaitError`]. Each method takes a
/// timeout, and `None` means no limit.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Pollable};
/// use std::os::unix::net::UnixDatagram;
///
/// let main = || -> std::io::Result<Vec<u8>> {
///     let (ours, theirs) = UnixDatagram::pair()?;
///     ours.set_nonblocking(true)?;
///     let ours = Pollable::new(ours);
///     fiber::spawn(move || theirs.send(b"hello"))?;
///
///     let mut buffer = [0; 16];
///     let len = ours.read_with(None, |socket| socket.recv(&mut buffer))?;
///     Ok(buffer[..len].to_vec())
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap().unwrap(), b"hello");
/// ```
#[doc(alias("AsyncFd", "Async"))]
pub struct Pollable<S: AsFd> {
    /// Made at the first wait. Declared before `source`, so that it is dropped first.
    registration: RefCell<Option<Registration>>,
    budget_used: Cell<u8>,
    source: S,
}

impl<S: AsFd> Pollable<S> {
    /// Wraps `source`, and leaves its blocking mode as it is.
    pub fn new(source: S) -> Self {
        Self { registration: RefCell::new(None), budget_used: Cell::new(0), source }
    }

    /// Returns a reference to the source.
    pub fn get_ref(&self) -> &S {
        &self.source
    }

    /// Deregisters the source from the loop, and returns it.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (reader, mut writer) = io::pipe()?;
    /// let reader = fiber::Pollable::new(reader);
    /// fiber::spawn(move || writer.write_all(b"kept"))?;
    /// reader.wait_readable(None)?;
    /// assert_eq!(io::read_to_string(reader.into_inner())?, "kept");
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn into_inner(self) -> S {
        self.source
    }

    /// Calls `read` until it returns something other than `WouldBlock`, and suspends the calling
    /// fiber in between. The source must be in non-blocking mode, and `read` must not suspend.
    ///
    /// # Errors
    ///
    /// That of `read`, or of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (ours, theirs) = std::os::unix::net::UnixDatagram::pair()?;
    /// ours.set_nonblocking(true)?;
    /// let ours = fiber::Pollable::new(ours);
    /// let silence = ours.read_with(Some(Duration::from_millis(1)), |socket| socket.recv(&mut [0]));
    /// assert_eq!(silence.unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn read_with<R>(
        &self,
        timeout: Option<Duration>,
        read: impl FnMut(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        self.retry(Direction::Read, timeout, read)
    }

    /// Like [`read_with`](Self::read_with), but waits for room to write.
    ///
    /// # Errors
    ///
    /// That of `write`, or of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (ours, theirs) = std::os::unix::net::UnixDatagram::pair()?;
    /// ours.set_nonblocking(true)?;
    /// let ours = fiber::Pollable::new(ours);
    /// ours.write_with(None, |socket| socket.send(b"ping"))?;
    /// assert_eq!(theirs.recv(&mut [0; 16])?, 4);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn write_with<R>(
        &self,
        timeout: Option<Duration>,
        write: impl FnMut(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        self.retry(Direction::Write, timeout, write)
    }

    /// Suspends the calling fiber until a read would not block, which includes the end of the
    /// input. This is for sources that a library reads for you, and works in either blocking mode.
    ///
    /// # Errors
    ///
    /// That of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (reader, mut writer) = io::pipe()?;
    /// let reader = fiber::Pollable::new(reader);
    /// fiber::spawn(move || writer.write_all(b"ping"))?;
    /// reader.wait_readable(None)?;
    /// assert_eq!(reader.get_ref().read(&mut [0; 16])?, 4);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn wait_readable(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_with(timeout, |_| self.descriptor().probe(Direction::Read))
    }

    /// Like [`wait_readable`](Self::wait_readable), but until a write would not block.
    ///
    /// # Errors
    ///
    /// That of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (_reader, writer) = io::pipe()?;
    /// let writer = fiber::Pollable::new(writer);
    /// writer.wait_writable(None)?;
    /// assert_eq!(writer.get_ref().write(b"ping")?, 4);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn wait_writable(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.write_with(timeout, |_| self.descriptor().probe(Direction::Write))
    }

    #[inline(always)]
    fn retry<R>(
        &self,
        direction: Direction,
        timeout: Option<Duration>,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        Context::enter(
            #[inline(always)]
            |cx| {
                self.consume_budget(cx)?;
                let descriptor = self.descriptor();
                let mut attempt = || unless_would_block(operation(&self.source));
                let wait_first = direction == Direction::Read && descriptor.is_drained(cx);
                if !wait_first && let Some(done) = attempt() {
                    return done;
                }
                let deadline = deadline(timeout);
                let waiter = descriptor.enqueue(cx, direction)?;
                loop {
                    self.budget_used.set(0);
                    // A waiter that times out makes a last attempt, since a notification may be on
                    // its way down the queue.
                    match cx.suspend(direction.waiting_for(), deadline) {
                        Ok(_) | Err(WaitError::TimedOut) => cx.check_cancelled()?,
                        Err(error) => return Err(error.into()),
                    }
                    if let Some(done) = attempt() {
                        return done;
                    }
                    waiter.would_block(|| descriptor.may_be_ready(direction));
                    // Events are delivered before timers, so a stream of them would hide the timer.
                    if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                        return Err(WaitError::TimedOut.into());
                    }
                }
            },
        )
    }

    fn consume_budget(&self, cx: &Context<'_>) -> Result<(), WaitError> {
        self.budget_used.update(|budget_used| (budget_used + 1) % BUDGET);
        if self.budget_used.get() == 0 && !std::thread::panicking() {
            cx.yield_now()?;
        }
        Ok(())
    }
}

impl<S: AsFd> Source for Pollable<S> {}

impl<S: AsFd> AsDescriptor for Pollable<S> {
    #[inline]
    fn descriptor(&self) -> Descriptor<'_> {
        Descriptor::new(self.source.as_fd(), &self.registration)
    }
}

impl<S: AsFd> AsFd for Pollable<S> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }
}

impl<S: AsFd + fmt::Debug> fmt::Debug for Pollable<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pollable").field(&self.source).finish()
    }
}
