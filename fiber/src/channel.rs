//! A channel between fibers.
//!
//! A sender that finds no room waits with its item, and the receiver that makes room moves the item
//! in. A receiver that waited is woken with a *claim* on one item, which stays in the buffer until
//! the receiver runs. So items always leave in order, and a receiver that is cancelled in between
//! has only its claim to pass on. If no other receiver waits, it takes the item itself.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use crate::context::Context;
use crate::error::{SendError, WaitError};
use crate::fiber::WakeReason;
use crate::state::WaitingFor;
use crate::wait::deadline;
use crate::wait_list::WaitList;

/// A buffer for no more items than this keeps its memory.
const SMALL_BUFFER: usize = 1024;

/// Creates a channel that holds up to `capacity` items, for the fibers of one thread.
///
/// A full channel suspends its senders, which gives backpressure. With a capacity of 0 each send
/// waits for a receiver; with `usize::MAX` none ever waits. Memory is allocated as items arrive, and
/// freed as a burst drains. It is MPMC: both ends can be cloned, and waiters are served in order of
/// arrival. The channel closes when all its senders, or all its receivers, have been dropped.
///
/// ```
/// use shiftwork_fiber::{self as fiber, WaitError};
///
/// let main = || {
///     let (sender, receiver) = fiber::channel(1);
///     fiber::spawn(move || (1..=2).try_for_each(|n| sender.send(n))).unwrap();
///     assert_eq!(receiver.recv(), Ok(1));
///     assert_eq!(receiver.recv(), Ok(2));
///     assert_eq!(receiver.recv(), Err(WaitError::Closed));
/// };
/// // SAFETY: no fiber suspends inside a scoped thread-local.
/// unsafe { fiber::run(main) }.unwrap();
/// ```
#[doc(alias("bounded", "unbounded", "sync_channel", "mpsc", "mpmc"))]
#[must_use]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let channel = Rc::new(Channel {
        capacity,
        buffer: RefCell::default(),
        claimed: Cell::new(0),
        senders: Cell::new(1),
        receivers: Cell::new(1),
        sending: WaitList::new(),
        receiving: WaitList::new(),
    });
    (Sender(Rc::clone(&channel)), Receiver(channel))
}

struct Channel<T> {
    capacity: usize,
    buffer: RefCell<VecDeque<T>>,
    /// How many items in the buffer are owed to receivers that have been woken.
    claimed: Cell<usize>,
    senders: Cell<usize>,
    receivers: Cell<usize>,
    sending: WaitList<T>,
    receiving: WaitList,
}

impl<T> Channel<T> {
    #[inline(always)]
    fn unclaimed(&self) -> usize {
        self.buffer.borrow().len() - self.claimed.get()
    }

    /// Gives the first waiting receiver a claim, and returns whether there was one.
    #[inline(always)]
    fn grant_claim(&self) -> bool {
        let granted = self.receiving.wake_one().is_some();
        // Not `claimed + usize::from(granted)`, which rustc 1.95 miscompiles (rust-lang/rust#158206).
        if granted {
            self.claimed.update(|claimed| claimed + 1);
        }
        granted
    }

    /// Takes the oldest item, for a caller that is entitled to one.
    #[inline(always)]
    fn pop(&self) -> T {
        let mut buffer = self.buffer.borrow_mut();
        let item = buffer.pop_front();
        if buffer.capacity() > SMALL_BUFFER {
            shrink_if_sparse(&mut buffer);
        }
        drop(buffer);
        self.wake_receivers_if_finished();
        item.expect("there is an item for every claim")
    }

    /// Claimed items count: a claim may yet be passed on.
    #[inline(always)]
    fn is_finished(&self) -> bool {
        self.senders.get() == 0 && self.buffer.borrow().is_empty()
    }

    #[inline(always)]
    fn wake_receivers_if_finished(&self) {
        if self.is_finished() {
            self.receiving.wake_all();
        }
    }

