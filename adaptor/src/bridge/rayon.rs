//! A rayon pool as an executor.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Executor, Refused, Task, Wait, current};

/// An executor that runs its tasks on `pool`, and keeps that pool alive. A task's panic reaches its
/// handle, and not rayon, which would abort.
///
/// A busy [`SerialExecutor`](crate::SerialExecutor) makes the bridge start one thread,
/// `shiftwork-relay`, which sends some of its turns to the back of rayon's queue so that other work
/// is not starved.
///
/// ```
/// use shiftwork_adaptor::prelude::*;
/// use shiftwork_adaptor::{SerialExecutor, from_rayon};
///
/// let serial = SerialExecutor::new(from_rayon(rayon::ThreadPoolBuilder::new().build()?));
/// assert!(serial.spawn(rayon::current_thread_index)?.join()?.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn from_rayon(pool: impl Into<Arc<ThreadPool>>) -> FromRayon {
    FromRayon { pool: pool.into(), relay: Arc::default() }
}

/// A rayon pool as an executor, from [`from_rayon`].
///
/// ```
/// use shiftwork_adaptor::from_rayon;
/// use shiftwork_adaptor::prelude::*;
///
/// let pool = from_rayon(rayon::ThreadPoolBuilder::new().num_threads(2).build()?);
/// assert_eq!(pool.spawn(|| rayon::join(|| 6, || 7))?.join()?, (6, 7));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FromRayon {
    pool: Arc<ThreadPool>,
    relay: Arc<Relay>,
}

/// A rayon worker looks at work from outside only when it has none of its own, and what it spawns
/// is its own. So a serial executor with an endless backlog would starve the pool, unless some of
/// its turns came in from outside: through this thread, which is started when first needed.
#[derive(Debug, Default)]
struct Relay {
    turns: AtomicUsize,
    thread: OnceLock<Option<ThreadPool>>,
}

impl Relay {
    const EVERY: usize = 8;

    fn for_this_turn(&self) -> Option<&ThreadPool> {
        // Relaxed: the count publishes nothing.
        if self.turns.fetch_add(1, Ordering::Relaxed) % Self::EVERY < Self::EVERY - 1 {
            return None;
        }
        let builder = || ThreadPoolBuilder::new().thread_name(|_| "shiftwork-relay".to_owned());
        self.thread.get_or_init(|| builder().num_threads(1).build().ok()).as_ref()
    }
}

impl Executor for FromRayon {
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        // rayon runs this on top of any task that waits in a `rayon::join`.
        let job = || drop(current::isolated(|| task.run()));
        let is_turn = wait.is_admitted() && self.needs_this_thread();
        match is_turn.then(|| self.relay.for_this_turn()).flatten() {
            None => self.pool.spawn_fifo(job),
            Some(relay) => {
                let pool = Arc::clone(&self.pool);
                relay.spawn(move || pool.spawn_fifo(job));
            }
        }
        Ok(())
    }

    fn needs_this_thread(&self) -> bool {
        self.pool.current_thread_index().is_some()
    }

    fn is_blocked_by_caller(&self) -> bool {
        self.needs_this_thread() && self.pool.current_num_threads() == 1
    }
}
