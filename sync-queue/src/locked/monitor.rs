//! The lock around a discipline, and who is woken when it is released.
//!
//! Consumers that find nothing sleep in one of two roles. If the discipline has named a time, one of
//! them, the *watcher*, sleeps until then; the rest are *idle* and sleep without a timeout. Each
//! prepares under the lock, so the lock orders every wake-up.
//!
//! There is one rule. Whoever releases the lock compares the [`Outlook`] with the watcher's time,
//! and wakes the one consumer that this calls for. The watcher gives up its role whenever it takes
//! the lock, so the same rule hands the role on when it leaves with an item, times out or panics.
//! While timers are dense there may be a second watcher, which then inherits the role: see [`Watch`].

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::watch::Watch;
use crate::in_flight::Finished;
use crate::internal::observer;
use crate::internal::sync::{Mutex, MutexGuard};
use crate::internal::unwind::ignore_panic;
use crate::wait::event_count::EventCount;
use crate::{AnyClock, Clock, Context, DiscardHook, Discipline, Reason};

/// The most items that are moved in one hold of the lock.
pub(super) const STRIDE: usize = 256;

/// The most items that one call should discard: a few tenths of a millisecond of work.
const DISCARD_BUDGET: usize = 4096;

pub(super) type OnDiscard<T> = Box<dyn Fn(T, Reason) + Send + Sync>;

pub(super) struct Monitor<D: Discipline> {
    state: Mutex<State<D>>,
    pub(super) capacity: Option<usize>,
    pub(super) clock: AnyClock,
    pub(super) idle: Arc<EventCount>,
    pub(super) watcher: Arc<EventCount>,
    pub(super) room: Arc<EventCount>,
    finished: Arc<Finished>,
    /// The executor's hook, which comes before the user's.
    pub(super) executor: OnceLock<DiscardHook<D::Item>>,
    pub(super) on_discard: Option<OnDiscard<D::Item>>,
}

pub(super) struct State<D> {
    pub(super) discipline: D,
    pub(super) closed: bool,
    /// Whether producers that wait for room are refused.
    pub(super) is_shutting_down: bool,
    /// Whether the discipline has ever given out an `InFlight`.
    tracks_finishes: bool,
    /// The tokens on their way to the discipline, kept here so that a panic loses only one.
    tokens: VecDeque<usize>,
    pub(super) outlook: Outlook,
    /// The time that the watcher sleeps until, if there is a watcher.
    pub(super) watched: Option<Instant>,
    pub(super) watch: Watch,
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
        self.update_outlook();
        result
    }

    #[inline]
    pub(super) fn update_outlook(&mut self) {
        self.outlook = if self.discipline.is_empty() {
            Outlook::Empty
        } else {
            self.discipline.not_before().map_or(Outlook::Perhaps, Outlook::Until)
        };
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
        let mut state = State {
            discipline,
            closed: false,
            is_shutting_down: false,
            tracks_finishes: false,
            tokens: VecDeque::new(),
            outlook: Outlook::Empty,
            watched: None,
            watch: Watch::default(),
        };
        state.update_outlook();
        let [idle, watcher] = [(); 2].map(|()| Arc::new(EventCount::latest_first()));
        Self {
            state: Mutex::new(state),
            capacity,
            clock: AnyClock::SYSTEM,
            finished: Arc::new(Finished::new([Arc::clone(&idle), Arc::clone(&watcher)])),
            idle,
            watcher,
            room: Arc::new(EventCount::oldest_first()),
            executor: OnceLock::new(),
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

    /// See [`Backend::has_due`](crate::Backend::has_due).
    pub(super) fn has_due(&self) -> bool {
        self.read(|state| match state.outlook {
            Outlook::Empty => false,
            Outlook::Perhaps => true,
            _ if self.finished.is_pending() || state.discipline.is_throttled() => true,
            Outlook::Until(time) => time <= self.clock.now(),
            Outlook::Blocked => false,
        })
    }

    /// Tells the discipline of the items that have finished, if any have.
    pub(super) fn flush(&self) {
        if self.finished.is_pending() {
            self.write(None, |_, _| ());
        }
    }

    /// Runs `step` under the lock. After unlocking it wakes whom the new state calls for, and
    /// disposes of what the discipline discarded. `now` is the time, if the caller has just read it.
    #[inline]
    pub(super) fn write<R>(
        &self,
        now: Option<Instant>,
        step: impl FnOnce(&mut State<D>, &mut Context<'_, D::Item>) -> R,
    ) -> R {
        let cx = Context::on(&self.clock, now, Some(&self.finished), DISCARD_BUDGET);
        let mut after = AfterUnlock { monitor: self, cx, done: false };
        let mut state = self.state.try_lock().unwrap_or_else(|| self.lock_contended());
        if state.tracks_finishes {
            self.deliver_tokens(&mut state, &mut after.cx);
        }
        let result = step(&mut state, &mut after.cx);
        if state.tracks_finishes | after.cx.made_in_flight {
            self.await_tokens(&mut state);
        }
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

    #[inline(never)]
    fn deliver_tokens(&self, state: &mut State<D>, cx: &mut Context<'_, D::Item>) {
        if self.finished.is_pending() {
            self.finished.take(&mut state.tokens);
        }
        while let Some(token) = state.tokens.pop_front() {
            state.change(|discipline| discipline.finish(token, cx));
        }
    }

    /// While items are held back, a token may be what they wait for.
    #[inline(never)]
    fn await_tokens(&self, state: &mut State<D>) {
        state.tracks_finishes = true;
        let holds_back = matches!(state.outlook, Outlook::Until(_) | Outlook::Blocked);
        if holds_back && !self.finished.request_wake() {
            state.outlook = Outlook::Perhaps;
        }
    }

    /// Waits for the lock in pauses of some microseconds. The state is many cache lines, and moving them between
    /// cores costs more than most steps, so it pays to let the holder take several in a row.
    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, State<D>> {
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
        [&self.idle, &self.watcher, &self.room].iter().for_each(|event| event.notify_all());
    }

    /// After a panic under the lock nothing is known, so everyone looks for themselves.
    #[cold]
    fn recover(&self, made_in_flight: bool) {
        let mut state = self.state.lock();
        state.outlook = Outlook::Perhaps;
        state.tracks_finishes |= made_in_flight;
        drop(state);
        self.wake_everyone();
    }

    /// A panic in here would cost the caller the item that it has popped, and the rest their report.
    #[cold]
    fn dispose(&self, discarded: Vec<(D::Item, Reason)>) {
        for (item, reason) in discarded {
            let mut item = Some(item);
            observer::report(reason, self.executor.get().is_none(), &mut || {
                ignore_panic(|| item.take().map_or((), |item| self.report(item, reason)));
            });
        }
    }

    fn report(&self, item: D::Item, reason: Reason) {
        let item = match self.executor.get() {
            Some(hook) => hook(item, reason),
            None => Some(item),
        };
        if let (Some(item), Some(on_discard)) = (item, &self.on_discard) {
            on_discard(item, reason);
        }
    }
}

/// What must follow the unlocking, on return and on unwinding alike.
struct AfterUnlock<'a, D: Discipline> {
    monitor: &'a Monitor<D>,
    cx: Context<'a, D::Item>,
    done: bool,
}

impl<D: Discipline> Drop for AfterUnlock<'_, D> {
    #[inline]
    fn drop(&mut self) {
        if !self.done {
            self.monitor.recover(self.cx.made_in_flight);
        }
        if self.cx.has_discarded() {
            self.monitor.dispose(self.cx.take_discarded());
        }
    }
}
