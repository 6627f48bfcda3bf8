//! A fiber, and the tables that it is in.

mod list;
mod tables;

use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;

use self::list::Links;
pub(crate) use self::tables::Tables;
use crate::control::Control;
use crate::error::WaitError;
use crate::stack::{Runner, StackSize, StackTop};
use crate::state::{State, WaitingFor};

/// Why a wait succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WakeReason {
    /// This fiber alone was handed something, and must use it or pass it on.
    HandOff,
    /// Something changed; the fiber should look again.
    Notified,
}

/// The loop's record of a fiber.
pub(crate) struct Header {
    pub(crate) id: u64,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) stack_size: StackSize,
    pub(crate) state: Cell<State>,
    /// How the latest wait ended.
    pub(crate) wait_result: Cell<Result<WakeReason, WaitError>>,
    cancelled: Cell<bool>,
    /// Whether a cancel has dropped its closure, so that it needs no turn.
    discarded: Cell<bool>,
    /// How many shields hold a cancel back.
    shields: Cell<u32>,
    /// Whether its waits fail: it is cancelled, and no shield holds.
    interrupted: Cell<bool>,
    /// A `wake` that no `park` has used yet.
    pub(crate) permit: Cell<bool>,
    /// Present only while it waits, and so while it has a handle that keeps this fiber.
    pub(crate) joiner: ManuallyDrop<Cell<Option<Fiber>>>,
    /// Whether it has had a turn.
    pub(crate) started: Cell<bool>,
    /// Present between its turns.
    pub(crate) runner: Cell<Option<Runner>>,
    pub(crate) stack_top: Cell<StackTop>,
    /// Whether other threads have been given its id.
    published: Cell<bool>,
    links: [Links; 2],
    pub(crate) tables: Rc<Tables>,
}

impl Header {
    #[inline]
    pub(crate) fn new(
        id: u64,
        name: Option<Arc<str>>,
        stack_size: StackSize,
        tables: Rc<Tables>,
    ) -> Self {
        Self {
            id,
            name,
            stack_size,
            state: Cell::new(State::Ready),
            wait_result: Cell::new(Ok(WakeReason::Notified)),
            cancelled: Cell::new(false),
            discarded: Cell::new(false),
            shields: Cell::new(0),
            interrupted: Cell::new(false),
            permit: Cell::new(false),
            joiner: ManuallyDrop::default(),
            started: Cell::new(false),
            runner: Cell::new(None),
            stack_top: Cell::default(),
            published: Cell::new(false),
            links: Default::default(),
            tables,
        }
    }
}

/// A reference to a fiber, with which to inspect, wake or cancel it.
///
/// It is cheap to clone, stays on the fiber's thread, and may outlive the fiber.
///
/// ```
/// use shiftwork_fiber::{self as fiber, State, WaitingFor};
///
/// let main = || {
///     let child = fiber::spawn_now(fiber::park).unwrap();
///     assert_eq!(child.fiber().state(), State::Suspended(WaitingFor::Wake));
///     child.fiber().wake();
///     assert_eq!(child.fiber().state(), State::Ready);
///     assert_eq!(child.join().unwrap(), Ok(()));
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[doc(alias("coroutine", "goroutine", "VirtualThread"))]
#[derive(Clone, PartialEq, Eq)]
pub struct Fiber(pub(crate) Control<Header>);

impl Fiber {
    /// Returns the fiber's id. A loop counts its fibers from 1 and never reuses an id.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// assert_eq!(Fiber::current().unwrap().id(), 1);
    /// assert_eq!(fiber::spawn(|| ())?.fiber().id(), 2);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    #[inline]
    pub fn id(&self) -> u64 {
        self.header().id
    }

