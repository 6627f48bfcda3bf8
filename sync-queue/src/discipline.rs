//! An order of work, as a plain single-threaded structure.

use std::time::Instant;

use crate::backend::KeepTimers;
use crate::context::Context;
use crate::error::Reason;
use crate::ticket::Ticket;

/// Decides which item leaves next. It has no lock and never waits:
/// [`SyncQueue`](crate::SyncQueue) adds the lock, the waiting, a capacity and closing.
///
/// # Contract
///
/// - Every item that is pushed leaves exactly once: by [`pop`](Self::pop),
///   [`remove`](Self::remove), [`drain`](Self::drain), [`purge`](Self::purge) or
///   [`Context::discard`].
/// - [`len`](Self::len) counts all the items held, ready or not.
/// - The methods run under the queue's lock. They must not block or use the queue, and they should
///   not drop an item, whose destructor might: that is what [`Context::discard`] is for.
/// - A panic unlocks the queue, which stays as usable as the discipline left itself.
///
/// # Example
///
/// A rate limit, which lets an item out at most every ten milliseconds:
///
/// ```
/// use shiftwork_sync_queue::{Context, Discipline, Pop, SyncQueue, Ticket};
/// use std::collections::VecDeque;
/// use std::time::{Duration, Instant};
///
/// #[derive(Default)]
/// struct Paced {
///     items: VecDeque<u32>,
///     next: Option<Instant>,
/// }
///
/// impl Discipline for Paced {
///     type Key = ();
///     type Item = u32;
///     type Output = u32;
///
///     fn push(&mut self, (): (), item: u32, _: &mut Context<u32>) -> Option<Ticket> {
///         self.items.push_back(item);
///         None
///     }
///
///     fn pop(&mut self, cx: &mut Context<u32>) -> Pop<u32> {
///         if let Some(next) = self.next.filter(|&next| cx.now() < next && !self.is_empty()) {
///             return Pop::Until(next);
///         }
///         let Some(item) = self.items.pop_front() else { return Pop::Empty };
///         self.next = Some(cx.now() + Duration::from_millis(10));
///         Pop::Ready(item)
///     }
///
///     fn is_throttled(&self) -> bool {
///         !self.is_empty()
///     }
///
///     fn len(&self) -> usize {
///         self.items.len()
///     }
///
///     fn drain(&mut self) -> Vec<u32> {
///         self.items.drain(..).collect()
///     }
/// }
///
/// let queue = SyncQueue::new(Paced::default());
/// let start = Instant::now();
/// queue.push_batch([((), 1), ((), 2)])?;
/// assert_eq!([queue.pop()?, queue.pop()?], [1, 2]);
/// assert!(start.elapsed() >= Duration::from_millis(10));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Discipline {
    /// What an item is pushed with: `()`, a priority, a time, a tenant.
    type Key;
    /// What is queued.
    type Item;
    /// What a pop gives: the item, perhaps with something more.
    type Output;

    /// Takes an item in. A discipline that can [`remove`](Self::remove) returns its ticket.
    fn push(
        &mut self,
        key: Self::Key,
        item: Self::Item,
        cx: &mut Context<'_, Self::Item>,
    ) -> Option<Ticket>;

    /// Lets the next item out, or says why none may leave.
    fn pop(&mut self, cx: &mut Context<'_, Self::Item>) -> Pop<Self::Output>;

    /// How many items it holds.
    fn len(&self) -> usize;

    /// Gives up every item, ready or not.
    fn drain(&mut self) -> Vec<Self::Item>;

    /// Whether it holds no item.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes out the item that `ticket` names, if it is still here. [`Ticket`] has an example.
    fn remove(&mut self, ticket: Ticket) -> Option<Self::Item> {
        let _ = ticket;
        None
    }

    /// May refuse an item. It is asked before every push and before any wait for room, except for
    /// work that is [already admitted](crate::Wait::ADMITTED).
    /// [`WhenFull`] has an example.
    ///
    /// # Errors
    ///
    /// The reason for which the push is to be refused.
    fn admit(&mut self, key: &Self::Key, cx: &mut Context<'_, Self::Item>) -> Result<(), Reason> {
        let _ = (key, cx);
        Ok(())
    }

    /// Called when an item with `key` finds the queue full. It may [discard](Context::discard) items
    /// to make room, and is then called again if need be. Its answer counts only if it discards none.
    /// [`WhenFull`] has an example.
    fn make_room(&mut self, key: &Self::Key, cx: &mut Context<'_, Self::Item>) -> WhenFull {
        let _ = (key, cx);
        WhenFull::Wait
    }

    /// A time before which [`pop`](Self::pop) is sure to give nothing, if one is known. It spares a
    /// sleeping consumer from being woken to ask after every push.
    fn not_before(&mut self) -> Option<Instant> {
        None
    }

    /// Hears that an item has finished. `token` is what [`pop`](Self::pop) gave to
    /// [`Context::in_flight`]; [`InFlight`](crate::InFlight) has an example.
    ///
    /// It is called before the next push, pop or update, not at once.
    fn finish(&mut self, token: usize, cx: &mut Context<'_, Self::Item>) {
        let _ = (token, cx);
    }

    /// Whether it is holding back items that are due, as a rate limit does, and not only timers
    /// whose time has not come. An executor is not idle while this is true.
    /// The trait has an example.
    fn is_throttled(&self) -> bool {
        false
    }

    /// The most items that it lets be unfinished at once, if it has such a limit. It is asked once.
    /// An executor uses it to tell that a join would deadlock.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Discipline, Fifo, InFlightLimit};
    ///
    /// assert_eq!(InFlightLimit::new(Fifo::<u8>::new(), 3).max_in_flight(), Some(3));
    /// ```
    fn max_in_flight(&self) -> Option<usize> {
        None
    }

    /// When to call [`pop`](Self::pop) even though it holds no item, so that it can free what it
    /// no longer needs. One thread that is waiting in a pop does so then; a future does not.
    #[inline]
    fn next_cleanup(&self) -> Option<Instant> {
        None
    }

    /// The key for the later polls of a future that was first pushed with `key`, if the discipline
    /// tells those from new items.
    ///
    /// Given a key, an executor keeps what came out with the first poll, such as an
    /// [`InFlight`](crate::InFlight), until the future ends. So the discipline must let the later
    /// polls past its limits. With `None`, each poll is an item of its own with the first key, and a
    /// limit in flight counts polls.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Context, Discipline, Fifo, InFlightLimit, Pop};
    ///
    /// type Limited = InFlightLimit<Fifo<&'static str>>;
    /// let (mut order, mut cx) = (Limited::new(Fifo::new(), 1), Context::new());
    /// order.push(().into(), "first poll", &mut cx);
    /// let Pop::Ready((_, _until_the_end)) = order.pop(&mut cx) else { panic!() };
    ///
    /// order.push(().into(), "another task", &mut cx);
    /// order.push(Limited::resume_key(&().into()).unwrap(), "second poll", &mut cx);
    /// assert_eq!((order.len(), order.backlog()), (2, 1));
    /// assert!(matches!(order.pop(&mut cx), Pop::Ready(("second poll", _))));
    /// assert!(matches!(order.pop(&mut cx), Pop::Blocked));
    /// ```
    fn resume_key(key: &Self::Key) -> Option<Self::Key>
    where
        Self: Sized,
    {
        let _ = key;
        None
    }

    /// How many of its items count against a capacity: all but those that came with a
    /// [`resume_key`](Self::resume_key), if it keeps them apart. That method has an example.
    #[inline]
    fn backlog(&self) -> usize {
        self.len()
    }

    /// Hears that a graceful shutdown has begun, and [discards](Context::discard) the timers that
    /// `keep` leaves out, now and as they are pushed. It should stop at the
    /// [budget](Context::discard_budget) and [ask to be called again](Context::retry).
    fn discard_timers(&mut self, keep: KeepTimers, cx: &mut Context<'_, Self::Item>) {
        let _ = (keep, cx);
    }

    /// Takes out dead items, such as cancelled tasks: see [`Backend::purge`](crate::Backend::purge).
    /// A discipline with neither this nor [`remove`](Self::remove) keeps them until they are popped.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Context, Discipline, Fifo};
    ///
    /// let mut items = Fifo::new();
    /// (1..=4).for_each(|item| _ = items.push((), item, &mut Context::new()));
    /// assert_eq!(items.purge(&|item| item % 2 == 0), [2, 4]);
    /// assert_eq!(items.drain(), [1, 3]);
    /// ```
    fn purge(&mut self, is_dead: &dyn Fn(&Self::Item) -> bool) -> Vec<Self::Item> {
        let _ = is_dead;
        Vec::new()
    }
}

