//! A TCP proxy on a `FiberPool`, with idle timeouts, half-close and a graceful drain.
//!
//! ```text
//! cargo run --release -p shiftwork-fiber --example proxy -- 6381 localhost:6380
//! redis-benchmark -p 6381 -c 1000 -t ping,set,get
//! ```
//!
//! The main thread accepts, and each connection becomes a task on one of the pool's loops. On
//! `SIGTERM` it stops listening, and exits once the connections have ended or their time is up.

#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod failure;
#[cfg(unix)]
mod relay;
#[cfg(unix)]
mod server;
#[cfg(all(test, unix))]
mod tests;

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    cli::run()
}

#[cfg(not(unix))]
fn main() -> Result<(), &'static str> {
    Err("fibers need Unix")
}
