//! The disciplines that come with this crate.

mod arrival;
pub(crate) mod bucket_heap;
mod priority;

pub use arrival::{Fifo, Lifo};
pub use priority::Priority;
