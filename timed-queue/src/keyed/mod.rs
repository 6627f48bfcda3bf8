//! Order, fair shares and rate limits for each key.

mod builder;
mod key;
mod lists;
mod order;
mod queue;
mod ranking;
mod rate;
mod share;
mod table;

pub use builder::{KeyedError, KeyedQueueBuilder};
pub use key::ItemKey;
pub use queue::KeyedQueue;

/// Nanoseconds since a queue first read its clock. No sum of settings overflows it.
type Nanos = u128;

/// A table or a heap with room for no more entries than this is never shrunk.
const SMALL: usize = 2048;

/// The capacity to shrink a table or a heap to, if it is mostly empty.
#[inline]
fn shrunk(len: usize, capacity: usize) -> Option<usize> {
    (capacity > SMALL && len < capacity / 8).then_some(2 * len)
}
