//! Accepting TCP connections.

use std::io;
use std::net::{self, SocketAddr};
use std::time::Duration;

use super::TcpStream;
use super::listener::{Listener, TryAccept, with_longest_backlog};
use super::socket::{Socket, impl_source};
use crate::pollable::Pollable;

/// A socket that listens for TCP connections. Any number of fibers may accept on it at once.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
/// let address = listener.local_addr()?;
/// fiber::spawn(move || -> io::Result<()> {
///     loop {
///         let (mut stream, _) = listener.accept()?;
///         fiber::spawn(move || stream.write_all(b"hello"))?;
///     }
/// })?;
/// assert_eq!(io::read_to_string(TcpStream::connect(address)?)?, "hello");
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[derive(Debug)]
pub struct TcpListener {
    socket: Pollable<mio::net::TcpListener>,
}

impl_source!(TcpListener, socket);

impl TcpListener {
    /// Listens on `address`. With port 0 the system picks one. This needs no fiber.
    ///
    /// The backlog is the longest that the system allows: `net.core.somaxconn` on Linux.
    ///
    /// # Errors
    ///
    /// Those of the system, such as an address in use.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let address = listener.local_addr()?;
    /// assert_ne!(address.port(), 0);
    /// assert_eq!(TcpListener::bind(address).unwrap_err().kind(), ErrorKind::AddrInUse);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn bind(address: impl Into<SocketAddr>) -> io::Result<Self> {
        Self::from_std(with_longest_backlog(net::TcpListener::bind(address.into())?)?)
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
    /// let listener = TcpListener::from_std(std::net::TcpListener::bind("localhost:0")?)?;
    /// assert!(listener.local_addr()?.ip().is_loopback());
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn from_std(listener: net::TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { socket: Pollable::new(mio::net::TcpListener::from_std(listener)) })
    }

    /// Deregisters the listener from its loop, and returns it as std's, still in non-blocking mode.
    /// Connections that wait to be accepted stay in it.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?.into_std();
    /// assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    pub fn into_std(self) -> net::TcpListener {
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
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let client = TcpStream::connect(listener.local_addr()?)?;
    /// let (_stream, peer) = listener.accept()?;
    /// assert_eq!(peer, client.local_addr()?);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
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
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let nobody = listener.accept_timeout(Duration::from_millis(1));
    /// assert_eq!(nobody.unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn accept_timeout(&self, timeout: Duration) -> io::Result<(TcpStream, SocketAddr)> {
        self.socket.read_with(Some(timeout), |_| self.try_accept())
    }

    /// Returns the address on which it listens.
    ///
    /// # Errors
    ///
    /// Those of the system.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().local_addr()
    }
}

impl Listener for TcpListener {
    type Stream = TcpStream;
    type Addr = SocketAddr;
}

impl TryAccept for TcpListener {
    fn try_accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        self.socket
            .get_ref()
            .accept()
            .map(|(stream, peer)| (TcpStream { socket: Socket::new(stream) }, peer))
    }
}
