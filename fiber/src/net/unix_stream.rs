//! Unix connections.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::time_left;

use super::socket::{Socket, impl_source};
use super::stream::impl_stream;
use crate::context::Context;
use crate::error::WaitError;
use crate::wait::{deadline, sleep};

/// The pauses between attempts on a full backlog double from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(64);

/// A Unix stream socket.
///
/// `&UnixStream` is [`Read`](io::Read) and [`Write`](io::Write) too, so one fiber can read while
/// another writes.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// let (ours, mut theirs) = UnixStream::pair()?;
/// fiber::spawn(move || theirs.write_all(b"hello"))?;
/// assert_eq!(io::read_to_string(ours)?, "hello");
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[derive(Debug)]
pub struct UnixStream {
    pub(super) socket: Socket<mio::net::UnixStream>,
}

impl_source!(UnixStream, socket.source);
impl_stream!(UnixStream);

impl UnixStream {
    /// Connects to the socket at `path`, suspending the calling fiber meanwhile.
    ///
    /// Linux gives no event for room in a listener's backlog, so while that is full the fiber
    /// [sleeps](crate::sleep) and tries again, at most 64 ms later.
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
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// assert_eq!(UnixStream::connect(&path).unwrap_err().kind(), ErrorKind::NotFound);
    /// let _listener = UnixListener::bind(&path)?;
    /// assert!(UnixStream::connect(&path).is_ok());
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn connect(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::connect_until(path.as_ref(), None)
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
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// let _listener = UnixListener::bind(&path)?;
    /// assert!(UnixStream::connect_timeout(&path, Duration::from_secs(30)).is_ok());
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn connect_timeout(path: impl AsRef<Path>, timeout: Duration) -> io::Result<Self> {
        Self::connect_until(path.as_ref(), deadline(Some(timeout)))
    }

    /// Creates two unnamed sockets that are connected to each other. This needs no fiber.
    ///
    /// # Errors
    ///
    /// Those of the system, such as a lack of descriptors.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (mut left, mut right) = UnixStream::pair()?;
    /// left.write_all(b"ping")?;
    /// assert_eq!(right.read(&mut [0; 16])?, 4);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn pair() -> io::Result<(Self, Self)> {
        let (left, right) = mio::net::UnixStream::pair()?;
        Ok((Self { socket: Socket::new(left) }, Self { socket: Socket::new(right) }))
    }

    /// Takes over a connection from std, which unlike this type can be sent between threads.
    /// Its timeouts are not carried over.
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
    /// let (ours, mut theirs) = std::os::unix::net::UnixStream::pair()?;
    /// std::thread::spawn(move || theirs.write_all(b"from a thread"));
    /// assert_eq!(io::read_to_string(UnixStream::from_std(ours)?)?, "from a thread");
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn from_std(stream: net::UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self { socket: Socket::new(mio::net::UnixStream::from_std(stream)) })
    }

    /// Deregisters the connection from its loop, and returns it as std's, still in non-blocking
    /// mode. Unread input stays in it, and its timeouts are not carried over.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (ours, theirs) = UnixStream::pair()?;
    /// let mut theirs = theirs.into_std();
    /// theirs.set_nonblocking(false)?;
    /// std::thread::spawn(move || theirs.write_all(b"from a thread"));
    /// assert_eq!(io::read_to_string(ours)?, "from a thread");
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    pub fn into_std(self) -> net::UnixStream {
        self.socket.into_inner().into()
    }

    /// Limits how long each later read may wait. `None`, the default, means no limit.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// let (mut ours, _silent) = UnixStream::pair()?;
    /// ours.set_read_timeout(Some(Duration::from_millis(1)));
    /// assert_eq!(ours.read(&mut [0]).unwrap_err().kind(), ErrorKind::TimedOut);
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
    /// let (mut ours, _stalled) = UnixStream::pair()?;
    /// ours.set_write_timeout(Some(Duration::from_millis(1)));
    /// assert_eq!(io::copy(&mut io::repeat(0), &mut ours).unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn set_write_timeout(&self, timeout: Option<Duration>) {
        self.socket.write_timeout.set(timeout);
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
    /// let (ours, mut theirs) = UnixStream::pair()?;
    /// ours.shutdown(std::net::Shutdown::Write)?;
    /// assert_eq!(theirs.read(&mut [0])?, 0);
    /// assert_eq!(theirs.write(b"goodbye")?, 7);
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
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
    /// # unsafe { fiber::run(|| -> io::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("socket");
    /// let _listener = UnixListener::bind(&path)?;
    /// assert!(UnixStream::connect(&path)?.local_addr()?.is_unnamed());
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().local_addr()
    }

    /// Returns the address of the other end.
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
    /// let _listener = UnixListener::bind(&path)?;
    /// assert_eq!(UnixStream::connect(&path)?.peer_addr()?.as_pathname(), Some(&*path));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.socket.get_ref().peer_addr()
    }

    fn connect_until(path: &Path, deadline: Option<Instant>) -> io::Result<Self> {
        let mut pause = FIRST_PAUSE;
        Context::enter(|_| {
            loop {
                match mio::net::UnixStream::connect(path) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    begun => {
                        return Socket::connected(begun?, time_left(deadline))
                            .map(|socket| Self { socket });
                    }
                }
                match time_left(deadline) {
                    Some(Duration::ZERO) => return Err(WaitError::TimedOut.into()),
                    left => sleep(left.map_or(pause, |left| left.min(pause)))?,
                }
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        })
    }
}
