//! One task at a time, on borrowed threads.

#[cfg(all(test, shiftwork_loom))]
mod model;
mod turns;

use shiftwork_scheduler::{FifoQueue, Scheduler, SchedulerBuilder, delegate};
use turns::Turns;

use crate::{BuildError, Executor, Task};

/// Runs tasks one at a time and in order, on the threads of another executor. It has no thread of
/// its own, so a program can have thousands.
///
/// Each task sees all that those before it did. After 64 tasks it goes to the back of the other
/// executor's queue, so an endless backlog starves nothing there. If that executor refuses or drops
/// a turn, the tasks then queued are discarded with the reason. Once it has seen that executor
/// closed, it refuses new work.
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
#[doc(alias("strand", "newSequentialExecutor", "newSingleThreadExecutor"))]
pub struct SerialExecutor {
    scheduler: Scheduler<FifoQueue<Task>>,
    handle: SerialHandle,
}

delegate!(owner: SerialExecutor => SerialHandle);

impl SerialExecutor {
    /// Creates an unbounded serial executor over `executor`. The type has an example.
    #[must_use]
    #[expect(clippy::missing_panics_doc, reason = "the default settings are valid")]
    pub fn new(executor: impl Executor + 'static) -> Self {
        Self::builder().build(executor).expect("the default settings are valid")
    }

    /// The settings of a serial executor.
    pub fn builder() -> SerialExecutorBuilder {
        SerialExecutorBuilder { builder: SchedulerBuilder::new() }
    }
}

/// A cheap, cloneable way into a [`SerialExecutor`].
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{InlineExecutor, SerialExecutor};
///
/// let serial = SerialExecutor::new(InlineExecutor);
/// let handle = serial.handle();
/// // A task that a task submits waits for its turn too.
/// let overtook = serial.spawn(move || handle.spawn(|| ()).unwrap().is_finished())?;
/// assert_eq!(overtook.join(), Ok(false));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct SerialHandle(Turns);

delegate!(handle: SerialHandle);

/// The settings of a [`SerialExecutor`].
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{ManualExecutor, Reason, SerialExecutor};
/// use std::time::Duration;
///
/// let host = ManualExecutor::new();
/// let serial = SerialExecutor::builder().bounded(1, Duration::ZERO).build(host.handle())?;
/// serial.execute(|| ())?;
/// assert_eq!(serial.execute(|| ()).unwrap_err().reason(), Reason::Full);
/// host.run_all();
/// assert_eq!(serial.stats().completed, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SerialExecutorBuilder {
    builder: SchedulerBuilder<()>,
}

impl SerialExecutorBuilder {
    delegate!(builder: bounded, tasks);

    /// Creates the executor, over `executor`.
    ///
    /// # Errors
    ///
    /// If the capacity is zero.
    pub fn build(self, executor: impl Executor + 'static) -> Result<SerialExecutor, BuildError> {
        let scheduler = self.builder.queue(FifoQueue::unbounded()).build_hosted(executor)?;
        Ok(SerialExecutor { handle: SerialHandle(Turns::new(scheduler.handle())), scheduler })
    }
}
