//! Any discipline as a blocking queue.

use std::task::{Poll, Waker};
use std::time::Instant;

use super::monitor::Monitor;
use super::put::Entry;
use crate::future::offer_with;
use crate::wait::capacity::checked_capacity;
use crate::{
    Alarm, AnyClock, Backend, Clock, Context, DiscardHook, Discipline, KeepTimers, ParkHooks,
    PopError, PushFuture, Queue, Reason, Refused, Ticket, Wait, Waiter,
};

/// A [`Discipline`] behind a lock, with waiting, a capacity and closing. It gives
/// [tickets](Ticket) if the discipline does.
///
/// ```
/// use shiftwork_sync_queue::{Lifo, PopError, SyncQueue};
///
/// let stack = SyncQueue::bounded(Lifo::new(), 2);
/// stack.push((), 1)?;
/// stack.push((), 2)?;
/// assert!(stack.try_push((), 3).is_err());
///
/// stack.close();
/// assert_eq!(stack.iter().collect::<Vec<_>>(), [2, 1]);
/// assert_eq!(stack.pop(), Err(PopError::Closed));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct SyncQueue<D: Discipline>(pub(super) Monitor<D>);

impl<D: Discipline> SyncQueue<D> {
    /// Creates an unbounded queue in the order of `discipline`. [`Lifo`](crate::Lifo) has an example.
    pub fn new(discipline: D) -> Self {
        Self(Monitor::new(discipline, None))
    }

