//! Done by a time.

mod builder;
mod estimate;
mod order;
mod queue;
mod receipt;
mod stats;
mod terms;

pub use builder::{DeadlineError, DeadlineQueueBuilder};
pub use order::EarliestDeadline;
pub use queue::DeadlineQueue;
pub use receipt::Receipt;
pub use stats::DeadlineStats;
pub use terms::{Deadline, Importance, Late};
