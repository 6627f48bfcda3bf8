//! How long a call may block, and how it does.

pub(crate) mod backoff;
pub(crate) mod event_count;
mod limit;

pub use limit::Wait;
