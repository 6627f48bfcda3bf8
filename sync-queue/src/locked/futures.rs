//! The futures that wait for an item of a [`Monitor`].
//!
//! A woken future may never be polled, so it can neither be the watcher nor pass a wake-up along as
//! a thread does. Futures therefore have a list of their own, and none relies on another:
//!
//! | what happens | which futures are woken |
//! |---|---|
//! | items may be ready | one for each that has not been announced yet |
//! | the discipline names a time | all, if any would sleep past it; each then sets its own alarm |
//! | the clock jumps, or a held-back item may be let go | all |

use std::mem;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::monitor::{Monitor, Outlook, State};
use crate::wait::block::Step;
use crate::{Clock, Discipline, Waiter};

/// What the monitor knows of its waiting futures.
#[derive(Default)]
pub(super) struct Futures {
    /// The last of their alarms, on the queue's clock. It may err towards late. `None` if no future
    /// has ever waited, or all have been woken since.
    last_alarm: Option<Alarm>,
    items: Announced,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Alarm {
    At(Instant),
    Never,
}

/// How many items, or free places, waiters have been woken for.
#[derive(Default)]
pub(super) struct Announced(usize);

impl Announced {
    /// Notes that there are now `count`, and says how many waiters to wake: one for each that is
    /// new, and at least one while there are any.
    #[inline]
    pub(super) fn update(&mut self, count: usize) -> usize {
        count.saturating_sub(mem::replace(&mut self.0, count)).max(count.min(1))
    }
}

impl Futures {
    #[inline]
    pub(super) fn may_be_waiting(&self) -> bool {
        self.last_alarm.is_some()
    }
}

/// Stands for every future in the list.
const ALL: usize = usize::MAX;

impl<D: Discipline> Monitor<D> {
    /// How many futures the new state calls for. `len` is the discipline's.
    #[inline(never)]
    pub(super) fn futures_to_wake(&self, state: &mut State<D>, len: usize) -> usize {
        let futures = &mut state.futures;
        let is_ready = matches!(state.outlook, Outlook::Perhaps);
        let count = futures.items.update(if is_ready { len } else { 0 });
        match state.outlook {
            Outlook::Until(time) if futures.last_alarm > Some(Alarm::At(time)) => {
                *futures = Futures::default();
                ALL
            }
            _ => count,
        }
    }

    #[cold]
    pub(super) fn wake_futures(&self, count: usize) {
        if count == ALL { self.futures.notify_all() } else { self.futures.notify_many(count) }
    }

    /// See [`Backend::poll_item`](crate::Backend::poll_item).
    pub(super) fn poll_item<'a>(&'a self, waiter: &mut Waiter<'a>, waker: &Waker) -> Poll<()> {
        waiter.poll(waker, || {
            self.write(None, |state, _| {
                let alarm = match state.outlook {
                    Outlook::Perhaps => return Step::Done(()),
                    Outlook::Empty if state.closed => return Step::Done(()),
                    Outlook::Empty | Outlook::Blocked => Alarm::Never,
                    Outlook::Until(time) => Alarm::At(time),
                };
                let prepared = self.futures.prepare();
                let sleep = match alarm {
                    // Asked after preparing, it is also the check that the clock has not jumped.
                    Alarm::At(time) => self.clock.real_time_until(time),
                    Alarm::Never => None,
                };
                if sleep == Some(Duration::ZERO) {
                    return Step::Done(());
                }
                state.futures.last_alarm = state.futures.last_alarm.max(Some(alarm));
                Step::Sleep(prepared, sleep)
            })
        })
    }
}
