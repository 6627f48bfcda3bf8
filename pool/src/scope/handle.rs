//! The handle of a task in a scope.

use std::fmt;
use std::sync::Arc;

use shiftwork_scheduler::current;

use super::Scope;
use super::jobs::Jobs;
use crate::wait::Watched;
use crate::{JoinError, Panic};

impl<'scope> Scope<'scope, '_> {
    /// As [`execute`](Self::execute), with a handle to the result, which may borrow too.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let (left, right) = (["pear", "fig"], ["plum", "apple"]);
    /// let first = pool.scope(|s| {
    ///     let part = s.spawn(|| left.iter().min());
    ///     right.iter().min().min(part.join().unwrap())
    /// });
    /// assert_eq!(first, Some(&"apple"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// The handle cannot leave the scope:
    ///
    /// ```compile_fail
    /// # use shiftwork_pool::{ThreadPool, prelude::*};
    /// # let pool = ThreadPool::builder().build().unwrap();
    /// let handle = pool.scope(|s| s.spawn(|| 1));
    /// ```
    ///
    /// Nor can the result borrow what ends before the scope does:
    ///
    /// ```compile_fail,E0597
    /// # use shiftwork_pool::{ThreadPool, prelude::*};
    /// # let pool = ThreadPool::builder().build().unwrap();
    /// pool.scope(|s| {
    ///     let short_lived = 1;
    ///     let borrowed = &short_lived;
    ///     s.spawn(move || borrowed).join().unwrap();
    /// });
    /// ```
    pub fn spawn<T: Send + 'scope>(
        &'scope self,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> ScopedJoinHandle<'scope, T> {
        let (jobs, result) = (&*self.jobs, Arc::new(Watched::default()));
        let slot = Arc::clone(&result);
        // If the handle is gone, the job drops the result, and so before the scope ends.
        let number = self.submit(Box::new(move || {
            let ended = Panic::catch(work).map_err(|panic| jobs.keep_panic(panic));
            slot.update(|slot| *slot = Some(ended));
        }));
        ScopedJoinHandle { jobs, number, result }
    }
}

/// The result of a task from [`Scope::spawn`].
///
/// If the handle is dropped or forgotten, the task still runs before the scope ends, and the scope
/// raises its panic.
///
/// ```
/// use shiftwork_pool::prelude::*;
///
/// let (pool, words) = (shiftwork_pool::ThreadPool::new(2)?, ["to", "be"]);
/// let lengths = pool.scope(|s| {
///     let handles = words.each_ref().map(|word| s.spawn(move || word.len()));
///     handles.map(|handle| handle.join())
/// });
/// assert_eq!(lengths, [Ok(2), Ok(2)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ScopedJoinHandle<'scope, T> {
    jobs: &'scope Jobs,
    number: u64,
    /// The value, or the number of the panic.
    result: Arc<Watched<Option<Result<T, u64>>>>,
}

impl<T> ScopedJoinHandle<'_, T> {
    /// Runs the task on the calling thread if it has not started, and otherwise waits for it to end.
    /// In a fiber, only that fiber waits.
    ///
    /// ```
    /// use shiftwork_pool::prelude::*;
    /// use shiftwork_pool::{JoinError, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let joined = pool.scope(|s| s.spawn(|| panic!("no disk")).join());
    /// assert!(matches!(joined, Err(JoinError::Panicked(_))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`JoinError::Panicked`] if the task panicked. The scope then does not raise that panic.
    pub fn join(self) -> Result<T, JoinError> {
        self.run_if_queued();
        let result = self.result.wait(current::is_fiber(), Option::take);
        result.map_err(|number| JoinError::Panicked(self.jobs.take_panic(number)))
    }

    /// Whether the task has ended, so that a join would neither run it nor wait.
    ///
    /// ```
    /// use shiftwork_pool::ThreadPool;
    /// use shiftwork_pool::prelude::*;
    ///
    /// let pool = ThreadPool::builder().build()?;
    /// let (go, may_go) = std::sync::mpsc::channel();
    /// pool.scope(|s| {
    ///     let task = s.spawn(move || may_go.recv());
    ///     assert!(!task.is_finished());
    ///     go.send(())
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn is_finished(&self) -> bool {
        self.result.with(|result| result.is_some())
    }

    pub(crate) fn run_if_queued(&self) -> bool {
        self.jobs.run(self.number)
    }

    /// Drops the task if it has not started.
    pub(crate) fn cancel(self) {
        self.jobs.cancel(self.number);
    }
}

impl<T> fmt::Debug for ScopedJoinHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedJoinHandle").field("finished", &self.is_finished()).finish()
    }
}
