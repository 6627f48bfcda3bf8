//! Done by a time.

mod builder;
mod estimate;
mod job;
mod order;
mod plan;
mod queue;
mod receipt;
mod run_times;
mod stats;
mod terms;

pub use builder::{DeadlineError, DeadlineQueueBuilder};
pub use order::EarliestDeadline;
pub use queue::DeadlineQueue;
pub use receipt::Receipt;
pub use stats::DeadlineStats;
pub use terms::{Deadline, Importance, Late};
