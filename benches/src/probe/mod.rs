//! Measurement for cases: timing, a check that work was done, and a gauge of the heap.

mod heap;
mod parallel;
mod shared;
mod slack;
mod tally;
mod watchdog;
mod work;

use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

pub(crate) use self::heap::ALLOCATOR_NAME;
pub use self::heap::HeapGauge;
pub(crate) use self::parallel::in_parallel;
pub(crate) use self::shared::{SharedPtr, share};
pub(crate) use self::slack::with_least_timer_slack;
pub use self::tally::Tally;
pub(crate) use self::watchdog::exit_if_idle;
pub(crate) use self::work::Work;

/// Runs `job` and returns the nanoseconds that it took for each of its `items`.
pub fn time_per(items: usize, job: impl FnOnce()) -> f64 {
    let start = Instant::now();
    job();
    nanos(start.elapsed()) / items as f64
}

/// Runs `job` and returns the process's processor time, in nanoseconds for each of its `items`.
pub fn cpu_time_per(items: usize, job: impl FnOnce()) -> f64 {
    let start = ProcessTime::now();
    job();
    nanos(start.elapsed()) / items as f64
}

/// Pauses while threads that were just started or stopped finish doing so.
pub(crate) fn pause_for_threads() {
    thread::sleep(Duration::from_millis(2));
}

/// A duration in nanoseconds.
pub fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

/// The middle value, or the mean of the middle two.
///
/// # Panics
///
/// If there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    assert!(!values.is_empty(), "no values have no median");
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The wrapping sum of `0..items`, which is what distinct items so numbered add up to.
pub(crate) fn checksum(items: usize) -> u64 {
    let items = items as u128;
    (items * items.saturating_sub(1) / 2) as u64
}
