//! The disciplines that come with this crate.

mod arrival;
mod priority;

pub use arrival::{Fifo, Lifo};
pub use priority::Priority;
