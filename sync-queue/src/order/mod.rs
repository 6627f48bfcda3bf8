//! The disciplines that come with this crate.

mod arrival;
pub(crate) mod bucket_heap;
mod limit;
mod priority;

pub use arrival::{Fifo, Lifo};
pub use limit::{InFlightKey, InFlightLimit};
pub use priority::Priority;
