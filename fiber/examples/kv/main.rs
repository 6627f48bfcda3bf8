//! A durable key-value server that speaks enough of the Redis protocol for `redis-cli` and
//! `redis-benchmark -t ping,set,get`.
//!
//! ```text
//! cargo run --release -p shiftwork-fiber --example kv -- 6380 kv.log
//! redis-cli -p 6380 set greeting hello
//! ```
//!
//! All the logic is plain blocking code on one thread, with a fiber for each connection. Only the
//! disk has a thread of its own.

#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod inline;
#[cfg(unix)]
mod log;
#[cfg(unix)]
mod resp;
#[cfg(unix)]
mod server;
#[cfg(unix)]
mod store;
#[cfg(all(test, unix))]
mod tests;
#[cfg(unix)]
mod warn;

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    cli::run()
}

#[cfg(not(unix))]
fn main() -> Result<(), &'static str> {
    Err("fibers need Unix")
}
