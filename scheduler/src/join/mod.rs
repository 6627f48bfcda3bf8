//! The result of a task, and the ways to wait for it.

mod blocked;
mod cell;
mod error;
mod handle;
mod links;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod owner;
mod raw;

pub(crate) use blocked::BlockedWorkers;
pub use error::JoinError;
pub use handle::JoinHandle;
pub(crate) use owner::{Advice, Owner, StubPlace};
pub(crate) use raw::Cell;
