//! Cancelled tasks take no lasting memory.

use shiftwork_sync_queue::internal::watchdog::check_promise;

use super::gate::Gate;
use super::subject::is_busy;
use crate::{Executor, ExecutorExt};

/// How many tasks stay accepted throughout, to hold up the workers.
const LIVE: usize = 64;
/// Enough cancels for an executor that frees them in batches to reach its peak.
const WARM_UP: usize = if cfg!(miri) { 500 } else { 5_000 };

/// Checks that an executor's memory goes with its live tasks, however many are cancelled while its
/// workers are busy.
///
/// - `executor` is idle, bounded or not, and runs at most 64 tasks at once.
/// - `footprint` measures it in any unit: the entries in its queue, or the bytes that a counting
///   allocator has given out. Nothing else should move that figure while this runs.
///
/// The peak during a few thousand cancels is compared with the peak during eight times as many. One
/// step up is allowed, as when a worker starts late and takes a batch, but not a second.
///
/// # Panics
///
/// If the footprint keeps growing.
///
/// # Example
///
/// ```
/// use shiftwork_scheduler::testkit::check_memory;
/// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
///
/// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).workers(2).build_running()?;
/// let handle = pool.handle();
/// check_memory(pool, |pool| pool.queue().len());
/// assert!(handle.stats().cancelled > 1000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[track_caller]
pub fn check_memory<E: Executor + 'static>(
    executor: E,
    footprint: impl Fn(&E) -> usize + Send + 'static,
) {
    check_promise("cancelled tasks take no lasting memory", move |watchdog| {
        let (gate, mut live, idle) = (Gate::new(), Vec::new(), footprint(&executor));
        let mut churn = || {
            let spawned = executor.try_spawn(gate.waiter()).map(|handle| live.push(handle));
            let refusal = spawned.err().map(|refused| refused.reason());
            assert!(refusal.is_none_or(is_busy), "a task was refused: {refusal:?}");
            if refusal.is_some() || live.len() > LIVE {
                live.pop().inspect(|newest| _ = newest.cancel());
            }
            watchdog.progress();
        };
        // The stride is prime, so that the samples do not fall in step with a batch.
        let mut peak_during = |rounds| {
            let samples = (0..rounds).inspect(|_| churn()).step_by(61);
            samples.map(|_| footprint(&executor).saturating_sub(idle)).max().unwrap_or(0)
        };
        let has_grown = |before, after| after > 3 * before + LIVE;
        let [first, second] = [WARM_UP, 8 * WARM_UP].map(&mut peak_during);
        let third = if has_grown(first, second) { peak_during(64 * WARM_UP) } else { second };
        gate.open();
        assert!(!has_grown(second, third), "its footprint rose by {first}, {second} and {third}");
    });
}
