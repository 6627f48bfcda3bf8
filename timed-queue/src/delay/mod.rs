//! Not before a time.

mod order;
mod queue;

pub use order::Delay;
pub use queue::DelayQueue;
