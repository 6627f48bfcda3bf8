//! Queues that take no lock unless a thread has to sleep.

mod blocking;
mod fifo;
mod lanes;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod store;

pub use fifo::FifoQueue;
pub use lanes::{LaneError, LaneQueue};
