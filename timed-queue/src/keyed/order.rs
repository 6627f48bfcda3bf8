//! The discipline of a keyed queue.
//!
//! After every change to a key, [`Keyed::refile`] puts it where its state calls for:
//!
//! | the key | is | ranked by |
//! |---|---|---|
//! | has an item and a free turn, and its rate allows a start | `Ready` | [usage](super::share) |
//! | the same, but its rate does not | `Throttled` | when it will |
//! | has nothing queued or running, and its rate has not recovered | `Recovering` | when it will have |
//! | the same, and its rate has recovered | forgotten, unless it has a weight | |
//! | waits for an item of its own to finish | in no ranking | |
//!
//! Usage grows while an item runs, so the rank of a ready key is only a lower bound. A pop brings
//! the first key up to date until one stays first.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::ignore_panic;

use super::lists::{List, Lists};
use super::ranking::{Entry, Ranking};
use super::rate::Rate;
use super::share::{Share, Usage};
use super::table::{KeyId, Table};
use super::{ItemKey, Nanos};
use crate::{Context, Discipline, InFlight, Pop, Reason, Ticket};

/// The most keys with running items that one pop ranks again. Past that it takes the first as it
/// is, and what that key gains is charged to it like any other time.
const MAX_RERANKED: usize = 32;

/// The most keys that one pop takes from each ranking by time.
const MAX_RELEASED: usize = 256;

/// How long recovered keys are left, so that an idle consumer wakes once for many.
const CLEANUP_DELAY: Nanos = 100_000_000;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) running_per_key: usize,
    pub(super) queued_per_key: Option<usize>,
    pub(super) in_flight: usize,
    pub(super) rate: Rate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Ready,
    Throttled,
    Recovering,
}

struct KeyState {
    items: List,
    share: Share,
    /// When its [rate](super::rate) has recovered.
    full_at: Nanos,
    status: Option<Status>,
    /// That of its live entry in a ranking, or zero.
    serial: u64,
}

impl KeyState {
    const NEW: Self =
        Self { items: List::EMPTY, share: Share::NEW, full_at: 0, status: None, serial: 0 };
}

pub(super) struct Keyed<K, T> {
    limits: Limits,
    keys: Table<K, KeyState>,
    items: Lists<T>,
    /// One for each [`Status`].
    rankings: [Ranking; 3],
    last_serial: u64,
    floor: Usage,
    ready_weight: u64,
    in_flight: usize,
    /// The later polls of futures. They alternate with new items, so that neither starves.
    resumed: VecDeque<T>,
    last_was_resumed: bool,
    origin: Option<Instant>,
    /// The latest reading of the clock.
    now: Nanos,
}

