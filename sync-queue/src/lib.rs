#![doc = include_str!("../README.md")]

mod clock;
mod concurrent;
mod discipline;
mod error;
mod family;
#[doc(hidden)]
pub mod internal;
mod locked;
mod order;
mod queue;
#[cfg(feature = "testkit")]
pub mod testkit;
mod ticket;
mod wait;

pub use clock::{Alarm, Clock, SystemClock};
pub use concurrent::{FifoQueue, LaneError, LaneQueue};
pub use discipline::{Context, Discipline, Pop, WhenFull};
pub use error::{PopError, Reason, Refused};
pub use locked::{PriorityQueue, SyncQueue};
pub use order::{Fifo, Lifo, Priority};
pub use queue::{Iter, Queue};
pub use ticket::Ticket;
pub use wait::Wait;

/// The traits, for `use shiftwork_sync_queue::prelude::*`.
pub mod prelude {
    pub use crate::{Clock, Discipline, Queue};
}
