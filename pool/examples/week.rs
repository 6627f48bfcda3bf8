//! A test of a week of periodic work that takes milliseconds, on a clock that the test moves.
//!
//! ```text
//! cargo run -p shiftwork-pool --example week
//! ```

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use shiftwork_pool::{ManualClock, PeriodicError, ScheduledPool, TimerHandle};

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

type Snapshots = Arc<Mutex<Vec<Instant>>>;

/// The code under test: a snapshot every hour, and each night those over two days old are pruned.
fn keep_snapshots(timers: &TimerHandle) -> Result<Snapshots, PeriodicError> {
    let snapshots = Snapshots::default();
    let (clock, kept) = (timers.clone(), Arc::clone(&snapshots));
    timers.every(HOUR).start(move || kept.lock().unwrap().push(clock.now()))?;
    let (clock, kept) = (timers.clone(), Arc::clone(&snapshots));
    let prune = move || kept.lock().unwrap().retain(|&taken| clock.now() - taken < 2 * DAY);
    timers.every(DAY).start(prune)?;
    Ok(snapshots)
}

#[cfg_attr(test, test)]
fn main() -> Result<(), Box<dyn Error>> {
    let started = Instant::now();
    let clock = ManualClock::new();
    let timers = ScheduledPool::builder().clock(clock.clone()).build()?;
    let snapshots = keep_snapshots(&timers)?;

    // There are most of them in the hour before a pruning.
    clock.advance_stepwise(7 * DAY - HOUR, &[&timers]);
    assert!(snapshots.lock().unwrap().len() < 3 * 24);
    clock.advance_stepwise(HOUR, &[&timers]);
    assert_eq!(snapshots.lock().unwrap().len(), 2 * 24);
    assert_eq!(timers.stats().completed, 7 * 24 + 7);
    println!("a week passed in {:.1?}", started.elapsed());
    Ok(())
}
