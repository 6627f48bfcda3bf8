//! Retries with exponential backoff. No thread sleeps between attempts: each sets a timer for the next.
//!
//! ```text
//! cargo run -p shiftwork-pool --example retries
//! ```

use std::error::Error;
use std::time::{Duration, Instant};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{ScheduledPool, TimerHandle, current};

const ATTEMPTS: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(10);

/// Calls `call` until it succeeds, has failed too often or the pool shuts down, and gives its last
/// result to `done`.
fn retry<T, E>(
    timers: TimerHandle,
    attempt: u32,
    mut call: impl FnMut() -> Result<T, E> + Send + 'static,
    done: impl FnOnce(Result<T, E>) + Send + 'static,
) {
    match call() {
        // A graceful shutdown finishes a task's children too, so a chain must end itself.
        Err(_) if attempt < ATTEMPTS && !current::is_shutting_down() => {
            // The jitter keeps clients that failed together from retrying together.
            let backoff = (FIRST_BACKOFF * (1 << (attempt - 1))).mul_f64(0.5 + fastrand::f64());
            let later = timers.after(backoff);
            let next = move || retry(timers, attempt + 1, call, done);
            if let Err(refused) = later.execute(next) {
                // A shutdown has just begun, so this attempt is the last.
                refused.into_inner().run();
            }
        }
        result => done(result),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let timers = ScheduledPool::builder().workers(1).wait_for_timers(true).build()?;
    let start = Instant::now();
    for (service, mut failures_left) in [("cache", 0), ("billing", 3), ("mainframe", 99)] {
        let call = move || {
            failures_left -= 1;
            if failures_left < 0 { Ok("connected") } else { Err("connection refused") }
        };
        let done = move |result| println!("{service}: {result:?} after {:.0?}", start.elapsed());
        let handle = timers.handle();
        timers.execute(move || retry(handle, 1, call, done))?;
    }
    timers.wait_empty();
    println!("{} attempts in all", timers.stats().completed);
    Ok(())
}
