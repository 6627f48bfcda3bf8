//! Checks a [`Queue`](crate::Queue) or a [`Discipline`](crate::Discipline) against its contract.
//!
//! Every queue and discipline of Shiftwork passes these checks, and one call in a test puts yours
//! through them. They cover what all queues promise, which leaves the order to a test of your own.
//! The items are the numbers from zero up.
//!
//! A failure is a panic that names the promise, and a hang becomes a failure after some seconds:
//!
//! ```text
//! broken promise: an offer wakes a waiting consumer
//! it hung: nothing happened for 8s
//! ```

mod backend;
mod discipline;
mod each_once;
mod futures;
mod queue;
mod racing;
mod single_thread;
mod subject;
mod waking;

pub use discipline::check_discipline;
pub use queue::check_queue;
