//! Turns a resource that the system refuses, such as a thread, into an error and not a panic.
//!
//! A contender returns only its figure, so the error unwinds from [`require`] to [`catch`] without
//! running the panic hook.

use std::panic::{self, AssertUnwindSafe};
use std::thread::{self, JoinHandle};

use parking_lot::RwLock;

use crate::probe;

struct Failed(anyhow::Error);

/// Runs `job`, and returns the error of the first [`require`] that fails in it. Panics pass through.
pub(crate) fn catch<T>(job: impl FnOnce() -> T) -> anyhow::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(job)).map_err(|payload| match payload.downcast() {
        Ok(failed) => {
            let Failed(error) = *failed;
            error
        }
        Err(payload) => panic::resume_unwind(payload),
    })
}

/// Returns what was started, or unwinds to [`catch`] with an error that names it as `what`.
pub(crate) fn require<T>(what: &str, started: Result<T, impl Into<anyhow::Error>>) -> T {
    started.unwrap_or_else(|error| {
        let error = error.into().context(format!("cannot start {what}"));
        panic::resume_unwind(Box::new(Failed(error)))
    })
}

/// Starts a thread, as [`require`] does anything.
pub(crate) fn spawn<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    require("a thread", thread::Builder::new().spawn(job))
}

/// Requires that `threads` more can run at once. Call it before starting a peer that would panic,
/// or carry on with fewer, if it were refused one.
pub(crate) fn require_threads(threads: usize) {
    let latch = RwLock::new(());
    let started = thread::scope(|scope| {
        let closed = latch.write();
        let start = |_| thread::Builder::new().spawn_scoped(scope, || drop(latch.read()));
        let handles = (0..threads).map(start).collect::<Result<Vec<_>, _>>()?;
        drop(closed);
        // The end of a scope would not wait for their stacks to be freed.
        handles.into_iter().for_each(|handle| handle.join().expect("it only takes a lock"));
        std::io::Result::Ok(())
    });
    require("a thread", started);
    probe::pause_for_threads();
}