    /// Creates a queue that is full at `capacity` items. Nothing is allocated for them in advance.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    ///
    /// # Example
    ///
    /// ```
    /// use shiftwork_sync_queue::{Fifo, Reason, SyncQueue};
    ///
    /// let queue = SyncQueue::bounded(Fifo::new(), 1);
    /// queue.push((), "fits")?;
    /// assert_eq!(queue.try_push((), "does not").unwrap_err().reason(), Reason::Full);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn bounded(discipline: D, capacity: usize) -> Self {
        Self(Monitor::new(discipline, Some(checked_capacity(capacity))))
    }

    /// Gives the discipline its time from `clock`. Timeouts stay in real time. [`Alarm`] has an
    /// example.
    #[must_use]
    pub fn with_clock(mut self, clock: impl Clock) -> Self {
        let clock = clock.into_any();
        clock.subscribe(Alarm::new(&self.0.watcher));
        clock.subscribe(Alarm::new(&self.0.futures));
        clock.subscribe(Alarm::new(&self.0.room));
        self.0.clock = clock;
        self
    }

    /// The clock that the discipline goes by. [`AnyClock`] has an example.
    #[inline]
    pub fn clock(&self) -> &AnyClock {
        &self.0.clock
    }

    /// Hands `hook` each item that the discipline [discards](Context::discard), after unlocking.
    /// Without a hook such items are dropped. A panic in either goes no further.
    /// [`update_with`](Self::update_with) has an example.
    #[must_use]
    pub fn on_discard(mut self, hook: impl Fn(D::Item, Reason) + Send + Sync + 'static) -> Self {
        self.0.on_discard = Some(Box::new(hook));
        self
    }

    /// Changes the discipline under the lock, then wakes a consumer in case an item may now leave.
    /// `change` must not use this queue.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Discipline, Fifo, SyncQueue};
    ///
    /// let queue = SyncQueue::new(Fifo::new());
    /// queue.push_batch([((), 1), ((), 2)])?;
    /// assert_eq!(queue.update(|items| items.purge(&|item| item % 2 == 1)), [1]);
    /// assert_eq!(queue.pop()?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn update<R>(&self, change: impl FnOnce(&mut D) -> R) -> R {
        self.0.write(None, |state, _| state.change(change))
    }

    /// As [`update`](Self::update), for a change that asks the time or discards items.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Discipline, Fifo, Reason, SyncQueue};
    ///
    /// let (log, lines) = std::sync::mpsc::channel();
    /// let queue = SyncQueue::new(Fifo::new()).on_discard(move |item, _| log.send(item).unwrap());
    /// queue.push((), "stale")?;
    /// queue.update_with(|items, cx| {
    ///     items.drain().into_iter().for_each(|item| cx.discard(item, Reason::TooLate));
    /// });
    /// assert_eq!(lines.try_recv(), Ok("stale"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn update_with<R>(&self, change: impl FnOnce(&mut D, &mut Context<'_, D::Item>) -> R) -> R {
        self.0.write(None, |state, cx| state.change(|discipline| change(discipline, cx)))
    }

    /// Looks at the discipline under the lock. `look` must not use this queue.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Discipline, Fifo, InFlightLimit, SyncQueue};
    ///
    /// let queue = SyncQueue::new(InFlightLimit::new(Fifo::new(), 1));
    /// queue.push_batch([(().into(), "first"), (().into(), "second")])?;
    /// let _first = queue.pop()?;
    /// assert!(queue.inspect(|order| order.is_throttled()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn inspect<R>(&self, look: impl FnOnce(&D) -> R) -> R {
        self.0.flush();
        self.0.read(|state| look(&state.discipline))
    }

    /// Takes out the item that `ticket` names, if it is still queued. [`Ticket`] has an example.
    #[inline]
    pub fn remove(&self, ticket: Ticket) -> Option<D::Item> {
        self.update(|discipline| discipline.remove(ticket))
    }

    /// Whether the queue has been closed. It may still hold items. [`close`](Self::close) has an
    /// example.
    pub fn is_closed(&self) -> bool {
        self.0.read(|state| state.closed)
    }

    crate::queue_methods! {
        push(key: D::Key; D::Item) -> Option<Ticket>,
        push_batch((D::Key, D::Item)),
        pop -> D::Output,
        push_doc: "It returns a [`Ticket`] if the discipline gives them.",
        refusals: "The discipline may [refuse](Discipline::admit) it for a reason of its own.",
        example: [
            bounded,
            "{Fifo, SyncQueue}",
            "let queue = SyncQueue::bounded(Fifo::new(), 2);",
            "(), ",
            "[((), 'a'), ((), 'b')]",
            ""
        ],
    }

    #[inline]
    fn put_async(&self, key: D::Key, item: D::Item) -> PushFuture<'_, Self> {
        offer_with(self, (key, item), Wait::DEFAULT, |queue, entry, wait| {
            queue.put_at(None, entry, wait)
        })
    }

    #[inline]
    fn put(
        &self,
        key: D::Key,
        item: D::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<D::Item>> {
        self.put_at(None, (key, item), wait).map_err(|refused| refused.map(|(_, item)| item))
    }

    /// `offer`, for a caller that may have just read the clock.
    #[doc(hidden)]
    #[inline]
    pub fn put_at(
        &self,
        now: Option<Instant>,
        entry: Entry<D>,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Entry<D>>> {
        self.0.put(now, entry, wait)
    }

    /// `push_batch`, with any wait.
    #[doc(hidden)]
    pub fn put_all(
        &self,
        entries: Vec<Entry<D>>,
        wait: Wait,
    ) -> Result<(), Refused<Vec<Entry<D>>>> {
        self.0.put_all(entries, wait)
    }
}

impl<D: Discipline> Queue for SyncQueue<D> {
    type Key = D::Key;
    type Item = D::Item;
    type Output = D::Output;

    #[inline]
    fn offer(
        &self,
        key: D::Key,
        item: D::Item,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<D::Item>> {
        self.put(key, item, wait)
    }

    #[inline]
    fn take(&self, wait: Wait) -> Result<D::Output, PopError> {
        self.0.take(wait, &())
    }

    fn close(&self) {
        self.0.write(None, |state, _| state.closed = true);
        self.0.room.notify_all();
    }

    fn drain(&self) -> Vec<D::Item> {
        self.update(D::drain)
    }

    fn len(&self) -> usize {
        self.0.read(|state| state.discipline.len())
    }

    fn capacity(&self) -> Option<usize> {
        self.0.capacity
    }

    fn remove(&self, ticket: Ticket) -> Option<D::Item> {
        self.remove(ticket)
    }

    fn take_ready(&self, into: &mut Vec<D::Output>, max: usize) {
        self.0.take_ready(into, max, |output| output);
    }

    #[inline]
    fn backend(&self) -> Option<&dyn Backend<D::Key, D::Item, D::Output>> {
        Some(self)
    }
}

impl<D: Discipline> Backend<D::Key, D::Item, D::Output> for SyncQueue<D> {
    #[inline]
    fn next(&self, _: usize, hooks: &dyn ParkHooks) -> Option<D::Output> {
        self.0.take(Wait::DEFAULT, hooks).ok()
    }

    fn poll_room<'a>(
        &'a self,
        key: &D::Key,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        self.0.poll_room(key, waiter, waker)
    }

    fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        self.0.poll_item(waiter, waker)
    }

    fn has_due(&self) -> bool {
        self.0.has_due()
    }

    fn not_before(&self) -> Option<Instant> {
        self.0.not_before()
    }

    fn attach(&self, _: usize, on_discard: DiscardHook<D::Item>) {
        self.0.executor.get_or_init(|| on_discard);
    }

    fn purge(&self, is_dead: &dyn Fn(&D::Item) -> bool) -> Vec<D::Item> {
        self.update(|discipline| discipline.purge(is_dead))
    }

    fn begin_shutdown(&self, keep: KeepTimers) -> bool {
        self.0.write(None, |state, _| state.is_shutting_down = true);
        self.0.room.notify_all();
        self.update_with(|discipline, cx| {
            discipline.discard_timers(keep, cx);
            cx.wants_retry
        })
    }

    fn max_in_flight(&self) -> Option<usize> {
        self.0.max_in_flight
    }

    fn resume_key(&self, key: &D::Key) -> Option<D::Key> {
        D::resume_key(key)
    }

    fn clock(&self) -> AnyClock {
        self.0.clock.clone()
    }
}

impl<D: Discipline + Default> Default for SyncQueue<D> {
    fn default() -> Self {
        Self::new(D::default())
    }
}

crate::queue_traits!([D: Discipline] SyncQueue<D>);
