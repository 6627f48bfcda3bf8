//! What a worker does as it goes to sleep and wakes.

use std::cell::Cell;
use std::time::Instant;

use super::metrics::WorkerMetrics;
use super::shared::Shared;
use crate::slack::TimerSlack;
use crate::{ParkHooks, Queue};

/// Counts a worker as asleep while it is parked, and ends its wait when it may leave.
pub(super) struct Parking<'a, Q: Queue> {
    shared: &'a Shared<Q>,
    counters: WorkerMetrics<'a>,
    slack: Option<TimerSlack>,
    is_asleep: Cell<bool>,
    /// The end of this wait, once the queue has been told of one.
    pub(super) deadline: Cell<Option<Instant>>,
    /// Whether it is counted as [seeking](super::elastic). In a fixed pool it always is.
    pub(super) is_seeking: Cell<bool>,
    /// Whether its last wait ran out.
    pub(super) has_stayed: Cell<bool>,
    pub(super) has_left: Cell<bool>,
}

impl<'a, Q: Queue> Parking<'a, Q> {
    pub(super) fn new(shared: &'a Shared<Q>, counters: WorkerMetrics<'a>) -> Self {
        Self {
            shared,
            counters,
            slack: shared.config.timer_slack.map(TimerSlack::new),
            is_asleep: Cell::new(false),
            deadline: Cell::new(None),
            is_seeking: Cell::new(true),
            has_stayed: Cell::new(false),
            has_left: Cell::new(false),
        }
    }
}

impl<Q: Queue> ParkHooks for Parking<'_, Q> {
    fn begin(&self) {
        if !self.is_asleep.replace(true) {
            self.counters.set_idle(true);
            self.shared.sleep();
            self.slack.as_ref().inspect(|slack| slack.apply());
        }
    }

    fn end(&self) {
        if self.is_asleep.replace(false) {
            self.shared.lifecycle.wake();
            self.counters.set_idle(false);
            self.slack.as_ref().inspect(|slack| slack.restore());
        }
    }

    fn deadline(&self) -> Option<Instant> {
        if self.deadline.get().is_none() {
            self.deadline.set(self.shared.idle_deadline(self.has_stayed.get()));
        }
        self.deadline.get()
    }
}
