//! The queue of a [`ThreadPool`](crate::ThreadPool): a [`StealQueue`] whose workers steal forks
//! when it has no task for them.
//!
//! A fork is never an item, so the scheduler neither bounds nor counts it. To the scheduler, a
//! worker that runs one is awake and still looking for a task.

use shiftwork_scheduler::{
    Backend, DiscardHook, KeepTimers, ParkHooks, PopError, Queue, Refused, StealQueue, Task,
    Ticket, Wait,
};

use super::registry::Registry;
use super::strand::Strand;
use crate::wait::Spin;

/// A look for tasks reads many more cache lines than one for forks.
const LOOKS_PER_TASK_CHECK: u32 = 32;

pub(crate) struct ForkQueue {
    pub(super) tasks: StealQueue<Task>,
    pub(super) forks: Registry,
}

impl ForkQueue {
    pub(crate) fn new() -> Self {
        Self { tasks: StealQueue::new(), forks: Registry::default() }
    }

    /// Runs forks until there is a task, or there has been no fork for a moment. Forks come in
    /// bursts, and waking a worker for the next one takes longer than many of them do.
    #[cold]
    fn run_forks(&self, worker: usize) {
        let mut spin = Spin::default();
        loop {
            let stolen = self.forks.steal(worker);
            // This worker may stand for wake-ups that were skipped while it was on its way.
            if self.forks.has_offers() {
                self.tasks.wake_worker();
            }
            if let Some(fork) = stolen {
                Strand::run_stolen(self, worker, fork);
                spin = Spin::default();
            }
            for look in 0_u32.. {
                let has_task = || self.tasks.has_due() || self.tasks.is_closed();
                if look.is_multiple_of(LOOKS_PER_TASK_CHECK) && has_task() {
                    return;
                } else if self.forks.has_offers() {
                    break;
                } else if !spin.pause() {
                    return;
                }
            }
        }
    }
}

impl Queue for ForkQueue {
    type Key = ();
    type Item = Task;
    type Output = Task;

    #[inline(always)]
    fn offer(&self, (): (), task: Task, wait: Wait) -> Result<Option<Ticket>, Refused<Task>> {
        self.tasks.offer((), task, wait)
    }

    fn take(&self, wait: Wait) -> Result<Task, PopError> {
        self.tasks.take(wait)
    }

    fn close(&self) {
        Queue::close(&self.tasks);
    }

    fn drain(&self) -> Vec<Task> {
        Queue::drain(&self.tasks)
    }

    fn len(&self) -> usize {
        Queue::len(&self.tasks)
    }

    #[inline(always)]
    fn backend(&self) -> Option<&dyn Backend<(), Task>> {
        Some(self)
    }
}

impl Backend<(), Task> for ForkQueue {
    #[inline]
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<Task> {
        loop {
            match self.tasks.next_or(worker, hooks, || self.forks.has_offers()) {
                Err(PopError::Empty) => self.run_forks(worker),
                result => return result.ok(),
            }
        }
    }

    fn has_due(&self) -> bool {
        self.tasks.has_due()
    }

    fn attach(&self, workers: usize, on_discard: DiscardHook<Task>) {
        self.forks.add_workers(workers);
        self.tasks.attach(workers, on_discard);
    }

    fn start_worker(&self, worker: usize) {
        self.tasks.start_worker(worker);
    }

    fn stop_worker(&self, worker: usize) {
        self.tasks.stop_worker(worker);
    }

    #[inline(always)]
    fn offer_local(&self, worker: usize, (): &(), task: Task) -> Result<(), Task> {
        self.tasks.offer_local(worker, &(), task)
    }

    #[inline(always)]
    fn offer_if(
        &self,
        (): &(),
        task: Task,
        admit: &dyn Fn(usize, &Task) -> bool,
    ) -> Result<(), Task> {
        self.tasks.offer_if(&(), task, admit)
    }

    #[inline(always)]
    fn take_local(&self, worker: usize) -> Option<Task> {
        self.tasks.take_local(worker)
    }

    fn purge_local(&self, worker: usize, is_dead: &dyn Fn(&Task) -> bool) {
        self.tasks.purge_local(worker, is_dead);
    }

    fn purge(&self, is_dead: &dyn Fn(&Task) -> bool) -> Vec<Task> {
        self.tasks.purge(is_dead)
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        self.tasks.begin_shutdown(keep)
    }
}
