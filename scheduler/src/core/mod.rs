//! The generic executor: a queue and workers, with a bound, counters and shutdown.
//!
//! A task goes in by [`submit`], is taken and run by [`worker`] or passed on by [`forward`], and is
//! counted in [`metrics`]. [`futures`] adds what a task of many polls needs. [`shared`] is the state
//! that all of them use.

mod alarms;
mod builder;
mod config;
mod elastic;
mod error;
mod expiry;
mod forward;
mod futures;
mod handle;
mod metrics;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod owner;
mod parking;
mod periodic;
mod reschedule;
mod room;
mod scheduler;
mod settle;
mod shared;
mod shutdown;
mod size;
mod start;
mod submit;
mod suspended;
mod tracker;
mod view;
mod worker;
mod workers;

pub use builder::SchedulerBuilder;
pub use config::OnJoin;
pub use config::{MAX_WORKERS, available_cores};
pub use error::{BuildError, ResizeError};
pub use handle::Handle;
pub(crate) use periodic::Stop;
pub use scheduler::{Scheduler, Unfinished};
pub(crate) use submit::Admission;
pub use view::View;
