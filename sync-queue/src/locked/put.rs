//! The producer's side of a [`Monitor`].

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::monitor::{Monitor, STRIDE, State};
use crate::wait::backoff::Backoff;
use crate::wait::block::{Phase, Step, block};
use crate::wait::limit::deadline_after;
use crate::{Clock, Context, Discipline, Reason, Refused, Ticket, Wait, Waiter, WhenFull};

pub(super) type Entry<D> = (<D as Discipline>::Key, <D as Discipline>::Item);

impl<D: Discipline> Monitor<D> {
    /// `now` is the time, if the caller has just read it.
    #[inline]
    pub(super) fn put(
        &self,
        now: Option<Instant>,
        entry: Entry<D>,
        wait: Wait,
    ) -> Result<Option<Ticket>, Refused<Entry<D>>> {
        // The entry stays out here so that, should `admit` panic, it is dropped after unlocking.
        let mut entry = Some(entry);
        match self.write(now, |state, cx| self.place(state, cx, &mut entry, wait)) {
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
            self.admit(state, cx, key)?;
        }
        Ok(entry.take().and_then(|(key, item)| state.change(|d| d.push(key, item, cx))))
    }

    /// Asks the discipline whether an item may go in, and has it make room if need be.
    #[inline(always)]
    fn admit(
        &self,
        state: &mut State<D>,
        cx: &mut Context<'_, D::Item>,
        key: &D::Key,
    ) -> Result<(), WhenFull> {
        let before = state.discipline.len();
        let mut verdict = state.discipline.admit(key, cx).map_err(WhenFull::Refuse);
        // Admitted work may have overfilled the queue, so one discard is not always enough.
        while verdict.is_ok() && self.is_full(state) {
            let held = state.discipline.len();
            let answer = state.discipline.make_room(key, cx);
            verdict = if state.discipline.len() < held { Ok(()) } else { Err(answer) };
            // The queue has shrunk, and the rest of a mass expiry is for later calls.
            if state.discipline.len() < held && cx.discard_budget() == Some(0) {
                break;
            }
        }
        if state.discipline.len() != before {
            state.update_outlook();
        }
        verdict
    }

    #[cold]
    fn put_slowly(
        &self,
        mut entry: Option<Entry<D>>,
        wait: Wait,
        full: WhenFull,
    ) -> Result<Option<Ticket>, Refused<Entry<D>>> {
        let placed = match (full, wait.limit(Duration::MAX)) {
            (WhenFull::Refuse(reason), _) => Some(Err(reason)),
            (_, Duration::ZERO) => None,
            // A woken producer's next turn under the lock passes on what it leaves.
            (_, limit) => {
                block(Backoff::default(), deadline_after(limit), &(), |phase| {
                    self.put_again(&mut entry, wait, phase)
                })
                .0
            }
        };
        (placed.unwrap_or(Err(wait.no_room())))
            .map_err(|reason| Refused::new(entry.expect("a refused entry stays in place"), reason))
    }

    fn put_again(
        &self,
        entry: &mut Option<Entry<D>>,
        wait: Wait,
        phase: Phase,
    ) -> Step<'_, Result<Option<Ticket>, Reason>> {
        self.write(None, |state, cx| {
            if state.is_shutting_down {
                return Step::Done(Err(Reason::Closed));
            }
            match self.place(state, cx, entry, wait) {
                Ok(ticket) => Step::Done(Ok(ticket)),
                Err(WhenFull::Refuse(reason)) => Step::Done(Err(reason)),
                Err(_) if phase != Phase::Sleepy => Step::Retry,
                Err(full) => self.sleep_for_room(full),
            }
        })
    }

    /// Prepares, under the lock, for the wait that `full` calls for.
    fn sleep_for_room<T>(&self, full: WhenFull) -> Step<'_, T> {
        let prepared = self.room.prepare();
        match full {
            // Asked after preparing, the clock also shows that it has not jumped.
            WhenFull::AskAgain(time) => Step::Sleep(prepared, self.clock.real_time_until(time)),
            _ => Step::Sleep(prepared, None),
        }
    }

    /// See [`Backend::poll_room`](crate::Backend::poll_room).
    pub(super) fn poll_room<'a>(
        &'a self,
        key: &D::Key,
        waiter: &mut Waiter<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Reason>> {
        waiter.poll(waker, || {
            self.write(None, |state, cx| {
                if state.closed || state.is_shutting_down {
                    return Step::Done(Err(Reason::Closed));
                }
                match if self.is_full(state) { self.admit(state, cx, key) } else { Ok(()) } {
                    Ok(()) => Step::Done(Ok(())),
                    Err(WhenFull::Refuse(reason)) => Step::Done(Err(reason)),
                    Err(full) => {
                        state.futures.get_or_insert_default();
                        self.sleep_for_room(full)
                    }
                }
            })
        })
    }

    pub(super) fn put_all(
        &self,
        entries: Vec<Entry<D>>,
        wait: Wait,
    ) -> Result<(), Refused<Vec<Entry<D>>>> {
        let mut rest = VecDeque::from(entries);
        let mut next = rest.pop_front();
        while next.is_some() {
            let stride = self.write(None, |state, cx| {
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
}
