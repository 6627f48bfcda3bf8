//! The generic executor: a queue, workers, and the books that they keep.

mod builder;
mod capacity;
mod config;
mod error;
mod forward;
mod handle;
mod lifecycle;
mod metrics;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod scheduler;
mod shared;
mod submit;
mod threads;
mod tracker;
mod view;
mod worker;

pub use builder::SchedulerBuilder;
pub use config::Settings;
pub use error::BuildError;
pub use handle::Handle;
pub(crate) use lifecycle::Lifecycle;
pub use scheduler::{Scheduler, Unfinished};
pub use view::View;
