//! The result of a task, and the ways to wait for it.

mod cell;
mod error;
mod handle;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod stub;

pub(crate) use cell::{Advice, Cell, Claim, Owner};
pub use error::JoinError;
pub use handle::JoinHandle;
pub(crate) use stub::Stub;
