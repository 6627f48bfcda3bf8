//! The futures that wait in a [`Monitor`].
//!
//! A woken future may never be polled, so it can neither be the watcher nor pass a wake-up along as
//! a thread does. So none relies on another, and those that wait for an item have a list of their own:
//!
//! | what happens | which futures are woken |
//! |---|---|
//! | items may be ready | one for each that has not been announced yet |
//! | the discipline names a time | all, if any would sleep past it; each then sets its own alarm |
//! | room appears | one for each place that has not been announced yet |
//! | the clock jumps, or a held-back item may be let go | all |

use std::mem;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::monitor::{Monitor, Outlook, State};
use crate::internal::unwind::ignore_panic;
use crate::wait::block::Step;
use crate::{Clock, Discipline, Waiter};

/// What the monitor knows of its waiting futures.
#[derive(Default)]
pub(super) struct Futures {
    /// The last of the consumers' alarms, on the queue's clock. It may err towards late. `None` if
    /// all have been woken since one registered.
    last_alarm: Option<Alarm>,
    items: Announced,
    room: Announced,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Alarm {
    At(Instant),
    Never,
}

/// How many items, or free places, futures have been woken for.
#[derive(Default)]
struct Announced(usize);

impl Announced {
    /// Notes that there are now `count`, and says how many of them are new.
    fn update(&mut self, count: usize) -> usize {
        count.saturating_sub(mem::replace(&mut self.0, count))
    }
}

/// How many futures to wake at each end.
pub(super) struct Wakes {
    consumers: usize,
    producers: usize,
}

/// Stands for every future in a list.
const ALL: usize = usize::MAX;

impl<D: Discipline> Monitor<D> {
    /// What the new state calls for, beyond the one notification that any free room gets.
    pub(super) fn futures_to_wake(&self, state: &mut State<D>) -> Wakes {
        let mut wakes = Wakes { consumers: ALL, producers: ALL };
        let State { discipline, outlook, futures, .. } = state;
        let futures = futures.get_or_insert_default();
        // A panic in the discipline would cost the caller the item that it has popped.
        ignore_panic(|| {
            let ready = if matches!(outlook, Outlook::Perhaps) { discipline.len() } else { 0 };
            let room = self.capacity.map_or(0, |most| most.saturating_sub(discipline.backlog()));
            wakes.producers = futures.room.update(room).saturating_sub(1);
            // At least one, as for threads: a count does not show an item that has replaced another.
            wakes.consumers = futures.items.update(ready).max(ready.min(1));
        });
        if matches!(*outlook, Outlook::Until(time) if futures.last_alarm > Some(Alarm::At(time))) {
            (futures.last_alarm, wakes.consumers) = (None, ALL);
        }
        wakes
    }

    pub(super) fn wake_futures(&self, wakes: Wakes) {
        for (list, count) in [(&self.futures, wakes.consumers), (&self.room, wakes.producers)] {
            if count == ALL { list.notify_all() } else { list.notify_many(count) }
        }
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
                let futures = state.futures.get_or_insert_default();
                futures.last_alarm = futures.last_alarm.max(Some(alarm));
                Step::Sleep(prepared, sleep)
            })
        })
    }
}
