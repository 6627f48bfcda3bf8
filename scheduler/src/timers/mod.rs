//! What a scheduled pool and a scheduling adaptor share.

mod every;
mod handle;
mod series;

pub use every::{Every, Periodic, PeriodicError};
pub use handle::{TimerHandle, TimerView};
