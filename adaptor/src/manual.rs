//! The executor whose user is its worker.

use shiftwork_scheduler::{FifoQueue, Handle, Scheduler, delegate};

use crate::Task;

/// Queues tasks until it is told to run them, in order and on the calling thread: for tests, and
/// for a main loop of your own.
///
/// It dereferences to its [handle](ManualHandle), and dropping it is a [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_adaptor::ManualExecutor;
/// use shiftwork_adaptor::prelude::*;
///
/// let executor = ManualExecutor::new();
/// let [first, second] = [1, 2].map(|n| executor.spawn(move || n).unwrap());
/// assert!(executor.run_one());
/// assert!(first.is_finished() && !second.is_finished());
/// assert_eq!(executor.run_all(), 1);
/// ```
pub struct ManualExecutor {
    scheduler: Scheduler<FifoQueue<Task>>,
    handle: ManualHandle,
}

delegate!(owner: ManualExecutor => ManualHandle, own_shutdown);

impl ManualExecutor {
    /// Creates an executor with nothing queued. It is never full.
    #[must_use]
    pub fn new() -> Self {
        let scheduler = Scheduler::builder(FifoQueue::unbounded()).build_threadless();
        let scheduler = scheduler.expect("the default settings are valid");
        Self { handle: ManualHandle(scheduler.handle()), scheduler }
    }

    /// Runs the oldest task, and says whether there was one.
    pub fn run_one(&self) -> bool {
        self.scheduler.run_queued(1) == 1
    }

    /// Runs tasks until none is queued, those that they submit included, and says how many.
    pub fn run_all(&self) -> usize {
        self.scheduler.run_queued(usize::MAX)
    }

    /// Refuses work from outside, and runs the backlog and the tasks that it spawns on the calling
    /// thread. Called from one of those tasks, it leaves them to the call that is running it.
    /// Dropping the executor does the same, except during a panic, when it discards them.
    pub fn shutdown(&self) {
        self.scheduler.shutdown();
    }
}

impl Default for ManualExecutor {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for ManualExecutor {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.shutdown();
        }
    }
}

/// A cheap, cloneable way into a [`ManualExecutor`].
#[derive(Clone, Debug)]
pub struct ManualHandle(Handle<FifoQueue<Task>>);

delegate!(handle: ManualHandle);
