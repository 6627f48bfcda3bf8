//! The promises of the timed queues, through their public API.

mod admission;
mod classes;
mod clocks;
mod conformance;
mod controlled_delay;
mod deadlines;
mod delays;
mod futures;
mod keyed_model;
mod keys;
mod orders;
mod retain;
mod triage;

use std::time::Duration;

use shiftwork_timed_queue::{Deadline, DeadlineQueue, DeadlineQueueBuilder, ManualClock};

const NANOSECOND: Duration = Duration::from_nanos(1);
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

fn on_manual_clock<T>(builder: DeadlineQueueBuilder<T>) -> (DeadlineQueue<T>, ManualClock) {
    let clock = ManualClock::new();
    (builder.build().unwrap().with_clock(clock.clone()), clock)
}

fn pop_all<T>(queue: &DeadlineQueue<T>) -> Vec<T> {
    std::iter::from_fn(|| queue.try_pop().ok()).map(|(job, _)| job).collect()
}

/// Runs `times` jobs of `class`, one by one, each for `run`.
fn teach<T: Default>(
    queue: &DeadlineQueue<T>,
    clock: &ManualClock,
    class: u32,
    run: Duration,
    times: usize,
) {
    for _ in 0..times {
        assert!(queue.push(Deadline::default().class(class), T::default()).is_ok());
        let (_, receipt) = queue.try_pop().unwrap();
        clock.advance(run);
        receipt.finish();
    }
}
