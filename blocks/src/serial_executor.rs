//! One task at a time, on the threads of another executor.
//!
//! The tasks wait in a queue with no threads. A *turn* is a task for the host that runs some of
//! them, and there is at most one. Whoever queues a task or ends a turn looks, under one lock,
//! whether another turn is needed, so the later of the two sees what the earlier did.

use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use shiftwork_scheduler::{
    BuildError, Cause, Executor, FifoQueue, Handle, Outcome, Refused, Scheduler, SchedulerBuilder,
    Submission, Task, Wait,
};

/// The most tasks in one turn, so that an endless backlog starves nothing on the host.
const TURN: usize = 64;

/// Runs tasks one at a time and in order. Dropping it is a graceful shutdown.
///
/// A host that runs a task inside its submit nests the turns, one for every 64 tasks of a backlog.
#[derive(Debug)]
pub struct SerialExecutor {
    /// Private, since a task submitted straight to it would get no turn.
    scheduler: Scheduler<FifoQueue<Task>>,
    has_turn: Arc<Mutex<bool>>,
}

impl SerialExecutor {
    /// Creates an executor that borrows the threads of `host`.
    pub fn new(
        settings: SchedulerBuilder<()>,
        host: impl Executor + 'static,
    ) -> Result<Self, BuildError> {
        let scheduler = settings.workers(1).queue(FifoQueue::unbounded()).build_hosted(host)?;
        Ok(Self { scheduler, has_turn: Arc::default() })
    }

    /// Refuses work from outside, and waits for the backlog.
    pub fn shutdown(&self) {
        self.scheduler.shutdown();
    }
}

/// Gives the host a turn, unless there is one or no task needs it.
fn ensure_turn(tasks: &Handle<FifoQueue<Task>>, has_turn: &Arc<Mutex<bool>>) {
    {
        let mut has_turn = has_turn.lock().unwrap();
        if *has_turn || tasks.queue().is_empty() {
            return;
        }
        *has_turn = true;
    }
    let (to_run, to_end, has_turn) = (tasks.clone(), tasks.clone(), Arc::clone(has_turn));
    // The owner may be dropped by one of its own tasks, and the next turn still needs the host.
    let host = tasks.host();
    let turn = Task::without_span(move || _ = to_run.run_queued(TURN));
    // A hook, since it is called too if the host refuses the turn or drops it.
    tasks.submit_to_host(turn.on_finish(move |outcome| {
        if let Outcome::Discarded(reason) = outcome {
            to_end.discard_queued(*reason);
        }
        *has_turn.lock().unwrap() = false;
        ensure_turn(&to_end, &has_turn);
        drop(host);
    }));
}

impl Executor for SerialExecutor {
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.scheduler.submit(task, wait)?;
        ensure_turn(&self.scheduler, &self.has_turn);
        Ok(())
    }

    fn resubmit(&self, task: Task, cause: Cause) -> Result<(), Refused<Task>> {
        self.scheduler.resubmit(task, cause)?;
        ensure_turn(&self.scheduler, &self.has_turn);
        Ok(())
    }

    fn poll_submit<'a>(
        &'a self,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        let polled = self.scheduler.poll_submit(submission, waker);
        polled.map_ok(|()| ensure_turn(&self.scheduler, &self.has_turn))
    }

    fn needs_this_thread(&self) -> bool {
        self.scheduler.needs_this_thread()
    }

    fn is_blocked_by_caller(&self) -> bool {
        self.scheduler.is_blocked_by_caller()
    }

    fn is_terminated(&self) -> bool {
        self.scheduler.is_terminated()
    }
}
