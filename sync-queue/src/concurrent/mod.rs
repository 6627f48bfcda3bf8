//! Queues whose producers and consumers share no lock unless a thread has to sleep.

mod belt;
mod blocking;
mod fifo;
mod gate;
mod lanes;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod store;
mod turnstile;

pub use fifo::FifoQueue;
pub use lanes::{LaneError, LaneQueue};