impl<K: Eq, T> Keyed<K, T> {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            limits,
            keys: Table::new(),
            items: Lists::new(),
            rankings: Default::default(),
            last_serial: 0,
            floor: 0,
            ready_weight: 0,
            in_flight: 0,
            resumed: VecDeque::new(),
            last_was_resumed: false,
            origin: None,
            now: 0,
        }
    }

    fn list<Q: Eq + ?Sized>(&self, hash: u64, name: Option<&Q>) -> &List
    where
        K: Borrow<Q>,
    {
        self.keys.find(hash, name).map_or(&List::EMPTY, |id| &self.keys[id].items)
    }

    pub(super) fn queued<Q: Eq + ?Sized>(&self, hash: u64, name: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.list(hash, Some(name)).len()
    }

    pub(super) fn tickets<Q: Eq + ?Sized>(&self, hash: u64, name: &Q) -> Vec<Ticket>
    where
        K: Borrow<Q>,
    {
        self.items.tickets(self.list(hash, Some(name)))
    }

    pub(super) fn set_weight(&mut self, key: ItemKey<K>, weight: u32, cx: &mut Context<'_, T>) {
        self.read_clock(cx);
        let id = self.keys.find_or_insert(key, KeyState::NEW);
        self.unrank(id);
        self.keys[id].share.set_weight(weight, self.now);
        self.refile(id);
    }

    #[inline]
    fn read_clock(&mut self, cx: &mut Context<'_, T>) {
        let now = cx.now();
        let origin = *self.origin.get_or_insert(now);
        self.now = self.now.max(now.saturating_duration_since(origin).as_nanos());
    }

    /// `None` if it is too far off to name.
    fn instant(&self, time: Nanos) -> Option<Instant> {
        self.origin?.checked_add(Duration::from_nanos(time.try_into().ok()?))
    }

    #[inline]
    fn ranking(&self, status: Status) -> &Ranking {
        &self.rankings[status as usize]
    }

    #[inline]
    fn has_slot(&self) -> bool {
        self.in_flight < self.limits.in_flight
    }

    /// When the first throttled key may start.
    #[inline]
    fn next_release(&self) -> Option<Instant> {
        self.instant(self.ranking(Status::Throttled).first()?.rank)
    }

    /// Puts a key where its state calls for. One that is there already keeps its place.
    #[inline]
    fn refile(&mut self, id: KeyId) {
        let key = &self.keys[id];
        let (queued, running) = (key.items.len(), key.share.running());
        let is_idle = queued == 0 && running == 0;
        let next_start = self.limits.rate.next_start(key.full_at);
        let status = if queued > 0 && running < self.limits.running_per_key {
            Some(if next_start <= self.now { Status::Ready } else { Status::Throttled })
        } else {
            (is_idle && key.full_at > self.now).then_some(Status::Recovering)
        };
        if status != key.status {
            self.unrank(id);
            status.into_iter().for_each(|status| self.rank(id, status));
        }
        if is_idle {
            let share = &mut self.keys[id].share;
            self.floor = share.clear(self.floor, self.ready_weight);
            if status.is_none() && share.weight() == 1 {
                self.keys.remove(id);
            }
        }
    }

    #[inline]
    fn rank(&mut self, id: KeyId, status: Status) {
        let key = &mut self.keys[id];
        let rank = match status {
            Status::Ready => {
                self.ready_weight += u64::from(key.share.weight());
                key.share.raise_to(self.floor, self.now)
            }
            Status::Throttled => self.limits.rate.next_start(key.full_at),
            Status::Recovering => key.full_at,
        };
        self.last_serial += 1;
        (key.status, key.serial) = (Some(status), self.last_serial);
        self.rankings[status as usize].insert(Entry { rank, serial: key.serial, key: id });
    }

    #[inline]
    fn unrank(&mut self, id: KeyId) {
        let key = &mut self.keys[id];
        let Some(status) = key.status.take() else { return };
        key.serial = 0;
        if status == Status::Ready {
            self.ready_weight -= u64::from(key.share.weight());
        }
        let is_live =
            |entry: Entry| self.keys.get(entry.key).is_some_and(|key| key.serial == entry.serial);
        self.rankings[status as usize].remove_one(is_live);
    }

    /// Refiles the keys of a ranking by time whose time has come.
    #[inline]
    fn release(&mut self, status: Status) {
        for _ in 0..MAX_RELEASED {
            match self.ranking(status).first() {
                Some(first) if first.rank <= self.now => self.refile(first.key),
                _ => return,
            }
        }
    }

    /// The ready key with the least usage.
    #[inline]
    fn least_used(&mut self) -> Option<Entry> {
        let mut reranked = 0;
        loop {
            let first = self.ranking(Status::Ready).first()?;
            let share = &mut self.keys[first.key].share;
            if share.usage_at(self.now) == first.rank || reranked == MAX_RERANKED {
                return Some(first);
            }
            // A key with nothing running is out of date only once for each finish.
            reranked += usize::from(share.running() > 0);
            self.unrank(first.key);
            self.rank(first.key, Status::Ready);
        }
    }

    #[inline]
    fn start_next(&mut self, cx: &mut Context<'_, T>) -> Option<(T, InFlight)> {
        if self.rankings.iter().all(Ranking::is_empty) {
            return None;
        }
        self.read_clock(cx);
        self.release(Status::Throttled);
        self.release(Status::Recovering);
        let Entry { rank, key: id, .. } = self.has_slot().then(|| self.least_used())??;
        self.unrank(id);
        self.floor = self.floor.max(rank);
        let key = &mut self.keys[id];
        let item = self.items.pop(&mut key.items).expect("a ready key has an item");
        key.share.start(self.floor, self.now);
        key.full_at = self.limits.rate.after_start(key.full_at, self.now);
        self.in_flight += 1;
        self.refile(id);
        self.last_was_resumed = false;
        Some((item, cx.in_flight(id as usize)))
    }

    fn resume_next(&mut self) -> Option<(T, InFlight)> {
        let item = self.resumed.pop_front()?;
        if let Some(capacity) = super::shrunk(self.resumed.len(), self.resumed.capacity()) {
            self.resumed.shrink_to(capacity);
        }
        self.last_was_resumed = true;
        // It takes no turn, so its guard belongs to no queue.
        Some((item, Context::<T>::new().in_flight(0)))
    }
}

