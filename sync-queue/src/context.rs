//! What a discipline is handed with each call.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use crate::clock::{AnyClock, Clock};
use crate::error::Reason;
use crate::in_flight::{Finished, InFlight};

/// What a [`Discipline`](crate::Discipline) is handed with each call: the time, and a place for
/// what it discards.
///
/// A queue makes these itself. Make one to drive a discipline without a queue:
///
/// ```
/// use shiftwork_sync_queue::{Context, Reason};
/// use std::time::Instant;
///
/// let start = Instant::now();
/// let mut cx = Context::at(start);
/// assert_eq!(cx.now(), start);
/// cx.discard("stale", Reason::TooLate);
/// assert_eq!(cx.take_discarded(), [("stale", Reason::TooLate)]);
/// ```
pub struct Context<'a, T> {
    clock: &'a AnyClock,
    now: Option<Instant>,
    discarded: Vec<(T, Reason)>,
    /// `None` outside a queue.
    finished: Option<&'a Arc<Finished>>,
    /// How many items may be discarded in all.
    pub(crate) budget: usize,
    pub(crate) wants_retry: bool,
    pub(crate) made_in_flight: bool,
}

impl<'a, T> Context<'a, T> {
    /// Creates a context that reads the system's clock if it is asked the time. [`Pop`](crate::Pop)
    /// has an example.
    #[inline]
    pub fn new() -> Self {
        static SYSTEM: AnyClock = AnyClock::SYSTEM;
        Self::on(&SYSTEM, None, None, usize::MAX)
    }

    /// Creates a context in which it is `now`: for driving a discipline in virtual time.
    /// The type has an example.
    #[inline]
    pub fn at(now: Instant) -> Self {
        Self { now: Some(now), ..Self::new() }
    }

    #[inline]
    pub(crate) fn on(
        clock: &'a AnyClock,
        now: Option<Instant>,
        finished: Option<&'a Arc<Finished>>,
        budget: usize,
    ) -> Self {
        let discarded = Vec::new();
        Self { clock, now, discarded, finished, budget, wants_retry: false, made_in_flight: false }
    }

    /// The present time. The clock is read on the first call only.
    /// The type has an example.
    #[inline]
    pub fn now(&mut self) -> Instant {
        *self.now.get_or_insert_with(|| self.clock.now())
    }

    /// The queue's clock, for a discipline that gives out something that will ask the time later.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Clock, Fifo, SyncQueue};
    ///
    /// let queue = SyncQueue::new(Fifo::<u8>::new());
    /// let (then, clock) = queue.update_with(|_, cx| (cx.now(), cx.clock().clone()));
    /// assert!(clock.now() >= then);
    /// ```
    #[must_use]
    pub fn clock(&self) -> &AnyClock {
        self.clock
    }

    /// Creates a guard to give out with an item. When it is dropped, the queue calls
    /// [`Discipline::finish`](crate::Discipline::finish) with `token`. [`InFlight`] has an example.
    pub fn in_flight(&mut self, token: usize) -> InFlight {
        self.made_in_flight = true;
        InFlight { finished: self.finished.cloned(), token }
    }

    /// How many more items should be discarded in this call. Outside a queue there is no limit.
    ///
    /// The caller runs the destructors of what is discarded, so a discipline that may discard many
    /// items, or slow ones, keeps to this. In a pop it is zero if the caller has discarded already
    /// or holds an item: what is dead should then be set aside for a later call.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Context, Fifo, Reason, SyncQueue};
    ///
    /// assert_eq!(Context::<u8>::new().discard_budget(), None);
    /// SyncQueue::new(Fifo::new()).update_with(|_, cx| {
    ///     let budget = cx.discard_budget().unwrap();
    ///     cx.discard("stale", Reason::TooLate);
    ///     assert_eq!(cx.discard_budget(), Some(budget - 1));
    /// });
    /// ```
    #[must_use]
    #[inline]
    pub fn discard_budget(&self) -> Option<usize> {
        self.finished.map(|_| self.budget.saturating_sub(self.discarded.len()))
    }

    /// Asks the queue to unlock, dispose of what was discarded, and make the same call again. It is
    /// for a pop that gives no item, and for [`discard_timers`](crate::Discipline::discard_timers).
    ///
    /// A pop that has discarded should do this rather than give a live item, which another consumer
    /// can then take while this one runs destructors. Outside a queue it does nothing.
    ///
    /// ```
    /// use shiftwork_sync_queue::{Context, Pop, Reason};
    ///
    /// /// Pops the last item that is not zero.
    /// fn pop(items: &mut Vec<u8>, cx: &mut Context<u8>) -> Pop<u8> {
    ///     while let Some(zero) = items.pop_if(|item| *item == 0) {
    ///         cx.discard(zero, Reason::TooLate);
    ///         if cx.discard_budget().is_some() {
    ///             cx.retry();
    ///             return Pop::Blocked;
    ///         }
    ///     }
    ///     items.pop().into()
    /// }
    /// assert_eq!(pop(&mut vec![7, 0], &mut Context::new()), Pop::Ready(7));
    /// ```
    pub fn retry(&mut self) {
        self.wants_retry = true;
    }

    /// Discards an item that had been accepted. The queue reports and drops it after unlocking.
    /// The type has an example.
    pub fn discard(&mut self, item: T, reason: Reason) {
        self.discarded.push((item, reason));
    }

    /// Takes what has been discarded so far, oldest first.
    /// The type has an example.
    #[inline]
    pub fn take_discarded(&mut self) -> Vec<(T, Reason)> {
        std::mem::take(&mut self.discarded)
    }

    #[inline]
    pub(crate) fn into_discarded(self) -> Vec<(T, Reason)> {
        self.discarded
    }

    #[inline]
    pub(crate) fn has_discarded(&self) -> bool {
        !self.discarded.is_empty()
    }
}

impl<T> Default for Context<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Context<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("now", &self.now)
            .field("discarded", &self.discarded.len())
            .finish()
    }
}
