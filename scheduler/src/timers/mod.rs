//! What a scheduled pool and a scheduling adaptor share.

mod every;
mod handle;
mod registry;
mod series;

pub use every::{Every, Periodic, PeriodicError};
pub use handle::{TimerHandle, TimerView, timer_queue};
pub(crate) use registry::Registry;

type Timers = crate::DelayQueue<crate::Task>;
