//! Instruments for cases: stopwatches, a check that work was done, and a gauge of the heap.

mod heap;
mod tally;

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

pub use self::heap::HeapGauge;
pub use self::tally::Tally;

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

/// Runs `job(index)` on `threads` threads at once. Returns the time from the first start to the
/// last finish, and the wrapping sum of the results.
pub(crate) fn race(threads: usize, job: impl Fn(usize) -> u64 + Sync) -> (Duration, u64) {
    let ready = Barrier::new(threads);
    let lap = |index| {
        ready.wait();
        (Instant::now(), job(index), Instant::now())
    };
    let (start, sum, finish) = thread::scope(|scope| {
        let runners: Vec<_> = (0..threads).map(|index| scope.spawn(move || lap(index))).collect();
        (runners.into_iter())
            .map(|runner| runner.join().expect("a contender panicked"))
            .reduce(|a, b| (a.0.min(b.0), a.1.wrapping_add(b.1), a.2.max(b.2)))
            .expect("a race has at least one thread")
    });
    (finish - start, sum)
}

/// Pauses while threads that were just started or stopped get there.
pub(crate) fn settle() {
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
