//! A pool with load shedding: the queue does the work, and `delegate!` hides its type.

use shiftwork_scheduler::{
    BuildError, DeadlineHandle, DeadlineQueue, Scheduler, SchedulerBuilder, Task, delegate,
};

/// Runs the job with the earliest deadline first. It dereferences to a [`DeadlineHandle`], which has
/// `within` and `by`.
pub struct DeadlinePool {
    scheduler: Scheduler<DeadlineQueue<Task>>,
    handle: DeadlineHandle,
}

delegate!(owner: DeadlinePool => DeadlineHandle, workers);

impl DeadlinePool {
    /// Starts workers over `jobs`, whose builder has the policy for late work and for shedding.
    ///
    /// Put a bound on `jobs` and not on `settings`: only the queue can make room by dropping the
    /// jobs that have expired.
    pub fn start(
        settings: SchedulerBuilder<()>,
        jobs: DeadlineQueue<Task>,
    ) -> Result<Self, BuildError> {
        // Each job comes out with a receipt, which is `Runnable`: the workers report its end.
        let scheduler = settings.queue(jobs).build_running()?;
        let handle = DeadlineHandle::new(scheduler.handle());
        Ok(Self { scheduler, handle })
    }
}
