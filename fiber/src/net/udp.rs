//! UDP sockets.

use std::io;
use std::net::{self, SocketAddr};
use std::time::Duration;

use super::socket::{Socket, impl_source};

/// A UDP socket. Any number of fibers may send and receive on it at once.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// let server = UdpSocket::bind(([127, 0, 0, 1], 0))?;
/// let client = UdpSocket::bind(([127, 0, 0, 1], 0))?;
/// client.connect(server.local_addr()?)?;
/// fiber::spawn(move || {
///     let mut datagram = [0; 1500];
///     let (len, peer) = server.recv_from(&mut datagram)?;
///     server.send_to(&datagram[..len], peer)
/// })?;
///
/// let mut reply = [0; 4];
/// client.send(b"echo")?;
/// client.recv(&mut reply)?;
/// assert_eq!(&reply, b"echo");
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[derive(Debug)]
pub struct UdpSocket {
    socket: Socket<net::UdpSocket>,
}

impl_source!(UdpSocket, socket.source);

impl UdpSocket {
    /// Creates a socket at `address`. With port 0 the system picks one. This needs no fiber.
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
    /// let socket = UdpSocket::bind(([127, 0, 0, 1], 0))?;
    /// assert_eq!(UdpSocket::bind(socket.local_addr()?).unwrap_err().kind(), ErrorKind::AddrInUse);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn bind(address: impl Into<SocketAddr>) -> io::Result<Self> {
        Self::from_std(net::UdpSocket::bind(address.into())?)
    }

    /// Takes over a socket from std, with options such as broadcast and multicast. Its timeouts are
    /// not carried over.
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
    /// let socket = std::net::UdpSocket::bind("127.0.0.1:0")?;
    /// socket.set_ttl(1)?;
    /// assert_eq!(UdpSocket::from_std(socket)?.into_std().ttl()?, 1);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn from_std(socket: net::UdpSocket) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { socket: Socket::new(socket) })
    }

    /// Deregisters the socket from its loop, and returns it as std's, still in non-blocking mode.
    /// Unread datagrams stay in it, and its timeouts are not carried over.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let socket = UdpSocket::bind(([127, 0, 0, 1], 0))?.into_std();
    /// assert_eq!(socket.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    pub fn into_std(self) -> net::UdpSocket {
        self.socket.into_inner()
    }

    /// Makes `address` the target of [`send`](Self::send), and the only peer from which it
    /// receives. This sends nothing, and needs no fiber.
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
    /// # let [socket, peer] = [(); 2].map(|()| UdpSocket::bind(([127, 0, 0, 1], 0)).unwrap());
    /// socket.connect(peer.local_addr()?)?;
    /// assert_eq!(socket.peer_addr()?, peer.local_addr()?);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn connect(&self, address: impl Into<SocketAddr>) -> io::Result<()> {
        self.socket.get_ref().connect(address.into())
    }

    /// Sends one datagram to `target`, suspending the calling fiber until there is room for it.
    /// Returns its length.
    ///
    /// # Errors
    ///
    /// Those of the system, such as a datagram that is too long, or of the wait.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let [socket, peer] = [(); 2].map(|()| UdpSocket::bind(([127, 0, 0, 1], 0)).unwrap());
    /// assert_eq!(socket.send_to(b"ping", peer.local_addr()?)?, 4);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn send_to(&self, datagram: &[u8], target: impl Into<SocketAddr>) -> io::Result<usize> {
        let target = target.into();
        self.socket.write_with(|socket| socket.send_to(datagram, target))
    }

    /// Suspends the calling fiber until a datagram arrives, and returns its length and its sender.
    /// What does not fit in `buffer` is discarded.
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
    /// # let [socket, peer] = [(); 2].map(|()| UdpSocket::bind(([127, 0, 0, 1], 0)).unwrap());
    /// peer.send_to(b"ping", socket.local_addr()?)?;
    /// assert_eq!(socket.recv_from(&mut [0; 16])?, (4, peer.local_addr()?));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn recv_from(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.socket.read_with(|socket| socket.recv_from(buffer))
    }

    /// Like [`send_to`](Self::send_to), to the [connected](Self::connect) peer.
    ///
    /// # Errors
    ///
    /// As for `send_to`, or the socket is not connected.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let [socket, peer] = [(); 2].map(|()| UdpSocket::bind(([127, 0, 0, 1], 0)).unwrap());
    /// assert!(socket.send(b"ping").is_err());
    /// socket.connect(peer.local_addr()?)?;
    /// assert_eq!(socket.send(b"ping")?, 4);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn send(&self, datagram: &[u8]) -> io::Result<usize> {
        self.socket.write_with(|socket| socket.send(datagram))
    }

    /// Like [`recv_from`](Self::recv_from), but returns only the length.
    ///
    /// # Errors
    ///
    /// As for `recv_from`. A connected socket also reports that its peer refused a datagram.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let [socket, peer] = [(); 2].map(|()| UdpSocket::bind(([127, 0, 0, 1], 0)).unwrap());
    /// peer.send_to(b"too long", socket.local_addr()?)?;
    /// assert_eq!(socket.recv(&mut [0; 3])?, 3);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn recv(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read_with(|socket| socket.recv(buffer))
    }

    /// Limits how long each later receive may wait. `None`, the default, means no limit.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let socket = UdpSocket::bind(([127, 0, 0, 1], 0))?;
    /// socket.set_read_timeout(Some(Duration::from_millis(1)));
    /// assert_eq!(socket.recv(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn set_read_timeout(&self, timeout: Option<Duration>) {
        self.socket.read_timeout.set(timeout);
    }

    /// Limits how long each later send may wait. `None`, the default, means no limit.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let [socket, peer] = [(); 2].map(|()| UdpSocket::bind(([127, 0, 0, 1], 0)).unwrap());
    /// socket.set_write_timeout(Some(Duration::ZERO));
    /// assert_eq!(socket.send_to(b"there is room", peer.local_addr()?)?, 13);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn set_write_timeout(&self, timeout: Option<Duration>) {
        self.socket.write_timeout.set(timeout);
    }

    /// Returns the address of this socket.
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
    /// assert_ne!(UdpSocket::bind(([127, 0, 0, 1], 0))?.local_addr()?.port(), 0);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().local_addr()
    }

    /// Returns the address of the [connected](Self::connect) peer.
    ///
    /// # Errors
    ///
    /// Those of the system, such as `NotConnected`.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let socket = UdpSocket::bind(([127, 0, 0, 1], 0))?;
    /// assert_eq!(socket.peer_addr().unwrap_err().kind(), ErrorKind::NotConnected);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().peer_addr()
    }
}
