//! What the other Shiftwork crates share with this one. None of it is promised: it may change in
//! any release.

#[cfg(feature = "testkit")]
pub mod harness;

pub mod sync;
mod unwind;
#[cfg(feature = "testkit")]
pub mod watchdog;

use std::time::{Duration, Instant};

pub use crate::clock::AnyClock;
pub use crate::order::bucket_heap::BucketHeap;
pub use crate::ticket::Serials;
pub use crate::wait::backoff::Backoff;
pub use crate::wait::event_count::{EventCount, Waiter};
use crate::{PopError, Queue, Reason, Wait};
pub use unwind::{drop_payload, ignore_panic};

/// Told when a worker sleeps for want of work. No lock is held during either call.
pub trait ParkHooks {
    /// The worker holds no item, and takes none before [`end`](Self::end).
    fn begin(&self);
    /// The worker is about to look for work again.
    fn end(&self);
}

/// For a consumer that is nobody's worker.
impl ParkHooks for () {
    fn begin(&self) {}
    fn end(&self) {}
}

/// The delayed items that a shutdown waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// Those that are due.
    Due,
    /// All that will ever be due.
    Finite,
}

/// Sees an item that a queue threw out, and gives it back unless it has dealt with it.
pub type Intercept<T> = Box<dyn Fn(T, Reason) -> Option<T> + Send + Sync>;

/// When a wait that starts now ends. `None` is never.
#[inline]
pub fn deadline_after(limit: Duration) -> Option<Instant> {
    if limit == Duration::MAX { None } else { Instant::now().checked_add(limit) }
}

/// What is left of a wait that ends at `deadline`. `None` is no limit.
pub fn time_left(deadline: Option<Instant>) -> Option<Duration> {
    deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
}

/// A wait that ends at `deadline`.
pub fn wait_until(deadline: Instant) -> Wait {
    Wait::at_most(deadline.saturating_duration_since(Instant::now()))
}

/// Waits for one item and appends it, with others that are ready.
#[inline]
pub fn take_batch<Q: Queue>(
    queue: &Q,
    into: &mut Vec<Q::Output>,
    max: usize,
    wait: Wait,
) -> Result<usize, PopError> {
    let before = into.len();
    if max > 0 {
        into.push(queue.take(wait)?);
        queue.take_ready(into, max - 1);
    }
    Ok(into.len() - before)
}

/// Checks the capacity of a bounded queue.
#[track_caller]
pub(crate) fn checked_capacity(capacity: usize) -> usize {
    assert!(capacity > 0, "a bounded queue needs a capacity of at least 1");
    capacity
}
