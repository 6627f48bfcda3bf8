//! The lock around a discipline, and who is woken when it is released.
//!
//! Consumers that find nothing sleep in one of two roles. If the discipline has named a time, one of
//! them, the *watcher*, sleeps until then; the rest are *idle* and sleep without a timeout. Each
//! enlists under the lock, so the lock orders every wake-up.
//!
//! There is one rule. Whoever releases the lock compares the [`Outlook`] with the watcher's time,
//! and wakes the one consumer that this calls for. The watcher gives up its role whenever it takes
//! the lock, so the same rule hands the role on when it leaves with an item, times out or panics.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::internal::sync::{Mutex, MutexGuard};
use crate::internal::{AnyClock, EventCount, Intercept, ignore_panic};
use crate::{Context, Discipline, Pop, PopError, Reason};

pub(super) type OnDiscard<T> = Box<dyn Fn(T, Reason) + Send + Sync>;

pub(super) struct Monitor<D: Discipline> {
    state: Mutex<State<D>>,
    pub(super) capacity: Option<usize>,
    pub(super) clock: AnyClock,
    pub(super) idle: EventCount,
    pub(super) watcher: Arc<EventCount>,
    pub(super) room: Arc<EventCount>,
    pub(super) intercept: OnceLock<Intercept<D::Item>>,
    pub(super) on_discard: Option<OnDiscard<D::Item>>,
}

pub(super) struct State<D> {
    pub(super) discipline: D,
    pub(super) closed: bool,
    pub(super) outlook: Outlook,
    /// The time that the watcher sleeps until, if there is a watcher.
    pub(super) watched: Option<Instant>,
    /// The items that have left since a watcher last went to sleep.
    pub(super) burst: u32,
}

/// What the next pop is expected to find.
#[derive(Clone, Copy)]
pub(super) enum Outlook {
    Perhaps,
    Until(Instant),
    Blocked,
    Empty,
}

impl<D: Discipline> State<D> {
    /// Runs `change` on the discipline and brings the outlook up to date.
    #[inline]
    pub(super) fn change<R>(&mut self, change: impl FnOnce(&mut D) -> R) -> R {
        let result = change(&mut self.discipline);
        self.review();
        result
    }

    #[inline]
    fn review(&mut self) {
        self.outlook = if self.discipline.is_empty() {
            Outlook::Empty
        } else {
            self.discipline.not_before().map_or(Outlook::Perhaps, Outlook::Until)
        };
    }

    /// Fails with `Closed`, or else with `Empty`, whatever the discipline's reason.
    #[inline]
    pub(super) fn pop(&mut self, cx: &mut Context<'_, D::Item>) -> Result<D::Output, PopError> {
        self.outlook = match self.discipline.pop(cx) {
            Pop::Ready(output) => {
                self.burst = self.burst.saturating_add(1);
                self.review();
                return Ok(output);
            }
            _ if self.discipline.is_empty() => Outlook::Empty,
            Pop::Until(time) => Outlook::Until(time),
            Pop::Blocked | Pop::Empty => Outlook::Blocked,
        };
        let ended = self.closed && matches!(self.outlook, Outlook::Empty);
        Err(if ended { PopError::Closed } else { PopError::Empty })
    }

    #[inline]
    fn whom_to_wake(&self) -> Wake {
        match (self.outlook, self.watched) {
            (Outlook::Perhaps | Outlook::Until(_), None) => Wake::Idle,
            (Outlook::Perhaps, Some(_)) => Wake::Watcher,
            (Outlook::Until(time), Some(watched)) if time < watched => Wake::Watcher,
            (Outlook::Empty, _) if self.closed => Wake::Everyone,
            _ => Wake::Nobody,
        }
    }
}

#[derive(Clone, Copy)]
enum Wake {
    Nobody,
    Idle,
    Watcher,
    Everyone,
}

