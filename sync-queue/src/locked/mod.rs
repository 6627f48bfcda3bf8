//! Queues made of a discipline and a lock.

mod monitor;
mod priority;
mod sync_queue;

pub use priority::PriorityQueue;
pub use sync_queue::SyncQueue;
