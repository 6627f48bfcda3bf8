//! What the executors promise, a test for each promise.

mod adaptors;
mod async_queues;
mod async_submits;
mod bridges;
mod cascades;
mod closed_hosts;
mod context;
mod controlled_delay;
mod custom;
mod deadlines;
mod detach;
mod discards;
mod elastic;
mod every_pool;
mod expiry;
mod forks;
mod future_edges;
mod future_keys;
mod futures;
mod idleness;
mod io_errors;
mod join_sets;
mod joins;
mod keys;
mod loops;
mod maps;
mod metrics;
mod moves;
mod orders;
mod periodic;
mod run_on;
mod scopes;
mod series_ends;
mod shutdown;
mod spellings;
mod stacks;
mod stepping;
mod tasks;
mod timer_slack;
mod timers;
mod tokio_backpressure;
mod tower_layer;
mod types;
mod wakeups;

use shiftwork_scheduler::{JoinError, JoinHandle, Reason, Stats};

/// `[completed, panicked, cancelled, discarded]` of an executor that has nothing left to do.
#[track_caller]
fn ends(stats: Stats) -> [u64; 4] {
    let ends = [stats.completed, stats.panicked, stats.cancelled, stats.discarded];
    assert_eq!((stats.queued, stats.running, stats.accepted), (0, 0, ends.iter().sum()));
    ends
}

/// Why a task was discarded.
#[track_caller]
fn discarded<T>(handle: JoinHandle<T>) -> Reason {
    match handle.join().map(drop) {
        Err(JoinError::Discarded(reason)) => reason,
        other => panic!("the task was not discarded: {other:?}"),
    }
}

/// Panics without a message on the terminal.
fn fail(message: &'static str) {
    std::panic::resume_unwind(Box::new(message));
}