    /// Returns the name set by [`Builder::name`](crate::Builder::name).
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.header().name.as_deref()
    }

    /// Returns its current state.
    #[must_use]
    #[inline]
    pub fn state(&self) -> State {
        self.header().state.get()
    }

    /// Returns whether it has been cancelled, even if a [`shield`](crate::shield()) holds that back.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let own = Fiber::current().unwrap();
    /// own.cancel();
    /// assert!(fiber::shield(|| own.is_cancelled()));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[must_use]
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.header().cancelled.get()
    }

    /// Ends the fiber's [`park`](crate::park), or else lets its next one return at once.
    ///
    /// No other kind of wait is disturbed. The caller keeps running.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let parent = Fiber::current().unwrap();
    /// fiber::spawn(move || parent.wake())?;
    /// assert_eq!(fiber::park(), Ok(()));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[doc(alias = "unpark")]
    #[inline]
    pub fn wake(&self) {
        self.header().permit.set(true);
        if self.state() == State::Suspended(WaitingFor::Wake) {
            self.end_wait(Ok(WakeReason::Notified));
        }
    }

    /// Asks the fiber to end, and returns `true` if that means that it will never start.
    ///
    /// The closure of a fiber that has not started is dropped at once. A fiber that has started is
    /// never unwound by force: its present wait and all its later ones fail with
    /// [`WaitError::Cancelled`], and it ends by returning. The caller keeps running.
    ///
    /// The present wait succeeds if it has already been handed an item, a notification or a result
    /// that no other fiber is waiting to take. A [`shield`](crate::shield()) holds the cancel back.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let child = fiber::spawn_now(|| [fiber::sleep(Duration::MAX), fiber::yield_now()])?;
    /// assert!(!child.fiber().cancel());
    /// assert_eq!(child.join()?, [Err(WaitError::Cancelled); 2]);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[doc(alias("abort", "interrupt"))]
    pub fn cancel(&self) -> bool {
        self.interrupt();
        let never_starts = self.0.discard();
        if never_starts {
            self.header().discarded.set(true);
            self.header().tables.tombstones.update(|count| count + 1);
        }
        never_starts
    }

    /// Cancels without running a destructor, which is left to the fiber's own turn.
    pub(crate) fn interrupt(&self) {
        self.header().cancelled.set(true);
        self.deliver_cancel();
    }

    /// Returns whether its waits fail with [`WaitError::Cancelled`].
    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.header().interrupted.get()
    }

    pub(crate) fn add_shield(&self) {
        self.header().shields.update(|shields| shields + 1);
        self.header().interrupted.set(false);
    }

    pub(crate) fn remove_shield(&self) {
        self.header().shields.update(|shields| shields - 1);
        self.deliver_cancel();
    }

    /// Fails the present wait and all later ones, if the fiber is cancelled and no shield holds.
    fn deliver_cancel(&self) {
        if self.is_cancelled() && self.header().shields.get() == 0 {
            self.header().interrupted.set(true);
            self.end_wait(Err(WaitError::Cancelled));
        }
    }

    /// Makes the fiber ready if it is suspended, and returns whether it was.
    #[inline(always)]
    pub(crate) fn end_wait(&self, outcome: Result<WakeReason, WaitError>) -> bool {
        let header = self.header();
        let suspended = matches!(header.state.get(), State::Suspended(_));
        if suspended {
            header.wait_result.set(outcome);
            header.state.set(State::Ready);
            header.tables.ready.push_back(self.clone());
        }
        suspended
    }

    /// Wakes the fiber if it is in that kind of wait, or in a select, which may stand for any kind.
    #[inline]
    pub(crate) fn wake_if_waiting_for(&self, wait: WaitingFor) {
        if matches!(self.state(), State::Suspended(it) if it == wait || it == WaitingFor::Select) {
            self.end_wait(Ok(WakeReason::Notified));
        }
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        self.0.header()
    }
}

/// Sets a cell that is known to be empty, without the test that dropping its content would take.
#[inline(always)]
pub(crate) fn fill<T>(cell: &Cell<Option<T>>, value: Option<T>) {
    let old = ManuallyDrop::new(cell.replace(value));
    debug_assert!(old.is_none());
}

impl fmt::Debug for Fiber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fiber")
            .field("id", &self.id())
            .field("name", &self.name())
            .field("state", &self.state())
            .field("cancelled", &self.is_cancelled())
            .finish()
    }
}
