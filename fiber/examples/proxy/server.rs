//! Accepting connections, handing them to the pool, and draining it.

#![allow(unsafe_code)]

use std::io;
use std::net::{self, SocketAddr};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use shiftwork_fiber::net::{TcpListener, TcpStream};
use shiftwork_fiber::prelude::*;
use shiftwork_fiber::{
    self as fiber, FiberPool, FiberPoolBuilder, FiberPoolHandle, Pollable, Select,
};

use crate::failure::Failure;
use crate::relay::relay;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Settings {
    /// `HOST:PORT`, which is looked up for each connection.
    pub(crate) upstream: String,
    pub(crate) idle_timeout: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) on_failure: Box<dyn Fn(Failure) + Send + Sync>,
}

pub(crate) struct Proxy {
    pub(crate) pool: FiberPool,
    settings: Arc<Settings>,
}

/// Returns a socket that becomes readable when the process gets `SIGTERM`.
pub(crate) fn on_sigterm() -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(signal_hook::consts::SIGTERM, writer)?;
    Ok(reader)
}

impl Proxy {
    pub(crate) fn new(pool: FiberPoolBuilder, settings: Settings) -> io::Result<Self> {
        // SAFETY: nothing in this program uses a scoped thread-local.
        let pool = unsafe { pool.name("proxy").build() }?;
        Ok(Self { pool, settings: Arc::new(settings) })
    }

    /// Serves until `stop` is readable, and then drains. Returns how many connections it cut off.
    pub(crate) fn run(&self, listener: TcpListener, stop: UnixStream) -> io::Result<usize> {
        let (pool, settings) = (self.pool.handle(), Arc::clone(&self.settings));
        let accept = move || accept_until(&listener, &Pollable::new(stop), &pool, &settings);
        // SAFETY: nothing in this program uses a scoped thread-local.
        unsafe { fiber::run(accept) }??;

        let unfinished = self.pool.shutdown_timeout(self.settings.drain_timeout);
        // The connections that were left have been cancelled. This waits until they have closed.
        self.pool.shutdown();
        Ok(unfinished.still_running + unfinished.never_started.len())
    }
}

fn accept_until(
    listener: &TcpListener,
    stop: &Pollable<UnixStream>,
    pool: &FiberPoolHandle,
    settings: &Arc<Settings>,
) -> io::Result<()> {
    let next = || Select::new().accept(listener, Some).readable(stop, |_| None).wait();
    let submit = |(client, address): (TcpStream, SocketAddr)| {
        let (client, settings) = (client.into_std(), Arc::clone(settings));
        let task = move || serve(client, address, &settings).unwrap_or_else(&settings.on_failure);
        pool.execute(task).map_err(io::Error::from)
    };
    while let Some(accepted) = next()? {
        if let Err(error) = accepted.and_then(submit) {
            // Most likely the descriptors have run out. Clients wait in the backlog meanwhile.
            (settings.on_failure)(Failure::Accept(error));
            fiber::sleep(ACCEPT_PAUSE)?;
        }
    }
    Ok(())
}

fn serve(client: net::TcpStream, address: SocketAddr, settings: &Settings) -> Result<(), Failure> {
    let upstream = TcpStream::connect_host_timeout(settings.upstream.clone(), CONNECT_TIMEOUT)
        .map_err(|error| Failure::Connect(address, error))?;
    TcpStream::from_std(client)
        .and_then(|client| relay([client, upstream], settings.idle_timeout))
        .map_err(|error| Failure::Relay(address, error))
}
