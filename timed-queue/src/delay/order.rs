//! The discipline of timers.

use std::fmt;
use std::time::Instant;

use crate::tick::{NEVER, Origin, Tick};
use crate::timeline::Timeline;
use crate::{Context, Discipline, Due, KeepTimers, Pop, Reason, Ticket};

/// Each item at its time and not before, and equal times in arrival order: the discipline of
/// [`DelayQueue`](crate::DelayQueue). On its own it is a timer list for a single thread.
///
/// ```
/// use shiftwork_timed_queue::{Context, Delay, Discipline, Due, Pop};
/// use std::time::{Duration, Instant};
///
/// let start = Instant::now();
/// let later = start + Duration::from_secs(5);
/// let mut timers = Delay::new();
/// timers.push(Due::At(later), "ring", &mut Context::at(start));
/// assert_eq!(timers.pop(&mut Context::at(start)), Pop::Until(later));
/// assert_eq!(timers.pop(&mut Context::at(later)), Pop::Ready("ring"));
/// ```
pub struct Delay<T> {
    timeline: Timeline<T>,
    origin: Origin,
    /// The latest time seen. A backlog that was due by then leaves without a look at the clock.
    reached: Tick,
    /// The last tick that was converted, and its time. The queue asks for it after every change.
    converted: (Tick, Option<Instant>),
    keep: Option<KeepTimers>,
    /// While a shutdown is discarding timers, those later than this are as good as gone: they are
    /// neither popped nor drained. Otherwise it is `NEVER`.
    cutoff: Tick,
    /// The page of the timeline that the shutdown looks at next.
    next_page: usize,
}

impl<T> Delay<T> {
    /// Creates an empty list of timers. The type has an example.
    #[must_use]
    pub fn new() -> Self {
        Self {
            timeline: Timeline::new(),
            origin: Origin::new(),
            reached: Tick::MIN,
            converted: (NEVER, None),
            keep: None,
            cutoff: NEVER,
            next_page: 0,
        }
    }

    /// Moves the item that `ticket` names to `time`, and gives it. `None` if it is gone, or if a
    /// shutdown would not wait for that time.
    pub(super) fn reschedule(
        &mut self,
        ticket: Ticket,
        time: Option<Instant>,
        cx: &mut Context<'_, T>,
    ) -> Option<&mut T> {
        let tick = time.map_or(NEVER, |time| self.origin.tick(time));
        let is_moved =
            tick <= self.horizon(cx) && self.timeline.reschedule(ticket, tick.min(self.cutoff));
        self.timeline.get_mut(ticket).filter(|_| is_moved)
    }

    /// Moves the items that `keep` rejects to `removed`.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool, removed: &mut Vec<T>) {
        let mut page = 0;
        while self.timeline.has_page(page) {
            self.timeline.remove_from_page(page, |_, item| !keep(item), |item| removed.push(item));
            page += 1;
        }
    }

    /// The time of the earliest item, given its tick.
    #[inline]
    fn first_time(&mut self, first: Tick) -> Option<Instant> {
        if self.converted.0 != first {
            self.converted = (first, self.origin.time(first));
        }
        self.converted.1
    }

    /// The latest time that is still waited for.
    #[inline]
    fn horizon(&self, cx: &mut Context<'_, T>) -> Tick {
        match self.keep {
            None => NEVER,
            Some(KeepTimers::Finite) => NEVER - 1,
            Some(_) => self.origin.tick(cx.now()),
        }
    }
}

impl<T> Discipline for Delay<T> {
    type Key = Due;
    type Item = T;
    type Output = T;

    #[inline]
    fn push(&mut self, due: Due, item: T, cx: &mut Context<'_, T>) -> Option<Ticket> {
        let tick = self.origin.due(due, || self.origin.tick(cx.now()));
        if tick > self.horizon(cx) {
            cx.discard(item, Reason::Shutdown);
            return Some(Ticket::unique());
        }
        Some(self.timeline.insert(tick.min(self.cutoff), item))
    }

    #[inline]
    fn pop(&mut self, cx: &mut Context<'_, T>) -> Pop<T> {
        let Some(first) = self.timeline.first() else { return Pop::Empty };
        if first > self.cutoff {
            return Pop::Blocked;
        }
        if first > self.reached {
            self.reached = self.origin.tick(cx.now()).min(NEVER - 1);
            if first > self.reached {
                return self.first_time(first).map_or(Pop::Blocked, Pop::Until);
            }
        }
        self.timeline.pop_first().into()
    }

    #[inline]
    fn len(&self) -> usize {
        self.timeline.len()
    }

    fn drain(&mut self) -> Vec<T> {
        self.timeline.drain(self.cutoff).collect()
    }

    #[inline]
    fn remove(&mut self, ticket: Ticket) -> Option<T> {
        self.timeline.remove(ticket)
    }

    #[inline]
    fn not_before(&mut self) -> Option<Instant> {
        let first = self.timeline.first()?;
        self.first_time(first)
    }

    /// A time delays only the first poll.
    fn resume_key(_: &Due) -> Option<Due> {
        Some(Due::default())
    }

    fn discard_timers(&mut self, keep: KeepTimers, cx: &mut Context<'_, T>) {
        if self.cutoff == NEVER {
            self.keep = Some(keep);
            (self.cutoff, self.next_page) = (self.horizon(cx), 0);
        }
        while self.timeline.has_page(self.next_page) {
            let discard = |item| cx.discard(item, Reason::Shutdown);
            self.timeline.remove_from_page(self.next_page, |due, _| due > self.cutoff, discard);
            self.next_page += 1;
            // A page at a time, so that a timed shutdown can stop between any two.
            if cx.discard_budget().is_some() && self.timeline.has_page(self.next_page) {
                return cx.retry();
            }
        }
        self.cutoff = NEVER;
    }
}

impl<T> Default for Delay<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Delay<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delay").field("len", &self.len()).finish()
    }
}
