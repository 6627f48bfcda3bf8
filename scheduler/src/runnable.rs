//! What a queue of tasks gives to a worker.

use std::time::Instant;

use crate::panic::ignore_panic;
use crate::{InFlight, Outcome, Reason, Receipt, Task};

/// What a queue of tasks gives to a worker: a task, perhaps with something that must hear of its end.
///
/// It is implemented for the outputs of Shiftwork's queues. Implement it for an output of your own
/// to use [`build_running`](crate::SchedulerBuilder::build_running) and its kin.
///
/// ```
/// use shiftwork_scheduler::{Deadline, DeadlineQueue, Late, Outcome, Runnable, Task};
///
/// let queue = DeadlineQueue::builder(Late::Run).build()?;
/// queue.push(Deadline::default(), Task::new(|| ()))?;
/// assert_eq!(queue.pop()?.run(), Outcome::Completed);
/// assert_eq!(queue.stats().on_time, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Runnable: AsRef<Task> + Sized {
    /// The task, with a [hook](Task::on_finish) for whatever must hear of its end. It must not panic.
    fn into_task(self) -> Task;

    /// Runs the task here and now. It must not panic. Override it to save the cost of the hook.
    fn run(self) -> Outcome {
        self.into_task().run()
    }

    /// Takes what is in `slot` and runs it. Workers call this, so that a bare [`Task`] need not be
    /// moved; the default suits anything else.
    #[doc(hidden)]
    #[inline(always)]
    fn take_and_run(slot: &mut Option<Self>) -> Outcome {
        slot.take().map_or(Outcome::Cancelled, Self::run)
    }

    /// The first time, on its queue's [clock](crate::Backend::clock), at which it is too late to
    /// start the task. One that has been forwarded is then discarded as [`Reason::TooLate`].
    fn expiry(&self) -> Option<Instant> {
        None
    }
}

impl Runnable for Task {
    #[inline]
    fn into_task(self) -> Task {
        self
    }

    #[inline(always)]
    fn run(self) -> Outcome {
        self.run()
    }

    #[inline(always)]
    fn take_and_run(slot: &mut Option<Self>) -> Outcome {
        Self::run_in_place(slot)
    }
}

impl Runnable for (Task, InFlight) {
    fn into_task(self) -> Task {
        let (task, in_flight) = self;
        task.on_finish(|_| drop(in_flight))
    }

    fn run(self) -> Outcome {
        let (task, _in_flight) = self;
        task.run()
    }
}

impl Runnable for (Task, Receipt) {
    fn into_task(self) -> Task {
        let (task, receipt) = self;
        task.on_finish(|outcome| report(receipt, outcome))
    }

    #[inline]
    fn run(self) -> Outcome {
        let (task, receipt) = self;
        let outcome = task.run();
        // It reads a user's clock.
        ignore_panic(|| report(receipt, &outcome));
        outcome
    }

    fn expiry(&self) -> Option<Instant> {
        self.1.expiry()
    }
}

/// Counts a job as on time or late if it completed, and otherwise as expired or abandoned.
#[inline]
fn report(receipt: Receipt, outcome: &Outcome) {
    match outcome {
        Outcome::Completed | Outcome::Suspended => _ = receipt.finish(),
        Outcome::Discarded(Reason::TooLate) => receipt.expire(),
        _ => {}
    }
}
