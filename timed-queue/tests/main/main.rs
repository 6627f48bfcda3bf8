//! The promises of the timed queues, through their public API.

mod admission;
mod clocks;
mod conformance;
mod deadlines;
mod delays;
mod futures;
mod keyed_model;
mod keys;
mod orders;
mod retain;

use std::time::Duration;

use shiftwork_timed_queue::{DeadlineQueue, DeadlineQueueBuilder, ManualClock};

const NANOSECOND: Duration = Duration::from_nanos(1);
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

fn on_manual_clock<T>(builder: DeadlineQueueBuilder<T>) -> (DeadlineQueue<T>, ManualClock) {
    let clock = ManualClock::new();
    (builder.build().unwrap().with_clock(clock.clone()), clock)
}
