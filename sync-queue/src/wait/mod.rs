//! How long a call may block, and how it does.

pub(crate) mod backoff;
pub(crate) mod block;
pub(crate) mod capacity;
pub(crate) mod event_count;
pub(crate) mod limit;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod timer;
mod waiter;

pub use block::ParkHooks;
pub use limit::Wait;
pub use waiter::Waiter;
