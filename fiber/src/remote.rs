//! Waking and cancelling a fiber from another thread.
//!
//! A handle sets a bit for its request, and the first bit since the loop last looked also posts the
//! handle to the inbox. So the inbox holds it at most once, however many requests are made.
//!
//! A loop is not deadlocked while a live fiber has a handle, so it keeps a weak reference to each.
//! A posted request is a strong one, so the loop cannot find a handle gone while its last request is
//! under way. The end of the last strong reference notifies the loop, which then looks again.

use std::cell::RefCell;
use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Weak};

use crate::fiber::{Fiber, Tables};
use crate::inbox::{Inbox, Message};

const WAKE: u8 = 1;
const CANCEL: u8 = 2;

impl Fiber {
    /// Returns a handle with which any thread can wake or cancel the fiber.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Fiber};
    ///
    /// let main = || {
    ///     let remote = Fiber::current().unwrap().remote();
    ///     std::thread::spawn(move || remote.wake());
    ///     fiber::park()
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(()));
    /// ```
    #[must_use]
    pub fn remote(&self) -> RemoteFiber {
        self.header().tables.remotes.create(self)
    }
}

/// A handle with which any thread can wake or cancel a fiber, from [`Fiber::remote`].
///
/// Its calls do not wait: the fiber's loop acts on them between two rounds. They do nothing once
/// the fiber has ended. Until then, the handle's existence keeps its loop from reporting a
/// [deadlock](crate::WaitError::Deadlock).
///
/// ```
/// use shiftwork_fiber::prelude::*;
/// use shiftwork_fiber::{self as fiber, Fiber, FiberThread, WaitError};
/// use std::sync::mpsc;
///
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// let thread = unsafe { FiberThread::builder().build() }?;
/// let (publish, published) = mpsc::channel();
/// let server = thread.spawn(move || {
///     publish.send(Fiber::current().unwrap().remote()).unwrap();
///     fiber::park()
/// })?;
/// published.recv()?.cancel();
/// assert_eq!(server.join()?, Err(WaitError::Cancelled));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[doc(alias("AbortHandle", "Unparker"))]
pub struct RemoteFiber(Arc<Shared>);

impl RemoteFiber {
    /// [Wakes](Fiber::wake) the fiber. What the caller did before is visible to the fiber after the
    /// [`park`](crate::park) that this ends.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber as fiber;
    ///
    /// let main = || {
    ///     let child = fiber::spawn(fiber::park).unwrap();
    ///     let remote = child.fiber().remote();
    ///     std::thread::spawn(move || remote.wake());
    ///     child.join().unwrap()
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Ok(()));
    /// ```
    #[doc(alias = "unpark")]
    pub fn wake(&self) {
        self.request(WAKE);
    }

    /// [Cancels](Fiber::cancel) the fiber. One that has not started is dropped at its turn.
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{self as fiber, Fiber, WaitError};
    /// use std::time::Duration;
    ///
    /// let main = || {
    ///     let remote = Fiber::current().unwrap().remote();
    ///     std::thread::spawn(move || remote.cancel());
    ///     fiber::sleep(Duration::MAX)
    /// };
    /// // SAFETY: no fiber suspends inside a scoped thread-local.
    /// assert_eq!(unsafe { fiber::run(main) }.unwrap(), Err(WaitError::Cancelled));
    /// ```
    #[doc(alias("abort", "interrupt"))]
    pub fn cancel(&self) {
        self.request(CANCEL);
    }

    fn request(&self, bit: u8) {
        // Release: pairs with the acquire in `deliver`, for requests that go no further.
        if self.0.requests.fetch_or(bit, Ordering::Release) == 0
            && let Some(inbox) = self.0.inbox.upgrade()
        {
            inbox.post(Message::Remote(self.clone()));
        }
    }

    /// Carries out the requests so far, on the loop's thread.
    pub(crate) fn deliver(&self, tables: &Tables) {
        // Acquire: pairs with the release in `request`.
        let requests = self.0.requests.swap(0, Ordering::Acquire);
        let Some(fiber) = tables.find(self.0.id) else { return };
        if requests & WAKE != 0 {
            fiber.wake();
        }
        if requests & CANCEL != 0 {
            fiber.interrupt();
        }
    }
}

impl fmt::Debug for RemoteFiber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteFiber").field("id", &self.0.id).finish_non_exhaustive()
    }
}

struct Shared {
    /// Weak, so that a handle does not keep the descriptors of a loop that has ended.
    inbox: Weak<Inbox>,
    id: u64,
    requests: AtomicU8,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(inbox) = self.inbox.upgrade() {
            inbox.notify();
        }
    }
}

/// The handles that a loop has given out.
pub(crate) struct Remotes {
    inbox: Weak<Inbox>,
    handles: RefCell<Vec<Weak<Shared>>>,
}

impl Remotes {
    pub(crate) fn new(inbox: &Arc<Inbox>) -> Self {
        Self { inbox: Arc::downgrade(inbox), handles: RefCell::default() }
    }

    fn create(&self, fiber: &Fiber) -> RemoteFiber {
        let shared = Arc::new(Shared {
            inbox: self.inbox.clone(),
            id: fiber.header().tables.publish(fiber),
            requests: AtomicU8::new(0),
        });
        let mut handles = self.handles.borrow_mut();
        if handles.len() == handles.capacity() {
            // Room for as many again, so that the next scan is paid for.
            handles.retain(|handle| handle.strong_count() > 0);
            let len = handles.len();
            handles.reserve(len);
        }
        handles.push(Arc::downgrade(&shared));
        RemoteFiber(shared)
    }

    /// Forgets the newest handles until one could still end a wait, and returns whether one could.
    pub(crate) fn prune(&self, tables: &Tables) -> bool {
        let mut handles = self.handles.borrow_mut();
        let is_spent = |handle: &mut Weak<Shared>| {
            handle.upgrade().is_none_or(|shared| tables.find(shared.id).is_none())
        };
        while handles.pop_if(is_spent).is_some() {}
        let len = handles.len();
        if len < handles.capacity() / 8 {
            handles.shrink_to(len * 2);
        }
        !handles.is_empty()
    }
}
