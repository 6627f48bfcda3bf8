//! Items in order of time, any of which can be removed by its ticket.
//!
//! The items stay put in a slab, and small *marks* that point at them are ranked. A removal frees
//! the item at once and leaves its mark behind, stale. Stale marks are skipped when they come
//! first, and swept out a bucket at a time while there are many. An item that is far from
//! first has no mark yet: see [`DeferredTimers`].
//!
//! Items can also be *set aside*: taken out of the order, whole buckets at a time, and left in the
//! slab to be collected a few at a time. That is how a mass of expired jobs holds up nothing.

use std::collections::VecDeque;

use shiftwork_sync_queue::internal::BucketHeap;
use shiftwork_sync_queue::internal::prefetch::prefetch;

use crate::Ticket;
use crate::deferred::DeferredTimers;
use crate::entries::{Entries, Mark};
use crate::page::PAGE;
use crate::pages::{key, split};
use crate::tick::Tick;

/// How many items are prefetched at a time. Items lie in the order of their arrival, so in a long
/// queue each would otherwise cost its pop a cache miss.
const BATCH: usize = 32;

/// A queue this short stays in the cache.
const CACHED: usize = 4096;

pub(crate) struct Timeline<T> {
    marks: BucketHeap<Mark>,
    /// The first mark, if that is known to be live.
    first: Option<Mark>,
    /// How many pops remain before the next prefetch.
    prefetched: usize,
    entries: Entries<T>,
    /// One for each page of `entries`, if it defers.
    deferred: Vec<DeferredTimers>,
    defers: bool,
    /// The marks that were set aside, in batches. None is empty.
    aside: VecDeque<VecDeque<Mark>>,
}

impl<T> Timeline<T> {
    /// Creates a timeline that ranks every item as it comes, and so can set items aside.
    pub(crate) fn eager() -> Self {
        Self { defers: false, ..Self::new() }
    }

