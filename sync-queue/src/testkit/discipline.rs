//! The promises of a discipline, checked along a random walk in virtual time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::internal::watchdog::check_promise;
use crate::{Context, Discipline, Pop, Ticket};

const ONCE: &str = "every item that is pushed leaves exactly once";
const LEN: &str = "`len` counts all the items held";
const EMPTY: &str = "a pop says `Empty` when, and only when, no item is held";
const UNTIL: &str = "no item leaves before a time that the discipline named";
const FUTURE: &str = "`Pop::Until` names a time that is still to come";
const TICKET: &str = "a ticket removes its own item, once";

const STEPS: usize = if cfg!(miri) { 200 } else { 20_000 };

/// Checks a discipline against the contract of [`Discipline`], on one thread and in virtual time.
/// The sequence of calls is random, and the same on every run.
///
/// - `discipline` holds no item.
/// - `key` gives the key of an item that is pushed at a given time.
/// - `finish` gets the item out of what a pop gave, and does whatever else a consumer owes the
///   discipline, such as a call of [`Discipline::finish`] for an [`InFlight`](crate::InFlight).
///
/// # Panics
///
/// If the discipline breaks a promise. The message says which.
///
/// # Example
///
/// ```
/// use shiftwork_sync_queue::Priority;
/// use shiftwork_sync_queue::testkit::check_discipline;
///
/// check_discipline(Priority::new(), |item, _now| item % 3, |_, (_key, item)| item);
/// ```
#[track_caller]
pub fn check_discipline<D: Discipline<Item = usize> + Send + 'static>(
    discipline: D,
    key: impl Fn(usize, Instant) -> D::Key + Send + 'static,
    finish: impl Fn(&mut D, D::Output) -> usize + Send + 'static,
) {
    check_promise("the contract of a discipline", move |watchdog| {
        let mut random = fastrand::Rng::with_seed(STEPS as u64);
        let mut walk = Walk {
            discipline,
            now: Instant::now(),
            held: BTreeSet::new(),
            tickets: Vec::new(),
            quiet_until: None,
        };
        for step in 0..STEPS {
            // It fills and empties by turns, so that it is seen both deep and dry.
            let pushes = if step % (STEPS / 5) < STEPS / 10 { 65 } else { 15 };
            match random.u32(..100) {
                roll if roll < pushes => walk.push(key(step, walk.now), step, random.u8(..8) == 0),
                ..85 => walk.pop(&finish, random.bool()),
                85..95 => walk.remove(&mut random),
                _ if random.u8(..100) == 0 => walk.drain(),
                _ => walk.now += Duration::from_nanos(1 << random.u32(..30)),
            }
            let (len, held) = (walk.discipline.len(), walk.held.len());
            assert!(len == held, "{LEN}, but it says {len} when {held} have not left");
            assert!(walk.discipline.is_empty() == (held == 0), "{LEN}, but `is_empty` disagrees");
            watchdog.progress();
        }
        walk.drain();
    });
}

struct Walk<D> {
    discipline: D,
    now: Instant,
    held: BTreeSet<usize>,
    /// Every ticket so far, whether or not its item has left.
    tickets: Vec<(Ticket, usize)>,
    /// What the last pop said, if nothing has changed since.
    quiet_until: Option<Instant>,
}

impl<D: Discipline<Item = usize>> Walk<D> {
    fn leaves(&mut self, item: usize) {
        assert!(self.held.remove(&item), "{ONCE}, but {item} left twice or was never pushed");
    }

    fn call<R>(&mut self, method: impl FnOnce(&mut D, &mut Context<'_, usize>) -> R) -> R {
        let mut cx = Context::at(self.now);
        let result = method(&mut self.discipline, &mut cx);
        cx.take_discarded().into_iter().for_each(|(item, _)| self.leaves(item));
        self.quiet_until = None;
        result
    }

    fn push(&mut self, key: D::Key, item: usize, as_if_full: bool) {
        if self.call(|discipline, cx| discipline.admit(&key, cx)).is_err() {
            return;
        }
        if as_if_full && !self.held.is_empty() {
            self.call(|discipline, cx| discipline.make_room(&key, cx));
        }
        self.held.insert(item);
        let ticket = self.call(|discipline, cx| discipline.push(key, item, cx));
        self.tickets.extend(ticket.map(|ticket| (ticket, item)));
    }

    /// If it is told a time, it moves on to that time or, if `impatient`, to just before.
    fn pop(&mut self, finish: impl Fn(&mut D, D::Output) -> usize, impatient: bool) {
        let named = self.quiet_until.max(self.discipline.not_before());
        match self.call(D::pop) {
            Pop::Ready(output) => {
                let item = finish(&mut self.discipline, output);
                assert!(named.is_none_or(|time| time <= self.now), "{UNTIL}, but {item} did");
                return self.leaves(item);
            }
            Pop::Empty => return assert!(self.held.is_empty(), "{EMPTY}, but some have not left"),
            Pop::Blocked => {}
            Pop::Until(time) => {
                assert!(time > self.now, "{FUTURE}, or else a consumer would spin");
                self.quiet_until = Some(time);
                self.now = time - Duration::from_nanos(impatient.into());
            }
        }
        assert!(!self.held.is_empty(), "{EMPTY}, but it asked for a wait with none left");
    }

    fn remove(&mut self, random: &mut fastrand::Rng) {
        let recent = self.tickets.len().saturating_sub(1 << random.u32(..12));
        let Some(&(ticket, item)) = random.choice(&self.tickets[recent..]) else { return };
        let expected = self.held.take(&item);
        let removed = self.call(|discipline, _| discipline.remove(ticket));
        assert!(removed == expected, "{TICKET}, but it gave {removed:?} and not {expected:?}");
    }

    fn drain(&mut self) {
        self.call(|discipline, _| discipline.drain())
            .into_iter()
            .for_each(|item| self.leaves(item));
        assert!(self.held.is_empty(), "{ONCE}, but `drain` left out {}", self.held.len());
    }
}
