//! TCP, UDP and Unix sockets for fibers: std's blocking interface, but only the calling fiber
//! blocks.
//!
//! A failed wait is an [`io::Error`](std::io::Error) that wraps a [`WaitError`](crate::WaitError);
//! its kind is `TimedOut` for a timeout. Only [`lookup_host`] and [`TcpStream::connect_host`] take
//! names, which they look up on a helper thread.
//!
//! A socket stays on its thread. To move one to another loop, send what its `into_std` returns, and
//! call `from_std` there. Options that have no method here can be set on std's socket too.
//!
//! Only a fiber can connect, accept, read or write. The examples on the types of this module show
//! just the body of one, such as `main` here:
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

mod listener;
mod lookup;
mod socket;
mod stream;
mod tcp_listener;
mod tcp_stream;
mod udp;
mod unix_listener;
mod unix_stream;

pub use crate::pollable::Source;
pub use listener::Listener;
pub use lookup::{lookup_host, lookup_host_timeout};
pub use tcp_listener::TcpListener;
pub use tcp_stream::TcpStream;
pub use udp::UdpSocket;
pub use unix_listener::UnixListener;
pub use unix_stream::UnixStream;