    pub(crate) fn new() -> Self {
        Self {
            marks: BucketHeap::default(),
            first: None,
            prefetched: 0,
            entries: Entries::new(),
            deferred: Vec::new(),
            defers: true,
            aside: VecDeque::new(),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(crate) fn insert(&mut self, tick: Tick, item: T) -> Ticket {
        let mark = self.entries.insert(tick, item);
        self.file(mark);
        mark.ticket()
    }

    /// Ranks a mark, unless its item can follow another.
    #[inline]
    fn file(&mut self, mark: Mark) {
        let (page, slot) = split(mark.key);
        if self.defers && page == self.deferred.len() {
            self.deferred.push(DeferredTimers::default());
        }
        if !self.defers || self.deferred[page].join(slot, mark.tick) {
            self.rank(mark);
        }
    }

    #[inline]
    fn rank(&mut self, mark: Mark) {
        self.first.take_if(|first| mark < *first);
        self.marks.push(mark);
    }

    /// Drops the mark of the item under `key` if it is the first. Any other is left to go stale.
    #[inline]
    fn unrank(&mut self, key: u32) {
        if self.first.is_some_and(|first| first.key == key) {
            self.pop_mark();
        }
    }

    #[inline]
    fn pop_mark(&mut self) -> Option<Mark> {
        self.first = None;
        self.marks.pop_first()
    }

    /// Forgets the item under `key`, and calls `regroup` if that leaves followers without a leader.
    #[inline]
    fn unfile(&mut self, key: u32, regroup: impl FnOnce(&mut Self, usize)) {
        let (page, slot) = split(key);
        if self.defers && self.deferred[page].leave(slot) {
            regroup(self, page);
        }
    }

    /// The last step of a pop or a removal, so that the item is copied once.
    #[inline]
    fn take(&mut self, key: u32) -> Option<T> {
        if self.len() == 1 && (self.deferred.len() > 1 || self.has_aside()) {
            (self.deferred, self.aside) = Default::default();
        }
        self.entries.remove(key)
    }

    /// For a leader that was cancelled, as its followers are likely to be.
    #[cold]
    fn replace_leader(&mut self, page: usize) {
        let followers = self.deferred[page].followers();
        if let Some(mark) = followers.filter_map(|slot| self.entries.mark(key(page, slot))).min() {
            self.deferred[page].leave(split(mark.key).1);
            self.file(mark);
        }
    }

    /// For a leader that came first, as its followers are likely to.
    #[cold]
    fn rank_followers(&mut self, page: usize) {
        let followers = std::mem::take(&mut self.deferred[page]).followers();
        for slot in followers {
            self.entries.mark(key(page, slot)).inspect(|&mark| self.rank(mark));
        }
    }

    /// The time of the earliest item.
    #[inline]
    pub(crate) fn first(&mut self) -> Option<Tick> {
        if self.first.is_none() {
            self.find_first();
        }
        self.first.map(|first| first.tick)
    }

    #[inline]
    fn find_first(&mut self) {
        // The heap would check each mark of the next bucket, at a cache miss apiece. That is worth
        // it only once a mark has proved stale.
        let mut first = self.marks.first(|_| true);
        if first.is_some_and(|mark| !self.entries.is_live(mark)) {
            first = self.marks.first(|mark| self.entries.is_live(mark));
        }
        self.first = first.copied();
    }

    /// Takes the item whose time [`first`](Self::first) has just given.
    #[inline]
    pub(crate) fn pop_first(&mut self) -> Option<T> {
        let mark = self.pop_mark()?;
        if self.prefetched > 0 {
            self.prefetched -= 1;
        } else if self.len() > CACHED {
            self.prefetch_upcoming();
        }
        self.unfile(mark.key, Self::rank_followers);
        self.take(mark.key)
    }

    #[inline(never)]
    fn prefetch_upcoming(&mut self) {
        let mut keys = [u32::MAX; BATCH];
        keys.iter_mut().zip(self.marks.upcoming()).for_each(|(key, mark)| *key = mark.key);
        self.prefetched = self.marks.upcoming().len().min(BATCH - 1);
        keys.iter().filter_map(|&key| self.deferred.get(split(key).0)).for_each(prefetch);
        self.entries.prefetch(&keys);
    }

    #[inline]
    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let (key, _) = self.entries.find(ticket)?;
        self.remove_key(key)
    }

    #[inline]
    fn remove_key(&mut self, key: u32) -> Option<T> {
        self.unrank(key);
        self.unfile(key, Self::replace_leader);
        self.sweep();
        self.take(key)
    }

    /// Gives an item another time, and says whether it was here.
    pub(crate) fn reschedule(&mut self, ticket: Ticket, tick: Tick) -> bool {
        let Some((key, before)) = self.entries.find(ticket) else { return false };
        if before != tick {
            self.entries.set_tick(key, tick);
            self.unrank(key);
            self.unfile(key, Self::replace_leader);
            if let Some(mark) = self.entries.mark(key) {
                self.file(mark);
            }
            self.sweep();
        }
        true
    }

    #[inline]
    fn sweep(&mut self) {
        let live = self.len();
        if self.marks.count() > live + live / 2 + 64 {
            self.marks.sweep(|mark| self.entries.is_live(mark), drop);
        }
    }

    /// The item whose time [`first`](Self::first) has just given.
    #[inline]
    pub(crate) fn peek_first(&self) -> Option<(Ticket, &T)> {
        let first = self.first?;
        Some((first.ticket(), self.entries.get(first.key)?))
    }

    /// Sets aside that item.
    pub(crate) fn set_first_aside(&mut self) {
        let Some(mark) = self.pop_mark() else { return };
        match self.aside.back_mut() {
            Some(batch) if batch.len() < PAGE => batch.push_back(mark),
            _ => self.aside.push_back([mark].into()),
        }
    }

    /// Sets aside most of the items before `tick`: all that can be without a look at each.
    pub(crate) fn set_aside_before(&mut self, tick: Tick) {
        self.first = None;
        self.marks.split_off_early(
            |mark| mark.tick < tick,
            |batch| self.aside.extend((!batch.is_empty()).then(|| batch.into())),
        );
    }

    /// Whether any item may have been set aside.
    #[inline]
    pub(crate) fn has_aside(&self) -> bool {
        !self.aside.is_empty()
    }

    /// Names the next item that was set aside, for the caller to remove. It may be gone already.
    pub(crate) fn next_aside(&mut self) -> Option<Ticket> {
        let batch = self.aside.front_mut()?;
        let mark = batch.pop_front()?;
        if batch.is_empty() {
            self.aside.pop_front();
        }
        Some(mark.ticket())
    }

    pub(crate) fn has_page(&self, page: usize) -> bool {
        self.entries.page(page).is_some()
    }

    /// The time and the item that `ticket` names.
    #[inline]
    pub(crate) fn get(&self, ticket: Ticket) -> Option<(Tick, &T)> {
        let (key, tick) = self.entries.find(ticket)?;
        Some((tick, self.entries.get(key)?))
    }

    pub(crate) fn get_mut(&mut self, ticket: Ticket) -> Option<&mut T> {
        self.entries.get_mut(self.entries.find(ticket)?.0)
    }

    /// Gives `take` the items of one page that `leaves` picks. It asks about all before it moves any.
    pub(crate) fn remove_from_page(
        &mut self,
        page: usize,
        mut leaves: impl FnMut(Tick, &T) -> bool,
        take: impl FnMut(T),
    ) {
        let entries = self.entries.page(page).into_iter().flatten();
        let picked = entries.filter_map(|(key, due, item)| leaves(due, item).then_some((key, due)));
        let mut picked: Vec<_> = picked.collect();
        // Latest first, so that the page's leader is not replaced over and over.
        picked.sort_unstable_by_key(|&(_, due)| std::cmp::Reverse(due));
        picked.into_iter().filter_map(|(key, _)| self.remove_key(key)).for_each(take);
    }

    /// Takes out the items that were set aside, and then those up to `last`, earliest first.
    pub(crate) fn drain(&mut self, last: Tick) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || {
            while let Some(ticket) = self.next_aside() {
                if let Some(item) = self.remove(ticket) {
                    return Some(item);
                }
            }
            self.first().filter(|&first| first <= last)?;
            self.pop_first()
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const SECOND: Tick = 1_000_000_000;

    #[test]
    fn timeouts_that_are_cancelled_early_are_seldom_ranked() {
        let (mut timeline, mut random) = (Timeline::new(), fastrand::Rng::with_seed(1));
        let tickets: Vec<_> =
            (0..10_000).map(|_| timeline.insert(random.i64(0..3600 * SECOND), ())).collect();
        for ticket in tickets {
            assert!(timeline.marks.count() < 1000);
            timeline.remove(ticket).unwrap();
        }
    }

    #[test]
    fn followers_keep_their_place_however_their_leader_leaves() {
        // Few times make many ties, and bring items back to times that they had before.
        for times in [4, 50, 10_000] {
            let (mut timeline, mut random) = (Timeline::new(), fastrand::Rng::with_seed(1));
            let (mut model, mut all) = (BTreeSet::new(), Vec::new());
            for step in 0..30_000 {
                let tick = random.i64(0..times) * SECOND / 2 * 3;
                let pushes = if step % 10_000 < 3000 { 80 } else { 5 };
                if all.is_empty() || random.u8(..100) < pushes {
                    all.push((tick, timeline.insert(tick, ())));
                    model.extend(all.last());
                    continue;
                }
                let any = random.usize(..all.len());
                let mark = random.choice([model.first(), None]).flatten().map_or(all[any], |m| *m);
                match random.u8(..3) {
                    0 => assert_eq!(timeline.remove(mark.1).is_some(), model.remove(&mark)),
                    1 => {
                        let held = model.remove(&mark) && model.insert((tick, mark.1));
                        assert_eq!(timeline.reschedule(mark.1, tick), held);
                        let arrival = all.partition_point(|other| other.1 < mark.1);
                        all[arrival].0 = tick;
                    }
                    _ => {
                        let first = timeline.first().zip(timeline.peek_first().map(|p| p.0));
                        assert_eq!(timeline.pop_first().is_some(), first.is_some());
                        assert_eq!(first, model.pop_first());
                    }
                }
                assert_eq!(timeline.first(), model.first().map(|first| first.0));
            }
        }
    }

    /// Runs `churn` over and over behind 2,000 items that stay, so that no stale mark comes first.
    fn assert_marks_stay_few(mut churn: impl FnMut(&mut Timeline<()>, &[Ticket], Tick)) {
        let mut timeline = Timeline::new();
        let tickets: Vec<_> = (0..2000).map(|tick| timeline.insert(tick, ())).collect();
        for round in 0..40_000 {
            churn(&mut timeline, &tickets, round);
            let marks = timeline.marks.count();
            assert!(marks < 2 * tickets.len(), "{marks} marks after {round} rounds");
        }
        assert_eq!(timeline.drain(Tick::MAX).count(), tickets.len());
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
