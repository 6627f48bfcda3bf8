//! What a deadline queue has done.

use crate::source::Source;
use crate::{Importance, Latency};

/// The counts of a deadline queue since it was made.
///
/// ```
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Importance, Late};
///
/// let queue = DeadlineQueue::builder(Late::Run).build()?;
/// queue.push_batch([(Deadline::default(), "first"), (Deadline::default(), "second")])?;
/// assert_eq!(queue.stats().on_time_ratio(), None);
/// queue.pop()?.1.finish();
///
/// let stats = queue.stats();
/// assert_eq!((stats.admitted, stats.on_time, stats.depth(Importance::Medium)), (2, 1, 1));
/// assert_eq!(stats.on_time_ratio(), Some(1.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadlineStats {
    pub(super) depths: [usize; 3],
    /// Jobs that went in.
    pub admitted: u64,
    /// Jobs refused for their importance, or by triage.
    pub shed: u64,
    /// Jobs that went in and were then dropped: as expired, as hopeless or by triage.
    pub expired: u64,
    /// Jobs that were removed or drained.
    pub removed: u64,
    /// Jobs that finished by their deadline.
    pub on_time: u64,
    /// Jobs that finished after it.
    pub late: u64,
    /// Jobs whose receipt was dropped unfinished.
    pub abandoned: u64,
    /// How long jobs were queued before a consumer took them.
    pub waiting_time: Latency,
    pub(super) source: Source,
}

impl DeadlineStats {
    /// How many jobs of this importance are queued. The type has an example.
    #[must_use]
    pub fn depth(&self, importance: Importance) -> usize {
        self.depths[importance as usize]
    }

    /// The share of finished jobs that were on time, if any has finished. The type has an example.
    #[must_use]
    pub fn on_time_ratio(&self) -> Option<f64> {
        let finished = self.on_time + self.late;
        (finished > 0).then(|| self.on_time as f64 / finished as f64)
    }

    /// Hands these figures to the installed [`metrics`] recorder, labelled `executor="{name}"`.
    /// Call it just before each scrape. A counter is the sum over the queues that have been
    /// published under `name`, so it goes on rising when one is rebuilt. Up to 64 can share a name
    /// at one time.
    ///
    /// | metric | label |
    /// |---|---|
    /// | `shiftwork_deadline_admitted_total` | |
    /// | `shiftwork_deadline_jobs_total` | `outcome`: shed, expired, removed, on_time, late, abandoned |
    /// | `shiftwork_deadline_depth` | `importance`: low, medium, high |
    /// | `shiftwork_deadline_waiting_seconds` | `quantile`: 0.5, 0.99 |
    ///
    /// ```
    /// use metrics_exporter_prometheus::PrometheusBuilder;
    /// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late};
    ///
    /// let exporter = PrometheusBuilder::new().install_recorder()?;
    /// let queue = DeadlineQueue::builder(Late::Run).build()?;
    /// queue.push(Deadline::default(), "report")?;
    ///
    /// queue.stats().publish("reports");
    /// assert!(exporter.render().contains(r#"shiftwork_deadline_admitted_total{executor="reports"} 1"#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "metrics")]
    pub fn publish(&self, name: &str) {
        let publisher = crate::publish::Publisher { name, source: self.source };
        let help = "Jobs that the deadline queue admitted.";
        publisher.counter("shiftwork_deadline_admitted_total", help, None, self.admitted);
        let help = "Jobs that were shed, or were admitted and have ended, by outcome.";
        for (outcome, count) in [
            ("shed", self.shed),
            ("expired", self.expired),
            ("removed", self.removed),
            ("on_time", self.on_time),
            ("late", self.late),
            ("abandoned", self.abandoned),
        ] {
            let label = Some(("outcome", outcome));
            publisher.counter("shiftwork_deadline_jobs_total", help, label, count);
        }
        let help = "Jobs in the deadline queue, by importance.";
        for (importance, depth) in ["low", "medium", "high"].into_iter().zip(self.depths) {
            let label = Some(("importance", importance));
            publisher.gauge("shiftwork_deadline_depth", help, label, depth as u64);
        }
        let help = "How long jobs were queued before a consumer took them.";
        publisher.latency("shiftwork_deadline_waiting_seconds", help, self.waiting_time);
    }
}
