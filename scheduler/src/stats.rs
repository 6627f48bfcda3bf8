//! What an executor has done.

use crate::{Latency, Reason};

/// The reasons that are counted apart, with their names as labels.
const REASONS: [(Reason, &str); 7] = [
    (Reason::Full, "full"),
    (Reason::TimedOut, "timed_out"),
    (Reason::Shed, "shed"),
    (Reason::TooLate, "too_late"),
    (Reason::Closed, "closed"),
    (Reason::NoSuchLane, "no_such_lane"),
    (Reason::OutOfResources, "out_of_resources"),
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Tasks that went in.
    pub accepted: u64,
    /// Tasks that were given back. See [`refused_for`](Self::refused_for).
    pub refused: u64,
    /// Tasks that wait for their turn or their time.
    pub queued: u64,
    /// Tasks that a worker has, or that an adaptor has forwarded.
    pub running: u64,
    /// Tasks that ran and returned.
    pub completed: u64,
    /// Tasks that ran and panicked.
    pub panicked: u64,
    /// Tasks cancelled before they started.
    pub cancelled: u64,
    /// Tasks discarded before they started, or handed back by a shutdown.
    pub discarded: u64,
    /// Real time from a task's submit, or a timer's due time, until a worker took it. One task in 64
    /// is timed, unless the builder asked for all. Items that are not tasks have no waiting time.
    pub waiting_time: Latency,
    /// Real time that those tasks ran for.
    pub running_time: Latency,
    pub(crate) refusals: [u64; REFUSALS],
}

impl Stats {
    /// How many tasks were refused for this reason.
    #[must_use]
    pub fn refused_for(&self, reason: Reason) -> u64 {
        self.refusals[refusal_index(reason)]
    }

    /// Hands these figures to the installed [`metrics`] recorder, labelled `executor="{name}"`.
    /// Call it just before each scrape.
    ///
    /// | metric | label |
    /// |---|---|
    /// | `shiftwork_accepted_total` | |
    /// | `shiftwork_refused_total` | `reason`: full, timed_out, shed, too_late, closed, and so on |
    /// | `shiftwork_ended_total` | `outcome`: completed, panicked, cancelled, discarded |
    /// | `shiftwork_queued`, `shiftwork_running` | |
    /// | `shiftwork_waiting_seconds`, `shiftwork_running_seconds` | `quantile`: 0.5, 0.99 |
    #[cfg(feature = "metrics")]
    pub fn publish(&self, name: &str) {
        use metrics::{counter, gauge};

        counter!("shiftwork_accepted_total", "executor" => name.to_owned()).absolute(self.accepted);
        let reasons = REASONS.into_iter().map(|(_, label)| label).chain(["other"]);
        for (reason, count) in reasons.zip(self.refusals) {
            counter!("shiftwork_refused_total", "executor" => name.to_owned(), "reason" => reason)
                .absolute(count);
        }
        for (outcome, count) in [
            ("completed", self.completed),
            ("panicked", self.panicked),
            ("cancelled", self.cancelled),
            ("discarded", self.discarded),
        ] {
            counter!("shiftwork_ended_total", "executor" => name.to_owned(), "outcome" => outcome)
                .absolute(count);
        }
        gauge!("shiftwork_queued", "executor" => name.to_owned()).set(self.queued as f64);
        gauge!("shiftwork_running", "executor" => name.to_owned()).set(self.running as f64);
        self.waiting_time.publish("shiftwork_waiting_seconds", name);
        self.running_time.publish("shiftwork_running_seconds", name);
    }
}