    fn describe(&self, end: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(end)
            .field("len", &self.buffer.borrow().len())
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}

/// Halves a buffer that is mostly empty, so that the memory of a burst is freed as it drains.
#[cold]
fn shrink_if_sparse<T>(buffer: &mut VecDeque<T>) {
    if buffer.len() < buffer.capacity() / 8 {
        buffer.shrink_to(buffer.capacity() / 2);
    }
}

/// The sending end of a [`channel`].
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let (sender, receiver) = fiber::channel(2);
/// for (word, sender) in ["one", "two"].into_iter().zip([sender.clone(), sender]) {
///     fiber::spawn(move || sender.send(word))?;
/// }
/// assert_eq!(Vec::from_iter(std::iter::from_fn(|| receiver.recv().ok())), ["one", "two"]);
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
pub struct Sender<T>(Rc<Channel<T>>);

impl<T> Sender<T> {
    /// Sends `item`, suspending the calling fiber until there is room.
    ///
    /// # Errors
    ///
    /// Returns the item, with [`WaitError::Closed`] if no receiver is left, or with another
    /// [`WaitError`].
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let (sender, receiver) = fiber::channel(0);
    /// let consumer = fiber::spawn(move || receiver.recv())?;
    /// sender.send("first")?;
    /// assert_eq!(consumer.join()?, Ok("first"));
    /// assert_eq!(sender.send("second").unwrap_err().reason(), WaitError::Closed);
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[inline(always)]
    pub fn send(&self, item: T) -> Result<(), SendError<T>> {
        self.send_within(item, None)
    }

    /// Like [`send`](Self::send), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let (sender, _idle) = fiber::channel(0);
    /// let unsent = sender.send_timeout("job", Duration::from_millis(1)).unwrap_err();
    /// assert_eq!((unsent.reason(), unsent.into_inner()), (WaitError::TimedOut, "job"));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn send_timeout(&self, item: T, timeout: Duration) -> Result<(), SendError<T>> {
        self.send_within(item, Some(timeout))
    }

    /// Sends `item` if that needs no wait. This works in a cancelled fiber, and outside a fiber.
    ///
    /// # Errors
    ///
    /// Returns the item, with [`WaitError::WouldBlock`] or [`WaitError::Closed`].
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{WaitError, channel};
    ///
    /// let (sender, _receiver) = channel(1);
    /// assert_eq!(sender.try_send(1), Ok(()));
    /// assert_eq!(sender.try_send(2).unwrap_err().reason(), WaitError::WouldBlock);
    /// ```
    #[inline(always)]
    pub fn try_send(&self, item: T) -> Result<(), SendError<T>> {
        let channel = &*self.0;
        if channel.receivers.get() == 0 {
            return Err(SendError::new(item, WaitError::Closed));
        }
        let has_room = channel.unclaimed() < channel.capacity;
        if !channel.grant_claim() && !has_room {
            return Err(SendError::new(item, WaitError::WouldBlock));
        }
        channel.buffer.borrow_mut().push_back(item);
        Ok(())
    }

    pub(crate) fn waiters(&self) -> &WaitList<T> {
        &self.0.sending
    }

    #[inline(always)]
    fn send_within(&self, item: T, timeout: Option<Duration>) -> Result<(), SendError<T>> {
        Context::with(
            #[inline(always)]
            |cx| {
                let cx = match Context::check_can_wait(cx) {
                    Ok(cx) => cx,
                    Err(reason) => return Err(SendError::new(item, reason)),
                };
                let item = match self.try_send(item) {
                    Err(full) if full.reason() == WaitError::WouldBlock => full.into_inner(),
                    sent_or_closed => return sent_or_closed,
                };
                let sending = &self.0.sending;
                match sending.wait_with(cx, WaitingFor::Send, deadline(timeout), item) {
                    (_, None) => Ok(()),
                    (Ok(_), Some(item)) => Err(SendError::new(item, WaitError::Closed)),
                    (Err(reason), Some(item)) => Err(SendError::new(item, reason)),
                }
            },
        )
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.update(|count| count + 1);
        Self(Rc::clone(&self.0))
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.senders.update(|count| count - 1);
        self.0.wake_receivers_if_finished();
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("Sender", f)
    }
}

/// The receiving end of a [`channel`]. Items still in the channel are dropped with the last one.
///
/// # Examples
///
/// ```
/// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
/// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
/// let (sender, receiver) = fiber::channel(0);
/// let second = receiver.clone();
/// let workers = [fiber::spawn(move || receiver.recv())?, fiber::spawn(move || second.recv())?];
/// sender.send('a')?;
/// sender.send('b')?;
/// assert_eq!(workers.map(|worker| worker.join().unwrap()), [Ok('a'), Ok('b')]);
/// # Ok(()) }) }.unwrap().unwrap();
/// ```
pub struct Receiver<T>(Rc<Channel<T>>);

