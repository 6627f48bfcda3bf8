#![doc = include_str!("../README.md")]
#![warn(clippy::missing_errors_doc, clippy::missing_panics_doc)]

mod bridge;
mod controlled_delay;
mod deadline;
mod inline;
mod keyed;
mod manual;
mod scheduling;
mod serial;
#[cfg(feature = "tower")]
pub mod tower;

#[cfg(feature = "rayon")]
pub use bridge::rayon::{FromRayon, from_rayon};
#[cfg(feature = "tokio")]
pub use bridge::tokio::{FromTokio, from_tokio, from_tokio_blocking};
pub use bridge::{FromFn, from_fn};
pub use controlled_delay::{ControlledDelayAdaptor, ControlledDelayAdaptorBuilder};
pub use deadline::{DeadlineAdaptor, DeadlineAdaptorBuilder};
pub use inline::InlineExecutor;
pub use keyed::{KeyedAdaptor, KeyedAdaptorBuilder};
pub use manual::{ManualExecutor, ManualHandle};
pub use scheduling::{SchedulingAdaptor, SchedulingAdaptorBuilder};
pub use serial::{SerialExecutor, SerialExecutorBuilder, SerialHandle};
#[doc(no_inline)]
pub use shiftwork_scheduler::prelude;

#[cfg(feature = "testkit")]
#[doc(no_inline)]
pub use shiftwork_scheduler::testkit;

#[doc(no_inline)]
pub use shiftwork_scheduler::{
    Alarm, BuildError, Cause, Clock, ControlledDelayHandle, Deadline, DeadlineError,
    DeadlineHandle, DeadlineStats, DeadlineView, Due, Every, Executor, ExecutorExt, Importance,
    JoinError, JoinHandle, JoinSet, JoinTimeoutError, KeyedError, KeyedHandle, KeyedView, Late,
    Latency, ManualClock, Outcome, Panic, Periodic, PeriodicError, Reason, Refused, RunOn, Settle,
    SpawnFutureExt, Stats, Submission, SystemClock, Task, TaskKey, TimerHandle, TimerView,
    Unfinished, Wait, current,
};
