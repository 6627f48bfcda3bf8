//! Listening and accepting, for TCP and Unix listeners alike.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use crate::io_waiters::Direction;
use crate::pollable::{IoArm, Source};
use crate::select::Select;

/// What [`Select::accept`] can wait on: a [`TcpListener`](super::TcpListener) or a
/// [`UnixListener`](super::UnixListener). The trait is sealed.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// fn pending<L: Listener>(listener: &L) -> Option<(L::Stream, L::Addr)> {
///     fiber::Select::new().accept(listener, Result::ok).try_wait().ok()?
/// }
/// assert!(pending(&TcpListener::bind(([127, 0, 0, 1], 0))?).is_none());
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[allow(private_bounds)]
pub trait Listener: Source + TryAccept {
    /// The connections that it accepts.
    type Stream: io::Read + io::Write + Source;
    /// The addresses of their peers.
    type Addr;
}

pub(super) trait TryAccept {
    /// Fails with `WouldBlock` if no connection is pending.
    fn try_accept(&self) -> io::Result<(Self::Stream, Self::Addr)>
    where
        Self: Listener;
}

impl<'a, R> Select<'a, R> {
    /// Adds an arm that accepts a connection. If the arm loses, the connection stays in the backlog.
    ///
    /// The handler gets the errors of the system, such as a lack of descriptors.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let (_stop, stopped) = fiber::channel::<()>(0);
    /// let client = TcpStream::connect(listener.local_addr()?)?;
    /// let accepted = fiber::Select::new().accept(&listener, Some).recv(&stopped, |_| None).wait()?;
    /// assert_eq!(accepted.unwrap()?.1, client.local_addr()?);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn accept<L: Listener>(
        self,
        listener: &'a L,
        handler: impl FnOnce(io::Result<(L::Stream, L::Addr)>) -> R + 'a,
    ) -> Self {
        let accept = || listener.try_accept();
        self.arm(IoArm::new(listener.descriptor(), Direction::Read, accept), handler)
    }
}

/// Gives `listener` the longest backlog that the system allows. With std's 128 for TCP, most of a
/// burst of clients would wait a second to try again.
#[allow(unsafe_code)]
pub(super) fn with_longest_backlog<L: AsFd>(listener: L) -> io::Result<L> {
    // The kernel lowers this to its own limit, which `SOMAXCONN` can understate.
    // SAFETY: the call takes no pointer, and the descriptor is open.
    match unsafe { libc::listen(listener.as_fd().as_raw_fd(), libc::c_int::MAX) } {
        0 => Ok(listener),
        _ => Err(io::Error::last_os_error()),
    }
}
