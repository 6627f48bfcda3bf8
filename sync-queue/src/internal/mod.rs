//! What the other Shiftwork crates share with this one. None of it is promised: it may change in
//! any release.

pub mod deque;
#[cfg(feature = "testkit")]
pub mod harness;
pub(crate) mod observer;
#[cfg(feature = "testkit")]
pub mod polled;
pub mod prefetch;
pub mod sync;
pub(crate) mod unwind;
#[cfg(feature = "testkit")]
pub mod watchdog;

pub use observer::{Observer, observe_discards};
pub use unwind::{drop_payload, ignore_panic};

pub use crate::future::offer_with;
pub use crate::order::bucket_heap::BucketHeap;
pub use crate::queue::take_batch;
pub use crate::ticket::Serials;
pub use crate::wait::ParkHooks;
pub use crate::wait::backoff::Backoff;
pub use crate::wait::capacity::Capacity;
pub use crate::wait::event_count::{EventCount, Prepared};
pub use crate::wait::limit::{deadline_after, time_left, wait_until};

/// Marks the caller's branch as unlikely. `std::hint::cold_path` needs Rust 1.95.
#[cold]
#[inline]
pub(crate) fn cold_path() {}
