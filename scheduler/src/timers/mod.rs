//! What a scheduled pool and a scheduling adaptor share.

mod ending;
mod every;
mod handle;
mod run_on;
mod series;

pub use every::{Every, Periodic, PeriodicError};
pub use handle::{TimerHandle, TimerView};
pub use run_on::RunOn;
