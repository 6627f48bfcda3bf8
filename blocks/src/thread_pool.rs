//! A work-stealing pool: a queue, and workers that run its tasks.

use shiftwork_scheduler::{BuildError, OnJoin, Scheduler, SchedulerBuilder, StealQueue, Task};

/// A [`Scheduler`] is an executor as it stands, so this one needs no type of its own.
pub type ThreadPool = Scheduler<StealQueue<Task>>;

/// Starts a pool whose workers keep the tasks that they spawn, and steal when they are idle.
///
/// A worker that joins a queued task runs it, so nested joins finish on any number of workers.
pub fn thread_pool(settings: SchedulerBuilder<()>) -> Result<ThreadPool, BuildError> {
    settings.on_join(OnJoin::Help).queue(StealQueue::new()).build_running()
}
