#![doc = include_str!("../README.md")]

mod block;
mod context;
mod core;
pub mod current;
mod deadlines;
mod executor;
mod join;
mod macros;
mod stats;
mod task;
#[cfg(feature = "testkit")]
pub mod testkit;
mod timers;

pub use self::core::{BuildError, Handle, Scheduler, SchedulerBuilder, Unfinished, View};
pub use deadlines::{DeadlineHandle, DeadlineView};
pub use executor::{Executor, ExecutorExt};
pub use join::{JoinError, JoinHandle};
#[doc(no_inline)]
pub use shiftwork_sync_queue::{
    Alarm, Clock, Context, Discipline, Fifo, FifoQueue, Iter, LaneError, LaneQueue, Lifo, Pop,
    PopError, Priority, PriorityQueue, Queue, Reason, Refused, SyncQueue, SystemClock, Ticket,
    Wait, WhenFull,
};
#[doc(no_inline)]
pub use shiftwork_timed_queue::{
    Deadline, DeadlineError, DeadlineQueue, DeadlineQueueBuilder, DeadlineStats, Delay, DelayQueue,
    Due, EarliestDeadline, Importance, Late, Latency, ManualClock, Receipt,
};
pub use stats::Stats;
pub use task::panic::Panic;
pub use task::{Outcome, Task};
pub use timers::{Every, Periodic, PeriodicError, TimerHandle, TimerView};

/// The traits, for `use shiftwork_scheduler::prelude::*`.
pub mod prelude {
    pub use crate::{Executor, ExecutorExt};
}

/// What the other Shiftwork crates share with this one. None of it is promised.
#[doc(hidden)]
pub mod internal {
    pub use shiftwork_sync_queue::internal::*;

    pub use crate::block::{Blocked, FiberHooks, Poll, block_on, set_fiber_hooks};
    pub use crate::context::TaskContext;
    pub use crate::core::Settings;
    pub use crate::deadlines::{deadline_queue, hand_in};
    pub use crate::task::layer::Layer;
    pub use crate::task::panic::{catch, ignore_panic};
    pub use crate::task::span::Span;
    pub use crate::timers::timer_queue;
}
