//! The items of a timeline, and the marks that stand for them in its order.

use std::cmp::Ordering;
use std::num::NonZeroU64;

use shiftwork_sync_queue::internal::Serials;

use crate::Ticket;
use crate::page::Page;
use crate::pages::{Pages, split};
use crate::tick::Tick;

/// Points at an item as it was at one time. Marks are ordered by time, and then by arrival.
#[derive(Clone, Copy, Eq)]
pub(crate) struct Mark {
    pub(crate) tick: Tick,
    serial: u64,
    pub(crate) key: u32,
    /// How often the item had been moved. Without it, an item that came back to a time would revive
    /// the marks that it had left there, and no sweep could remove them.
    version: u32,
}

impl Mark {
    #[inline]
    pub(crate) fn ticket(&self) -> Ticket {
        Ticket::from_parts(self.serial, self.key)
    }

    /// One number, which compares without a branch. The marks of one item at one time tie, and at
    /// most one of them is live.
    #[inline]
    fn rank(&self) -> i128 {
        i128::from(self.tick) << 64 | i128::from(self.serial)
    }
}

impl PartialEq for Mark {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Ord for Mark {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Mark {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    #[inline]
    fn lt(&self, other: &Self) -> bool {
        self.rank() < other.rank()
    }
}

struct Entry<T> {
    tick: Tick,
    serial: NonZeroU64,
    item: T,
}

/// Items with their times, in no order.
pub(crate) struct Entries<T> {
    slab: Pages<Entry<T>>,
    /// The versions that are not zero, page by page. Most queues never move an item, and have none.
    versions: Vec<Page<u32>>,
    serials: Serials,
}

impl<T> Entries<T> {
    pub(crate) fn new() -> Self {
        Self { slab: Pages::default(), versions: Vec::new(), serials: Serials::default() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.slab.len()
    }

    #[inline]
    pub(crate) fn insert(&mut self, tick: Tick, item: T) -> Mark {
        let serial = NonZeroU64::new(self.serials.issue()).expect("no serial number is zero");
        let key = self.slab.insert(Entry { tick, serial, item });
        Mark { tick, serial: serial.get(), key, version: 0 }
    }

    #[inline]
    pub(crate) fn get(&self, key: u32) -> Option<&T> {
        self.slab.get(key).map(|entry| &entry.item)
    }

    pub(crate) fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        self.slab.get_mut(key).map(|entry| &mut entry.item)
    }

    pub(crate) fn prefetch<const N: usize>(&self, keys: &[u32; N]) {
        self.slab.prefetch(keys);
    }

    /// The key and the time of the item that `ticket` names, if it is here.
    #[inline]
    pub(crate) fn find(&self, ticket: Ticket) -> Option<(u32, Tick)> {
        let (serial, key) = ticket.parts();
        self.slab.get(key).filter(|entry| entry.serial.get() == serial).map(|e| (key, e.tick))
    }

    #[inline]
    fn version(&self, key: u32) -> u32 {
        let (page, slot) = split(key);
        self.versions.get(page).and_then(|page| page.get(slot)).map_or(0, |&version| version)
    }

    /// The mark that is live for the item under `key`.
    #[inline]
    pub(crate) fn mark(&self, key: u32) -> Option<Mark> {
        let &Entry { tick, serial, .. } = self.slab.get(key)?;
        Some(Mark { tick, serial: serial.get(), key, version: self.version(key) })
    }

    #[inline]
    pub(crate) fn is_live(&self, mark: &Mark) -> bool {
        self.mark(mark.key).is_some_and(|live| live == *mark && live.version == mark.version)
    }

    /// Gives an item another time, which makes all its marks stale.
    pub(crate) fn set_tick(&mut self, key: u32, tick: Tick) {
        let Some(entry) = self.slab.get_mut(key) else { return };
        entry.tick = tick;
        let (page, slot) = split(key);
        if page >= self.versions.len() {
            self.versions.resize_with(page + 1, Page::default);
        }
        match self.versions[page].get_mut(slot) {
            Some(version) => *version = version.wrapping_add(1),
            None => self.versions[page].insert(slot, 1),
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: u32) -> Option<T> {
        if !self.versions.is_empty() {
            self.forget_version(key);
        }
        self.slab.remove(key).map(|entry| entry.item)
    }

    fn forget_version(&mut self, key: u32) {
        let (page, slot) = split(key);
        if self.len() == 1 && self.versions.len() > 1 {
            self.versions = Vec::new();
        } else if let Some(versions) = self.versions.get_mut(page)
            && versions.remove(slot).is_some()
            // The first page is spared, or a short queue would allocate for each item that it moves.
            && page > 0
            && versions.is_sparse()
        {
            versions.shrink();
        }
    }

    /// The keys, times and items of one page, if there is such a page.
    pub(crate) fn page(&self, page: usize) -> Option<impl Iterator<Item = (u32, Tick, &T)>> {
        Some(self.slab.page(page)?.map(|(key, entry)| (key, entry.tick, &entry.item)))
    }
}
