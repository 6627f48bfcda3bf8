//! The sender. Each endpoint is a key, and each delivery a future. A future holds its key's turn
//! until it ends, so no later event overtakes a retry, and no thread sleeps through a backoff.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use shiftwork_pool::prelude::*;
use shiftwork_pool::{
    BuildError, Clock, JoinHandle, KeyedPool, Reason, ScheduledPool, TimerHandle,
};

pub(crate) const BURST: u32 = 5;
pub(crate) const BACKLOG: usize = 20;
pub(crate) const ATTEMPTS: u32 = 4;
const PER_SECOND: u32 = 50;
/// As long as the rate leaves between deliveries, since it does not count retries.
const FIRST_BACKOFF: Duration = Duration::from_millis(1000 / PER_SECOND as u64);

pub(crate) struct Dispatcher {
    // Before the timers, so that a drop finishes the retries while it still has them.
    endpoints: KeyedPool<&'static str>,
    timers: ScheduledPool,
    server: SocketAddr,
    timeout: Duration,
}

impl Dispatcher {
    /// `timeout` is for each step of a request, and `clock` is for the rate.
    pub(crate) fn new(
        server: SocketAddr,
        timeout: Duration,
        clock: impl Clock,
    ) -> Result<Self, BuildError> {
        let endpoints = KeyedPool::builder()
            .workers(1)
            .max_workers(32)
            .keep_alive(Duration::from_secs(10))
            .running_per_key(1)
            .queued_per_key(BACKLOG)
            .rate_per_key(PER_SECOND, Duration::from_secs(1))
            .burst_per_key(BURST)
            .clock(clock)
            .build()?;
        let timers = ScheduledPool::builder().workers(1).build()?;
        Ok(Self { endpoints, timers, server, timeout })
    }

    /// Queues an event, unless its endpoint has a full backlog. The handle gives the last attempt's
    /// result.
    pub(crate) fn send(
        &self,
        endpoint: &'static str,
        event: String,
    ) -> Result<JoinHandle<io::Result<()>>, Reason> {
        let Self { server, timeout, .. } = *self;
        let attempt = move || post(server, endpoint, &event, timeout);
        let delivery = with_retries(self.timers.handle(), attempt);
        self.endpoints.key(endpoint).spawn_future(delivery).map_err(|refused| refused.reason())
    }

    /// Waits until every event has been delivered or has failed for the last time.
    pub(crate) fn shutdown(&self) {
        self.endpoints.shutdown();
    }
}

async fn with_retries(timers: TimerHandle, attempt: impl Fn() -> io::Result<()>) -> io::Result<()> {
    for failures in 0..ATTEMPTS - 1 {
        if attempt().is_ok() {
            return Ok(());
        }
        // The jitter keeps deliveries that failed together from retrying together.
        let backoff = (FIRST_BACKOFF * (1 << failures)).mul_f64(1.0 + fastrand::f64());
        let Ok(timer) = timers.after(backoff).spawn(|| ()) else { break };
        _ = timer.await;
    }
    attempt()
}

/// Makes one request. It blocks, and the pool adds a worker if another endpoint needs one meanwhile.
fn post(server: SocketAddr, endpoint: &str, event: &str, timeout: Duration) -> io::Result<()> {
    let mut stream = TcpStream::connect_timeout(&server, timeout)?;
    stream.set_read_timeout(Some(timeout))?;
    stream.set_write_timeout(Some(timeout))?;
    let headers = format!("Host: {server}\r\nConnection: close\r\nContent-Length: {}", event.len());
    stream.write_all(format!("POST {endpoint} HTTP/1.1\r\n{headers}\r\n\r\n{event}").as_bytes())?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    match line.split(' ').nth(1) {
        Some(status) if status.starts_with('2') => Ok(()),
        _ => Err(io::Error::other(format!("{endpoint} answered {:?}", line.trim_end()))),
    }
}
