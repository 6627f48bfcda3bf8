//! Order, fair shares and rate limits for each key, over any executor.

use shiftwork_scheduler::internal::available_cores;
use shiftwork_scheduler::{
    AnyClock, KeyedQueue, KeyedQueueBuilder, Scheduler, SchedulerBuilder, delegate,
};

use crate::{BuildError, Executor, KeyedHandle, Task, TaskKey};

/// A `KeyedPool` whose workers are another executor's.
///
/// Its one thread forwards a task whenever fewer than `max_in_flight` are unfinished. The rest stay
/// here, where the keys' limits and shares decide which goes next. A task holds its key's turn, and
/// is charged to its key, from when it is forwarded until it ends; so does a future. **A task that
/// waits for a later task of its own key waits for ever if it holds the key's only turn.**
/// Forwarding and shutdown go as in a [`SchedulingAdaptor`](crate::SchedulingAdaptor).
///
/// It dereferences to its [handle](KeyedHandle), which has `key` and `set_weight`. Dropping it is a
/// [`shutdown`](Self::shutdown), which finishes a throttled backlog at its rate.
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{KeyedAdaptor, from_fn};
///
/// let thread_per_task = from_fn(|task| std::thread::spawn(|| task.run()));
/// let files = KeyedAdaptor::builder().running_per_key(1).max_in_flight(4).build(thread_per_task)?;
/// let (log, entries) = std::sync::mpsc::channel();
/// files.key("a.txt").execute(move || log.send("written").unwrap())?;
/// let read = files.key("a.txt").spawn(move || entries.try_recv())?;
/// assert_eq!(read.join()?, Ok("written"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("rate limit", "fair queuing", "tenant"))]
pub struct KeyedAdaptor<K: TaskKey> {
    scheduler: Scheduler<KeyedQueue<K, Task>>,
    handle: KeyedHandle<K>,
}

delegate!(owner: KeyedAdaptor<K: TaskKey> => KeyedHandle<K>);

impl<K: TaskKey> KeyedAdaptor<K> {
    /// The settings of an adaptor with no limits for a key.
    pub fn builder() -> KeyedAdaptorBuilder<K> {
        KeyedAdaptorBuilder {
            builder: SchedulerBuilder::new(),
            queue: KeyedQueue::builder().max_in_flight(available_cores()),
            clock: AnyClock::default(),
        }
    }
}

/// The settings of a [`KeyedAdaptor`].
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{InlineExecutor, KeyedAdaptor, ManualClock};
/// use std::time::Duration;
///
/// let builder = KeyedAdaptor::builder().rate_per_key(1, Duration::from_secs(1));
/// let hosts = builder.clock(ManualClock::new()).build(InlineExecutor)?;
/// let [first, _throttled, other] = ["a", "a", "b"].map(|host| hosts.key(host).spawn(move || host));
/// assert_eq!([first?.join()?, other?.join()?], ["a", "b"]);
/// assert_eq!(hosts.cancel_queued("a"), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KeyedAdaptorBuilder<K> {
    builder: SchedulerBuilder<()>,
    queue: KeyedQueueBuilder<K, Task>,
    clock: AnyClock,
}

impl<K: TaskKey> KeyedAdaptorBuilder<K> {
    delegate!(builder: threads, bounded, tasks, clock, keys);

    /// How many tasks may be forwarded and unfinished at once: best the wrapped executor's number of
    /// workers. The default is one for each available core.
    pub fn max_in_flight(mut self, tasks: usize) -> Self {
        self.queue = self.queue.max_in_flight(tasks);
        self
    }

    /// Starts the thread that forwards to `executor`.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, there is a burst with no rate, or the thread fails to start.
    pub fn build(self, executor: impl Executor + 'static) -> Result<KeyedAdaptor<K>, BuildError> {
        let queue = self.queue.build()?.with_clock(self.clock);
        let scheduler = self.builder.queue(queue).build_forwarding(executor)?;
        Ok(KeyedAdaptor { handle: KeyedHandle::new(scheduler.handle()), scheduler })
    }
}
