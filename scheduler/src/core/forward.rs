//! Tasks that an executor hands on, and goes on counting as its own.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::handle::Handle;
use super::metrics::WorkerMetrics;
use super::shared::Shared;
use super::worker::Timing;
use crate::layer::Layer;
use crate::panic::ignore_panic;
use crate::{Cause, Executor, Outcome, Panic, Queue, Reason, Runnable, Task, Ticket};

/// Counts a forwarded task's end in its first executor. That executor counts it as awake, so it is
/// neither idle nor shut down until the task has ended and its handle has resolved.
struct Forwarded<Q: Queue> {
    handle: Handle<Q>,
    is_timed: bool,
    /// When it is too late to start.
    expiry: Option<Instant>,
    /// The alarm that discards it then, if somebody waits for it.
    alarm: Option<Arc<OnceLock<Ticket>>>,
}

impl<Q: Queue + Send + Sync + 'static> Layer for Forwarded<Q> {
    fn around(&mut self, end: &mut dyn FnMut() -> Outcome) -> Outcome {
        let shared = self.handle.shared();
        if let Some(&ticket) = self.alarm.as_ref().and_then(|alarm| alarm.get()) {
            shared.cancel_alarm(ticket);
        }
        let counters = shared.metrics.of(None);
        shared.as_guest(|| {
            let start = self.is_timed.then(|| shared.metrics.now());
            let outcome = end();
            if let Some(start) = start.filter(|_| outcome.ran()) {
                counters.record(None, Some(shared.metrics.now() - start));
            }
            shared.count_ended(counters, &outcome);
            outcome
        })
    }

    fn veto(&mut self) -> Option<Reason> {
        self.handle.shared().has_expired(self.expiry).then_some(Reason::TooLate)
    }
}

impl<Q: Queue> Drop for Forwarded<Q> {
    fn drop(&mut self) {
        // This may read a user's clock, and a task's end must not unwind.
        ignore_panic(|| self.handle.shared().sleep());
    }
}

impl<Q: Queue<Output: Runnable> + Send + Sync + 'static> Handle<Q> {
    /// Counts `output` as taken, and gives `dispatch` a task that counts its own end, wherever that is.
    pub(super) fn dispatch(
        &self,
        counters: WorkerMetrics<'_>,
        output: Q::Output,
        dispatch: impl FnOnce(Task),
    ) {
        let (shared, task) = (self.shared(), output.as_ref());
        if task.cell().is_some_and(|cell| !cell.forward()) {
            return;
        }
        if task.homeless_future().is_some() || shared.is_own_step(task) {
            return dispatch(self.prepare_poll(counters, output));
        }
        let (stamp, is_observed, expiry) = (task.stamp(), task.is_observed(), output.expiry());
        let mut task = output.into_task();
        let cell = (expiry.is_some() && is_observed).then(|| task.ensure_cell().clone());
        shared.process(counters, stamp.map(Timing::Since), || None);
        shared.lifecycle.wake();
        let alarm = cell.is_some().then(Arc::<OnceLock<Ticket>>::default);
        let (handle, is_timed) = (self.clone(), stamp.is_some());
        let task = task.wrap(Forwarded { handle, is_timed, expiry, alarm: alarm.clone() });
        // Only now, so that the layer is there to count the discard.
        if let (Some(time), Some(cell), Some(alarm)) = (expiry, cell, alarm) {
            shared.expire_forwarded_at(time, cell).map(|ticket| alarm.set(ticket));
        }
        dispatch(task);
    }
}

impl<Q: Queue> Handle<Q> {
    /// The executor that this one runs its tasks on, if it has one and that is still there. It stays
    /// there for as long as the result is kept.
    ///
    /// [`build_hosted`](crate::SchedulerBuilder::build_hosted) has an example.
    #[must_use]
    pub fn host(&self) -> Option<Arc<dyn Executor>> {
        self.shared().host()
    }

    /// Gives `task` to the [host](Self::host), past its bound. If the host refuses or is gone, the
    /// task is discarded with the reason. A host that has closed makes this executor refuse new work
    /// and stop its periodic tasks.
    ///
    /// While futures have all the slots of a hosted executor, the task waits here until one ends.
    ///
    /// [`build_hosted`](crate::SchedulerBuilder::build_hosted) has an example.
    pub fn submit_to_host(&self, task: Task) {
        self.shared().submit_to_host(task);
    }
}

impl<Q: Queue> Shared<Q> {
    pub(super) fn submit_to_host(&self, task: Task) {
        let task = match self.is_hosted() {
            true => self.suspended.hold(task, self.workers.count()),
            false => Some(task),
        };
        task.into_iter().for_each(|task| self.send_to_host(task, Cause::Forwarded));
    }

    pub(super) fn send_to_host(&self, task: Task, cause: Cause) {
        let note_closed = || {
            if self.lifecycle.note_host_closed() {
                self.stop_intake(None);
            }
        };
        let refusal = match self.host() {
            None => Some((Reason::Closed, task)),
            Some(host) => Panic::catch(|| {
                let refused = host.resubmit(task, cause).err();
                if host.is_terminated() {
                    note_closed();
                }
                refused.map(|refused| (refused.reason(), refused.into_inner()))
            })
            .unwrap_or_else(|panic| {
                self.report(&panic);
                None
            }),
        };
        if let Some((reason, task)) = refusal {
            // First, so that whoever hears of the discard finds the executor closed.
            if reason == Reason::Closed {
                note_closed();
            }
            // A waker may be called under a lock that its future's destructor takes.
            let is_wake = cause == Cause::Resumed;
            let left = if is_wake { self.discard_later(task, reason).err() } else { Some(task) };
            left.map(|task| task.discard(reason));
        }
    }
}
