//! The result of a task, and the ways to wait for it.

mod cell;
mod error;
mod handle;
mod links;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod owner;
mod raw;

pub use error::JoinError;
pub use handle::JoinHandle;
pub(crate) use owner::{Advice, Owner, StubPlace};
pub(crate) use raw::Cell;
