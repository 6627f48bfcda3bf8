//! Notices a contender that waits for work which it has lost.

use std::process;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use cpu_time::ProcessTime;

use crate::startup;

/// How often a waiting thread looks at the process. Limits count these and do not read the clock,
/// so a process that was suspended does not fail when it resumes.
pub(super) const TICK: Duration = Duration::from_secs(1);

/// With less processor time than this in a tick, every thread is taken to be blocked.
const IDLE: Duration = Duration::from_millis(2);

/// Counts the consecutive ticks in which the process did next to nothing.
pub(super) struct IdleTicks {
    since: ProcessTime,
    count: u32,
}

impl IdleTicks {
    pub(super) fn new() -> Self {
        Self { since: ProcessTime::now(), count: 0 }
    }

    /// Ends a tick, and returns the count.
    pub(super) fn tick(&mut self) -> u32 {
        self.count = if self.since.elapsed() < IDLE { self.count + 1 } else { 0 };
        self.since = ProcessTime::now();
        self.count
    }
}

/// Runs `job` on this thread, and ends the process with an error if it is idle for `seconds`.
///
/// A blocked thread cannot be made to panic, and moving the job to another would change what the
/// allocator costs it.
pub(crate) fn exit_if_idle<T>(name: &str, seconds: u32, job: impl FnOnce() -> T) -> T {
    let message =
        format!("error: {name} has waited {seconds} s for work that it seems to have lost");
    let exit = move || {
        eprintln!("{message}");
        process::exit(1);
    };
    watch(TICK, seconds, exit, job)
}

fn watch<T>(
    tick: Duration,
    limit: u32,
    on_idle: impl FnOnce() + Send + 'static,
    job: impl FnOnce() -> T,
) -> T {
    let (running, ended) = mpsc::channel::<()>();
    let watchdog = startup::spawn(move || {
        let mut idle = IdleTicks::new();
        while ended.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
            if idle.tick() >= limit {
                return on_idle();
            }
        }
    });
    let result = job();
    drop(running);
    watchdog.join().expect("the watchdog does not panic");
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watchdog_reports_a_job_that_blocks_and_not_one_that_ends() {
        let (report, reports) = mpsc::channel();
        let reporter = |job| {
            let report = report.clone();
            move || report.send(job).unwrap()
        };
        watch(TICK, 60, reporter("ends"), || ());
        let blocks = || reports.recv_timeout(Duration::from_secs(60));
        assert_eq!(watch(Duration::from_millis(1), 3, reporter("blocks"), blocks), Ok("blocks"));
    }
}
