//! The result of a task, and the ways to wait for it.

mod blocked;
mod cell;
mod error;
mod future;
mod handle;
mod home;
mod links;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod owner;
mod raw;

pub(crate) use blocked::BlockedWorkers;
pub use error::JoinError;
pub(crate) use future::Abort;
pub use handle::JoinHandle;
pub(crate) use home::{Home, HomeRef, Stay, Terms};
pub(crate) use owner::{Advice, Owner, StubPlace};
pub(crate) use raw::{Cell, FutureCell};
