//! The cheap, cloneable face of an executor.

use std::fmt;
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

use shiftwork_sync_queue::internal::{Capacity, deadline_after};

use super::shared::{Shared, SharedRef};
use super::submit::Admission;
use crate::join::Cell;
use crate::lifecycle::Arrivals;
use crate::{
    Cause, Executor, Outcome, Queue, Refused, Stats, Submission, Task, Ticket, Wait, Waiter,
    delegate,
};

/// A cheap, cloneable, `'static` way into a [`Scheduler`](crate::Scheduler). It does not keep the
/// threads running: once the scheduler has shut down, it gets refusals.
///
/// Over a queue of [`Task`]s it is an [`Executor`], with the default key or with the one given to
/// [`key`](Self::key). Items of any other type go in by [`push`](Self::push).
///
/// ```
/// use shiftwork_scheduler::prelude::*;
/// use shiftwork_scheduler::{FifoQueue, Reason, Scheduler, Task};
///
/// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
/// let handle = pool.handle();
/// assert_eq!(handle.spawn(|| 42)?.join()?, 42);
/// drop(pool);
/// assert_eq!(handle.execute(|| ()).unwrap_err().reason(), Reason::Closed);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Handle<Q: Queue>(Arc<SharedRef<Q>>);

impl<Q: Queue> Handle<Q> {
    pub(super) fn new(shared: Arc<Shared<Q>>) -> Self {
        Self(Arc::new(SharedRef(shared)))
    }

    /// The handle that clones made by this worker come from, for as long as it is kept.
    pub(super) fn for_worker(&self, index: usize) -> Self {
        let handle = Self::new(Arc::clone(&self.0.0));
        self.shared().local_refs[index].get_or_init(|| Arc::downgrade(&handle.0));
        handle
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared<Q> {
        &self.0.0
    }

    #[inline]
    fn local_ref(&self) -> Option<&Weak<SharedRef<Q>>> {
        self.shared().local_refs[self.shared().worker()?].get()
    }

    #[inline]
    pub(super) fn downgrade(&self) -> Weak<SharedRef<Q>> {
        self.local_ref().map_or_else(|| Arc::downgrade(&self.0), Weak::clone)
    }

    /// The queue, to look at or to update. Items pushed straight into it are served, but pass neither
    /// the bound nor the check for shutdown. Items taken straight out keep their room for good.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{PriorityQueue, Scheduler};
    ///
    /// let executor = Scheduler::builder(PriorityQueue::unbounded()).build_threadless()?;
    /// executor.key(9).execute(|| ())?;
    /// assert_eq!(executor.queue().peek_key(), Some(9));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    #[inline]
    pub fn queue(&self) -> &Q {
        &self.shared().queue
    }

    /// Takes back the item that `ticket` names if it is still queued, and counts it as cancelled.
    ///
    /// ```
    /// use shiftwork_scheduler::{DelayQueue, Due, Scheduler};
    /// use std::time::Duration;
    ///
    /// let alarms = Scheduler::builder(DelayQueue::unbounded()).build(|_| |text| println!("{text}"))?;
    /// let ticket = alarms.push(Due::After(Duration::from_secs(3600)), "wake up")?.unwrap();
    /// assert_eq!(alarms.remove(ticket), Some("wake up"));
    /// assert_eq!((alarms.remove(ticket), alarms.stats().cancelled), (None, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn remove(&self, ticket: Ticket) -> Option<Q::Item> {
        let mut item = self.queue().remove(ticket)?;
        self.shared().count_removed(&mut item, &Outcome::Cancelled, Cell::detach);
        self.shared().check_idle();
        Some(item)
    }

