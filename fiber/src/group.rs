//! A set of fibers that end together.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use shiftwork_scheduler::Panic;

use crate::context::Context;
use crate::error::{GroupError, SpawnError, WaitError};
use crate::fiber::Fiber;
use crate::local::clear_locals;
use crate::shield::shield;
use crate::spawn::Builder;
use crate::state::WaitingFor;
use crate::wait::deadline;
use crate::wait_list::WaitList;

/// A set of fibers that are joined together, and cancelled together when one of them fails.
///
/// A fiber fails if it returns `Err`, panics, or is cancelled before it starts. The others are then
/// cancelled at once, whether or not anyone is joining.
///
/// Dropping the group cancels its fibers and waits until they have ended, even in a fiber that is
/// itself cancelled. Where that wait is impossible, as during a panic, they end by themselves.
///
/// ```
/// use shiftwork_fiber::{self as fiber, Group, GroupError};
/// use std::time::Duration;
///
/// let main = || {
///     let group = Group::new();
///     group.spawn(|| fiber::sleep(Duration::MAX).map_err(|_| "cancelled")).unwrap();
///     group.spawn(|| Err("refused")).unwrap();
///     group.join()
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Err(GroupError::Failed("refused")));
/// ```
#[doc(alias("errgroup", "TaskGroup", "nursery", "WaitGroup", "JoinSet", "StructuredTaskScope"))]
#[must_use = "dropping a group cancels its fibers"]
pub struct Group<T, E>(Rc<Shared<T, E>>);

impl<T, E> Group<T, E> {
    /// Creates an empty group.
    ///
    /// # Examples
    ///
    /// ```
    /// let group = shiftwork_fiber::Group::<u32, std::io::Error>::new();
    /// assert!(group.is_empty());
    /// ```
    pub fn new() -> Self {
        Self(Rc::new(Shared {
            members: RefCell::default(),
            next_key: Cell::new(0),
            cancelled: Cell::new(false),
            outcome: RefCell::new(Ok(Vec::new())),
            joiners: WaitList::new(),
        }))
    }

    /// Queues `body` as a new fiber of the group, like [`spawn`](crate::spawn()).
    ///
    /// # Errors
    ///
    /// [`SpawnError::GroupCancelled`] after a failure or a [`cancel`](Self::cancel); else see
    /// [`SpawnError`].
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Group, State};
    ///
    /// let main = || {
    ///     let group = Group::new();
    ///     let member = group.spawn(fiber::park).unwrap();
    ///     drop(group);
    ///     fiber::yield_now().unwrap();
    ///     assert_eq!(member.state(), State::Dead);
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    pub fn spawn(&self, body: impl FnOnce() -> Result<T, E> + 'static) -> Result<Fiber, SpawnError>
    where
        T: 'static,
        E: 'static,
    {
        self.spawn_with(Builder::new(), body)
    }

    /// Like [`spawn`](Self::spawn), with the settings of `builder`.
    ///
    /// # Errors
    ///
    /// As for [`spawn`](Self::spawn).
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Builder, Group};
    ///
    /// let main = || {
    ///     let group = Group::new();
    ///     let member = group.spawn_with(Builder::new().name("reader"), fiber::park).unwrap();
    ///     assert_eq!(member.name(), Some("reader"));
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    pub fn spawn_with(
        &self,
        builder: Builder,
        body: impl FnOnce() -> Result<T, E> + 'static,
    ) -> Result<Fiber, SpawnError>
    where
        T: 'static,
        E: 'static,
    {
        if self.0.cancelled.get() {
            return Err(SpawnError::GroupCancelled);
        }
        let key = self.0.next_key.replace(self.0.next_key.get() + 1);
        let member = Member { group: Rc::clone(&self.0), key, started: false };
        let fiber = builder.spawn(move || member.run(body))?.fiber();
        self.0.members.borrow_mut().insert(key, fiber.clone());
        Ok(fiber)
    }

    /// Suspends the calling fiber until all the group's fibers have ended, and takes their values,
    /// in the order in which they returned.
    ///
    /// The values, or the failure, go to one caller only. A later join, or a second fiber's, reports
    /// just the fibers that have ended since, and so may return an empty list.
    ///
    /// # Errors
    ///
    /// The first failure, once all the fibers have ended. Or [`GroupError::Wait`] if the caller
    /// could not wait, which leaves the group as it was.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Group};
    ///
    /// let main = || {
    ///     let group = Group::new();
    ///     group.spawn(|| fiber::yield_now().map(|()| "slow")).unwrap();
    ///     group.spawn(|| Ok("quick")).unwrap();
    ///     group.join()
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(vec!["quick", "slow"]));
    /// ```
    #[doc(alias = "join_all")]
    pub fn join(&self) -> Result<Vec<T>, GroupError<E>> {
        self.join_within(None)
    }

    /// Like [`join`](Self::join), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`join`](Self::join).
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Group, GroupError, WaitError};
    /// use std::time::Duration;
    ///
    /// let main = || {
    ///     let group = Group::new();
    ///     group.spawn(fiber::park).unwrap();
    ///     let joined = group.join_timeout(Duration::from_millis(1));
    ///     assert_eq!((joined, group.len()), (Err(GroupError::Wait(WaitError::TimedOut)), 1));
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    pub fn join_timeout(&self, timeout: Duration) -> Result<Vec<T>, GroupError<E>> {
        self.join_within(Some(timeout))
    }

    /// [Cancels](Fiber::cancel) the group's fibers, oldest first, and refuses new ones from now on.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Group, GroupError, SpawnError};
    ///
    /// let main = || {
    ///     let group = Group::new();
    ///     group.spawn(fiber::park).unwrap();
    ///     group.cancel();
    ///     assert_eq!(group.spawn(fiber::park), Err(SpawnError::GroupCancelled));
    ///     assert_eq!(group.join(), Err(GroupError::Cancelled));
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// unsafe { fiber::run(main) }.unwrap();
    /// ```
    #[doc(alias = "abort_all")]
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Returns how many of the group's fibers have not ended.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Group};
    ///
    /// let main = || {
    ///     let group = Group::new();
    ///     group.spawn(fiber::park).unwrap();
    ///     group.len()
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), 1);
    /// ```
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.members.borrow().len()
    }

    /// Returns whether all the group's fibers have ended, so that a join would not wait.
    ///
    /// # Examples
    ///
    /// ```
    /// assert!(shiftwork_fiber::Group::<(), ()>::new().is_empty());
    /// ```
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn join_within(&self, timeout: Option<Duration>) -> Result<Vec<T>, GroupError<E>> {
        self.wait(timeout).map_err(GroupError::Wait)?;
        self.0.outcome.replace(Ok(Vec::new()))
    }

    fn wait(&self, timeout: Option<Duration>) -> Result<(), WaitError> {
        let deadline = deadline(timeout);
        while !self.is_empty() {
            let woken = Context::enter(|cx| {
                if self.0.members.borrow().values().any(|member| *member == cx.fiber) {
                    return Err(WaitError::Deadlock);
                }
                self.0.joiners.wait_with(cx, WaitingFor::Group, deadline, ()).0
            });
            // As for a child, a late cancel or timeout does not hide a result that is there.
            if !self.is_empty() {
                woken?;
            }
        }
        Ok(())
    }
}

