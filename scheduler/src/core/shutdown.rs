//! The steps of a shutdown. [`Lifecycle`](crate::lifecycle::Lifecycle) has its states.

use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::{Backoff, time_left};

use super::shared::Shared;
use super::worker::Awake;
use crate::context::Role;
use crate::join::Cell;
use crate::{KeepTimers, Queue, Reason, Runnable, Wait};

impl<Q: Queue> Shared<Q> {
    /// Refuses outside work. The queue is closed by whoever finds the executor drained. Timers that
    /// are still to be discarded at `deadline` are left to a thread.
    pub(super) fn begin_shutdown(&self, deadline: Option<Instant>) {
        if !self.lifecycle.begin_draining() {
            return;
        }
        let is_done = self.stop_intake(deadline) & self.discard_timers(deadline);
        let finish = |shared: &Self| {
            shared.stop_periodic(None);
            shared.discard_timers(None);
        };
        if !is_done && self.spawn_helper("shutdown", finish).is_err() {
            finish(self);
        }
        self.metrics.submits.wait_for_exclusive();
        self.check_idle();
    }

    /// Tells the queue of the shutdown, until it has no more timers to discard or `deadline` comes.
    fn discard_timers(&self, deadline: Option<Instant>) -> bool {
        let Some(backend) = self.queue.backend() else { return true };
        let keep = if self.config.wait_for_timers { KeepTimers::Finite } else { KeepTimers::Due };
        while backend.begin_shutdown(keep) {
            if time_left(deadline) == Some(Duration::ZERO) {
                return false;
            }
        }
        true
    }

    /// Refuses all work, and gives back all that has not started, and drops the futures that have.
    pub(super) fn shutdown_now(&self) -> Vec<Q::Item> {
        // So that nobody finds the shutdown finished before those futures are gone.
        let _awake = Awake::new(self, None);
        self.close();
        self.stop_intake(None);
        // Each submit is about to succeed or fail, now that the queue is closed. A thread that is
        // discarding may be in one itself.
        let mut backoff = Backoff::default();
        while self.metrics.submits.is_in_use() && !matches!(self.role(), Some(Role::Discarding(_)))
        {
            backoff.snooze();
        }
        let never_started = self.drain(Reason::Shutdown, Cell::detach);
        self.abort_futures();
        never_started
    }
}

impl<Q: Queue<Output: Runnable>> Shared<Q> {
    /// Runs the backlog of an executor that has no workers, until its shutdown has finished or
    /// `deadline` comes. It sleeps while other threads run the last tasks.
    pub(super) fn run_backlog(&self, deadline: Option<Instant>) {
        /// How long it waits in the queue at a time for a task that is due but throttled.
        const THROTTLED: Wait = Wait::at_most(Duration::from_millis(1));
        while time_left(deadline) != Some(Duration::ZERO)
            && self.lifecycle.watch(deadline, || self.lifecycle.is_over() || self.has_due())
            && !self.lifecycle.is_over()
        {
            self.run_queued(1, THROTTLED);
        }
    }
}
