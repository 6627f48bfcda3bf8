//! Queues that take no lock unless a thread has to sleep.

mod blocking;
mod fifo;
mod lanes;
mod store;

pub use fifo::FifoQueue;
pub use lanes::{LaneError, LaneQueue};
