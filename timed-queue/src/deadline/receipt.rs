//! What a consumer gets with a job, to report its end.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use shiftwork_sync_queue::internal::ignore_panic;
use shiftwork_sync_queue::internal::sync::{AtomicU64, Mutex, Ordering};

use super::estimate::{Estimate, Lesson};
use crate::tick::{Origin, Tick};
use crate::{AnyClock, Clock, Importance, InFlight, Ticket};

/// What receipts report to. It is apart from the queue so that finishing a job does not take the
/// queue's lock, and may outlive it. The counters publish nothing, so they are relaxed.
pub(super) struct DeadlineMetrics {
    pub(super) clock: AnyClock,
    pub(super) origin: Origin,
    pub(super) on_time: AtomicU64,
    pub(super) late: AtomicU64,
    pub(super) abandoned: AtomicU64,
    /// Jobs that expired after they had been popped.
    pub(super) expired: AtomicU64,
    pub(super) estimate: Mutex<Estimate>,
}

impl DeadlineMetrics {
    pub(super) fn new(clock: AnyClock, origin: Origin) -> Self {
        let [on_time, late, abandoned, expired] = [0; 4].map(AtomicU64::new);
        Self { clock, origin, on_time, late, abandoned, expired, estimate: Mutex::default() }
    }

    /// How many counted receipts have ended, in any way.
    pub(super) fn ended(&self) -> u64 {
        let counters = [&self.on_time, &self.late, &self.abandoned, &self.expired];
        counters.iter().map(|counter| counter.load(Ordering::Relaxed)).sum()
    }
}

/// Comes out of a [`DeadlineQueue`](crate::DeadlineQueue) with each job. [`finish`](Self::finish)
/// it when the job is done; dropping it instead counts the job as abandoned.
///
/// ```
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late};
/// use std::time::Duration;
///
/// let queue = DeadlineQueue::builder(Late::Run).build()?;
/// let time = queue.now() + Duration::from_secs(3600);
/// let ticket = queue.push(Deadline::by(time).importance(Importance::High), "checkout")?;
///
/// let (_job, receipt) = queue.pop()?;
/// assert_eq!(receipt.ticket(), ticket);
/// assert_eq!((receipt.deadline(), receipt.importance()), (Some(time), Importance::High));
/// drop(receipt);
/// assert_eq!(queue.stats().abandoned, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "finish the receipt when the job is done"]
pub struct Receipt {
    /// `None` once finished.
    pub(super) metrics: Option<Arc<DeadlineMetrics>>,
    pub(super) origin: Origin,
    pub(super) ticket: Ticket,
    pub(super) importance: Importance,
    pub(super) deadline: Tick,
    /// False for a later poll of a future, whose first receipt stands for it.
    pub(super) is_counted: bool,
    /// When the job was popped, and what its run time teaches, if the queue learns.
    pub(super) started: Option<(Tick, Lesson)>,
    /// The last time at which the job may start.
    pub(super) last_start: Tick,
    /// The job's place under a limit in flight.
    pub(super) _in_flight: Option<InFlight>,
}

impl Receipt {
    /// The job's id: the ticket that its push returned. The type has an example.
    #[must_use]
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// When the job must be done, if ever. The type has an example.
    #[must_use]
    pub fn deadline(&self) -> Option<Instant> {
        self.origin.time(self.deadline)
    }

    /// How much the job matters. The type has an example.
    #[must_use]
    pub fn importance(&self) -> Importance {
        self.importance
    }

    /// The first time at which it is too late to start the job, if the queue's policy drops late
    /// work. A consumer that does not start it at once should [`expire`](Self::expire) it then.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock};
    /// use std::time::Duration;
    ///
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let queue = DeadlineQueue::builder(Late::DropExpired).build()?.with_clock(clock.clone());
    /// queue.push(Deadline::within(second), "page")?;
    /// let (_job, receipt) = queue.pop()?;
    ///
    /// clock.advance(2 * second);
    /// assert!(receipt.expiry().is_some_and(|expiry| expiry <= queue.now()));
    /// receipt.expire();
    /// assert_eq!(queue.stats().expired, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn expiry(&self) -> Option<Instant> {
        self.origin.time(self.last_start.saturating_add(1))
    }

    /// Counts the job as dropped for being late. [`expiry`](Self::expiry) has an example.
    pub fn expire(mut self) {
        self.cut_short(|metrics| &metrics.expired);
    }

    /// Counts a job that did not finish. It would have taken at least as long as it has.
    fn cut_short(&mut self, counter: impl FnOnce(&DeadlineMetrics) -> &AtomicU64) {
        let Some(metrics) = self.metrics.take() else { return };
        self.count(counter(&metrics));
        if let Some((started, lesson)) = self.started {
            // It reads a user's clock, perhaps in a destructor.
            ignore_panic(|| {
                let run = metrics.origin.tick(metrics.clock.now()).saturating_sub(started);
                metrics.estimate.lock().record_unfinished(lesson, run);
            });
        }
    }

    #[inline]
    fn count(&self, counter: &AtomicU64) {
        if self.is_counted {
            counter.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Counts the job as done now, by the queue's clock, and says whether that is on time.
    ///
    /// ```
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock};
    /// use std::time::Duration;
    ///
    /// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    /// let queue = DeadlineQueue::builder(Late::Run).build()?.with_clock(clock.clone());
    /// queue.push_batch([(Deadline::within(second), "quick"), (Deadline::within(second), "slow")])?;
    /// assert!(queue.pop()?.1.finish());
    ///
    /// let (_slow, receipt) = queue.pop()?;
    /// clock.advance(2 * second);
    /// assert!(!receipt.finish());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn finish(self) -> bool {
        self.count_done(|metrics| metrics.clock.now())
    }

    /// Counts the job as done at `time`, and says whether that is on time.
    /// It is for virtual time: [`EarliestDeadline`](crate::EarliestDeadline) has an example.
    pub fn finish_at(self, time: Instant) -> bool {
        self.count_done(|_| time)
    }

    #[inline]
    fn count_done(mut self, time: impl FnOnce(&DeadlineMetrics) -> Instant) -> bool {
        let metrics = self.metrics.take().expect("a receipt is finished once");
        let now = metrics.origin.tick(time(&metrics));
        let on_time = now <= self.deadline;
        self.count(if on_time { &metrics.on_time } else { &metrics.late });
        if let Some((started, lesson)) = self.started {
            metrics.estimate.lock().record(lesson, now.saturating_sub(started).max(0));
        }
        on_time
    }
}

impl Drop for Receipt {
    #[inline]
    fn drop(&mut self) {
        if self.metrics.is_some() {
            self.cut_short(|metrics| &metrics.abandoned);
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
