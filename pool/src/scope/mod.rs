//! Tasks that borrow.
//!
//! The executor never sees a borrowing closure. The scope keeps them in a queue of its own and
//! submits one `'static` stub for each, which runs the next in line if any is left. The owner runs
//! the rest. So whatever the executor does with a stub, no closure is lost or outlives the scope.
//! Stubs that have not started by the end are cancelled, so that they take no room.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, mem};

use shiftwork_scheduler::FifoQueue;
use shiftwork_scheduler::internal::sync::{AtomicUsize, Mutex, Ordering};

use crate::{Executor, ExecutorExt, JoinHandle, Panic};

type Job<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// [`scope`](Self::scope), for every [`Executor`].
pub trait ScopeExt: Executor {
    /// Calls `body` with a [`Scope`] whose tasks may borrow, and returns when they have all ended.
    ///
    /// Once `body` has returned, the calling thread runs whichever of those tasks no worker has
    /// taken. So they all run even if the executor is full, busy or shut down, and they may run
    /// outside its order, ahead of a timer view's time and beyond its number of workers. Their
    /// panics come here, and not to the executor's stats or handler. In a fiber this blocks the whole thread.
    ///
    /// # Panics
    ///
    /// If `body` or a task panics: with the first such panic, after every task has ended.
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
    fn scope<'env, R>(&self, body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R) -> R {
        let jobs = Arc::new(Jobs {
            queue: FifoQueue::unbounded(),
            unfinished: AtomicUsize::new(1),
            first_panic: Mutex::new(None),
        });
        let scope = Scope {
            executor: &self,
            jobs,
            stubs: Mutex::default(),
            scope: PhantomData,
            env: PhantomData,
        };
        let result = scope.jobs.run(|| body(&scope));
        for job in &scope.jobs.queue {
            scope.jobs.run(job);
        }
        let stubs = mem::take(&mut *scope.stubs.lock());
        stubs.iter().rev().for_each(|stub| _ = stub.cancel());
        let first_panic = scope.jobs.first_panic.lock().take();
        match first_panic {
            Some(panic) => panic.resume(),
            None => result.expect("the body did not panic"),
        }
    }
}

impl<E: Executor + ?Sized> ScopeExt for E {}

/// Takes tasks that borrow, from [`ScopeExt::scope`]. The lifetimes are those of
/// [`std::thread::Scope`].
pub struct Scope<'scope, 'env: 'scope> {
    executor: &'scope dyn Executor,
    jobs: Arc<Jobs>,
    /// Oldest first.
    stubs: Mutex<Vec<JoinHandle<()>>>,
    /// Invariant, or a task could borrow from a shorter life than the scope's.
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

struct Jobs {
    /// Closed when the last job ends, which is what lets the owner go.
    queue: FifoQueue<Job<'static>>,
    /// The jobs that have not ended, and the body.
    unfinished: AtomicUsize,
    first_panic: Mutex<Option<Panic>>,
}

impl Jobs {
    fn run<R>(&self, job: impl FnOnce() -> R) -> Option<R> {
        let result = Panic::catch(job).map_err(|panic| {
            self.first_panic.lock().get_or_insert_with(|| panic.clone());
        });
        // AcqRel: the last to end has seen all that the others did, and `close` hands it to the owner.
        if self.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.queue.close();
        }
        result.ok()
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Runs `work` before the scope ends. It may borrow this scope to add more.
    pub fn execute(&'scope self, work: impl FnOnce() + Send + 'scope) {
        // SAFETY: only the lifetime changes. The job counts as unfinished until it has been called
        // and dropped, and `scope`, which cannot unwind before then, waits for every such job.
        let job = unsafe { mem::transmute::<Job<'scope>, Job<'static>>(Box::new(work)) };
        // Relaxed: the caller is the body or a job, so the count is above zero and stays there.
        self.jobs.unfinished.fetch_add(1, Ordering::Relaxed);
        self.jobs.queue.push(job).expect("a scope is open while its body or a task runs");
        let jobs = Arc::clone(&self.jobs);
        // If the stub is refused, the owner runs the job.
        let stub = self.executor.try_spawn(move || {
            if let Ok(job) = jobs.queue.try_pop() {
                jobs.run(job);
            }
        });
        let mut stubs = self.stubs.lock();
        // Only when it would otherwise grow, which keeps the cost for each stub constant.
        if stubs.len() == stubs.capacity() {
            stubs.retain(|stub| !stub.is_finished());
            let unfinished = stubs.len();
            stubs.reserve(unfinished);
        }
        stubs.extend(stub.ok());
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("queued", &self.jobs.queue.len()).finish_non_exhaustive()
    }
}
