//! What an executor has done.

use shiftwork_timed_queue::internal::Source;

use crate::{Latency, Reason};

/// The reasons that are counted apart, with their names as labels.
const REASONS: [(Reason, &str); 8] = [
    (Reason::Full, "full"),
    (Reason::TimedOut, "timed_out"),
    (Reason::Shed, "shed"),
    (Reason::TooLate, "too_late"),
    (Reason::Closed, "closed"),
    (Reason::NoSuchLane, "no_such_lane"),
    (Reason::OutOfResources, "out_of_resources"),
    (Reason::KeyFull, "key_full"),
];

/// A count for each of `REASONS`, and one for all the others.
pub(crate) const REFUSALS: usize = REASONS.len() + 1;

pub(crate) fn refusal_index(reason: Reason) -> usize {
    REASONS.iter().position(|&(known, _)| known == reason).unwrap_or(REASONS.len())
}

/// The counts of an executor since it was built. They always add up:
///
/// `accepted = queued + running + completed + panicked + cancelled + discarded`
///
/// A task is counted just after its handle resolves, so wait for the executor to be idle before
/// expecting exact figures.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
///
/// let executor = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_threadless()?;
/// executor.execute(|| ())?;
/// executor.execute(|| ())?;
/// executor.spawn(|| ())?.cancel();
/// executor.run_queued(1);
/// let stats = executor.stats();
/// assert_eq!((stats.accepted, stats.completed, stats.queued, stats.cancelled), (3, 1, 1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, Eq)]
#[non_exhaustive]
#[doc(alias = "RuntimeMetrics")]
pub struct Stats {
    /// Tasks that went in.
    pub accepted: u64,
    /// Tasks that were given back. See [`refused_for`](Self::refused_for).
    pub refused: u64,
    /// Tasks that wait for their turn or their time.
    #[doc(alias = "queued_count")]
    pub queued: u64,
    /// Tasks that a worker has or that an adaptor has forwarded, and suspended futures.
    #[doc(alias("active_count", "getActiveCount"))]
    pub running: u64,
    /// Tasks that ran and returned.
    pub completed: u64,
    /// Tasks that ran and panicked.
    #[doc(alias = "panic_count")]
    pub panicked: u64,
    /// Tasks cancelled before they started, and futures cancelled before they were ready.
    pub cancelled: u64,
    /// Tasks and futures that were discarded, or handed back by a shutdown.
    pub discarded: u64,
    /// Real time from a task's submit, or a timer's due time, until a worker took it. One task in 64
    /// is timed, unless the builder asked for all. Items that are not tasks have no waiting time.
    pub waiting_time: Latency,
    /// Real time that those tasks ran for.
    pub running_time: Latency,
    /// The worker threads that it has now.
    pub live_workers: usize,
    /// Those of them that sleep for want of work.
    pub idle_workers: usize,
    /// The most worker threads that it has had at once.
    pub peak_workers: usize,
    pub(crate) refusals: [u64; REFUSALS],
    pub(crate) source: Source,
}

/// Compares what they say of tasks. The numbers of workers change even while no task does.
impl PartialEq for Stats {
    fn eq(&self, other: &Self) -> bool {
        let of_tasks = |s: &Self| {
            let ends = [s.completed, s.panicked, s.cancelled, s.discarded];
            let times = [s.waiting_time, s.running_time];
            ([s.accepted, s.refused, s.queued, s.running], ends, times, s.refusals, s.source)
        };
        of_tasks(self) == of_tasks(other)
    }
}

impl Stats {
    /// How many tasks were refused for this reason.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
    ///
    /// let executor = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_threadless()?;
    /// executor.shutdown();
    /// assert!(executor.execute(|| ()).is_err());
    /// assert_eq!([Reason::Closed, Reason::Full].map(|why| executor.stats().refused_for(why)), [1, 0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn refused_for(&self, reason: Reason) -> u64 {
        self.refusals[refusal_index(reason)]
    }

    /// Hands these figures to the installed `metrics` recorder, labelled `executor="{name}"`.
    /// Call it just before each scrape. A counter is the sum over the executors that have been
    /// published under `name`, so it goes on rising when one is rebuilt. Up to 64 can share a name
    /// at one time.
    ///
    /// | metric | label |
    /// |---|---|
    /// | `shiftwork_accepted_total` | |
    /// | `shiftwork_refused_total` | `reason`: full, timed_out, shed, too_late, closed, and so on |
    /// | `shiftwork_ended_total` | `outcome`: completed, panicked, cancelled, discarded |
    /// | `shiftwork_queued`, `shiftwork_running` | |
    /// | `shiftwork_workers` | `state`: live, idle, peak |
    /// | `shiftwork_waiting_seconds`, `shiftwork_running_seconds` | `quantile`: 0.5, 0.99 |
    ///
    /// ```
    /// use metrics_exporter_prometheus::PrometheusBuilder;
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let exporter = PrometheusBuilder::new().install_recorder()?;
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// pool.execute(|| ())?;
    ///
    /// pool.stats().publish("mail");
    /// assert!(exporter.render().contains(r#"shiftwork_accepted_total{executor="mail"} 1"#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "metrics")]
    #[doc(alias = "prometheus")]
    pub fn publish(&self, name: &str) {
        let publisher = shiftwork_timed_queue::internal::Publisher { name, source: self.source };
        let help = "Tasks that the executor accepted.";
        publisher.counter("shiftwork_accepted_total", help, None, self.accepted);
        let help = "Tasks that were given back to their submitter, by reason.";
        let reasons = REASONS.into_iter().map(|(_, label)| label).chain(["other"]);
        for (reason, count) in reasons.zip(self.refusals) {
            publisher.counter("shiftwork_refused_total", help, Some(("reason", reason)), count);
        }
        let help = "Accepted tasks that have ended, by outcome.";
        for (outcome, count) in [
            ("completed", self.completed),
            ("panicked", self.panicked),
            ("cancelled", self.cancelled),
            ("discarded", self.discarded),
        ] {
            publisher.counter("shiftwork_ended_total", help, Some(("outcome", outcome)), count);
        }
        let help = "Tasks that wait for their turn or their time.";
        publisher.gauge("shiftwork_queued", help, None, self.queued);
        let help = "Tasks that a worker has, or that an adaptor has forwarded.";
        publisher.gauge("shiftwork_running", help, None, self.running);
        let help = "Worker threads: now, asleep now, and the most at once.";
        for (state, count) in
            [("live", self.live_workers), ("idle", self.idle_workers), ("peak", self.peak_workers)]
        {
            publisher.gauge("shiftwork_workers", help, Some(("state", state)), count as u64);
        }
        let help = "Time from a task's submit, or a timer's due time, until a worker took it.";
        publisher.latency("shiftwork_waiting_seconds", help, self.waiting_time);
        let help = "Time that tasks ran for.";
        publisher.latency("shiftwork_running_seconds", help, self.running_time);
    }
}
