//! TCP connections.

use std::io;
use std::net::{self, Shutdown, SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::time_left;

use super::lookup::lookup_until;
use super::socket::{Socket, impl_source};
use super::stream::impl_stream;
use crate::context::Context;
use crate::error::WaitError;
use crate::wait::deadline;

/// The least time that one address of a host gets, unless less is left. It allows for a lost SYN.
const SHORTEST_ATTEMPT: Duration = Duration::from_secs(2);

/// A TCP connection.
///
/// `&TcpStream` is [`Read`](io::Read) and [`Write`](io::Write) too, so one fiber can read while
/// another writes.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
/// let mut client = TcpStream::connect(listener.local_addr()?)?;
/// let (server, _) = listener.accept()?;
/// fiber::spawn(move || io::copy(&mut &server, &mut &server))?;
///
/// client.set_nodelay(true)?;
/// client.write_all(b"echo\n")?;
/// assert_eq!(BufReader::new(&client).lines().next().unwrap()?, "echo");
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[derive(Debug)]
pub struct TcpStream {
    pub(super) socket: Socket<mio::net::TcpStream>,
}

impl_source!(TcpStream, socket.source);
impl_stream!(TcpStream);

impl TcpStream {
    /// Connects to `address`, suspending the calling fiber meanwhile. For a name, or an address in
    /// text, use [`connect_host`](Self::connect_host).
    ///
    /// # Errors
    ///
    /// Those of the system, such as a refusal, or of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let stream = TcpStream::connect(listener.local_addr()?)?;
    /// assert_eq!(stream.peer_addr()?, listener.local_addr()?);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn connect(address: impl Into<SocketAddr>) -> io::Result<Self> {
        Self::connect_within(address.into(), None)
    }

    /// Like [`connect`](Self::connect), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`connect`](Self::connect).
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let stream = TcpStream::connect_timeout(listener.local_addr()?, Duration::from_secs(30))?;
    /// assert_eq!(stream.local_addr()?, listener.accept()?.1);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn connect_timeout(address: impl Into<SocketAddr>, timeout: Duration) -> io::Result<Self> {
        Self::connect_within(address.into(), Some(timeout))
    }

    /// Looks up `host` with [`lookup_host`](super::lookup_host), and connects to the first of its
    /// addresses that accepts.
    ///
    /// # Errors
    ///
    /// That of the lookup, of the wait or of the last address; `InvalidInput` if there is none.
    ///
    /// # Panics
    ///
    /// As for [`lookup_host`](super::lookup_host).
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let listener = TcpListener::bind(lookup_host("localhost:0")?[0])?;
    /// let stream = TcpStream::connect_host(("localhost", listener.local_addr()?.port()))?;
    /// assert_eq!(stream.peer_addr()?, listener.local_addr()?);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn connect_host(host: impl ToSocketAddrs + Send + 'static) -> io::Result<Self> {
        Self::connect_host_until(host, None)
    }

    /// Like [`connect_host`](Self::connect_host), but waits for at most `timeout` in all.
    ///
    /// So that an address that never answers does not use it all up, each gets an equal share of
    /// the time that is left, though no less than two seconds of it.
    ///
    /// # Errors
    ///
    /// As for [`connect_host`](Self::connect_host).
    ///
    /// # Panics
    ///
    /// As for [`lookup_host`](super::lookup_host).
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let listener = TcpListener::bind(lookup_host("localhost:0")?[0])?;
    /// let host = format!("localhost:{}", listener.local_addr()?.port());
    /// let stream = TcpStream::connect_host_timeout(host, Duration::from_secs(30))?;
    /// assert_eq!(stream.peer_addr()?, listener.local_addr()?);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn connect_host_timeout(
        host: impl ToSocketAddrs + Send + 'static,
        timeout: Duration,
    ) -> io::Result<Self> {
        Self::connect_host_until(host, deadline(Some(timeout)))
    }

    /// Takes over a connection from std, which unlike this type can be sent between threads.
    /// Its timeouts are not carried over. [`into_std`](Self::into_std) has an example.
    ///
    /// # Errors
    ///
    /// If it cannot be put in non-blocking mode.
    pub fn from_std(stream: net::TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { socket: Socket::new(mio::net::TcpStream::from_std(stream)) })
    }

    /// Deregisters the connection from its loop, and returns it as std's, still in non-blocking
    /// mode. Unread input stays in it, and its timeouts are not carried over.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # use fiber::{FiberThread, prelude::*};
    /// # let other_loop = FiberThread::builder().build()?;
    /// let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let client = TcpStream::connect(listener.local_addr()?)?;
    /// let moved = listener.accept()?.0.into_std();
    /// other_loop.spawn(|| TcpStream::from_std(moved)?.write_all(b"moved"))?;
    /// assert_eq!(io::read_to_string(client)?, "moved");
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    pub fn into_std(self) -> net::TcpStream {
        self.socket.into_inner().into()
    }

    /// Limits how long each later read may wait. `None`, the default, means no limit.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let mut stream = TcpStream::connect(listener.local_addr()?)?;
    /// stream.set_read_timeout(Some(Duration::from_millis(1)));
    /// assert_eq!(stream.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn set_read_timeout(&self, timeout: Option<Duration>) {
        self.socket.read_timeout.set(timeout);
    }

    /// Limits how long each later write may wait. `None`, the default, means no limit.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let mut stream = TcpStream::connect(listener.local_addr()?)?;
    /// stream.set_write_timeout(Some(Duration::from_millis(1)));
    /// let unread = io::copy(&mut io::repeat(0), &mut stream);
    /// assert_eq!(unread.unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn set_write_timeout(&self, timeout: Option<Duration>) {
        self.socket.write_timeout.set(timeout);
    }

    /// Sets `TCP_NODELAY`, which sends small writes at once.
    ///
    /// # Errors
    ///
    /// Those of the system.
    pub fn set_nodelay(&self, nodelay: bool) -> io::Result<()> {
        self.socket.get_ref().set_nodelay(nodelay)
    }

    /// Closes one or both directions of the connection. After `Shutdown::Write`, a half-close, the
    /// peer reads the end of its input and can still reply.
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
    /// # let listener = TcpListener::bind(([127, 0, 0, 1], 0))?;
    /// let client = TcpStream::connect(listener.local_addr()?)?;
    /// let (mut server, _) = listener.accept()?;
    /// client.shutdown(std::net::Shutdown::Write)?;
    /// assert_eq!(server.read(&mut [0])?, 0);
    /// assert_eq!(server.write(b"goodbye")?, 7);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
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

    fn connect_within(address: SocketAddr, timeout: Option<Duration>) -> io::Result<Self> {
        Context::enter(|_| Socket::connected(mio::net::TcpStream::connect(address)?, timeout))
            .map(|socket| Self { socket })
    }

    fn connect_host_until(
        host: impl ToSocketAddrs + Send + 'static,
        deadline: Option<Instant>,
    ) -> io::Result<Self> {
        let mut addresses = lookup_until(host, deadline)?.into_iter();
        while let Some(address) = addresses.next() {
            let timeout = time_left(deadline).map(|left| share_of(left, addresses.len() + 1));
            match Self::connect_within(address, timeout) {
                Err(error) if addresses.len() > 0 && may_try_another(&error, deadline) => {}
                result => return result,
            }
        }
        Err(io::Error::new(io::ErrorKind::InvalidInput, "the host has no address"))
    }
}

/// Returns how much of the time that is `left` goes to the first of `addresses`.
fn share_of(left: Duration, addresses: usize) -> Duration {
    (left / u32::try_from(addresses).unwrap_or(u32::MAX)).max(SHORTEST_ATTEMPT).min(left)
}

/// Returns whether `error` concerns only the address that was tried.
fn may_try_another(error: &io::Error, deadline: Option<Instant>) -> bool {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(WaitError::TimedOut) => time_left(deadline) != Some(Duration::ZERO),
        Some(_) => false,
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gets_an_equal_share_of_the_time_but_enough_to_connect() {
        let share = |left, addresses| share_of(Duration::from_secs(left), addresses).as_secs();
        assert_eq!([share(30, 1), share(30, 3), share(30, 100), share(1, 3)], [30, 10, 2, 1]);
    }
}
