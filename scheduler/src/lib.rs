#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

// So that the links which `delegate!` writes resolve in this crate too.
#[cfg(doc)]
extern crate self as shiftwork_scheduler;

mod block;
mod cascade;
mod context;
mod controlled_delay;
mod core;
pub mod current;
mod deadlines;
mod delegate;
mod executor;
mod io_error;
mod join;
mod join_set;
mod keys;
mod layer;
mod lifecycle;
mod outcome;
mod panic;
mod runnable;
mod slack;
mod span;
mod spawn_future;
mod stack;
mod stats;
mod submission;
mod task;
#[cfg(feature = "testkit")]
pub mod testkit;
mod timers;

pub use self::core::{
    BuildError, Handle, OnJoin, ResizeError, Scheduler, SchedulerBuilder, Unfinished, View,
};
pub use controlled_delay::ControlledDelayHandle;
pub use deadlines::{DeadlineHandle, DeadlineView};
pub use executor::{Cause, Executor, ExecutorExt};
pub use join::{JoinError, JoinHandle};
pub use join_set::{JoinSet, JoinTimeoutError};
pub use keys::{KeyedHandle, KeyedView, TaskKey};
pub use outcome::Outcome;
pub use panic::Panic;
pub use runnable::Runnable;
#[cfg(feature = "stream")]
#[doc(no_inline)]
pub use shiftwork_sync_queue::PopStream;
#[doc(no_inline)]
pub use shiftwork_sync_queue::{
    Alarm, AnyClock, Backend, Clock, Context, DiscardHook, Discipline, Fifo, FifoQueue, InFlight,
    InFlightKey, InFlightLimit, Iter, KeepTimers, LaneError, LaneQueue, Lifo, ParkHooks, Pop,
    PopError, PopFuture, Priority, PriorityQueue, PushFuture, Queue, Reason, Refused, StealQueue,
    SyncQueue, SystemClock, Ticket, Wait, Waiter, WhenFull,
};
#[doc(no_inline)]
pub use shiftwork_timed_queue::{
    ControlledDelay, Deadline, DeadlineError, DeadlineQueue, DeadlineQueueBuilder, DeadlineStats,
    Delay, DelayQueue, Due, EarliestDeadline, Importance, ItemKey, KeyedError, KeyedQueue,
    KeyedQueueBuilder, Late, Latency, ManualClock, Receipt, Settle,
};
pub use spawn_future::SpawnFutureExt;
pub use stats::Stats;
pub use submission::Submission;
pub use task::Task;
pub use timers::{Every, Periodic, PeriodicError, RunOn, TimerHandle, TimerView};

/// The traits, for `use shiftwork_scheduler::prelude::*`.
pub mod prelude {
    pub use crate::{Executor, ExecutorExt, SpawnFutureExt};
}

/// What the other Shiftwork crates share with this one. None of it is promised.
#[doc(hidden)]
pub mod internal {
    pub use shiftwork_sync_queue::internal::*;

    pub use crate::block::{Blocked, FiberHooks, Poll, block_on, set_fiber_hooks};
    pub use crate::context::TaskContext;
    pub use crate::core::{MAX_WORKERS, available_cores};
    pub use crate::span::{Span, SuspendedSpans};
}
