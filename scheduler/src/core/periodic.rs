//! The periodic tasks of one executor.

use std::iter::Peekable;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::sync::{AtomicUsize, Mutex, Ordering, fence};
use shiftwork_sync_queue::internal::time_left;
use shiftwork_timed_queue::internal::Pages;

/// A periodic task, as its executor sees it.
pub(crate) trait Stop: Send + Sync {
    fn stop(&self);
}

type Unstopped = Box<dyn Iterator<Item = Arc<dyn Stop>> + Send>;

pub(crate) struct Registry {
    /// `None` once the executor shuts down.
    series: Mutex<Option<Pages<Arc<dyn Stop>>>>,
    /// Those that the shutdown has yet to stop.
    stopping: Mutex<Option<Peekable<Unstopped>>>,
    /// Counted after a series has queued its first run.
    armed: AtomicUsize,
    /// Counted before a series takes its run out of the queue.
    stopped: AtomicUsize,
}

impl Registry {
    pub(crate) fn new() -> Self {
        Self {
            series: Mutex::new(Some(Pages::default())),
            stopping: Mutex::new(None),
            armed: AtomicUsize::new(0),
            stopped: AtomicUsize::new(0),
        }
    }

    /// Lists the series that `make` makes of its key, and says whether there was still a list.
    pub(crate) fn insert<S: Stop + 'static>(&self, make: impl FnOnce(u32) -> S) -> (Arc<S>, bool) {
        let mut all = self.series.lock();
        let series = Arc::new(make(all.as_ref().map_or(0, Pages::vacant_key)));
        let listed = all.as_mut().map(|all| all.insert(series.clone())).is_some();
        (series, listed)
    }

    pub(crate) fn count_armed(&self) {
        // Release: pairs with the acquire in `accounts_for`, and publishes the push.
        self.armed.fetch_add(1, Ordering::Release);
    }

    pub(crate) fn remove(&self, key: u32) {
        self.stopped.fetch_add(1, Ordering::Relaxed);
        // The caller holds the series too, so it is not dropped under the lock.
        self.series.lock().as_mut().map(|all| all.remove(key));
    }

    /// Lists no more series. The caller who is told true must see to it that the rest are
    /// [stopped](Self::stop_until).
    pub(crate) fn close(&self) -> bool {
        let Some(all) = self.series.lock().take() else { return false };
        let all: Unstopped = Box::new(all.into_values());
        *self.stopping.lock() = Some(all.peekable());
        true
    }

    /// Stops the series of a closed list, and says whether that was done by `deadline`.
    pub(crate) fn stop_until(&self, deadline: Option<Instant>) -> bool {
        let Some(mut rest) = self.stopping.lock().take() else { return true };
        while let Some(series) = rest.next() {
            series.stop();
            if rest.peek().is_some() && time_left(deadline) == Some(Duration::ZERO) {
                *self.stopping.lock() = Some(rest);
                return false;
            }
        }
        true
    }

    /// Whether all the `queued` items of a quiet executor are periodic runs. A series that starts or
    /// stops meanwhile can only make the answer false.
    pub(crate) fn accounts_for(&self, queued: impl FnOnce() -> usize) -> bool {
        let armed = self.armed.load(Ordering::Acquire);
        let queued = queued();
        // Orders the load below after the queue's, which may have seen a removal.
        fence(Ordering::SeqCst);
        queued <= armed.saturating_sub(self.stopped.load(Ordering::Relaxed))
    }
}