impl<D: Discipline> Monitor<D> {
    pub(super) fn new(discipline: D, capacity: Option<usize>) -> Self {
        let mut state =
            State { discipline, closed: false, outlook: Outlook::Empty, watched: None, burst: 0 };
        state.review();
        Self {
            state: Mutex::new(state),
            capacity,
            clock: AnyClock::SYSTEM,
            idle: EventCount::latest_first(),
            watcher: Arc::new(EventCount::latest_first()),
            room: Arc::new(EventCount::oldest_first()),
            intercept: OnceLock::new(),
            on_discard: None,
        }
    }

    #[inline]
    pub(super) fn is_full(&self, state: &State<D>) -> bool {
        self.capacity.is_some_and(|capacity| state.discipline.len() >= capacity)
    }

    /// Looks under the lock, and so wakes nobody.
    pub(super) fn read<R>(&self, look: impl FnOnce(&State<D>) -> R) -> R {
        look(&self.state.lock())
    }

    /// Runs `step` under the lock. After unlocking it wakes whom the new state calls for, and
    /// disposes of what the discipline threw out. `now` is the time, if the caller has just read it.
    #[inline]
    pub(super) fn write<R>(
        &self,
        now: Option<Instant>,
        step: impl FnOnce(&mut State<D>, &mut Context<'_, D::Item>) -> R,
    ) -> R {
        let mut after =
            Afterwards { monitor: self, cx: Context::on(&self.clock, now), done: false };
        let mut state = self.state.try_lock().unwrap_or_else(|| self.lock_patiently());
        let result = step(&mut state, &mut after.cx);
        let wake = state.whom_to_wake();
        let has_room = self.capacity.is_some() && !self.is_full(&state);
        drop(state);
        after.done = true;
        match wake {
            Wake::Nobody => {}
            Wake::Idle => self.idle.notify(),
            Wake::Watcher => self.watcher.notify(),
            Wake::Everyone => self.wake_everyone(),
        }
        if has_room {
            self.room.notify();
        }
        result
    }

    /// Waits for the lock in pauses of some microseconds. The state is many cache lines, and moving them between
    /// cores costs more than most steps, so it pays to let the holder take several in a row.
    #[cold]
    fn lock_patiently(&self) -> MutexGuard<'_, State<D>> {
        for _ in 0..3 {
            (0..256).for_each(|_| std::hint::spin_loop());
            if let Some(state) = self.state.try_lock() {
                return state;
            }
        }
        self.state.lock()
    }

    #[cold]
    pub(super) fn wake_everyone(&self) {
        [&self.idle, &self.watcher, &self.room].into_iter().for_each(EventCount::notify_all);
    }

    /// After a panic under the lock nothing is known, so everyone looks for themselves.
    #[cold]
    fn recover(&self) {
        self.state.lock().outlook = Outlook::Perhaps;
        self.wake_everyone();
    }

    /// A panic in here would cost the caller the item that it has popped, and the rest their report.
    #[cold]
    fn dispose(&self, discarded: Vec<(D::Item, Reason)>) {
        for (item, reason) in discarded {
            ignore_panic(|| self.report(item, reason));
        }
    }

    fn report(&self, item: D::Item, reason: Reason) {
        let item = match self.intercept.get() {
            Some(intercept) => intercept(item, reason),
            None => Some(item),
        };
        if let (Some(item), Some(on_discard)) = (item, &self.on_discard) {
            on_discard(item, reason);
        }
    }
}

/// What must follow the unlocking, on return and on unwinding alike.
struct Afterwards<'a, D: Discipline> {
    monitor: &'a Monitor<D>,
    cx: Context<'a, D::Item>,
    done: bool,
}

impl<D: Discipline> Drop for Afterwards<'_, D> {
    #[inline]
    fn drop(&mut self) {
        if !self.done {
            self.monitor.recover();
        }
        if self.cx.has_discarded() {
            self.monitor.dispose(self.cx.take_discarded());
        }
    }
}
