//! Proof that tasks ran, with no cache line shared between the threads that run them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::checksum;

const POLL: Duration = Duration::from_micros(200);
const TIMEOUT: Duration = Duration::from_secs(60);

/// One thread's totals. Only that thread writes them, so it needs no read-modify-write.
#[derive(Default)]
struct Slot {
    count: AtomicU64,
    sum: AtomicU64,
}

static SLOTS: Mutex<Vec<Arc<CachePadded<Slot>>>> = Mutex::new(Vec::new());

thread_local! {
    static SLOT: Arc<CachePadded<Slot>> = {
        let slot = Arc::default();
        SLOTS.lock().push(Arc::clone(&slot));
        slot
    };
}

/// Checks that tasks numbered from 0 each ran once.
///
/// There is one tally in a process, so use it inside a contender, where runs are serialized.
#[derive(Debug)]
#[must_use]
pub struct Tally {
    count: u64,
    sum: u64,
}

impl Tally {
    /// Starts counting from nothing.
    pub fn start() -> Self {
        // A slot that only the list holds belonged to a thread that has ended.
        SLOTS.lock().retain(|slot| Arc::strong_count(slot) > 1);
        Self::totals()
    }

    /// Records that task `number` ran.
    #[inline]
    pub fn mark(number: usize) {
        SLOT.with(|slot| {
            let sum = slot.sum.load(Relaxed).wrapping_add(number as u64);
            slot.sum.store(sum, Relaxed);
            // Pairs with the load in `totals`: whoever sees the count sees what the task did.
            slot.count.store(slot.count.load(Relaxed) + 1, Release);
        });
    }

    /// Waits until `tasks` have been marked.
    ///
    /// # Panics
    ///
    /// If they were not exactly those of `0..tasks`, or if a minute passes with no progress.
    pub fn wait_for(self, tasks: usize) {
        let mut progress = (0, Instant::now());
        let (count, sum) = loop {
            let now = Self::totals();
            let count = now.count - self.count;
            if count >= tasks as u64 {
                break (count, now.sum.wrapping_sub(self.sum));
            } else if count > progress.0 {
                progress = (count, Instant::now());
            }
            assert!(progress.1.elapsed() < TIMEOUT, "only {count} of {tasks} tasks ran");
            thread::sleep(POLL);
        };
        assert!((count, sum) == (tasks as u64, checksum(tasks)), "a task ran more than once");
    }

    fn totals() -> Self {
        let mut totals = Self { count: 0, sum: 0 };
        for slot in SLOTS.lock().iter() {
            totals.count += slot.count.load(Acquire);
            totals.sum = totals.sum.wrapping_add(slot.sum.load(Relaxed));
        }
        totals
    }
}
