//! Queues whose producers and consumers share no lock unless a thread has to sleep.

mod block_list;
mod blocking;
mod close_guard;
mod fifo;
mod lanes;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod spin_lock;
mod store;

pub use fifo::FifoQueue;
pub use lanes::{LaneError, LaneQueue};
