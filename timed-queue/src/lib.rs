#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

mod controlled_delay;
mod deadline;
mod deferred;
mod delay;
mod due;
mod entries;
mod keyed;
mod latency;
mod manual_clock;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod page;
mod pages;
#[cfg(feature = "metrics")]
mod publish;
mod settle;
mod source;
mod tick;
mod timeline;

pub use controlled_delay::ControlledDelay;
pub use deadline::{
    Deadline, DeadlineError, DeadlineQueue, DeadlineQueueBuilder, DeadlineStats, EarliestDeadline,
    Importance, Late, Receipt,
};
pub use delay::{Delay, DelayQueue};
pub use due::Due;
pub use keyed::{ItemKey, KeyedError, KeyedQueue, KeyedQueueBuilder};
pub use latency::Latency;
pub use manual_clock::ManualClock;
pub use settle::Settle;
#[cfg(feature = "stream")]
#[doc(no_inline)]
pub use shiftwork_sync_queue::PopStream;
#[cfg(feature = "testkit")]
#[doc(no_inline)]
pub use shiftwork_sync_queue::testkit;
#[doc(no_inline)]
pub use shiftwork_sync_queue::{
    Alarm, AnyClock, Backend, Clock, Context, DiscardHook, Discipline, InFlight, InFlightKey,
    InFlightLimit, Iter, KeepTimers, ParkHooks, Pop, PopError, PopFuture, PushFuture, Queue,
    Reason, Refused, SyncQueue, SystemClock, Ticket, Wait, Waiter, WhenFull, prelude,
};

/// What the other Shiftwork crates share with this one. None of it is promised.
#[doc(hidden)]
pub mod internal {
    pub use crate::latency::Histogram;
    pub use crate::pages::Pages;
    #[cfg(feature = "metrics")]
    pub use crate::publish::Publisher;
    pub use crate::source::Source;
}
