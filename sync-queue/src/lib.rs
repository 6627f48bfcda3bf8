#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

mod backend;
mod clock;
mod concurrent;
mod context;
mod discipline;
mod error;
mod family;
mod future;
mod in_flight;
#[doc(hidden)]
pub mod internal;
mod io_error;
mod locked;
mod order;
mod queue;
#[cfg(feature = "testkit")]
pub mod testkit;
mod ticket;
mod wait;

pub use backend::{Backend, DiscardHook, KeepTimers};
pub use clock::{Alarm, AnyClock, Clock, SystemClock};
pub use concurrent::{FifoQueue, LaneError, LaneQueue, StealQueue};
pub use context::Context;
pub use discipline::{Discipline, Pop, WhenFull};
pub use error::{PopError, Reason, Refused};
#[cfg(feature = "stream")]
pub use future::PopStream;
pub use future::{PopFuture, PushFuture};
pub use in_flight::InFlight;
pub use locked::{PriorityQueue, SyncQueue};
pub use order::{Fifo, InFlightKey, InFlightLimit, Lifo, Priority};
pub use queue::{Iter, Queue};
pub use ticket::Ticket;
pub use wait::{ParkHooks, Wait, Waiter};

/// The traits, for `use shiftwork_sync_queue::prelude::*`.
pub mod prelude {
    pub use crate::{Clock, Discipline, Queue};
}