impl<K: Eq, T> Discipline for Keyed<K, T> {
    type Key = ItemKey<K>;
    type Item = T;
    type Output = (T, InFlight);

    #[inline]
    fn admit(&mut self, key: &ItemKey<K>, _: &mut Context<'_, T>) -> Result<(), Reason> {
        let is_full = |most| self.list(key.hash, key.name.as_ref()).len() >= most;
        match self.limits.queued_per_key.is_some_and(is_full) && !key.is_resumed {
            true => Err(Reason::KeyFull),
            false => Ok(()),
        }
    }

    #[inline]
    fn push(&mut self, key: ItemKey<K>, item: T, cx: &mut Context<'_, T>) -> Option<Ticket> {
        if key.is_resumed {
            self.resumed.push_back(item);
            return None;
        }
        let id = self.keys.find_or_insert(key, KeyState::NEW);
        let key = &mut self.keys[id];
        let ticket = self.items.push(id, &mut key.items, item);
        if key.items.len() == 1 {
            // What is running must be charged before the key is raised to the floor.
            if (1..self.limits.running_per_key).contains(&key.share.running()) {
                ignore_panic(|| self.read_clock(cx));
            }
            self.refile(id);
        }
        Some(ticket)
    }

    #[inline]
    fn pop(&mut self, cx: &mut Context<'_, T>) -> Pop<(T, InFlight)> {
        let resumes_first = !self.resumed.is_empty() && !self.last_was_resumed;
        let started = if resumes_first { None } else { self.start_next(cx) };
        match started.or_else(|| self.resume_next()) {
            Some(output) => Pop::Ready(output),
            None if self.is_empty() => Pop::Empty,
            None => self.not_before().map_or(Pop::Blocked, Pop::Until),
        }
    }

    #[inline]
    fn finish(&mut self, token: usize, cx: &mut Context<'_, T>) {
        // A clock that panics must not cost the key its turn.
        ignore_panic(|| self.read_clock(cx));
        let id = token as KeyId;
        self.keys[id].share.finish(self.now);
        self.in_flight -= 1;
        self.refile(id);
    }

    fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let id = self.items.key_of(ticket)?;
        let item = self.items.remove(ticket, &mut self.keys[id].items);
        self.refile(id);
        item
    }

    fn drain(&mut self) -> Vec<T> {
        let items = self.items.drain().chain(std::mem::take(&mut self.resumed)).collect();
        for id in self.keys.ids() {
            self.keys[id].items = List::EMPTY;
            self.refile(id);
        }
        items
    }

    #[inline]
    fn len(&self) -> usize {
        self.items.len() + self.resumed.len()
    }

    #[inline]
    fn backlog(&self) -> usize {
        self.items.len()
    }

    #[inline]
    fn not_before(&mut self) -> Option<Instant> {
        let waits_for_rate = self.ranking(Status::Ready).is_empty() && self.resumed.is_empty();
        (waits_for_rate && self.has_slot()).then(|| self.next_release())?
    }

    fn is_throttled(&self) -> bool {
        self.has_slot() && !self.ranking(Status::Throttled).is_empty()
    }

    fn next_cleanup(&self) -> Option<Instant> {
        self.instant(self.ranking(Status::Recovering).first()?.rank + CLEANUP_DELAY)
    }

    fn resume_key(_: &ItemKey<K>) -> Option<ItemKey<K>> {
        Some(ItemKey { is_resumed: true, ..ItemKey::default() })
    }
}

#[cfg(all(test, not(shiftwork_loom)))]
mod tests {
    use shiftwork_sync_queue::testkit::check_discipline;

    use super::*;

    #[test]
    fn it_keeps_the_contract_of_a_discipline() {
        for rate in [Rate::default(), Rate::new(3, Duration::from_secs(1), 2)] {
            let limits =
                Limits { running_per_key: 1, queued_per_key: Some(90), in_flight: 2, rate };
            check_discipline(
                Keyed::new(limits),
                |item, _| ItemKey::from(item % 13),
                |keyed, (item, turn)| {
                    let then = keyed.origin.expect("a pop reads the clock");
                    keyed.finish(turn.token(), &mut Context::at(then));
                    item
                },
            );
        }
    }
}
