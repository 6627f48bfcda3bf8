//! The generic executor: a queue, workers, and the books that they keep.

mod builder;
mod door;
mod error;
mod forward;
mod handle;
mod ledger;
mod life;
#[cfg(all(test, shiftwork_loom))]
mod model;
mod room;
mod scheduler;
mod settings;
mod shared;
mod submit;
mod threads;
mod view;
mod worker;

pub use builder::SchedulerBuilder;
pub use error::BuildError;
pub use handle::Handle;
pub(crate) use life::Life;
pub use scheduler::{Scheduler, Unfinished};
pub use settings::Settings;
pub use view::View;
