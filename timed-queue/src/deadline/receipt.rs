//! What a consumer gets with a job, to report its end.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use shiftwork_sync_queue::internal::AnyClock;
use shiftwork_sync_queue::internal::sync::{AtomicU64, Mutex, Ordering};

use super::estimate::Estimate;
use crate::timeline::{Origin, Tick};
use crate::{Clock, Importance, Ticket};

/// What receipts report to. It is apart from the queue so that finishing a job does not take the
/// queue's lock, and may outlive it. The counters publish nothing, so they are relaxed.
pub(super) struct DeadlineMetrics {
    pub(super) clock: AnyClock,
    pub(super) origin: Origin,
    pub(super) on_time: AtomicU64,
    pub(super) late: AtomicU64,
    pub(super) abandoned: AtomicU64,
    pub(super) estimate: Mutex<Estimate>,
}

impl DeadlineMetrics {
    pub(super) fn new(clock: AnyClock, origin: Origin) -> Self {
        let [on_time, late, abandoned] = [0; 3].map(AtomicU64::new);
        Self { clock, origin, on_time, late, abandoned, estimate: Mutex::new(Estimate::new()) }
    }
}

/// Comes out of a [`DeadlineQueue`](crate::DeadlineQueue) with each job. [`finish`](Self::finish)
/// it when the job is done; dropping it instead counts the job as abandoned.
#[must_use = "finish the receipt when the job is done"]
pub struct Receipt {
    /// `None` once finished.
    pub(super) metrics: Option<Arc<DeadlineMetrics>>,
    pub(super) origin: Origin,
    pub(super) ticket: Ticket,
    pub(super) importance: Importance,
    pub(super) deadline: Tick,
    /// When the job was popped, if the queue learns from its run time.
    pub(super) started: Option<Tick>,
}

impl Receipt {
    /// The job's id: the ticket that its push returned.
    #[must_use]
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// When the job must be done, if ever.
    #[must_use]
    pub fn deadline(&self) -> Option<Instant> {
        self.origin.time(self.deadline)
    }

    /// How much the job matters.
    #[must_use]
    pub fn importance(&self) -> Importance {
        self.importance
    }

    /// Counts the job as done now, by the queue's clock, and says whether that is on time.
    #[inline]
    pub fn finish(self) -> bool {
        self.settle(|metrics| metrics.clock.now())
    }

    /// Counts the job as done at `time`, and says whether that is on time.
    pub fn finish_at(self, time: Instant) -> bool {
        self.settle(|_| time)
    }

    #[inline]
    fn settle(mut self, time: impl FnOnce(&DeadlineMetrics) -> Instant) -> bool {
        let metrics = self.metrics.take().expect("a receipt is finished once");
        let now = metrics.origin.tick(time(&metrics));
        let on_time = now <= self.deadline;
        if on_time { &metrics.on_time } else { &metrics.late }.fetch_add(1, Ordering::Relaxed);
        if let Some(started) = self.started {
            metrics.estimate.lock().record(now.saturating_sub(started));
        }
        on_time
    }
}

impl Drop for Receipt {
    #[inline]
    fn drop(&mut self) {
        if let Some(metrics) = &self.metrics {
            metrics.abandoned.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receipt")
            .field("ticket", &self.ticket)
            .field("deadline", &self.deadline())
            .field("importance", &self.importance)
            .finish()
    }
}
