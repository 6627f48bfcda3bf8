//! Load shedding with no deadlines.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::deque::{purge, release_spare};

use crate::{Context, Discipline, Pop, Reason, Ticket, WhenFull};

/// Load shedding with no deadlines, as a discipline for a [`SyncQueue`](crate::SyncQueue).
///
/// First in, first out while the queue keeps emptying. Once it has not been empty for an `interval`,
/// newest first, and what has waited longer than `target` is discarded as [`Reason::TooLate`].
///
/// So a short burst is served in order and in full, and under a lasting overload whatever is served
/// has hardly waited. It suits steady traffic that has no deadlines. Long bursts defeat it: it drops
/// what it could have served in the lull that follows.
///
/// Items are discarded by pushes and pops, not the moment that they have waited too long. In a
/// bounded queue they make room before a new item is refused.
/// [`on_discard`](crate::SyncQueue::on_discard) sees each of them. It gives no [tickets](Ticket).
///
/// ```
/// use shiftwork_timed_queue::{ControlledDelay, ManualClock, SyncQueue};
/// use std::time::Duration;
///
/// let (clock, milli) = (ManualClock::new(), Duration::from_millis(1));
/// let (log, dropped) = std::sync::mpsc::channel();
/// let queue = SyncQueue::new(ControlledDelay::new(5 * milli, 100 * milli))
///     .with_clock(clock.clone())
///     .on_discard(move |item, _| log.send(item).unwrap());
/// queue.push_batch([((), "first"), ((), "stale")])?;
/// clock.advance(99 * milli);
/// queue.push_batch([((), "older"), ((), "newer")])?;
/// assert_eq!(queue.pop()?, "first");
///
/// clock.advance(2 * milli);
/// assert_eq!([queue.pop()?, queue.pop()?], ["newer", "older"]);
/// assert_eq!(dropped.try_recv(), Ok("stale"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(alias("CoDel", "adaptive LIFO"))]
pub struct ControlledDelay<T> {
    /// With their times of arrival, oldest first.
    items: VecDeque<(Instant, T)>,
    target: Duration,
    interval: Duration,
    /// When it was last empty. `None` until the first push.
    busy_since: Option<Instant>,
}

impl<T> ControlledDelay<T> {
    /// Creates an empty discipline. A `target` of 5 mean run times and an `interval` of 20 are a
    /// good start. The type has an example.
    #[must_use]
    pub fn new(target: Duration, interval: Duration) -> Self {
        Self { items: VecDeque::new(), target, interval, busy_since: None }
    }

    fn is_overloaded(&self, now: Instant) -> bool {
        self.busy_since.is_some_and(|since| now.saturating_duration_since(since) > self.interval)
    }

    fn is_stale(&self, item: Option<&(Instant, T)>, now: Instant) -> bool {
        item.is_some_and(|&(arrival, _)| now.saturating_duration_since(arrival) > self.target)
    }

    /// When the oldest item will be discarded, unless it leaves first.
    fn next_discard(&self) -> Option<Instant> {
        let overloaded = self.busy_since?.checked_add(self.interval)?;
        let stale = self.items.front()?.0.checked_add(self.target)?;
        overloaded.max(stale).checked_add(Duration::from_nanos(1))
    }

    /// Discards what has waited too long, as far as the budget goes. Returns whether there was any.
    fn discard_stale(&mut self, cx: &mut Context<'_, T>) -> bool {
        let (now, before) = (cx.now(), self.len());
        while cx.discard_budget() != Some(0)
            && self.is_stale(self.items.front(), now)
            && let Some((_, item)) = self.items.pop_front()
        {
            cx.discard(item, Reason::TooLate);
        }
        release_spare(&mut self.items);
        self.len() < before
    }
}

impl<T> Discipline for ControlledDelay<T> {
    type Key = ();
    type Item = T;
    type Output = T;

    fn push(&mut self, (): (), item: T, cx: &mut Context<'_, T>) -> Option<Ticket> {
        let now = cx.now();
        if self.is_empty() {
            self.busy_since = Some(now);
        } else if self.is_overloaded(now) {
            self.discard_stale(cx);
        }
        self.items.push_back((now, item));
        None
    }

    fn pop(&mut self, cx: &mut Context<'_, T>) -> Pop<T> {
        if self.is_empty() {
            return Pop::Empty;
        }
        let now = cx.now();
        let next = if !self.is_overloaded(now) {
            self.items.pop_front()
        } else if self.discard_stale(cx) && cx.discard_budget().is_some() {
            cx.retry();
            return Pop::Blocked;
        } else if self.is_stale(self.items.back(), now) {
            // All that is left is for the next call to discard.
            return Pop::Until(now);
        } else {
            self.items.pop_back()
        };
        release_spare(&mut self.items);
        next.map(|(_, item)| item).into()
    }

    fn make_room(&mut self, (): &(), cx: &mut Context<'_, T>) -> WhenFull {
        if self.is_overloaded(cx.now()) {
            self.discard_stale(cx);
        }
        self.next_discard().map_or(WhenFull::Wait, WhenFull::AskAgain)
    }

    fn len(&self) -> usize {
        self.items.len()
    }

    fn drain(&mut self) -> Vec<T> {
        std::mem::take(&mut self.items).into_iter().map(|(_, item)| item).collect()
    }

    fn purge(&mut self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
        let dead = purge(&mut self.items, &|(_, item)| is_dead(item));
        dead.into_iter().map(|(_, item)| item).collect()
    }
}

impl<T> fmt::Debug for ControlledDelay<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlledDelay")
            .field("len", &self.len())
            .field("target", &self.target)
            .field("interval", &self.interval)
            .finish()
    }
}