/// The answer of [`Discipline::pop`].
///
/// ```
/// use shiftwork_sync_queue::{Context, Discipline, Fifo, Pop};
///
/// let (mut items, mut cx) = (Fifo::new(), Context::new());
/// items.push((), "only", &mut cx);
/// assert_eq!([items.pop(&mut cx), items.pop(&mut cx)], [Pop::Ready("only"), Pop::Empty]);
/// assert_eq!(Pop::from(Some(7)), Pop::Ready(7));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "this may hold an item"]
pub enum Pop<T> {
    /// The next item.
    Ready(T),
    /// It holds items, but none may leave before this time unless something changes.
    Until(Instant),
    /// It holds items, but none may leave until a push, a removal, a [`finish`](Discipline::finish)
    /// or an [`update`](crate::SyncQueue::update).
    Blocked,
    /// It holds no item.
    Empty,
}

impl<T> From<Option<T>> for Pop<T> {
    #[inline]
    fn from(item: Option<T>) -> Self {
        item.map_or(Self::Empty, Self::Ready)
    }
}

/// The answer of [`Discipline::make_room`]: what becomes of an item that finds no room.
///
/// A log that never makes a push wait. It sheds debug records (`'D'`) under any backlog, and
/// when it is full an error (`'E'`) evicts the oldest record:
///
/// ```
/// use shiftwork_sync_queue::{Context, Discipline, Pop, Reason, SyncQueue, Ticket, WhenFull};
/// use std::collections::VecDeque;
///
/// struct Log(VecDeque<u32>);
///
/// impl Discipline for Log {
///     type Key = char;
///     type Item = u32;
///     type Output = u32;
///
///     fn admit(&mut self, level: &char, _: &mut Context<u32>) -> Result<(), Reason> {
///         if *level == 'D' && !self.is_empty() { Err(Reason::Shed) } else { Ok(()) }
///     }
///
///     fn make_room(&mut self, level: &char, cx: &mut Context<u32>) -> WhenFull {
///         if *level == 'E' {
///             cx.discard(self.0.pop_front().unwrap(), Reason::Full);
///         }
///         WhenFull::Refuse(Reason::Full)
///     }
/// #   fn push(&mut self, _: char, item: u32, _: &mut Context<u32>) -> Option<Ticket> {
/// #       self.0.push_back(item);
/// #       None
/// #   }
/// #   fn pop(&mut self, _: &mut Context<u32>) -> Pop<u32> { self.0.pop_front().into() }
/// #   fn len(&self) -> usize { self.0.len() }
/// #   fn drain(&mut self) -> Vec<u32> { self.0.drain(..).collect() }
///     // `push`, `pop`, `len` and `drain` are first in, first out.
/// }
///
/// let log = SyncQueue::bounded(Log(VecDeque::new()), 2);
/// log.push('I', 1)?;
/// assert_eq!(log.push('D', 2).unwrap_err().reason(), Reason::Shed);
/// log.push('I', 3)?;
/// assert_eq!(log.push('I', 4).unwrap_err().reason(), Reason::Full);
/// log.push('E', 5)?;
/// assert_eq!(log.drain(), [3, 5]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// It waits for as long as its pusher allows.
    Wait,
    /// It waits, but the discipline is asked again at this time.
    AskAgain(Instant),
    /// It is refused now.
    Refuse(Reason),
}
