//! The life of a future in its join cell.
//!
//! Its first poll is queued as any task with a handle is. Each later one is a *step*: a task that a
//! wake submits to the future's executor.

use std::num::NonZeroU64;

use super::home::{HomeRef, Stay, Terms};
use super::links::FutureLinks;
use super::raw::{FutureCell, Locked, Right};
use crate::layer::Layer;
use crate::panic::ignore_panic;
use crate::{JoinError, Outcome, Reason, Ticket};

/// The task's side.
impl FutureCell {
    /// Gives it its first poll, or ends it with `error`.
    #[inline]
    pub(super) fn start(&self, right: Right<'_>, error: Option<JoinError>) -> Outcome {
        if let Some(error) = error {
            return self.abandon(right, error);
        }
        match right.poll() {
            Ok(ready) => self.end(|layer| ready.end(layer)),
            Err(right) => self.suspend(right, true),
        }
    }

    /// Runs a step. The outcome is `Cancelled` if the future has ended since it was queued.
    #[inline]
    pub(crate) fn run_step(&self) -> Outcome {
        match self.resume() {
            None => Outcome::Cancelled,
            Some((right, true)) => self.abandon(right, JoinError::Discarded(Reason::Dropped)),
            Some((right, false)) => match right.poll() {
                Ok(ready) => self.end(|layer| ready.end(layer)),
                Err(right) => self.suspend(right, false),
            },
        }
    }

    #[inline]
    fn suspend(&self, right: Right<'_>, is_first_poll: bool) -> Outcome {
        if is_first_poll && let Some(home) = self.home() {
            (*home).as_ref().list(self);
        }
        let Err(right) = right.suspend() else { return Outcome::Suspended };
        let error = self.with_links(|links| links.abort.take());
        self.abandon(right, error.map_or(JoinError::Discarded(Reason::Dropped), JoinError::from))
    }

    /// Ends a future that has started: at once, or else as soon as its poll returns. Gives the
    /// outcome in the first case.
    pub(crate) fn abort(&self, why: Abort) -> Option<Outcome> {
        let why = self.with_links(|links| *links.abort.get_or_insert(why));
        self.interrupt().map(|right| self.abandon(right, why.into()))
    }

    fn abandon(&self, right: Right<'_>, error: JoinError) -> Outcome {
        self.end(|layer| right.end(Some(error), layer))
    }

    /// Calls `end` with the layers, tells the handle, and has the home count the outcome.
    #[inline]
    fn end<'a>(
        &self,
        end: impl FnOnce(Option<&mut dyn Layer>) -> (Outcome, Locked<'a>),
    ) -> Outcome {
        let mut locked = self.lock();
        let mut layer = locked.take_layer();
        let links = locked.future().expect("it is a future");
        links.is_ending = true;
        let (home, stay) = (links.home.take(), links.stay);
        drop(locked);
        let mut end = Some(end);
        let mut resolve = || {
            let mut layer = layer.take();
            let end = end.take().expect("a future ends once");
            let (outcome, mut locked) = end(layer.as_deref_mut());
            let unread = locked.take_unread();
            locked.wake_joiner();
            ignore_panic(|| drop(unread));
            outcome
        };
        match home {
            Some(home) => (*home).as_ref().end(stay, &mut resolve),
            None => resolve(),
        }
    }

    #[inline]
    fn with_links<R>(&self, f: impl FnOnce(&mut FutureLinks) -> R) -> R {
        f(self.lock().future().expect("it is a future"))
    }

    pub(super) fn home(&self) -> Option<HomeRef> {
        self.with_links(|links| links.home.clone())
    }
}

/// The executor's side. Each of the changes is refused once the future is ending.
impl FutureCell {
    pub(crate) fn set_terms(&self, terms: Terms) {
        let mut terms = Some(Box::new(terms));
        self.with_links(|links| std::mem::swap(&mut links.terms, &mut terms));
    }

    pub(crate) fn terms(&self, executor: usize) -> Option<Terms> {
        let terms = self.with_links(|links| links.terms.as_deref().copied());
        terms.filter(|terms| terms.executor == executor)
    }

    /// Gives it its home. If it returns true, the home hears of its end.
    #[inline]
    pub(crate) fn adopt(&self, id: usize, home: HomeRef, start: Option<NonZeroU64>) -> bool {
        let mut home = Some(home);
        self.with_links(|links| {
            if !links.is_ending {
                (links.home, links.stay) = (home.take(), Stay { start, ..Stay::default() });
                self.set_home_id(id);
            }
            !links.is_ending
        })
    }

    /// Calls `insert` under the cell's lock to put it in its home's list, unless it is there.
    pub(crate) fn set_entry(&self, insert: impl FnOnce() -> (u32, u32)) -> bool {
        self.with_links(|links| {
            let is_new = !links.is_ending && links.stay.entry.is_none();
            if is_new {
                links.stay.entry = Some(insert());
            }
            is_new
        })
    }

    pub(crate) fn set_alarm(&self, alarm: Ticket) -> bool {
        self.with_links(|links| {
            links.stay.alarm = Some(alarm);
            !links.is_ending
        })
    }
}

/// Why a future is ended before it is ready.
#[derive(Clone, Copy)]
pub(crate) enum Abort {
    Cancelled,
    Discarded(Reason),
}

impl From<Abort> for JoinError {
    fn from(why: Abort) -> Self {
        match why {
            Abort::Cancelled => Self::Cancelled,
            Abort::Discarded(reason) => Self::Discarded(reason),
        }
    }
}
