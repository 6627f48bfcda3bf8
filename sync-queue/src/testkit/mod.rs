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

mod discipline;
mod queue;
mod racing;
mod single_thread;
mod waking;

pub use discipline::check_discipline;
pub use queue::check_queue;

/// Asserts that `left` has each of `entered` once, and nothing else.
#[track_caller]
fn assert_each_once(
    entered: impl IntoIterator<Item = usize>,
    left: impl IntoIterator<Item = usize>,
) {
    let mut inside: std::collections::BTreeSet<_> = entered.into_iter().collect();
    for item in left {
        assert!(inside.remove(&item), "item {item} came out twice, or never went in");
    }
    if let Some(item) = inside.first() {
        panic!("item {item} was lost, and {} in all", inside.len());
    }
}
