#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

mod controlled_delay;
mod deadline;
mod fifo;
mod fork;
mod keyed;
mod map;
mod priority;
mod scheduled;
mod scope;
mod thread;
mod wait;

pub use controlled_delay::{ControlledDelayPool, ControlledDelayPoolBuilder};
pub use deadline::{DeadlinePool, DeadlinePoolBuilder};
pub use fifo::{FifoPool, FifoPoolBuilder, FifoPoolHandle};
pub use keyed::{KeyedPool, KeyedPoolBuilder};
pub use map::{Map, MapExt, MapUnordered, ScopedMap};
pub use priority::{PriorityPool, PriorityPoolBuilder, PriorityPoolHandle, PriorityView};
pub use scheduled::{ScheduledPool, ScheduledPoolBuilder};
pub use scope::{Scope, ScopeExt, ScopedJoinHandle};
pub use thread::{ThreadPool, ThreadPoolBuilder, ThreadPoolHandle};

#[cfg(feature = "testkit")]
#[doc(no_inline)]
pub use shiftwork_scheduler::testkit;

#[doc(no_inline)]
pub use shiftwork_scheduler::{
    Alarm, BuildError, Cause, Clock, ControlledDelayHandle, DeadlineError, DeadlineHandle,
    DeadlineStats, DeadlineView, Due, Every, Executor, ExecutorExt, Importance, JoinError,
    JoinHandle, JoinSet, JoinTimeoutError, KeyedError, KeyedHandle, KeyedView, Late, Latency,
    ManualClock, Outcome, Panic, Periodic, PeriodicError, Reason, Refused, ResizeError, RunOn,
    Settle, SpawnFutureExt, Stats, Submission, SystemClock, Task, TaskKey, TimerHandle, TimerView,
    Unfinished, Wait, current,
};

/// The traits, for `use shiftwork_pool::prelude::*`.
pub mod prelude {
    pub use shiftwork_scheduler::prelude::*;

    pub use crate::{MapExt, ScopeExt};
}
