//! Queues made of a discipline and a lock.

#[cfg(all(test, shiftwork_loom))]
mod model;
mod monitor;
mod priority;
mod sync_queue;

pub use priority::PriorityQueue;
pub use sync_queue::SyncQueue;
