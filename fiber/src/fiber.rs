//! A fiber, and the queue of those that are ready.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use crate::control::Control;
use crate::error::WaitError;
use crate::stack::{Stack, StackSize};
use crate::state::{State, WaitingFor};

pub(crate) type Coroutine = corosensei::Coroutine<(), SwitchReason, (), Stack>;

/// Why a fiber switches back to the loop.
pub(crate) enum SwitchReason {
    /// It goes to the back of the ready queue.
    Yield,
    /// It has arranged to be made ready.
    Suspend,
}

/// Why a wait succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WakeReason {
    /// This fiber alone was handed something, and must use it or pass it on.
    HandOff,
    /// Something changed; the fiber should look again.
    Notified,
}

/// The fibers that wait for the thread, in order of arrival.
#[derive(Default)]
pub(crate) struct ReadyQueue {
    pub(crate) fibers: RefCell<VecDeque<Fiber>>,
    /// How many fibers have been cancelled before their start since the last sweep.
    tombstones: Cell<usize>,
}

impl ReadyQueue {
    /// A sweep is not worth its cost for fewer tombstones than this.
    const FEW: usize = 64;

    /// Returns whether enough fibers have been cancelled to pay for a sweep.
    #[inline(always)]
    pub(crate) fn needs_sweep(&self) -> bool {
        let tombstones = self.tombstones.get();
        tombstones > Self::FEW && tombstones > self.fibers.borrow().len() / 2
    }

    /// Removes the fibers that were cancelled before they started, and returns them.
    pub(crate) fn sweep(&self) -> Vec<Fiber> {
        self.tombstones.set(0);
        let mut removed = Vec::new();
        self.fibers.borrow_mut().retain(|fiber| {
            let tombstone = fiber.is_cancelled() && fiber.header().coroutine.borrow().is_none();
            if tombstone {
                removed.push(fiber.clone());
            }
            !tombstone
        });
        removed
    }
}

/// The loop's record of a fiber.
pub(crate) struct Header {
    pub(crate) id: u64,
    pub(crate) name: Option<Arc<str>>,
    /// The fiber's key among the live fibers of its loop.
    pub(crate) slot: usize,
    pub(crate) stack_size: StackSize,
    pub(crate) state: Cell<State>,
    /// How the latest wait ended.
    pub(crate) wait_result: Cell<Result<WakeReason, WaitError>>,
    pub(crate) cancelled: Cell<bool>,
    /// A `wake` that no `park` has used yet.
    pub(crate) permit: Cell<bool>,
    pub(crate) joiner: Cell<Option<Fiber>>,
    /// Present from the fiber's first run to its end.
    pub(crate) coroutine: RefCell<Option<Coroutine>>,
    pub(crate) ready: Rc<ReadyQueue>,
}

impl Header {
    #[inline]
    pub(crate) fn new(
        id: u64,
        name: Option<Arc<str>>,
        slot: usize,
        stack_size: StackSize,
        ready: Rc<ReadyQueue>,
    ) -> Self {
        Self {
            id,
            name,
            slot,
            stack_size,
            state: Cell::new(State::Ready),
            wait_result: Cell::new(Ok(WakeReason::Notified)),
            cancelled: Cell::new(false),
            permit: Cell::new(false),
            joiner: Cell::new(None),
            coroutine: RefCell::new(None),
            ready,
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
#[derive(Clone, PartialEq, Eq)]
pub struct Fiber(pub(crate) Control<Header>);

impl Fiber {
    /// Returns the fiber's id. A loop counts its fibers from 1 and never reuses an id.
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

    /// Returns whether it has been cancelled.
    #[must_use]
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.header().cancelled.get()
    }

    /// Ends the fiber's [`park`](crate::park), or else lets its next one return at once.
    ///
    /// No other kind of wait is disturbed. The caller keeps running.
    #[inline]
    pub fn wake(&self) {
        self.header().permit.set(true);
        self.wake_if_waiting_for(WaitingFor::Wake);
    }

    /// Asks the fiber to end, and returns `true` if that means that it will never start.
    ///
    /// The closure of a fiber that has not started is dropped at once. A fiber that has started is
    /// never unwound by force: its present wait and all its later ones fail with
    /// [`WaitError::Cancelled`], and it ends by returning. The caller keeps running.
    ///
    /// The present wait succeeds if it has already been handed an item, a notification or a result
    /// that no other fiber is waiting to take.
    pub fn cancel(&self) -> bool {
        self.interrupt();
        let never_starts = self.0.body().discard();
        if never_starts {
            self.header().ready.tombstones.update(|count| count + 1);
        }
        never_starts
    }

    /// Cancels without running a destructor, which is left to the fiber's own turn.
    pub(crate) fn interrupt(&self) {
        self.header().cancelled.set(true);
        self.end_wait(Err(WaitError::Cancelled));
    }

    /// Makes the fiber ready if it is suspended, and returns whether it was.
    #[inline(always)]
    pub(crate) fn end_wait(&self, outcome: Result<WakeReason, WaitError>) -> bool {
        let header = self.header();
        let suspended = matches!(header.state.get(), State::Suspended(_));
        if suspended {
            header.wait_result.set(outcome);
            header.state.set(State::Ready);
            header.ready.fibers.borrow_mut().push_back(self.clone());
        }
        suspended
    }

    #[inline]
    pub(crate) fn wake_if_waiting_for(&self, wait: WaitingFor) {
        if self.state() == State::Suspended(wait) {
            self.end_wait(Ok(WakeReason::Notified));
        }
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        self.0.header()
    }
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
