//! Five of Shiftwork's executors, rebuilt as a user would: from the documented items of
//! `shiftwork-scheduler` and nothing else. `docs/composing.md` walks through them.
//!
//! Each takes a [`SchedulerBuilder`](shiftwork_scheduler::SchedulerBuilder) for its settings, so none
//! needs a builder of its own.

mod deadline_pool;
mod scheduled_pool;
mod scheduling_adaptor;
mod serial_executor;
mod thread_pool;

pub use deadline_pool::DeadlinePool;
pub use scheduled_pool::ScheduledPool;
pub use scheduling_adaptor::{SchedulingAdaptor, scheduling_adaptor};
pub use serial_executor::SerialExecutor;
pub use thread_pool::{ThreadPool, thread_pool};
