//! The consumer's side of a [`Monitor`].

use std::mem;
use std::time::{Duration, Instant};

use super::monitor::{Monitor, Outlook, STRIDE, State};
use crate::wait::backoff::Backoff;
use crate::wait::block::{Phase, Step, block};
use crate::wait::limit::deadline_after;
use crate::{Clock, Context, Discipline, ParkHooks, Pop, PopError, Wait};

/// Why a pop under the lock gave nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
// A word, or the item in a `Result` with it is copied in odd pieces, which stalls the next copy.
#[repr(usize)]
enum Miss {
    Empty,
    Closed,
    /// The discipline asked to be called again.
    Retry,
}

impl<D: Discipline> State<D> {
    fn end_watch(&mut self) {
        if self.watch.end(Instant::now) {
            self.watched = None;
        }
    }

    /// When a consumer that has found nothing should pop again, unless it is woken.
    fn time_to_watch(&self) -> Option<Instant> {
        match self.outlook {
            Outlook::Until(time) => Some(time),
            Outlook::Empty => self.discipline.next_cleanup(),
            Outlook::Perhaps | Outlook::Blocked => None,
        }
    }

    #[inline]
    fn pop(&mut self, cx: &mut Context<'_, D::Item>) -> Result<D::Output, Miss> {
        self.outlook = match self.discipline.pop(cx) {
            Pop::Ready(output) => {
                self.watch.count_item();
                self.update_outlook();
                return Ok(output);
            }
            _ if self.discipline.is_empty() => Outlook::Empty,
            _ if cx.wants_retry => {
                self.outlook = Outlook::Perhaps;
                return Err(Miss::Retry);
            }
            Pop::Until(time) => Outlook::Until(time),
            Pop::Blocked | Pop::Empty => Outlook::Blocked,
        };
        let has_ended = self.closed && matches!(self.outlook, Outlook::Empty);
        Err(if has_ended { Miss::Closed } else { Miss::Empty })
    }
}

impl<D: Discipline> Monitor<D> {
    #[inline]
    pub(super) fn take(&self, wait: Wait, hooks: &dyn ParkHooks) -> Result<D::Output, PopError> {
        match self.write(None, State::pop) {
            Ok(output) => Ok(output),
            Err(miss) => self.take_slowly(wait, hooks, miss),
        }
    }

    /// Pops again for as long as the discipline asks. This call has had its share of discarding.
    fn retry(&self, mut taken: Result<D::Output, Miss>) -> Result<D::Output, Miss> {
        while matches!(taken, Err(Miss::Retry)) {
            taken = self.write(None, |state, cx| {
                cx.budget = 0;
                state.pop(cx)
            });
        }
        taken
    }

    #[cold]
    fn take_slowly(
        &self,
        wait: Wait,
        hooks: &dyn ParkHooks,
        miss: Miss,
    ) -> Result<D::Output, PopError> {
        let limit = wait.limit(Duration::MAX);
        let mut taken = self.retry(Err(miss));
        if matches!(taken, Err(Miss::Empty)) && !limit.is_zero() {
            let mut role = Watcher { monitor: self, is_held: false };
            // A woken consumer's next turn under the lock passes on what it leaves.
            let (found, _) = block(Backoff::default(), deadline_after(limit), hooks, |phase| {
                role.attempt(phase)
            });
            taken = found.unwrap_or(Err(Miss::Empty));
        }
        taken.map_err(|miss| if miss == Miss::Closed { PopError::Closed } else { wait.no_item() })
    }

    /// How long the caller sleeps as the second watcher, if one is wanted. If one no longer is, it
    /// sets `wakes_first`, and the caller wakes the first after unlocking.
    fn begin_second_watch(&self, state: &mut State<D>, wakes_first: &mut bool) -> Option<Duration> {
        if !state.watch.wants_second() {
            return None;
        }
        let until = match state.outlook {
            Outlook::Until(time) => self.clock.real_time_until(time),
            _ => None,
        };
        let sleep = state.watch.begin_second(until, Instant::now());
        *wakes_first = sleep.is_none();
        sleep
    }

    /// Appends items that are ready. Each is converted under the lock and appended at once, so that
    /// a panic in a later pop does not lose it.
    pub(super) fn take_ready<U>(
        &self,
        into: &mut Vec<U>,
        mut max: usize,
        mut convert: impl FnMut(D::Output) -> U,
    ) {
        while max > 0 {
            let stride = self.write(None, |state, cx| {
                for _ in 0..max.min(STRIDE) {
                    // No destructor should hold up the items that the caller has already.
                    if !into.is_empty() {
                        cx.budget = 0;
                    }
                    into.push(convert(state.pop(cx)?));
                    max -= 1;
                }
                Ok(())
            });
            if stride.is_err_and(|miss: Miss| miss != Miss::Retry) {
                return;
            }
        }
    }
}

/// The watcher's role, which is given up even if a clock or a hook panics while a thread holds it.
struct Watcher<'a, D: Discipline> {
    monitor: &'a Monitor<D>,
    is_held: bool,
}

impl<'a, D: Discipline> Watcher<'a, D> {
    /// Pops, or else prepares to sleep: as the watcher if one is needed, and otherwise as idle.
    fn attempt(&mut self, phase: Phase) -> Step<'a, Result<D::Output, Miss>> {
        let (monitor, mut step, mut wakes_first) = (self.monitor, Step::Retry, false);
        let taken = monitor.write(None, |state, cx| {
            if mem::take(&mut self.is_held) {
                state.end_watch();
            }
            let taken = state.pop(cx);
            // A thread that has destructors to run cannot keep watch.
            if !matches!(taken, Err(Miss::Empty)) || phase == Phase::Last || cx.has_discarded() {
                return taken;
            }
            if let (Some(time), None) = (state.time_to_watch(), state.watched) {
                let prepared = monitor.watcher.prepare();
                // Asked after preparing, it is also the check that the clock has not jumped.
                let until = monitor.clock.real_time_until(time);
                (state.watched, self.is_held) = (Some(time), true);
                step = Step::Sleep(prepared, state.watch.begin(until, Instant::now()));
            } else if let Some(sleep) = monitor.begin_second_watch(state, &mut wakes_first) {
                self.is_held = true;
                step = Step::Sleep(monitor.watcher.prepare(), Some(sleep));
            } else if phase == Phase::Sleepy || state.watched.is_some() {
                step = Step::Sleep(monitor.idle.prepare(), None);
            }
            taken
        });
        if wakes_first {
            monitor.watcher.notify();
        }
        match monitor.retry(taken) {
            Err(Miss::Empty) => step,
            taken => Step::Done(taken),
        }
    }
}

impl<D: Discipline> Drop for Watcher<'_, D> {
    fn drop(&mut self) {
        if self.is_held {
            self.monitor.write(None, |state, _| state.end_watch());
        }
    }
}
