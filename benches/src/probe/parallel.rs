//! Times a job on several threads at once.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Instant;

use super::watchdog::{IdleTicks, TICK};
use crate::startup;

/// Threads that are all blocked for this many ticks will never finish.
const MAX_IDLE_TICKS: u32 = 3;
/// Threads that spin are given this many ticks for each million items.
const TICKS_PER_MILLION: usize = 60;

/// Runs `job(index)` on `threads` threads at once, which between them handle `items`. Returns the
/// span from the first start to the last finish, and the wrapping sum of the results.
///
/// # Panics
///
/// As soon as one of the threads does, or if they stop making progress. The others cannot be
/// stopped and are left behind, which is why `job` cannot borrow.
pub(crate) fn in_parallel(
    threads: usize,
    items: usize,
    job: impl Fn(usize) -> u64 + Send + Sync + 'static,
) -> (Range<Instant>, u64) {
    let shared = Arc::new((Barrier::new(threads), job));
    let (report, reports) = mpsc::channel();
    let start = |index| {
        let (shared, report) = (Arc::clone(&shared), report.clone());
        startup::spawn(move || {
            let (ready, job) = &*shared;
            ready.wait();
            let timed = || (Instant::now(), job(index), Instant::now());
            // Nobody listens once another thread has failed.
            _ = report.send(panic::catch_unwind(AssertUnwindSafe(timed)));
        })
    };
    let handles: Vec<_> = (0..threads).map(start).collect();

    let mut idle = IdleTicks::new();
    let mut ticks = 0..TICKS_PER_MILLION * items.div_ceil(1_000_000);
    let next_result = |finished| loop {
        match reports.recv_timeout(TICK) {
            Ok(result) => break result.unwrap_or_else(|payload| panic::resume_unwind(payload)),
            Err(_) => assert!(
                idle.tick() < MAX_IDLE_TICKS && ticks.next().is_some(),
                "an item was lost or repeated: only {finished} of {threads} threads finished"
            ),
        }
    };
    let (start, sum, finish) = ((0..threads).map(next_result))
        .reduce(|a, b| (a.0.min(b.0), a.1.wrapping_add(b.1), a.2.max(b.2)))
        .expect("there is at least one thread");
    handles.into_iter().for_each(|handle| handle.join().expect("its panic was caught"));
    (start..finish, sum)
}
