//! Queues whose producers and consumers share no lock unless a thread has to sleep.

mod block_list;
mod blocking;
mod fifo;
mod lane_set;
mod lanes;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod spin_lock;
mod steal;
mod store;

pub use fifo::FifoQueue;
pub use lanes::{LaneError, LaneQueue};
pub use steal::StealQueue;
