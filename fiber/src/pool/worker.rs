//! What the thread of a loop does with a task, and while it has none.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::{ParkHooks, PopError};

use super::balancer::PATIENCE;
use super::queue::{Phase, TaskQueue};
use crate::local::clear_locals;
use crate::runtime::{Idle, Runtime};
use crate::{Builder, Reason, Task};

/// How long a worker stays parked at a time while it runs the fibers that its tasks left behind.
const PARKED_RUN: Duration = Duration::from_millis(1);

thread_local! {
    /// The queue is shared between threads, so it cannot hold the loops that serve it.
    static WORKER: RefCell<Weak<Worker>> = const { RefCell::new(Weak::new()) };
}

pub(super) struct Worker {
    index: usize,
    runtime: Rc<Runtime>,
    /// How many of the live fibers are tasks.
    tasks: Cell<usize>,
    /// When it first deferred to a lighter loop since it last found the queue empty.
    deferring_since: Cell<Option<Instant>>,
}

/// Why a worker took no task.
enum NoTask {
    Deferred,
    Empty,
    Closed,
}

impl Worker {
    /// Makes the calling thread's worker.
    pub(super) fn install(index: usize, runtime: Rc<Runtime>) -> Rc<Self> {
        let worker = Self { index, runtime, tasks: Cell::new(0), deferring_since: Cell::new(None) };
        let worker = Rc::new(worker);
        WORKER.set(Rc::downgrade(&worker));
        worker
    }

    pub(super) fn installed() -> Rc<Self> {
        WORKER.with_borrow(Weak::upgrade).expect("only the pool's own threads serve its queue")
    }

    /// Gives `task` its first turn at once, so that every task is either still queued, where a
    /// shutdown can hand it back, or has started.
    pub(super) fn start(self: &Rc<Self>, task: Task) {
        let Ok(header) = self.runtime.reserve(Builder::new()) else {
            return drop(task.discard(Reason::OutOfResources));
        };
        let worker = Rc::clone(self);
        self.tasks.update(|tasks| tasks + 1);
        self.runtime.run_now(header, move || {
            task.run();
            // While it counts as a task, so that a graceful shutdown does not cancel their destructors.
            clear_locals();
            worker.tasks.update(|tasks| tasks - 1);
        });
    }

    /// Runs the loop until it gets a task. Once it never will, it cancels and joins all the fibers.
    pub(super) fn next_task(&self, queue: &TaskQueue, hooks: &dyn ParkHooks) -> Option<Task> {
        self.step(queue, hooks, Idle::Poll);
        loop {
            let (phase, has_tasks) = (queue.phase(), self.tasks.get() > 0);
            match self.take_or_become_idle(queue) {
                Ok(task) => return Some(task),
                Err(NoTask::Deferred) => self.step(queue, hooks, Idle::SleepAtMost(PATIENCE)),
                // A graceful shutdown that closes the queue may have let in one last task.
                Err(NoTask::Closed) if !has_tasks || phase == Phase::Aborted => break,
                Err(_) if phase != Phase::Draining => self.step(queue, hooks, Idle::Sleep),
                Err(_) if has_tasks => self.step(queue, hooks, Idle::SleepOrDeadlock),
                Err(_) => self.step_parked(queue, hooks),
            }
        }
        self.runtime.close();
        self.runtime.run_to_end();
        None
    }

    /// Polls for events, and runs one round.
    fn step(&self, queue: &TaskQueue, hooks: &dyn ParkHooks, idle: Idle) {
        self.runtime.poll_events(hooks, idle);
        if self.runtime.has_ready() {
            self.set_busy(queue);
            self.runtime.run_round();
        }
    }

    /// Runs the fibers that are left, but counts as parked. The scheduler closes the queue when all
    /// its workers are parked at once, and those fibers may be too busy for a real sleep.
    fn step_parked(&self, queue: &TaskQueue, hooks: &dyn ParkHooks) {
        hooks.begin();
        self.step(queue, &(), Idle::Sleep);
        let began = Instant::now();
        while self.runtime.has_ready() && began.elapsed() < PARKED_RUN {
            self.step(queue, &(), Idle::Poll);
        }
        hooks.end();
    }

    fn take_or_become_idle(&self, queue: &TaskQueue) -> Result<Task, NoTask> {
        let fibers = self.runtime.fiber_count();
        queue.balancer.set_load(self.index, fibers);
        let task = self.take(queue).or_else(|no_task| {
            let became_idle = !self.runtime.has_ready() && queue.balancer.set_idle(self.index);
            if became_idle { self.take(queue) } else { Err(no_task) }
        })?;
        queue.balancer.set_load(self.index, fibers + 1);
        self.set_busy(queue);
        Ok(task)
    }

    fn take(&self, queue: &TaskQueue) -> Result<Task, NoTask> {
        let since = self.deferring_since.get();
        let is_patient = since.is_none_or(|since| since.elapsed() < PATIENCE);
        let room = queue.balancer.room_elsewhere(self.index, is_patient);
        let popped = match (room > 0).then(|| queue.tasks.len()) {
            // A pop could take a task that has just arrived, which belongs to a lighter loop.
            Some(0) if !queue.tasks.is_closed() => Err(PopError::Empty),
            Some(backlog @ 1..) if backlog <= room => {
                queue.balancer.defer(self.index);
                self.deferring_since.set(since.or_else(|| Some(Instant::now())));
                return Err(NoTask::Deferred);
            }
            _ => queue.tasks.try_pop(),
        };
        popped.map_err(|error| {
            self.deferring_since.set(None);
            if error == PopError::Closed { NoTask::Closed } else { NoTask::Empty }
        })
    }

    fn set_busy(&self, queue: &TaskQueue) {
        queue.balancer.set_busy(self.index, || !queue.tasks.is_empty());
    }
}

#[cfg(all(test, not(shiftwork_loom)))]
mod tests {
    use shiftwork_scheduler::{ExecutorExt, Queue, SchedulerBuilder};
    use shiftwork_sync_queue::internal::harness::guarded;

    use crate::{EventLoop, pool, yield_now};

    /// A graceful shutdown does this when a fiber submits just as the last worker parks.
    #[test]
    fn closing_the_queue_cancels_no_task() {
        guarded(|| {
            let scheduler = pool::start(SchedulerBuilder::new(), 2, &EventLoop::new()).unwrap();
            let handle = scheduler.handle();
            let task = scheduler.spawn(move || {
                handle.queue().close();
                (0..1000).try_for_each(|_| yield_now())
            });
            assert_eq!(task.unwrap().join(), Ok(Ok(())));
        });
    }
}
