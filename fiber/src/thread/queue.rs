//! The tasks that wait to become fibers. Its worker waits for them by running the loop.

use std::sync::Arc;

use shiftwork_sync_queue::internal::sync::{AtomicBool, Ordering};
use shiftwork_sync_queue::internal::{Keep, ParkHooks};
use shiftwork_sync_queue::{FifoQueue, PopError, Queue, Refused, Ticket, Wait};

use super::worker::Worker;
use crate::Task;
use crate::inbox::Inbox;

/// A FIFO queue that rings the loop's inbox after every change.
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

    pub(super) fn is_draining(&self) -> bool {
        // Acquire: pairs with the release in `cut_off`, and shows the tasks submitted before it.
        self.draining.load(Ordering::Acquire)
    }
}

impl Queue for TaskQueue {
    type Key = ();
    type Item = Task;
    type Output = Task;

    #[inline]
    fn offer(&self, (): (), task: Task, wait: Wait) -> Result<Option<Ticket>, Refused<Task>> {
        self.tasks.offer((), task, wait).inspect(|_| self.inbox.ring())
    }

    fn take(&self, wait: Wait) -> Result<Task, PopError> {
        self.tasks.take(wait)
    }

    fn close(&self) {
        self.tasks.close();
        self.inbox.ring();
    }

    fn drain(&self) -> Vec<Task> {
        self.tasks.drain()
    }

    fn len(&self) -> usize {
        self.tasks.len()
    }

    fn serve(&self, rest: &dyn ParkHooks) -> Option<Task> {
        Worker::installed().next_task(rest)
    }

    fn has_due(&self) -> Option<bool> {
        self.tasks.has_due()
    }

    fn cut_off(&self, _: Keep) {
        // Release: pairs with the acquire in `is_draining`.
        self.draining.store(true, Ordering::Release);
        self.inbox.ring();
    }
}
