//! Timers whose tasks run on another executor.
//!
//! The timer that is queued is a *carrier*: a task that holds the caller's task, and submits it when
//! it runs. A discard of the carrier discards the task, and a cancel of the task cancels the carrier.

use std::sync::Arc;
use std::task::{Poll, Waker};

use shiftwork_sync_queue::internal::sync::Mutex;

use super::handle::TimerView;
use crate::join::Cell;
use crate::layer::OnFinish;
use crate::{Cause, Executor, JoinHandle, Outcome, Refused, Submission, Task, Wait};

/// An executor whose tasks wait as timers, and then run on `E`, from [`TimerView::run_on`].
///
/// A handle gets the task's result, and can cancel it before or after its time.
/// [`reschedule`](crate::TimerHandle::reschedule) moves it until then. A future waits for its first
/// poll only, and is polled on `E` throughout.
///
/// The timers' bound, stats and shutdown cover a task until it is handed over, which they count as
/// completed. It then passes the bound of a Shiftwork executor. If `E` refuses it, it is discarded
/// with that reason.
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{DelayQueue, FifoQueue, Scheduler, Task, TimerHandle};
/// use std::time::Duration;
///
/// let scheduler = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
/// let timers = TimerHandle::new(scheduler.handle());
/// let disk = Scheduler::builder(FifoQueue::<Task>::unbounded()).name("disk").workers(1);
/// let disk = disk.build_running()?;
///
/// let soon = timers.after(Duration::from_millis(1)).run_on(disk.handle());
/// assert_eq!(soon.spawn(std::thread::current)?.join()?.name(), Some("disk-0"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RunOn<E> {
    timers: TimerView,
    executor: E,
}

/// What the submitter keeps of a carrier until that is accepted or given back.
struct Carried {
    task: Arc<Mutex<Option<Task>>>,
    cell: Option<Cell>,
    carrier: JoinHandle<()>,
}

impl<E: Executor + Clone + 'static> RunOn<E> {
    pub(super) fn new(timers: TimerView, executor: E) -> Self {
        Self { timers, executor }
    }

    /// Makes a carrier for `task`.
    fn carry(&self, task: Task) -> (Task, Carried) {
        let (cell, executor) = (task.cell().cloned(), self.executor.clone());
        let task = Arc::new(Mutex::new(Some(task)));
        let (on_run, on_discard) = (Arc::clone(&task), Arc::clone(&task));
        let (timer, carrier) = Task::joinable(move || {
            let task = on_run.lock().take();
            if let Some(Err(refused)) = task.map(|task| executor.resubmit(task, Cause::Forwarded)) {
                let reason = refused.reason();
                refused.into_inner().discard(reason);
            }
        });
        let timer = timer.on_finish(move |outcome| {
            let task = on_discard.lock().take();
            if let (Some(task), &Outcome::Discarded(reason)) = (task, outcome) {
                task.discard(reason);
            }
        });
        (timer, Carried { task, cell, carrier })
    }
}

impl Carried {
    /// Ties the task's handle to a carrier that was accepted, or unpacks one that was refused.
    fn conclude(self, submitted: Result<(), Refused<Task>>) -> Result<(), Refused<Task>> {
        if let Err(refused) = submitted {
            return Err(refused.map(|timer| self.unpack(timer)));
        }
        if let Self { cell: Some(cell), carrier, .. } = self {
            cell.set_carrier(carrier.ticket());
            cell.wrap(Box::new(OnFinish(Some(move |outcome: &Outcome| {
                if let Outcome::Cancelled = outcome {
                    carrier.cancel();
                }
            }))));
        }
        Ok(())
    }

    fn unpack(self, timer: Task) -> Task {
        let task = self.task.lock().take();
        drop(timer);
        task.expect("a carrier that is given back has not ended")
    }
}

impl<E: Executor + Clone + 'static> Executor for RunOn<E> {
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        let (timer, carried) = self.carry(task);
        carried.conclude(self.timers.submit(timer, wait))
    }

    fn resubmit(&self, task: Task, cause: Cause) -> Result<(), Refused<Task>> {
        match cause {
            Cause::Forwarded => self.submit(task, Wait::ADMITTED),
            Cause::Resumed | Cause::Yielded => self.executor.resubmit(task, cause),
        }
    }

    fn poll_submit<'a>(
        &'a self,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        let (timer, carried) = self.carry(submission.take_task());
        submission.put_back(timer);
        let Poll::Ready(submitted) = self.timers.poll_submit(submission, waker) else {
            let task = carried.unpack(submission.take_task());
            submission.put_back(task);
            return Poll::Pending;
        };
        Poll::Ready(carried.conclude(submitted))
    }

    fn needs_this_thread(&self) -> bool {
        self.timers.needs_this_thread() || self.executor.needs_this_thread()
    }

    fn is_blocked_by_caller(&self) -> bool {
        self.timers.is_blocked_by_caller() || self.executor.is_blocked_by_caller()
    }

    fn is_terminated(&self) -> bool {
        self.timers.is_terminated() || self.executor.is_terminated()
    }
}