impl<T, E> Default for Group<T, E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, E> Drop for Group<T, E> {
    fn drop(&mut self) {
        self.cancel();
        // A wait that is impossible leaves the fibers to end by themselves.
        let _ = shield(|| self.wait(None));
    }
}

impl<T, E> fmt::Debug for Group<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group")
            .field("len", &self.len())
            .field("cancelled", &self.0.cancelled.get())
            .finish()
    }
}

/// No cell stays borrowed while a value or a closure is dropped.
struct Shared<T, E> {
    /// The fibers that have not ended, oldest first.
    members: RefCell<BTreeMap<u64, Fiber>>,
    next_key: Cell<u64>,
    cancelled: Cell<bool>,
    /// The values so far, or the first failure.
    outcome: RefCell<Result<Vec<T>, GroupError<E>>>,
    joiners: WaitList,
}

impl<T, E> Shared<T, E> {
    fn cancel(&self) {
        if !self.cancelled.replace(true) {
            let members: Vec<_> = self.members.borrow().values().cloned().collect();
            for member in members {
                member.cancel();
            }
        }
    }

    fn record(&self, result: Result<T, GroupError<E>>) {
        if self.outcome.borrow().is_err() {
            return;
        }
        match result {
            Ok(value) => {
                if let Ok(values) = &mut *self.outcome.borrow_mut() {
                    values.push(value);
                }
            }
            Err(failure) => {
                let _values = self.outcome.replace(Err(failure));
                self.cancel();
            }
        }
    }
}

/// A fiber's place in its group, which it leaves when its closure has run or has been dropped.
struct Member<T, E> {
    group: Rc<Shared<T, E>>,
    key: u64,
    started: bool,
}

impl<T, E> Member<T, E> {
    fn run(mut self, body: impl FnOnce() -> Result<T, E>) {
        self.started = true;
        self.group.record(match Panic::catch(body) {
            Ok(result) => result.map_err(GroupError::Failed),
            Err(panic) => Err(GroupError::Panicked(panic)),
        });
        // Their destructors may wait: that must hold up a join, but not the others' cancel.
        clear_locals();
    }
}

impl<T, E> Drop for Member<T, E> {
    fn drop(&mut self) {
        let group = &*self.group;
        let was_spawned = group.members.borrow_mut().remove(&self.key).is_some();
        if group.members.borrow().is_empty() {
            group.joiners.wake_all();
        }
        if was_spawned && !self.started {
            group.record(Err(GroupError::Cancelled));
        }
    }
}
