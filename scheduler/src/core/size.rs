//! How many worker threads an executor has, and how many it should have.

use std::sync::atomic;
use std::time::Duration;

use shiftwork_sync_queue::internal::sync::{
    AtomicUsize, CachePadded, Mutex, Ordering, fence_after_rmw,
};

/// The counts are relaxed. All but `seeking` change under `lock`, and [`super::elastic`] has the
/// fences. Those that are not the models' atomics only advise, or are read again under the lock.
pub(super) struct Size {
    /// How long a thread above `least` stays idle, if the executor grows by itself.
    pub(super) keep_alive: Option<Duration>,
    /// Whether the executor grows by itself or has more than `most`. It is all that a worker of a
    /// fixed pool reads.
    is_changing: atomic::AtomicBool,
    least: atomic::AtomicUsize,
    most: atomic::AtomicUsize,
    peak: atomic::AtomicUsize,
    live: AtomicUsize,
    /// The live workers that have no item, if the executor grows by itself.
    seeking: CachePadded<AtomicUsize>,
    lock: Mutex<()>,
}

impl Size {
    pub(super) fn new(least: usize, most: usize, keep_alive: Option<Duration>) -> Self {
        Self {
            keep_alive,
            is_changing: keep_alive.is_some().into(),
            least: least.into(),
            most: most.into(),
            peak: 0.into(),
            live: AtomicUsize::new(0),
            seeking: CachePadded::new(AtomicUsize::new(0)),
            lock: Mutex::new(()),
        }
    }

    #[inline]
    pub(super) fn is_elastic(&self) -> bool {
        self.keep_alive.is_some()
    }

    #[inline]
    pub(super) fn is_changing(&self) -> bool {
        self.is_changing.load(Ordering::Relaxed)
    }

    pub(super) fn least(&self) -> usize {
        self.least.load(Ordering::Relaxed)
    }

    pub(super) fn most(&self) -> usize {
        self.most.load(Ordering::Relaxed)
    }

    pub(super) fn peak(&self) -> usize {
        self.peak.load(Ordering::Relaxed)
    }

    pub(super) fn live(&self) -> usize {
        self.live.load(Ordering::Relaxed)
    }

    pub(super) fn seeking(&self) -> usize {
        self.seeking.load(Ordering::Relaxed)
    }

    /// Sets the number to keep, which is also the most unless the executor grows by itself.
    pub(super) fn set(&self, workers: usize) {
        let _lock = self.lock.lock();
        self.least.store(workers, Ordering::Relaxed);
        if !self.is_elastic() {
            self.most.store(workers, Ordering::Relaxed);
        }
        self.update();
    }

    fn update(&self) {
        self.is_changing.store(self.is_elastic() || self.live() > self.most(), Ordering::Relaxed);
    }

    /// Counts in a worker, as seeking, if there is room and `slot` gives it an index.
    pub(super) fn add(&self, slot: impl FnOnce() -> Option<usize>) -> Option<usize> {
        let _lock = self.lock.lock();
        let index = (self.live() < self.most()).then(slot)??;
        self.count_in();
        Some(index)
    }

    /// Follows the start of a thread.
    pub(super) fn note_peak(&self) {
        self.peak.fetch_max(self.live(), Ordering::Relaxed);
    }

    /// Counts out a seeking worker that is not one of the `least`, unless `must_stay` then says so.
    pub(super) fn try_remove(&self, must_stay: impl FnOnce() -> bool) -> bool {
        let _lock = self.lock.lock();
        if self.live() <= self.least() {
            return false;
        }
        self.count_out();
        let must_stay = must_stay();
        if must_stay {
            self.count_in();
        }
        !must_stay
    }

    /// Counts out a seeking worker, and gives how many are left.
    pub(super) fn remove(&self) -> usize {
        let _lock = self.lock.lock();
        self.count_out();
        self.live()
    }

    fn count_in(&self) {
        self.live.fetch_add(1, Ordering::Relaxed);
        self.begin_seeking();
    }

    fn count_out(&self) {
        self.live.fetch_sub(1, Ordering::Relaxed);
        self.end_seeking();
        self.update();
    }

    pub(super) fn begin_seeking(&self) {
        self.seeking.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn end_seeking(&self) {
        self.seeking.fetch_sub(1, Ordering::Relaxed);
        fence_after_rmw();
    }
}
