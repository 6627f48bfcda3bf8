//! Any discipline as a blocking queue.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use super::monitor::{Monitor, Outlook, State};
use crate::internal::{
    AnyClock, Backoff, Intercept, Keep, ParkHooks, checked_capacity, deadline_after, time_left,
};
use crate::{
    Alarm, Clock, Context, Discipline, PopError, Queue, Reason, Refused, Ticket, Wait, WhenFull,
};

/// The most items that a batch moves in one hold of the lock.
const STRIDE: usize = 256;

type Entry<D> = (<D as Discipline>::Key, <D as Discipline>::Item);

/// A [`Discipline`] behind a lock, with waiting, a capacity and closing.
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
pub struct SyncQueue<D: Discipline>(Monitor<D>);

impl<D: Discipline> SyncQueue<D> {
    /// An unbounded queue in the order of `discipline`.
    pub fn new(discipline: D) -> Self {
        Self(Monitor::new(discipline, None))
    }

    /// A queue that is full at `capacity` items. Nothing is allocated for them in advance.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero.
    #[track_caller]
    pub fn bounded(discipline: D, capacity: usize) -> Self {
        Self(Monitor::new(discipline, Some(checked_capacity(capacity))))
    }

    /// Gives the discipline its time from `clock`. Timeouts stay in real time.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        self.with_any_clock(AnyClock::new(clock))
    }

    #[doc(hidden)]
    pub fn with_any_clock(mut self, clock: AnyClock) -> Self {
        clock.subscribe(Alarm::new(&self.0.watcher));
        clock.subscribe(Alarm::new(&self.0.room));
        self.0.clock = clock;
        self
    }

    #[doc(hidden)]
    pub fn clock(&self) -> &AnyClock {
        &self.0.clock
    }

    /// Hands `hook` each item that the discipline [throws out](Context::discard), after unlocking.
    /// Without a hook such items are dropped. A panic in either goes no further.
    #[must_use]
    pub fn on_discard(mut self, hook: impl Fn(D::Item, Reason) + Send + Sync + 'static) -> Self {
        self.0.on_discard = Some(Box::new(hook));
        self
    }

    /// Changes the discipline under the lock, then wakes a consumer in case an item may now leave.
    /// `change` must not use this queue.
    #[inline]
    pub fn update<R>(&self, change: impl FnOnce(&mut D) -> R) -> R {
        self.0.write(None, |state, _| state.change(change))
    }

    /// Looks at the discipline under the lock. `look` must not use this queue.
    pub fn inspect<R>(&self, look: impl FnOnce(&D) -> R) -> R {
        self.0.read(|state| look(&state.discipline))
    }

    /// Takes out the item that `ticket` names, if it is still queued.
    #[inline]
    pub fn remove(&self, ticket: Ticket) -> Option<D::Item> {
        self.update(|discipline| discipline.remove(ticket))
    }

    /// Whether the queue has been closed. It may still hold items.
    pub fn is_closed(&self) -> bool {
        self.0.read(|state| state.closed)
    }

    crate::push_family!(key: D::Key; D::Item => Option<Ticket>);
    crate::batch_family!((D::Key, D::Item));
    crate::pop_family!(D::Item => D::Output);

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
        // The entry stays out here so that, should `admit` panic, it is dropped after unlocking.
        let mut entry = Some(entry);
        let placed = self.0.write(now, |state, cx| self.place(state, cx, &mut entry, wait));
        match placed {
            Ok(ticket) => Ok(ticket),
            Err(full) => self.put_slowly(entry, wait, full),
        }
    }

    /// Pushes the entry if it may go in, and otherwise leaves it where it is.
    #[inline]
    fn place(
        &self,
        state: &mut State<D>,
        cx: &mut Context<'_, D::Item>,
        entry: &mut Option<Entry<D>>,
        wait: Wait,
    ) -> Result<Option<Ticket>, WhenFull> {
        if state.closed {
            return Err(WhenFull::Refuse(Reason::Closed));
        }
        if let (Some((key, _)), false) = (&*entry, wait.is_admitted()) {
            let before = state.discipline.len();
            let mut verdict = state.discipline.admit(key, cx).map_err(WhenFull::Refuse);
            // Admitted work may have overfilled the queue, so one discard is not always enough.
            while verdict.is_ok() && self.0.is_full(state) {
                let held = state.discipline.len();
                let answer = state.discipline.make_room(key, cx);
                verdict = if state.discipline.len() < held { Ok(()) } else { Err(answer) };
            }
            if state.discipline.len() != before {
                state.change(|_| ());
            }
            verdict?;
        }
        Ok(entry.take().and_then(|(key, item)| state.change(|d| d.push(key, item, cx))))
    }

    #[cold]
    fn put_slowly(
        &self,
        mut entry: Option<Entry<D>>,
        wait: Wait,
        mut full: WhenFull,
    ) -> Result<Option<Ticket>, Refused<Entry<D>>> {
        let deadline = deadline_after(wait.limit(Duration::MAX));
        let mut left = time_left(deadline);
        let mut spin = Backoff::default();
        let reason = loop {
            match full {
                WhenFull::Refuse(reason) => break reason,
                _ if left == Some(Duration::ZERO) => break wait.no_room(),
                _ => {}
            }
            left = time_left(deadline);
            let sleepy = left != Some(Duration::ZERO) && !spin.pause();
            let mut waiter = self.0.room.waiter();
            let placed = self.0.write(None, |state, cx| {
                self.place(state, cx, &mut entry, wait).inspect_err(|_| {
                    if sleepy {
                        waiter.enlist();
                    }
                })
            });
            full = match placed {
                Ok(ticket) => return Ok(ticket),
                Err(full) => full,
            };
            match full {
                WhenFull::Wait if sleepy => waiter.sleep(left),
                WhenFull::AskAgain(time) if sleepy => waiter.sleep(self.sooner(left, time)),
                _ => continue,
            }
            // If it was roused, its next turn under the lock passes on what it leaves.
            waiter.leave();
        };
        Err(Refused::new(entry.expect("a refused entry stays in place"), reason))
    }

    /// How long to sleep for the sooner of a real-time limit and a time on the queue's clock. Asked
    /// after enlisting, it is also the check that the clock has not jumped in between.
    fn sooner(&self, left: Option<Duration>, time: Instant) -> Option<Duration> {
        left.into_iter().chain(self.0.clock.real_time_until(time)).min()
    }

    #[doc(hidden)]
    pub fn put_all(
        &self,
        entries: Vec<Entry<D>>,
        wait: Wait,
    ) -> Result<(), Refused<Vec<Entry<D>>>> {
        let mut rest = VecDeque::from(entries);
        let mut next = rest.pop_front();
        while next.is_some() {
            let stride = self.0.write(None, |state, cx| {
                for _ in 0..STRIDE.min(rest.len() + 1) {
                    self.place(state, cx, &mut next, wait)?;
                    next = rest.pop_front();
                }
                Ok(())
            });
            if let Err(full) = stride {
                if let Err(refused) = self.put_slowly(next, wait, full) {
                    return Err(refused.map(|entry| std::iter::once(entry).chain(rest).collect()));
                }
                next = rest.pop_front();
            }
        }
        Ok(())
    }

    /// `take_ready`, with each item converted under the lock and appended at once, so that a panic
    /// in a later pop does not lose it.
    pub(super) fn take_ready_as<U>(
        &self,
        into: &mut Vec<U>,
        mut max: usize,
        mut convert: impl FnMut(D::Output) -> U,
    ) {
        while max > 0 {
            let (before, stride) = (into.len(), max.min(STRIDE));
            self.0.write(None, |state, cx| {
                let ready = std::iter::from_fn(|| state.pop(cx).ok());
                into.extend(ready.take(stride).map(&mut convert));
            });
            max = if into.len() - before == stride { max - stride } else { 0 };
        }
    }

    #[inline]
    fn take_resting(&self, wait: Wait, rest: &dyn ParkHooks) -> Result<D::Output, PopError> {
        match self.0.write(None, State::pop) {
            Err(PopError::Empty) if wait.limit(Duration::MAX).is_zero() => Err(wait.no_item()),
            Err(PopError::Empty) => self.take_slowly(wait, rest),
            taken => taken,
        }
    }

    #[cold]
    fn take_slowly(&self, wait: Wait, rest: &dyn ParkHooks) -> Result<D::Output, PopError> {
        let deadline = deadline_after(wait.limit(Duration::MAX));
        let mut spin = Backoff::default();
        let mut watch = Watch { monitor: &self.0, time: None };
        let mut sleepy = false;
        loop {
            let left = time_left(deadline);
            let last = left == Some(Duration::ZERO);
            let (mut waiter, mut doze) = (None, Duration::ZERO);
            let taken = self.0.write(None, |state, cx| {
                if watch.time.take().is_some() {
                    state.watched = None;
                }
                let taken = state.pop(cx);
                if matches!(taken, Err(PopError::Empty)) && !last {
                    if let (Outlook::Until(time), None) = (state.outlook, state.watched) {
                        (state.watched, watch.time) = (Some(time), Some(time));
                        doze = doze_after(mem::take(&mut state.burst));
                        waiter.insert(self.0.watcher.waiter()).enlist();
                    } else if sleepy || state.watched.is_some() {
                        waiter.insert(self.0.idle.waiter()).enlist();
                    }
                }
                taken
            });
            match taken {
                Err(PopError::Empty) if last => return Err(wait.no_item()),
                Err(PopError::Empty) => {}
                taken => return taken,
            }
            let Some(mut waiter) = waiter else {
                sleepy = !spin.pause();
                continue;
            };
            let until = watch.time.and_then(|time| self.0.clock.real_time_until(time));
            let limit = left.into_iter().chain(until.map(|until| until.max(doze))).min();
            rest.begin();
            waiter.sleep(limit);
            rest.end();
            // If it was roused, its next turn under the lock passes on what it leaves.
            waiter.leave();
        }
    }
}

