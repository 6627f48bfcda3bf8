//! Looking up names. The system's resolver blocks, so it runs on helper threads.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use shiftwork_scheduler::{ExecutorExt, FifoQueue, JoinError, Scheduler, Task};
use shiftwork_sync_queue::internal::time_left;

use crate::context::Context;
use crate::future::block_on_timeout;
use crate::wait::deadline;

/// Shared by all loops, so that no loop has to wait for an abandoned lookup before it ends.
static RESOLVER: LazyLock<Scheduler<FifoQueue<Task>>> = LazyLock::new(|| {
    Scheduler::builder(FifoQueue::unbounded())
        .name("fiber-lookup")
        .workers(0)
        .max_workers(64)
        .keep_alive(Duration::from_secs(1))
        .build_running()
        .expect("the settings are valid, and no thread starts yet")
});

/// Looks up the addresses of `host` on a helper thread, suspending the calling fiber meanwhile.
///
/// `host` is anything that std resolves and that owns its text, such as `"localhost:80"` or a
/// `(String, u16)`. The fiber shows as [waiting for a future](crate::WaitingFor::Future).
///
/// A cancel ends the wait at once. A lookup that has begun cannot be stopped, so it runs on and its
/// result is dropped. The process runs at most 64 lookups at a time and queues the rest. Their
/// threads start on demand, and end after a second without work.
///
/// # Errors
///
/// Those of the system's resolver, or of the wait; or no thread could be started.
///
/// # Panics
///
/// A panic in `host`'s `to_socket_addrs` resumes here.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// let addresses = lookup_host("localhost:80")?;
/// assert!(addresses[0].ip().is_loopback());
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
#[doc(alias("getaddrinfo", "resolve", "dns"))]
pub fn lookup_host(host: impl ToSocketAddrs + Send + 'static) -> io::Result<Vec<SocketAddr>> {
    lookup_until(host, None)
}

/// Like [`lookup_host`], but waits for at most `timeout`.
///
/// # Errors
///
/// As for [`lookup_host`].
///
/// # Panics
///
/// As for [`lookup_host`].
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, net::*}, std::{io::{self, *}, time::Duration}};
/// # unsafe { fiber::run(|| -> io::Result<()> {
/// let addresses = lookup_host_timeout(("localhost", 80), Duration::from_secs(30))?;
/// assert_eq!(addresses[0].port(), 80);
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
pub fn lookup_host_timeout(
    host: impl ToSocketAddrs + Send + 'static,
    timeout: Duration,
) -> io::Result<Vec<SocketAddr>> {
    lookup_until(host, deadline(Some(timeout)))
}

pub(super) fn lookup_until(
    host: impl ToSocketAddrs + Send + 'static,
    deadline: Option<Instant>,
) -> io::Result<Vec<SocketAddr>> {
    Context::enter(|_| {
        let lookup = RESOLVER.spawn(move || host.to_socket_addrs().map(Iterator::collect))?;
        let timeout = time_left(deadline).unwrap_or(Duration::MAX);
        match block_on_timeout(lookup.cancel_on_drop(), timeout)? {
            Err(JoinError::Panicked(panic)) => panic.resume(),
            ended => ended?,
        }
    })
}
