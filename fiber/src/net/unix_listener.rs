//! Accepting Unix connections.

use std::io;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::time::Duration;

use super::UnixStream;
use super::listener::{Listener, TryAccept, with_longest_backlog};
use super::socket::{Socket, impl_source};
use crate::pollable::Pollable;

/// A socket that listens for Unix connections.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("socket");
/// let listener = UnixListener::bind(&path)?;
/// fiber::spawn(move || listener.accept()?.0.write_all(b"hello"))?;
/// assert_eq!(io::read_to_string(UnixStream::connect(&path)?)?, "hello");
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[derive(Debug)]
pub struct UnixListener {
    socket: Pollable<mio::net::UnixListener>,
}

impl_source!(UnixListener, socket);

impl UnixListener {
    /// Creates a socket file at `path` and listens on it, with the longest backlog that the system
    /// allows. This needs no fiber. As in std, the file outlasts the listener.
    ///
    /// # Errors
    ///
    /// Those of the system, such as `AddrInUse` if the file exists.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// drop(UnixListener::bind(&path)?);
    /// assert_eq!(UnixListener::bind(&path).unwrap_err().kind(), ErrorKind::AddrInUse);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::from_std(with_longest_backlog(net::UnixListener::bind(path)?)?)
    }

    /// Takes over a listener from std, which unlike this type can be sent between threads. It
    /// keeps its backlog.
    ///
    /// # Errors
    ///
    /// If it cannot be put in non-blocking mode.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// let listener = UnixListener::from_std(std::os::unix::net::UnixListener::bind(&path)?)?;
    /// assert_eq!(listener.local_addr()?.as_pathname(), Some(&*path));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn from_std(listener: net::UnixListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { socket: Pollable::new(mio::net::UnixListener::from_std(listener)) })
    }

    /// Deregisters the listener from its loop, and returns it as std's, still in non-blocking mode.
    /// Connections that wait to be accepted stay in it.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// let listener = UnixListener::bind(&path)?.into_std();
    /// assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    pub fn into_std(self) -> net::UnixListener {
        self.socket.into_inner().into()
    }

    /// Suspends the calling fiber until a peer connects.
    ///
    /// # Errors
    ///
    /// Those of the system, or of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// let listener = UnixListener::bind(&path)?;
    /// let _client = UnixStream::connect(&path)?;
    /// let (_stream, peer) = listener.accept()?;
    /// assert!(peer.is_unnamed());
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        self.socket.read_with(None, |_| self.try_accept())
    }

    /// Like [`accept`](Self::accept), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// Those of the system, or of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// let nobody = UnixListener::bind(&path)?.accept_timeout(Duration::from_millis(1));
    /// assert_eq!(nobody.unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn accept_timeout(&self, timeout: Duration) -> io::Result<(UnixStream, SocketAddr)> {
        self.socket.read_with(Some(timeout), |_| self.try_accept())
    }

    /// Returns the address on which it listens.
    ///
    /// # Errors
    ///
    /// Those of the system.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// assert_eq!(UnixListener::bind(&path)?.local_addr()?.as_pathname(), Some(&*path));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().local_addr()
    }
}

impl Listener for UnixListener {
    type Stream = UnixStream;
    type Addr = SocketAddr;
}

impl TryAccept for UnixListener {
    fn try_accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        self.socket
            .get_ref()
            .accept()
            .map(|(stream, peer)| (UnixStream { socket: Socket::new(stream) }, peer))
    }
}