    /// The counts so far. [`Stats`] has an example.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.shared().metrics.stats(&self.shared().size)
    }

    /// How many workers it keeps, as it was built or last [told](crate::Scheduler::set_workers).
    /// [`Stats`] says how many it has now.
    #[must_use]
    pub fn workers(&self) -> usize {
        self.shared().size.least()
    }

    /// How many queued items fill the executor, if it is bounded.
    #[must_use]
    pub fn capacity(&self) -> Option<usize> {
        let own = self.shared().capacity.as_ref().map(Capacity::get);
        own.into_iter().chain(self.queue().capacity()).min()
    }

    /// Whether work from outside is refused: a shutdown has begun, or the host has closed.
    #[must_use]
    pub fn is_closed(&self) -> bool {
        !self.shared().lifecycle.is_open()
    }

    #[doc = delegate!(@doc closed)]
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let backlog = pool.spawn(|| 42)?;
    /// pool.close();
    /// assert!(pool.execute(|| ()).is_err());
    /// futures_lite::future::block_on(pool.closed());
    /// assert!(backlog.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn closed(&self) -> impl Future<Output = ()> + Send {
        let (lifecycle, mut waiter) = (&self.shared().lifecycle, Waiter::default());
        std::future::poll_fn(move |cx| lifecycle.poll_over(&mut waiter, cx.waker()))
    }

    /// Waits until nothing runs and nothing is queued and due. It does not wait for a suspended future.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// (0..100).try_for_each(|_| pool.execute(|| ()))?;
    /// pool.wait_idle();
    /// assert_eq!(pool.stats().completed, 100);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If called from one of the executor's own tasks, which would wait for itself.
    #[track_caller]
    pub fn wait_idle(&self) {
        let _ = self.wait_idle_timeout(Duration::MAX);
    }

    /// As [`wait_idle`](Self::wait_idle) for at most `timeout` of real time. Says whether it is idle.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{FifoQueue, Scheduler, Task};
    /// use std::time::Duration;
    ///
    /// let pool = Scheduler::builder(FifoQueue::<Task>::unbounded()).build_running()?;
    /// let (resume, paused) = std::sync::mpsc::channel::<()>();
    /// pool.execute(move || _ = paused.recv())?;
    /// assert!(!pool.wait_idle_timeout(Duration::from_millis(1)));
    /// drop(resume);
    /// assert!(pool.wait_idle_timeout(Duration::from_secs(60)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As `wait_idle` does.
    #[must_use]
    #[track_caller]
    pub fn wait_idle_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(timeout, &self.shared().idle, Shared::is_idle)
    }

    /// As [`wait_idle`](Self::wait_idle), and also waits for suspended futures and for the items
    /// that are not yet due.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DelayQueue, Due, Scheduler};
    /// use std::time::Duration;
    ///
    /// let timers = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// let timer = timers.key(Due::After(Duration::from_millis(2))).spawn(|| ())?;
    /// timers.wait_empty();
    /// assert!(timer.is_finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As `wait_idle` does.
    #[track_caller]
    pub fn wait_empty(&self) {
        let _ = self.wait_empty_timeout(Duration::MAX);
    }

    /// As [`wait_empty`](Self::wait_empty) for at most `timeout` of real time. Says whether it is empty.
    ///
    /// ```
    /// use shiftwork_scheduler::prelude::*;
    /// use shiftwork_scheduler::{DelayQueue, Due, Scheduler};
    /// use std::time::Duration;
    ///
    /// let timers = Scheduler::builder(DelayQueue::unbounded()).build_running()?;
    /// timers.key(Due::After(Duration::from_secs(3600))).execute(|| ())?;
    /// timers.wait_idle();
    /// assert!(!timers.wait_empty_timeout(Duration::from_millis(1)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// As `wait_idle` does.
    #[must_use]
    #[track_caller]
    pub fn wait_empty_timeout(&self, timeout: Duration) -> bool {
        self.wait_until(timeout, &self.shared().empty, Shared::is_empty)
    }

    #[track_caller]
    fn wait_until(
        &self,
        timeout: Duration,
        arrivals: &Arrivals,
        holds: fn(&Shared<Q>) -> bool,
    ) -> bool {
        let shared = self.shared();
        assert!(
            !shared.is_inside(),
            "a task cannot wait for its own executor to be idle: that would deadlock"
        );
        let number = arrivals.arrive();
        shared.lifecycle.watch(deadline_after(timeout), || {
            arrivals.release_if(|| holds(shared));
            arrivals.is_released(number)
        })
    }
}

impl<Q> Executor for Handle<Q>
where
    Q: Queue<Key: Default, Item = Task, Output: AsRef<Task>> + Send + Sync + 'static,
{
    #[inline(always)]
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        self.submit_task(Q::Key::default(), task, wait.into())
    }

    fn resubmit(&self, task: Task, cause: Cause) -> Result<(), Refused<Task>> {
        self.submit_task(Q::Key::default(), task, Admission::Again(cause))
    }

    fn poll_submit<'a>(
        &'a self,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        self.poll_submit_task(Q::Key::default, submission, waker)
    }

    fn needs_this_thread(&self) -> bool {
        self.shared().needs_this_thread()
    }

    fn is_blocked_by_caller(&self) -> bool {
        self.shared().is_blocked_by_caller()
    }

    fn is_terminated(&self) -> bool {
        self.shared().is_terminated()
    }
}

/// A thread's place in its executor's counts, given up however it ends or fails to start. It also
/// keeps the root handle alive, which is how a cancel finds the executor of a task from outside.
pub(super) struct LiveThread<Q: Queue>(Handle<Q>);

impl<Q: Queue> LiveThread<Q> {
    pub(super) fn new(root: &Handle<Q>) -> Self {
        root.shared().lifecycle.add_thread();
        Self(root.clone())
    }

    pub(super) fn handle(&self) -> &Handle<Q> {
        &self.0
    }
}

impl<Q: Queue> Drop for LiveThread<Q> {
    fn drop(&mut self) {
        let shared = self.0.shared();
        shared.lifecycle.remove_thread();
        shared.lifecycle.sleep();
        shared.check_idle();
    }
}

impl<Q: Queue> Clone for Handle<Q> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.local_ref().and_then(Weak::upgrade).unwrap_or_else(|| Arc::clone(&self.0)))
    }
}

impl<Q: Queue> fmt::Debug for Handle<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats { queued, running, .. } = self.stats();
        f.debug_struct("Handle")
            .field("workers", &self.workers())
            .field("queued", &queued)
            .field("running", &running)
            .field("closed", &self.is_closed())
            .finish()
    }
}
