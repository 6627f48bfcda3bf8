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
//! [Futures](super::futures) take neither role.

use std::any::Any;
use std::collections::VecDeque;
use std::iter::{once, repeat_n, repeat_with};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::futures::Futures;
#[cfg(not(shiftwork_loom))]
use super::mutex::{Mutex, MutexGuard};
use super::watch::Watch;
use crate::in_flight::Finished;
use crate::internal::observer;
use crate::internal::sync::{MODEL, yield_now};
// The mutex has a model of its own. In the others, loom's stands for it.
#[cfg(shiftwork_loom)]
use crate::internal::sync::{Mutex, MutexGuard};
use crate::internal::unwind::ignore_panic;
use crate::wait::backoff::spin_for;
use crate::wait::event_count::EventCount;
use crate::{AnyClock, Clock, Context, DiscardHook, Discipline, Reason};

/// The most items that are moved in one hold of the lock.
pub(super) const STRIDE: usize = 256;

/// The most items that one call should discard: about a millisecond of work.
const DISCARD_BUDGET: usize = 2048;

/// Less than one step under the lock takes.
const STEP: Duration = Duration::from_nanos(10);

/// Times between two tries of the lock, in steps.
const SHORT_PAUSE: usize = 20;
const LONGEST_PAUSE: usize = 512;

const YIELDS: usize = 4;

pub(super) type OnDiscard<T> = Box<dyn Fn(T, Reason) + Send + Sync>;

pub(super) struct Monitor<D: Discipline> {
    state: Mutex<State<D>>,
    pub(super) capacity: Option<usize>,
    pub(super) max_in_flight: Option<usize>,
    pub(super) clock: AnyClock,
    pub(super) idle: Arc<EventCount>,
    pub(super) watcher: Arc<EventCount>,
    pub(super) futures: Arc<EventCount>,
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
    /// `None` until a future has waited, so that a queue of threads pays one branch for them.
    pub(super) futures: Option<Futures>,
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
            futures: None,
        };
        state.update_outlook();
        let [idle, watcher, futures] = [(); 3].map(|()| Arc::new(EventCount::latest_first()));
        Self {
            max_in_flight: state.discipline.max_in_flight(),
            state: Mutex::new(state),
            capacity,
            clock: AnyClock::SYSTEM,
            finished: Arc::new(Finished::new(
                [Arc::clone(&idle), Arc::clone(&watcher)],
                Arc::clone(&futures),
            )),
            idle,
            watcher,
            futures,
            room: Arc::new(EventCount::oldest_first()),
            executor: OnceLock::new(),
            on_discard: None,
        }
    }

    #[inline]
    pub(super) fn is_full(&self, state: &State<D>) -> bool {
        self.capacity.is_some_and(|capacity| state.discipline.backlog() >= capacity)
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

    /// See [`Backend::not_before`](crate::Backend::not_before).
    pub(super) fn not_before(&self) -> Option<Instant> {
        self.read(|state| match state.outlook {
            Outlook::Until(time) if !self.finished.is_pending() => Some(time),
            _ => None,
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
        let mut state = self.state.try_lock().unwrap_or_else(|| self.lock_contended());
        let mut cx = Context::on(&self.clock, now, Some(&self.finished), DISCARD_BUDGET);
        // Not a drop guard, which would need the context in memory. This way a discipline that
        // ignores its context does not pay for one.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if state.tracks_finishes {
                crate::internal::cold_path();
                self.deliver_tokens(&mut state, &mut cx);
            }
            (step(&mut state, &mut cx), self.capacity.is_some() && !self.is_full(&state))
        }));
        let (made_in_flight, discarded) = (cx.made_in_flight, cx.into_discarded());
        let (result, has_room) = match outcome {
            Ok(done) => done,
            Err(panic) => self.recover(state, made_in_flight, discarded, panic),
        };
        if state.tracks_finishes | made_in_flight {
            self.await_tokens(&mut state);
        }
        if state.futures.is_some() {
            self.unlock_for_futures(state, has_room);
        } else {
            self.unlock(state, has_room);
        }
        if !discarded.is_empty() {
            self.dispose(discarded);
        }
        result
    }

    /// Unlocks, and wakes the consumer thread and the producer that the state calls for.
    #[inline(always)]
    fn unlock(&self, state: MutexGuard<'_, State<D>>, has_room: bool) {
        let consumers = self.whom_to_wake(&state);
        let has_ended = state.closed && matches!(state.outlook, Outlook::Empty);
        drop(state);
        if let Some(consumers) = consumers {
            consumers.notify();
        } else if has_ended {
            self.wake_everyone();
        }
        if has_room {
            self.room.notify();
        }
    }

    #[cold]
    #[inline(never)]
    fn unlock_for_futures(&self, mut state: MutexGuard<'_, State<D>>, has_room: bool) {
        let wakes = self.futures_to_wake(&mut state);
        self.unlock(state, has_room);
        self.wake_futures(wakes);
    }

    #[inline]
    fn whom_to_wake(&self, state: &State<D>) -> Option<&EventCount> {
        match (state.watched, state.outlook) {
            (None, Outlook::Perhaps | Outlook::Until(_)) => Some(&self.idle),
            (Some(_), Outlook::Perhaps) => Some(&self.watcher),
            (Some(watched), Outlook::Until(time)) if time < watched => Some(&self.watcher),
            _ => None,
        }
    }

    /// Inlined, since a call would need the context in memory: see `write`.
    #[inline(always)]
    fn deliver_tokens(&self, state: &mut State<D>, cx: &mut Context<'_, D::Item>) {
        // A token that is dropped under the lock must wake no future. `await_tokens` asks again.
        if self.futures.has_waiters() {
            self.finished.cancel_wake();
        }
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

    /// Waits for the lock in three stages, and then sleeps:
    ///
    /// 1. One short pause, for a holder that takes a single step.
    /// 2. Long pauses. The state is many cache lines, and moving them between cores costs more than
    ///    most steps, so it pays to let a busy holder take several in a row. It can take no more
    ///    than the capacity, though, and must not run out and go to sleep.
    /// 3. Yields, for a holder that has been preempted.
    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, State<D>> {
        if MODEL {
            return self.state.lock();
        }
        let long = self.capacity.map_or(LONGEST_PAUSE, |items| items.clamp(8, LONGEST_PAUSE));
        let pauses = once(long.min(SHORT_PAUSE)).chain(repeat_n(long, 3 * LONGEST_PAUSE / long));
        let spins = pauses.map(|steps| spin_for(STEP * steps as u32));
        let mut waits = spins.chain(repeat_with(yield_now).take(YIELDS));
        waits.find_map(|()| self.state.try_lock()).unwrap_or_else(|| self.state.lock())
    }

    #[cold]
    pub(super) fn wake_everyone(&self) {
        for event in [&self.idle, &self.watcher, &self.futures, &self.room] {
            event.notify_all();
        }
    }

    /// After a panic under the lock nothing is known, so everyone looks for themselves.
    #[cold]
    fn recover(
        &self,
        mut state: MutexGuard<'_, State<D>>,
        made_in_flight: bool,
        discarded: Vec<(D::Item, Reason)>,
        panic: Box<dyn Any + Send>,
    ) -> ! {
        state.outlook = Outlook::Perhaps;
        state.tracks_finishes |= made_in_flight;
        drop(state);
        self.wake_everyone();
        self.dispose(discarded);
        resume_unwind(panic)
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
