//! Waiting on any source that the system can poll.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::context::Context;
use crate::error::WaitError;
use crate::reactor::{Registration, Waiters};
use crate::wait::deadline;

/// How many operations in a row may succeed on one source before the fiber yields anyway. Without
/// this, a peer that always has more input would keep the thread to itself.
const BUDGET: u8 = 64;

/// A pipe, a Unix socket, an `eventfd` or any other source on which fibers can wait.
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

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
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
    pub fn into_inner(self) -> S {
        self.source
    }

    /// Calls `read` until it returns something other than `WouldBlock`, and suspends the calling
    /// fiber in between. The source must be in non-blocking mode, and `read` must not suspend.
    ///
    /// # Errors
    ///
    /// That of `read`, or of the wait.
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
    pub fn wait_readable(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_with(timeout, |source| probe(source.as_fd(), libc::POLLIN))
    }

    /// Like [`wait_readable`](Self::wait_readable), but until a write would not block.
    ///
    /// # Errors
    ///
    /// That of the wait.
    pub fn wait_writable(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.write_with(timeout, |source| probe(source.as_fd(), libc::POLLOUT))
    }

    fn retry<R>(
        &self,
        direction: Direction,
        timeout: Option<Duration>,
        mut operation: impl FnMut(&S) -> io::Result<R>,
    ) -> io::Result<R> {
        Context::enter(|cx| {
            self.consume_budget(cx)?;
            let deadline = deadline(timeout);
            let mut attempt =
                || Some(operation(&self.source)).filter(|result| !would_block(result));
            if let Some(done) = attempt() {
                return done;
            }
            let waiters = self.waiters(cx)?;
            let (waiter, events) = match direction {
                Direction::Read => (waiters.readers.register(&cx.fiber), libc::POLLIN),
                Direction::Write => (waiters.writers.register(&cx.fiber), libc::POLLOUT),
            };
            loop {
                self.budget_used.set(0);
                // A waiter that times out makes a last attempt, since a notification may be on
                // its way down the queue.
                match cx.suspend(waiter.waiting_for(), deadline) {
                    Ok(_) | Err(WaitError::TimedOut) => cx.check_cancelled()?,
                    Err(error) => return Err(error.into()),
                }
                if let Some(done) = attempt() {
                    return done;
                }
                waiter.would_block(|| !would_block(&probe(self.source.as_fd(), events)));
                // Events are delivered before timers, so a stream of them would hide the timer.
                if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    return Err(WaitError::TimedOut.into());
                }
            }
        })
    }

    fn consume_budget(&self, cx: &Context<'_>) -> Result<(), WaitError> {
        self.budget_used.update(|budget_used| (budget_used + 1) % BUDGET);
        if self.budget_used.get() == 0 && !std::thread::panicking() {
            cx.yield_now()?;
        }
        Ok(())
    }

    /// Registers the source if need be. It can outlive its loop and be used in the next one.
    fn waiters(&self, cx: &Context<'_>) -> io::Result<Rc<Waiters>> {
        let reactor = &cx.runtime.reactor;
        let registration = match self.registration.take() {
            Some(registration) if registration.is_with(reactor) => registration,
            _ => Registration::new(reactor, self.source.as_fd())?,
        };
        let waiters = Rc::clone(&registration.waiters);
        self.registration.replace(Some(registration));
        Ok(waiters)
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

fn would_block<R>(result: &io::Result<R>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// Fails with `WouldBlock` unless `fd` is ready for `events` now.
#[allow(unsafe_code)]
fn probe(fd: BorrowedFd<'_>, events: libc::c_short) -> io::Result<()> {
    let mut query = libc::pollfd { fd: fd.as_raw_fd(), events, revents: 0 };
    loop {
        // SAFETY: the pointer is to one `pollfd`.
        let error = match unsafe { libc::poll(&raw mut query, 1, 0) } {
            0 => io::ErrorKind::WouldBlock.into(),
            1.. => return Ok(()),
            _ => io::Error::last_os_error(),
        };
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}
