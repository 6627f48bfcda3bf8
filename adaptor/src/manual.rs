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
    #[expect(clippy::missing_panics_doc, reason = "the default settings are valid")]
    pub fn new() -> Self {
        let scheduler = Scheduler::builder(FifoQueue::unbounded()).build_threadless();
        let scheduler = scheduler.expect("the default settings are valid");
        Self { handle: ManualHandle(scheduler.handle()), scheduler }
    }

    /// Runs the oldest task, and says whether there was one. The type has an example.
    pub fn run_one(&self) -> bool {
        self.scheduler.run_queued(1) == 1
    }

    /// Runs tasks until none is queued, those that they submit included, and says how many.
    ///
    /// ```
    /// use shiftwork_adaptor::ManualExecutor;
    /// use shiftwork_adaptor::prelude::*;
    ///
    /// let executor = ManualExecutor::new();
    /// let handle = executor.handle();
    /// executor.execute(move || handle.execute(|| println!("a child")).unwrap())?;
    /// assert_eq!(executor.run_all(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "run_until_stalled")]
    pub fn run_all(&self) -> usize {
        self.scheduler.run_queued(usize::MAX)
    }

    /// Refuses work from outside, and runs the backlog and the tasks that it spawns on the calling
    /// thread. Called from one of those tasks, it leaves them to the call that is running it.
    /// Dropping the executor does the same, except during a panic, when it discards them.
    ///
    /// ```
    /// use shiftwork_adaptor::ManualExecutor;
    /// use shiftwork_adaptor::prelude::*;
    ///
    /// let executor = ManualExecutor::new();
    /// let answer = executor.spawn(|| 42)?;
    /// executor.shutdown();
    /// assert!(answer.is_finished() && executor.execute(|| ()).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
///
/// ```
/// use shiftwork_adaptor::ManualExecutor;
/// use shiftwork_adaptor::prelude::*;
///
/// let main_loop = ManualExecutor::new();
/// let handle = main_loop.handle();
/// let redraw = std::thread::spawn(move || handle.spawn(std::thread::current)).join().unwrap()?;
/// main_loop.run_all();
/// assert_eq!(redraw.join()?.id(), std::thread::current().id());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManualHandle(Handle<FifoQueue<Task>>);

delegate!(handle: ManualHandle);