impl<T> Receiver<T> {
    /// Takes the oldest item, suspending the calling fiber until there is one.
    ///
    /// # Errors
    ///
    /// [`WaitError::Closed`] if no sender is left and the channel is empty; else see
    /// [`WaitError`]. A call that fails has taken nothing. A fiber that is cancelled after an item
    /// was sent to it passes the item to the next waiting receiver, or returns it if there is none.
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let (sender, receiver) = fiber::channel(1);
    /// fiber::spawn(move || sender.send("last"))?;
    /// assert_eq!(receiver.recv(), Ok("last"));
    /// assert_eq!(receiver.recv(), Err(WaitError::Closed));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    #[inline(always)]
    pub fn recv(&self) -> Result<T, WaitError> {
        self.recv_within(None)
    }

    /// Like [`recv`](Self::recv), but waits for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    ///
    /// # Examples
    ///
    /// ```
    /// # use {shiftwork_fiber::{self as fiber, *}, std::{rc::Rc, time::*}};
    /// # unsafe { fiber::run(|| -> Result<(), Box<dyn std::error::Error>> {
    /// let (_silent, receiver) = fiber::channel::<u8>(1);
    /// assert_eq!(receiver.recv_timeout(Duration::from_millis(1)), Err(WaitError::TimedOut));
    /// # Ok(()) }) }.unwrap().unwrap();
    /// ```
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, WaitError> {
        self.recv_within(Some(timeout))
    }

    /// Takes an item if that needs no wait. This works in a cancelled fiber, and outside a fiber.
    ///
    /// # Errors
    ///
    /// [`WaitError::WouldBlock`] or [`WaitError::Closed`].
    ///
    /// # Examples
    ///
    /// ```
    /// use shiftwork_fiber::{WaitError, channel};
    ///
    /// let (sender, receiver) = channel(1);
    /// assert_eq!(receiver.try_recv(), Err(WaitError::WouldBlock));
    /// sender.try_send(7).unwrap();
    /// assert_eq!(receiver.try_recv(), Ok(7));
    /// ```
    #[inline(always)]
    pub fn try_recv(&self) -> Result<T, WaitError> {
        let channel = &*self.0;
        if let Some(item) = channel.sending.wake_one() {
            channel.buffer.borrow_mut().push_back(item);
        }
        if channel.unclaimed() > 0 {
            Ok(channel.pop())
        } else if channel.is_finished() {
            Err(WaitError::Closed)
        } else {
            Err(WaitError::WouldBlock)
        }
    }

    /// A hand-off in this list is a claim.
    #[inline(always)]
    pub(crate) fn waiters(&self) -> &WaitList {
        &self.0.receiving
    }

    /// Gives the caller's claim to the first waiting receiver, and returns whether there was one.
    pub(crate) fn pass_claim_on(&self) -> bool {
        self.waiters().wake_one().is_some()
    }

    /// Exchanges the caller's claim for the oldest item.
    #[inline(always)]
    pub(crate) fn take_claimed(&self) -> T {
        self.0.claimed.update(|claimed| claimed - 1);
        self.0.pop()
    }

    #[inline(always)]
    fn recv_within(&self, timeout: Option<Duration>) -> Result<T, WaitError> {
        let pass_on = || self.pass_claim_on();
        Context::enter(
            #[inline(always)]
            |cx| {
                match self.try_recv() {
                    Err(WaitError::WouldBlock) => {}
                    item_or_closed => return item_or_closed,
                }
                match self.waiters().wait(cx, WaitingFor::Recv, deadline(timeout), pass_on)? {
                    WakeReason::HandOff => Ok(self.take_claimed()),
                    WakeReason::Notified => Err(WaitError::Closed),
                }
            },
        )
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        self.0.receivers.update(|count| count + 1);
        Self(Rc::clone(&self.0))
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.0.receivers.update(|count| count - 1);
        if self.0.receivers.get() == 0 {
            self.0.sending.wake_all();
            // An item may own the sender for its reply, for which some fiber is waiting.
            drop(self.0.buffer.take());
        }
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("Receiver", f)
    }
}
