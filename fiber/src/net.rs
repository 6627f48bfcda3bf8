//! TCP for fibers: std's blocking interface, but only the calling fiber blocks.
//!
//! Addresses are [`SocketAddr`]s, never names, because a lookup would block the whole thread:
//! resolve names on a pool. A failed wait is an [`io::Error`] that wraps a
//! [`WaitError`](crate::WaitError); its kind is `TimedOut` for a timeout.
//!
//! ```
//! use shiftwork_fiber as fiber;
//! use shiftwork_fiber::net::{TcpListener, TcpStream};
//! use std::io::{self, Write};
//! use std::net::Shutdown;
//!
//! let main = || -> io::Result<String> {
//!     let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
//!     let mut client = TcpStream::connect(listener.local_addr()?)?;
//!     fiber::spawn(move || {
//!         let (peer, _) = listener.accept()?;
//!         io::copy(&mut &peer, &mut &peer)
//!     })?;
//!     client.write_all(b"echo")?;
//!     client.shutdown(Shutdown::Write)?;
//!     io::read_to_string(client)
//! };
//! // SAFETY: no fiber suspends inside a scoped thread-local.
//! assert_eq!(unsafe { fiber::run(main) }.unwrap().unwrap(), "echo");
//! ```

use std::cell::Cell;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::{self, Shutdown, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use crate::context::Context;
use crate::pollable::Pollable;

/// A socket that listens for TCP connections.
#[derive(Debug)]
pub struct TcpListener {
    socket: Pollable<mio::net::TcpListener>,
}

impl TcpListener {
    /// Listens on `address`. With port 0 the system picks one. This needs no fiber.
    ///
    /// The backlog is the longest that the system allows: `net.core.somaxconn` on Linux.
    ///
    /// # Errors
    ///
    /// Those of the system, such as an address in use.
    #[allow(unsafe_code)]
    pub fn bind(address: impl Into<SocketAddr>) -> io::Result<Self> {
        let listener = net::TcpListener::bind(address.into())?;
        // With std's backlog of 128, most of a burst of clients would wait a second to try again.
        // The kernel lowers this to its own limit, which `SOMAXCONN` can understate.
        // SAFETY: the call takes no pointer, and the descriptor is open.
        if unsafe { libc::listen(listener.as_raw_fd(), libc::c_int::MAX) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Self::from_std(listener)
    }

    /// Takes over a listener from std, which unlike this type can be sent between threads. It
    /// keeps its backlog.
    ///
    /// # Errors
    ///
    /// If it cannot be put in non-blocking mode.
    pub fn from_std(listener: net::TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let socket = Pollable::new(mio::net::TcpListener::from_std(listener));
        Ok(Self { socket })
    }

    /// Suspends the calling fiber until a peer connects.
    ///
    /// # Errors
    ///
    /// Those of the system, or of the wait.
    pub fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        self.accept_within(None)
    }

    /// Like [`accept`](Self::accept), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// Those of the system, or of the wait.
    pub fn accept_timeout(&self, timeout: Duration) -> io::Result<(TcpStream, SocketAddr)> {
        self.accept_within(Some(timeout))
    }

    /// Returns the address on which it listens.
    ///
    /// # Errors
    ///
    /// Those of the system.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().local_addr()
    }

    fn accept_within(&self, timeout: Option<Duration>) -> io::Result<(TcpStream, SocketAddr)> {
        let (stream, peer) = self.socket.read_with(timeout, |socket| socket.accept())?;
        Ok((TcpStream::new(stream), peer))
    }
}

impl AsFd for TcpListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// A TCP connection.
///
/// `&TcpStream` is [`Read`] and [`Write`] too, so one fiber can read while another writes.
#[derive(Debug)]
pub struct TcpStream {
    socket: Pollable<mio::net::TcpStream>,
    read_timeout: Cell<Option<Duration>>,
    write_timeout: Cell<Option<Duration>>,
}

impl TcpStream {
    /// Connects to `address`, suspending the calling fiber meanwhile.
    ///
    /// # Errors
    ///
    /// Those of the system, such as a refusal, or of the wait.
    pub fn connect(address: impl Into<SocketAddr>) -> io::Result<Self> {
        Self::connect_within(address.into(), None)
    }

    /// Like [`connect`](Self::connect), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`connect`](Self::connect).
    pub fn connect_timeout(address: impl Into<SocketAddr>, timeout: Duration) -> io::Result<Self> {
        Self::connect_within(address.into(), Some(timeout))
    }

    /// Takes over a connection from std, which unlike this type can be sent between threads.
    /// Its timeouts are not carried over.
    ///
    /// # Errors
    ///
    /// If it cannot be put in non-blocking mode.
    pub fn from_std(stream: net::TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self::new(mio::net::TcpStream::from_std(stream)))
    }

    /// Limits how long each later read may wait. `None`, the default, means no limit.
    pub fn set_read_timeout(&self, timeout: Option<Duration>) {
        self.read_timeout.set(timeout);
    }

    /// Limits how long each later write may wait. `None`, the default, means no limit.
    pub fn set_write_timeout(&self, timeout: Option<Duration>) {
        self.write_timeout.set(timeout);
    }

    /// Sets `TCP_NODELAY`, which sends small writes at once.
    ///
    /// # Errors
    ///
    /// Those of the system.
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.socket.get_ref().set_nodelay(nodelay)
    }

    /// Closes one or both directions of the connection.
    ///
    /// # Errors
    ///
    /// Those of the system.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.get_ref().shutdown(how)
    }

    /// Returns the address of this end.
    ///
    /// # Errors
    ///
    /// Those of the system.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().local_addr()
    }

    /// Returns the address of the other end.
    ///
    /// # Errors
    ///
    /// Those of the system.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().peer_addr()
    }

    fn new(stream: mio::net::TcpStream) -> Self {
        Self {
            socket: Pollable::new(stream),
            read_timeout: Cell::new(None),
            write_timeout: Cell::new(None),
        }
    }

    fn connect_within(address: SocketAddr, timeout: Option<Duration>) -> io::Result<Self> {
        Context::enter(|_| {
            let stream = Self::new(mio::net::TcpStream::connect(address)?);
            stream.socket.wait_writable(timeout)?;
            stream.socket.get_ref().take_error()?.map_or(Ok(stream), Err)
        })
    }
}

impl Read for &TcpStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read_with(self.read_timeout.get(), |mut socket| socket.read(buffer))
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.socket.read_with(self.read_timeout.get(), |mut socket| socket.read_vectored(buffers))
    }
}

impl Write for &TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.write_with(self.write_timeout.get(), |mut socket| socket.write(bytes))
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.socket.write_with(self.write_timeout.get(), |mut socket| socket.write_vectored(slices))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for TcpStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        (&*self).read_vectored(buffers)
    }
}

impl Write for TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        (&*self).write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        (&*self).flush()
    }
}

impl AsFd for TcpStream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
