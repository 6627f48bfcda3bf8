//! An executor's counters.
//!
//! Each worker has a cache line of counters that only it writes, with plain stores. All
//! other threads share one more, and pay for a read-modify-write.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync::{AtomicU64, CachePadded, Mutex, Ordering};
use shiftwork_timed_queue::internal::{Histogram, Source};

use super::size::Size;
use super::tracker::SubmitTracker;
use crate::stats::{REFUSALS, refusal_index};
use crate::{Outcome, Reason, Stats};

pub(super) struct Metrics {
    workers: Box<[CachePadded<Counters>]>,
    guests: CachePadded<Counters>,
    pub(super) submits: SubmitTracker,
    refusals: [AtomicU64; REFUSALS],
    origin: Instant,
    time_all: bool,
    source: Source,
}

/// Stores release and loads acquire, so a reader that sees a task ended sees it taken.
#[derive(Default)]
struct Counters {
    accepted: AtomicU64,
    /// Items that have left the queue.
    taken: AtomicU64,
    completed: AtomicU64,
    panicked: AtomicU64,
    cancelled: AtomicU64,
    discarded: AtomicU64,
    /// Tasks that ended while their stubs stayed queued.
    tombstones: AtomicU64,
    /// Whether its worker sleeps. Relaxed, and not one of the models' atomics: only stats read it.
    is_idle: std::sync::atomic::AtomicBool,
    times: Mutex<Times>,
}

#[derive(Default)]
struct Times {
    waiting: Histogram,
    running: Histogram,
}

/// The counters that one thread writes.
#[derive(Clone, Copy)]
pub(super) struct WorkerMetrics<'a> {
    counters: &'a Counters,
    shared: bool,
}

impl WorkerMetrics<'_> {
    #[inline]
    fn bump(self, counter: &AtomicU64) -> u64 {
        if self.shared {
            return counter.fetch_add(1, Ordering::Release) + 1;
        }
        let count = counter.load(Ordering::Relaxed) + 1;
        counter.store(count, Ordering::Release);
        count
    }

    pub(super) fn set_idle(self, is_idle: bool) {
        self.counters.is_idle.store(is_idle, Ordering::Relaxed);
    }

    /// Gives the new count.
    #[inline]
    pub(super) fn count_tombstone(self) -> u64 {
        self.bump(&self.counters.tombstones)
    }

    #[inline]
    pub(super) fn accepted(self) -> u64 {
        self.counters.accepted.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn count_accepted(self) {
        self.bump(&self.counters.accepted);
    }

    #[inline]
    pub(super) fn taken(self) -> u64 {
        self.counters.taken.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn count_taken(self) {
        self.bump(&self.counters.taken);
    }

    #[inline]
    pub(super) fn count_ended(self, outcome: &Outcome) {
        self.bump(match outcome {
            Outcome::Completed | Outcome::Suspended => &self.counters.completed,
            Outcome::Panicked(_) => &self.counters.panicked,
            Outcome::Cancelled => &self.counters.cancelled,
            Outcome::Discarded(_) => &self.counters.discarded,
        });
    }

    #[cold]
    pub(super) fn record(self, waiting: Option<u64>, running: Option<u64>) {
        let mut times = self.counters.times.lock();
        waiting.into_iter().for_each(|nanos| times.waiting.record(nanos));
        running.into_iter().for_each(|nanos| times.running.record(nanos));
    }
}

impl Metrics {
    pub(super) fn new(workers: usize, submits: SubmitTracker, time_all: bool) -> Self {
        Self {
            workers: (0..workers).map(|_| CachePadded::default()).collect(),
            guests: CachePadded::default(),
            submits,
            refusals: Default::default(),
            origin: Instant::now(),
            time_all,
            source: Source::unique(),
        }
    }

    #[inline]
    pub(super) fn of(&self, worker: Option<usize>) -> WorkerMetrics<'_> {
        WorkerMetrics {
            counters: worker.map_or(&self.guests, |worker| &self.workers[worker]),
            shared: worker.is_none(),
        }
    }

    pub(super) fn count_refused(&self, reason: Reason) {
        self.refusals[refusal_index(reason)].fetch_add(1, Ordering::Relaxed);
    }

    /// Whether a thread times the task of this number: the first, and then one in 64, picked by a
    /// hash so as not to fall in step with a pattern in the work.
    #[inline]
    pub(super) fn is_timed(&self, number: u64) -> bool {
        number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58 == 0 || self.time_all
    }

    /// The real time `delay` from now, in nanoseconds on the scale of [`now`](Self::now).
    #[cold]
    pub(super) fn stamp(&self, delay: Duration) -> NonZeroU64 {
        let nanos = self.origin.elapsed().saturating_add(delay).as_nanos();
        NonZeroU64::MIN.saturating_add(u64::try_from(nanos).unwrap_or(u64::MAX))
    }

    pub(super) fn now(&self) -> u64 {
        self.stamp(Duration::ZERO).get()
    }

    fn all(&self) -> impl Iterator<Item = &Counters> {
        self.workers.iter().chain([&self.guests]).map(|counters| &**counters)
    }

    fn sum(&self, counter: impl Fn(&Counters) -> &AtomicU64) -> u64 {
        self.all().map(|counters| counter(counters).load(Ordering::Acquire)).sum()
    }

    pub(super) fn taken(&self) -> u64 {
        self.sum(|counters| &counters.taken)
    }

    pub(super) fn accepted(&self) -> u64 {
        self.sum(|counters| &counters.accepted) + self.submits.accepted()
    }

    /// Reads from the end of a task's life to its start, so that no difference is negative. A task
    /// may be counted as accepted after it is queued, and so be taken first.
    pub(super) fn stats(&self, size: &Size) -> Stats {
        let completed = self.sum(|counters| &counters.completed);
        let panicked = self.sum(|counters| &counters.panicked);
        let cancelled = self.sum(|counters| &counters.cancelled);
        let discarded = self.sum(|counters| &counters.discarded);
        let taken = self.taken();
        let accepted = self.accepted().max(taken);
        let refusals = self.refusals.each_ref().map(|count| count.load(Ordering::Relaxed));
        let mut times = Times::default();
        for counters in self.all() {
            let worker = counters.times.lock();
            times.waiting.merge(&worker.waiting);
            times.running.merge(&worker.running);
        }
        let live_workers = size.live();
        let idle = self.all().filter(|counters| counters.is_idle.load(Ordering::Relaxed));
        Stats {
            accepted,
            refused: refusals.iter().sum(),
            queued: accepted - taken,
            running: taken - (completed + panicked + cancelled + discarded),
            completed,
            panicked,
            cancelled,
            discarded,
            waiting_time: times.waiting.latency(),
            running_time: times.running.latency(),
            live_workers,
            idle_workers: idle.count().min(live_workers),
            peak_workers: size.peak().max(live_workers),
            refusals,
            source: self.source,
        }
    }
}