/// The least that a watcher sleeps after a burst of items. A wake-up costs more than a hundred pops,
/// so times that come thick and fast are served in batches, and one that comes alone is not delayed.
fn doze_after(burst: u32) -> Duration {
    (Duration::from_micros(10) * burst.saturating_sub(1)).min(Duration::from_micros(250))
}

/// The watcher's role, which is given up even if a clock or a hook panics while a thread holds it.
struct Watch<'a, D: Discipline> {
    monitor: &'a Monitor<D>,
    /// The time watched for, while this thread has the role.
    time: Option<Instant>,
}

impl<D: Discipline> Drop for Watch<'_, D> {
    fn drop(&mut self) {
        if self.time.is_some() {
            self.monitor.write(None, |state, _| state.watched = None);
        }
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
        self.take_resting(wait, &())
    }

    fn close(&self) {
        self.0.write(None, |state, _| state.closed = true);
        self.0.room.notify_all();
    }

    fn drain(&self) -> Vec<D::Item> {
        self.update(D::drain)
    }

    fn len(&self) -> usize {
        self.inspect(D::len)
    }

    fn capacity(&self) -> Option<usize> {
        self.0.capacity
    }

    fn remove(&self, ticket: Ticket) -> Option<D::Item> {
        self.remove(ticket)
    }

    fn take_ready(&self, into: &mut Vec<D::Output>, max: usize) {
        self.take_ready_as(into, max, |output| output);
    }

    #[inline]
    fn serve(&self, rest: &dyn ParkHooks) -> Option<D::Output> {
        self.take_resting(Wait::DEFAULT, rest).ok()
    }

    fn has_due(&self) -> Option<bool> {
        Some(match self.0.read(|state| state.outlook) {
            Outlook::Perhaps => true,
            Outlook::Until(time) => time <= self.0.clock.now(),
            Outlook::Blocked | Outlook::Empty => false,
        })
    }

    fn cut_off(&self, keep: Keep) {
        self.0.write(None, |state, cx| state.change(|discipline| discipline.cut_off(keep, cx)));
    }

    fn intercept(&self, intercept: Intercept<D::Item>) {
        // A queue that several executors share reports to the first.
        self.0.intercept.get_or_init(|| intercept);
    }
}

impl<D: Discipline + Default> Default for SyncQueue<D> {
    fn default() -> Self {
        Self::new(D::default())
    }
}

crate::queue_traits!([D: Discipline] SyncQueue<D>);
