//! The tasks that wait to become fibers. Its worker waits for them by running the loop.

use std::sync::Arc;

use shiftwork_sync_queue::internal::sync::{AtomicBool, Ordering};
use shiftwork_sync_queue::{
    Backend, FifoQueue, KeepTimers, ParkHooks, PopError, Queue, Refused, Ticket, Wait,
};

use super::worker::Worker;
use crate::Task;
use crate::inbox::Inbox;

/// A FIFO queue that notifies the loop's inbox after every change.
pub(super) struct TaskQueue {
    tasks: FifoQueue<Task>,
    /// Whether a graceful shutdown has begun.
    draining: AtomicBool,
    inbox: Arc<Inbox>,
}

impl TaskQueue {
    pub(super) fn new(inbox: Arc<Inbox>) -> Self {
        Self { tasks: FifoQueue::unbounded(), draining: AtomicBool::new(false), inbox }
    }

    fn is_draining(&self) -> bool {
        // Acquire: pairs with the release in `begin_shutdown`, and shows the tasks submitted before it.
        self.draining.load(Ordering::Acquire)
    }
}

impl Queue for TaskQueue {
    type Key = ();
    type Item = Task;
    type Output = Task;

    #[inline]
    fn offer(&self, (): (), task: Task, wait: Wait) -> Result<Option<Ticket>, Refused<Task>> {
        self.tasks.offer((), task, wait).inspect(|_| self.inbox.notify())
    }

    fn take(&self, wait: Wait) -> Result<Task, PopError> {
        self.tasks.take(wait)
    }

    fn close(&self) {
        self.tasks.close();
        self.inbox.notify();
    }

    fn drain(&self) -> Vec<Task> {
        self.tasks.drain()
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
        Worker::installed().next_task(&self.tasks, || self.is_draining(), hooks)
    }

    fn has_due(&self) -> bool {
        self.tasks.backend().is_some_and(Backend::has_due)
    }

    fn purge(&self, is_dead: &dyn Fn(&Task) -> bool) -> Vec<Task> {
        self.tasks.backend().map_or_else(Vec::new, |backend| backend.purge(is_dead))
    }

    fn begin_shutdown(&self, _: KeepTimers) -> bool {
        // Release: pairs with the acquire in `is_draining`.
        self.draining.store(true, Ordering::Release);
        self.inbox.notify();
        false
    }
}
