//! The result of a task, and the ways to wait for it.

mod cell;
mod error;
mod handle;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod owner;
mod raw;
mod stub;

pub use error::JoinError;
pub use handle::JoinHandle;
pub(crate) use owner::{Advice, Owner};
pub(crate) use raw::Cell;
pub(crate) use stub::Stub;
