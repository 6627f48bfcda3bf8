//! The pool with order, fair shares and rate limits for each key.

use shiftwork_scheduler::{
    AnyClock, KeyedQueue, KeyedQueueBuilder, Scheduler, SchedulerBuilder, delegate,
};

use crate::{BuildError, KeyedHandle, Task, TaskKey};

/// A pool that starts each key's tasks in order, and shares its workers' time between the busy keys
/// by weight. Each key can have a rate limit, and limits on its running and its queued tasks.
///
/// A task holds one of its key's turns until it ends, in whatever way. So does a future, which is
/// charged for that time even while it is suspended. **A task that waits for a later task of its own
/// key waits for ever if it holds the key's only turn.** A join reports that only on a pool with
/// one worker.
///
/// It dereferences to its [handle](KeyedHandle), which has `key` and `set_weight`. Dropping it is a
/// [`shutdown`](Self::shutdown), which finishes a throttled backlog at its rate.
///
/// ```
/// use shiftwork_pool::KeyedPool;
/// use shiftwork_pool::prelude::*;
///
/// let accounts = KeyedPool::builder().workers(4).running_per_key(1).build()?;
/// let (log, entries) = std::sync::mpsc::channel();
/// for step in ["open", "deposit", "close"] {
///     let log = log.clone();
///     accounts.key(7).execute(move || log.send(step).unwrap())?;
/// }
/// accounts.wait_idle();
/// assert!(entries.try_iter().eq(["open", "deposit", "close"]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("rate limit", "fair queuing", "tenant"))]
pub struct KeyedPool<K: TaskKey> {
    scheduler: Scheduler<KeyedQueue<K, Task>>,
    handle: KeyedHandle<K>,
}

delegate!(owner: KeyedPool<K: TaskKey> => KeyedHandle<K>, workers);

impl<K: TaskKey> KeyedPool<K> {
    /// Starts a pool of `workers` threads, with fair shares and no limits.
    ///
    /// ```
    /// use shiftwork_pool::KeyedPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let tenants = KeyedPool::new(2)?;
    /// assert_eq!(tenants.key("acme").spawn(|| "report")?.join()?, "report");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`ThreadPool::new`](crate::ThreadPool::new).
    pub fn new(workers: usize) -> Result<Self, BuildError> {
        Self::builder().workers(workers).build()
    }
    /// The settings of a pool with no limits and a worker for each core.
    pub fn builder() -> KeyedPoolBuilder<K> {
        KeyedPoolBuilder {
            builder: SchedulerBuilder::new(),
            queue: KeyedQueue::builder(),
            clock: AnyClock::default(),
        }
    }
}

/// The settings of a [`KeyedPool`].
///
/// ```
/// use shiftwork_pool::prelude::*;
/// use shiftwork_pool::{KeyedPool, ManualClock};
/// use std::time::Duration;
///
/// let (clock, hour) = (ManualClock::new(), Duration::from_secs(3600));
/// let mail = KeyedPool::builder().rate_per_key(1, hour).burst_per_key(2).clock(clock.clone()).build()?;
/// let [first, second, third] = [1, 2, 3].map(|n| mail.key("acme").spawn(move || n).unwrap());
/// assert_eq!((first.join()?, second.join()?, mail.queued("acme")), (1, 2, 1));
/// clock.advance(hour);
/// assert_eq!(third.join()?, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KeyedPoolBuilder<K> {
    builder: SchedulerBuilder<()>,
    queue: KeyedQueueBuilder<K, Task>,
    clock: AnyClock,
}

impl<K: TaskKey> KeyedPoolBuilder<K> {
    delegate!(builder: workers, threads, bounded, tasks, clock, keys);

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, there is a burst with no rate, or a worker fails to start.
    pub fn build(self) -> Result<KeyedPool<K>, BuildError> {
        let queue = self.queue.build()?.with_clock(self.clock);
        let scheduler = self.builder.queue(queue).build_running()?;
        Ok(KeyedPool { handle: KeyedHandle::new(scheduler.handle()), scheduler })
    }
}
