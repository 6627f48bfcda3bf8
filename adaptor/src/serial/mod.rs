//! One task at a time, on borrowed threads.

#[cfg(all(test, shiftwork_loom))]
mod model;
mod turns;

use std::sync::Arc;

use shiftwork_scheduler::internal::Settings;
use shiftwork_scheduler::{FifoQueue, Scheduler, builder_options, handle_methods, owner_methods};
use turns::Turns;

use crate::host::host;
use crate::{BuildError, Executor, Task};

/// Runs tasks one at a time and in order, on the threads of another executor. It has no thread of
/// its own, so a program can have thousands.
///
/// Each task sees all that those before it did. After 64 tasks it goes to the back of the other
/// executor's line, so an endless backlog starves nothing there. If that executor refuses or drops
/// a turn, the tasks then queued are discarded with the reason.
///
/// It dereferences to its [handle](SerialHandle), and dropping it is a [`shutdown`](Self::shutdown).
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{SerialExecutor, from_fn};
///
/// let serial = SerialExecutor::new(from_fn(|turn| std::thread::spawn(|| turn.run())));
/// let (log, lines) = std::sync::mpsc::channel();
/// for line in 0..1000 {
///     let log = log.clone();
///     serial.execute(move || log.send(line).unwrap())?;
/// }
/// serial.wait_idle();
/// assert!(lines.try_iter().eq(0..1000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SerialExecutor {
    scheduler: Scheduler<FifoQueue<Task>>,
    handle: SerialHandle,
}

owner_methods!(SerialExecutor => SerialHandle);

impl SerialExecutor {
    /// An unbounded serial executor over `executor`.
    #[must_use]
    pub fn new(executor: impl Executor + 'static) -> Self {
        Self::builder().assemble(executor)
    }

    /// The settings of a serial executor.
    pub fn builder() -> SerialExecutorBuilder {
        SerialExecutorBuilder { settings: Settings::default() }
    }
}

/// A cheap, cloneable way into a [`SerialExecutor`].
#[derive(Clone, Debug)]
pub struct SerialHandle(Turns);

handle_methods!(SerialHandle);

/// The settings of a [`SerialExecutor`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SerialExecutorBuilder {
    settings: Settings,
}

impl SerialExecutorBuilder {
    builder_options!(bounded, tasks);

    /// Makes the executor, over `executor`.
    pub fn build(self, executor: impl Executor + 'static) -> Result<SerialExecutor, BuildError> {
        self.settings.check()?;
        Ok(self.assemble(executor))
    }

    fn assemble(mut self, executor: impl Executor + 'static) -> SerialExecutor {
        let host = host(executor, &mut self.settings);
        let scheduler = Scheduler::without_threads(FifoQueue::unbounded(), 1, &self.settings);
        let handle = SerialHandle(Turns::new(scheduler.handle(), Arc::downgrade(&host)));
        SerialExecutor { scheduler, handle }
    }
}
