//! Items in order of time, any of which can be removed by its ticket.
//!
//! The items stay put in a slab, and small *marks* that point at them are ranked. A removal frees
//! the item at once and leaves its mark behind, stale. Stale marks are skipped when they come
//! first, and swept out a bucket at a time while there are many.

use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::{Ranked, Serials};

use crate::Ticket;
use crate::pages::Pages;

/// Nanoseconds from a timeline's origin: half the size of an `Instant`, and quicker to compare.
pub(crate) type Tick = i64;

/// Any time from 292 years on.
pub(crate) const NEVER: Tick = Tick::MAX;

/// Converts between instants and ticks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin(Instant);

impl Origin {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    #[inline]
    pub(crate) fn tick(self, time: Instant) -> Tick {
        match time.checked_duration_since(self.0) {
            Some(since) => ticks(since),
            None => -ticks(self.0 - time),
        }
    }

    /// `None` for [`NEVER`].
    #[inline]
    pub(crate) fn time(self, tick: Tick) -> Option<Instant> {
        let distance = Duration::from_nanos(tick.unsigned_abs());
        match tick {
            NEVER => None,
            0.. => self.0.checked_add(distance),
            _ => self.0.checked_sub(distance),
        }
    }
}

#[inline]
pub(crate) fn ticks(duration: Duration) -> Tick {
    Tick::try_from(duration.as_nanos()).unwrap_or(NEVER)
}

/// Ordered by time, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
struct Mark {
    tick: Tick,
    ticket: Ticket,
}

struct Entry<T> {
    tick: Tick,
    serial: u64,
    item: T,
}

pub(crate) struct Timeline<T> {
    marks: Ranked<Mark>,
    entries: Pages<Entry<T>>,
    serials: Serials,
}

#[inline]
fn is_live<T>(entries: &Pages<Entry<T>>, mark: &Mark) -> bool {
    let (serial, slot) = mark.ticket.parts();
    entries.get(slot).is_some_and(|entry| entry.serial == serial && entry.tick == { mark.tick })
}

impl<T> Timeline<T> {
    pub(crate) fn new() -> Self {
        Self { marks: Ranked::default(), entries: Pages::new(), serials: Serials::default() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(crate) fn insert(&mut self, tick: Tick, item: T) -> Ticket {
        let serial = self.serials.issue();
        let ticket = Ticket::from_parts(serial, self.entries.insert(Entry { tick, serial, item }));
        self.marks.push(Mark { tick, ticket });
        ticket
    }

    /// The time of the earliest item.
    #[inline]
    pub(crate) fn first(&mut self) -> Option<Tick> {
        self.marks.first(|mark| is_live(&self.entries, mark)).map(|mark| mark.tick)
    }

    /// Takes the item whose time [`first`](Self::first) has just given.
    #[inline]
    pub(crate) fn pop_first(&mut self) -> Option<(Ticket, T)> {
        let Mark { ticket, .. } = self.marks.pop_first()?;
        Some((ticket, self.entries.remove(ticket.parts().1)?.item))
    }

    #[inline]
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let (serial, slot) = ticket.parts();
        self.entries.get(slot).filter(|entry| entry.serial == serial)?;
        let entry = self.entries.remove(slot)?;
        self.sweep();
        Some(entry.item)
    }

    /// Gives an item another time, and says whether it was here.
    pub(crate) fn reschedule(&mut self, ticket: Ticket, tick: Tick) -> bool {
        let (serial, slot) = ticket.parts();
        let Some(entry) = self.entries.get_mut(slot).filter(|entry| entry.serial == serial) else {
            return false;
        };
        if std::mem::replace(&mut entry.tick, tick) != tick {
            self.marks.push(Mark { tick, ticket });
            self.sweep();
        }
        true
    }

    #[inline]
    fn sweep(&mut self) {
        let live = self.len();
        if self.marks.count() > live + live / 2 + 64 {
            self.marks.sweep(|mark| is_live(&self.entries, mark));
        }
    }

    /// Takes out every item later than `tick`, in no order.
    pub(crate) fn remove_after(&mut self, tick: Tick) -> Vec<T> {
        let later = self.entries.iter().filter(|(_, entry)| entry.tick > tick);
        let tickets: Vec<_> = later.map(|(slot, e)| Ticket::from_parts(e.serial, slot)).collect();
        tickets.into_iter().filter_map(|ticket| self.remove(ticket)).collect()
    }

    /// Takes out every item, earliest first.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| {
            self.first()?;
            self.pop_first().map(|(_, item)| item)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `churn` over and over behind 2,000 items that stay, so that no stale mark comes first.
    fn assert_marks_stay_few(mut churn: impl FnMut(&mut Timeline<()>, &[Ticket], Tick)) {
        let mut timeline = Timeline::new();
        let tickets: Vec<_> = (0..2000).map(|tick| timeline.insert(tick, ())).collect();
        for round in 0..40_000 {
            churn(&mut timeline, &tickets, round);
            let marks = timeline.marks.count();
            assert!(marks < 2 * tickets.len(), "{marks} marks after {round} rounds");
        }
        assert_eq!(timeline.drain().count(), tickets.len());
    }

    #[test]
    fn removed_items_leave_few_marks_behind() {
        assert_marks_stay_few(|timeline, _, round| {
            let ticket = timeline.insert(10_000 + round, ());
            timeline.remove(ticket);
        });
    }

    #[test]
    fn rescheduled_items_leave_few_marks_behind() {
        assert_marks_stay_few(|timeline, tickets, round| {
            timeline.reschedule(tickets[1 + round as usize % 1999], 10_000 + round);
        });
        assert_marks_stay_few(|timeline, tickets, round| {
            timeline.reschedule(tickets[1], 1000 + round % 2 * 5000);
        });
    }
}
