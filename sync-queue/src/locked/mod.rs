//! Queues made of a discipline and a lock.

mod futures;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod monitor;
#[cfg(any(test, not(shiftwork_loom)))]
mod mutex;
mod priority;
mod put;
mod sync_queue;
mod take;
mod watch;

pub use priority::PriorityQueue;
pub use sync_queue::SyncQueue;
