//! The tasks that wait to become fibers. Its workers wait for them by running their loops.

use std::sync::Arc;

use shiftwork_sync_queue::internal::sync::{AtomicU8, Ordering};
use shiftwork_sync_queue::{
    Backend, FifoQueue, KeepTimers, ParkHooks, PopError, Queue, Refused, Ticket, Wait,
};

use super::balancer::Balancer;
use super::worker::Worker;
use crate::Task;
use crate::inbox::Inbox;

/// How far a shutdown has come. It only advances.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// A graceful shutdown has begun.
    Draining,
    /// The backlog has been taken back, as by `shutdown_now`.
    Aborted,
}

/// A FIFO queue that notifies the loops after every change.
pub(crate) struct TaskQueue {
    pub(super) tasks: FifoQueue<Task>,
    pub(super) balancer: Balancer,
    phase: AtomicU8,
}

impl TaskQueue {
    pub(super) fn new(inboxes: impl Iterator<Item = Arc<Inbox>>) -> Self {
        Self {
            tasks: FifoQueue::unbounded(),
            balancer: Balancer::new(inboxes),
            phase: AtomicU8::new(Phase::Open as u8),
        }
    }

    pub(super) fn phase(&self) -> Phase {
        // Acquire: pairs with the release in `advance`, and shows the tasks submitted before it.
        let phase = self.phase.load(Ordering::Acquire);
        [Phase::Open, Phase::Draining, Phase::Aborted][usize::from(phase)]
    }

    fn advance(&self, phase: Phase) {
        // Release: pairs with the acquire in `phase`.
        self.phase.fetch_max(phase as u8, Ordering::Release);
        self.balancer.notify_all();
    }
}

impl Queue for TaskQueue {
    type Key = ();
    type Item = Task;
    type Output = Task;

    #[inline]
    fn offer(&self, (): (), task: Task, wait: Wait) -> Result<Option<Ticket>, Refused<Task>> {
        self.tasks.offer((), task, wait).inspect(|_| self.balancer.on_submit())
    }

    fn take(&self, wait: Wait) -> Result<Task, PopError> {
        self.tasks.take(wait)
    }

    fn close(&self) {
        self.tasks.close();
        self.balancer.notify_all();
    }

    fn drain(&self) -> Vec<Task> {
        let backlog = self.tasks.drain();
        self.advance(Phase::Aborted);
        backlog
    }

    fn len(&self) -> usize {
        self.tasks.len()
    }

    fn backend(&self) -> Option<&dyn Backend<(), Task>> {
        Some(self)
    }
}

impl Backend<(), Task> for TaskQueue {
    fn next(&self, _: usize, hooks: &dyn ParkHooks) -> Option<Task> {
        Worker::installed().next_task(self, hooks)
    }

    fn has_due(&self) -> bool {
        self.tasks.backend().is_some_and(Backend::has_due)
    }

    fn purge(&self, is_dead: &dyn Fn(&Task) -> bool) -> Vec<Task> {
        self.tasks.backend().map_or_else(Vec::new, |backend| backend.purge(is_dead))
    }

    fn begin_shutdown(&self, _: KeepTimers) -> bool {
        self.advance(Phase::Draining);
        false
    }
}
