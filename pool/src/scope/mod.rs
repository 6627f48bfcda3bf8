//! Tasks that borrow. [`jobs`] says how they are kept from the executor.

#![allow(unsafe_code)]

mod handle;
mod jobs;
mod numbered;

use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, mem};

use shiftwork_scheduler::current;

pub use self::handle::ScopedJoinHandle;
use self::jobs::{Job, Jobs};
use crate::{Executor, Panic};

/// [`scope`](Self::scope), for every [`Executor`].
///
/// ```
/// use shiftwork_pool::prelude::*;
///
/// let (pool, mut total) = (shiftwork_pool::FifoPool::new(2)?, 0);
/// pool.scope(|s| s.execute(|| total += 42));
/// assert_eq!(total, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait ScopeExt: Executor {
    /// Calls `body` with a [`Scope`] whose tasks may borrow, and returns when they have all ended.
    ///
    /// Once `body` has returned, the calling thread runs whichever of those tasks no worker has
    /// taken. So they all run even if the executor is full, busy or shut down, and they may run
    /// outside its order, ahead of a timer view's time and beyond its number of workers. Their
    /// panics come here, and not to the executor's stats or handler. In a fiber this blocks the whole
    /// thread, unless the executor needs that thread to finish them.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let mut parts = [[3, 1, 2], [9, 8, 7]];
    /// pool.scope(|s| {
    ///     for part in &mut parts {
    ///         s.execute(|| part.sort());
    ///     }
    /// });
    /// assert_eq!(parts, [[1, 2, 3], [7, 8, 9]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A task cannot borrow what ends before the scope does:
    ///
    /// ```compile_fail,E0373
    /// # use shiftwork_pool::{ThreadPool, prelude::*};
    /// # let pool = ThreadPool::builder().build().unwrap();
    /// pool.scope(|s| {
    ///     let short_lived = 1;
    ///     s.execute(|| assert_eq!(short_lived, 1));
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// If `body` or a task panics: with the first such panic that no handle has given out, after
    /// every task has ended.
    #[doc(alias("in_place_scope", "StructuredTaskScope"))]
    fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
        let scope = Scope {
            executor: &self,
            jobs: Arc::new(Jobs::new()),
            scope: PhantomData,
            env: PhantomData,
        };
        let suspend = current::is_fiber() && self.needs_this_thread();
        let result = Panic::catch(|| body(&scope)).map_err(|panic| scope.jobs.keep_panic(panic));
        match scope.jobs.finish_all(suspend) {
            Some(panic) => panic.resume(),
            None => result.expect("the body did not panic"),
        }
    }
}

impl<E: Executor + ?Sized> ScopeExt for E {}

/// Takes tasks that borrow, from [`ScopeExt::scope`]. The lifetimes are those of
/// [`std::thread::Scope`].
///
/// ```
/// use shiftwork_pool::prelude::*;
///
/// let pool = shiftwork_pool::ThreadPool::new(2)?;
/// let (mut parent, mut child) = (false, false);
/// pool.scope(|s| {
///     s.execute(|| {
///         parent = true;
///         s.execute(|| child = true);
///     });
/// });
/// assert!(parent && child);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    executor: &'scope dyn Executor,
    jobs: Arc<Jobs>,
    /// Invariant, or a task could borrow from a shorter life than the scope's.
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

impl<'scope> Scope<'scope, '_> {
    /// Runs `work` before the scope ends. It may borrow this scope to add more, as the type's example
    /// does.
    pub fn execute(&'scope self, work: impl FnOnce() + Send + 'scope) {
        self.submit(Box::new(work));
    }

    fn submit(&self, job: Job<'scope>) -> u64 {
        // SAFETY: only the lifetime changes. The job counts as unfinished until it has been called
        // or dropped, and `scope`, which cannot unwind before then, waits for every such job. It has
        // not stopped waiting, since the caller is the body or a job, or is waited for by one.
        let job = unsafe { mem::transmute::<Job<'scope>, Job<'static>>(job) };
        self.jobs.submit(job, self.executor)
    }

    pub(crate) fn executor(&self) -> &dyn Executor {
        self.executor
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("queued", &self.jobs.queued()).finish_non_exhaustive()
    }
}
