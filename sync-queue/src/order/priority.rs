//! Greatest key first.

use std::cmp::Ordering;
use std::fmt;

use super::bucket_heap::BucketHeap;
use crate::{Context, Discipline, Pop, Reason, Ticket};

/// Greatest key first, and equal keys in arrival order: the discipline of
/// [`PriorityQueue`](crate::PriorityQueue). A pop gives the key with the item.
///
/// ```
/// use shiftwork_sync_queue::{Context, Discipline, Pop, Priority};
///
/// let (mut order, mut cx) = (Priority::new(), Context::new());
/// order.push(1, "report", &mut cx);
/// order.push(5, "mail", &mut cx);
/// assert_eq!(order.peek(), Some((&5, &"mail")));
/// assert_eq!(order.pop(&mut cx), Pop::Ready((5, "mail")));
/// ```
pub struct Priority<K, T> {
    entries: BucketHeap<Entry<K, T>>,
    arrivals: u64,
}

impl<K: Ord, T> Priority<K, T> {
    /// Creates an empty discipline. The type has an example.
    pub fn new() -> Self {
        Self { entries: BucketHeap::default(), arrivals: 0 }
    }

    /// The key and the item that leave next. It takes `&mut self` because sorting is put off until
    /// it is needed. The type has an example.
    pub fn peek(&mut self) -> Option<(&K, &T)> {
        self.entries.first(|_| true).map(|entry| (&entry.key, &entry.item))
    }

    /// Swaps `key` with that of an item that `matches`, and says whether there was one.
    pub(crate) fn swap_key(
        &mut self,
        matches: impl Fn(&T) -> bool,
        key: &mut Option<K>,
        cx: &mut Context<'_, T>,
    ) -> bool {
        let found = self.entries.take_any(|entry| matches(&entry.item));
        let Some(Entry { key: old, arrival, item }) = found else { return false };
        let mut held = Held { item: Some(item), cx };
        let key = key.replace(old).expect("the caller gives a key");
        let precedes = |other: &Entry<K, T>| key.cmp(&other.key).then(other.arrival.cmp(&arrival));
        let place = self.entries.locate(|other| precedes(other).is_lt());
        let item = held.item.take().expect("it is held until here");
        self.entries.insert(place, || Entry { key, arrival, item });
        true
    }

    /// Takes out every item. The iterator drops each key as it passes.
    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = T> + use<K, T> {
        self.entries.drain().map(|entry| entry.item)
    }

    /// Takes the dead items out of the next few buckets. The iterator drops each key as it passes.
    pub(crate) fn take_dead(
        &mut self,
        is_dead: &dyn Fn(&T) -> bool,
    ) -> impl Iterator<Item = T> + use<K, T> {
        let mut dead = Vec::new();
        for _ in 0..16 {
            if dead.len() < 1024 {
                self.entries.sweep(|entry| !is_dead(&entry.item), |entry| dead.push(entry));
            }
        }
        dead.into_iter().map(|entry| entry.item)
    }
}

impl<K: Ord, T> Discipline for Priority<K, T> {
    type Key = K;
    type Item = T;
    type Output = (K, T);

    #[inline]
    fn push(&mut self, key: K, item: T, cx: &mut Context<'_, T>) -> Option<Ticket> {
        self.arrivals += 1;
        let mut held = Held { item: Some(item), cx };
        // The new entry is the latest, so the keys alone decide.
        let place = self.entries.locate(|other| other.key.cmp(&key).is_ge());
        let item = held.item.take()?;
        self.entries.insert(place, || Entry { key, arrival: self.arrivals, item });
        None
    }

    #[inline]
    fn pop(&mut self, _: &mut Context<'_, T>) -> Pop<(K, T)> {
        self.entries.first(|_| true);
        self.entries.pop_first().map(|entry| (entry.key, entry.item)).into()
    }

    #[inline]
    fn len(&self) -> usize {
        self.entries.count()
    }

    fn drain(&mut self) -> Vec<T> {
        self.take_all().collect()
    }

    fn purge(&mut self, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
        self.take_dead(is_dead).collect()
    }
}

impl<K: Ord, T> Default for Priority<K, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Ord, T> fmt::Debug for Priority<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Priority").field("len", &self.len()).finish()
    }
}

/// An item on its way in. If a comparison panics, it is not dropped under the queue's lock.
struct Held<'a, 'cx, T> {
    item: Option<T>,
    cx: &'a mut Context<'cx, T>,
}

impl<T> Drop for Held<'_, '_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(item) = self.item.take() {
            self.cx.discard(item, Reason::Dropped);
        }
    }
}

/// Ordered by when it leaves.
struct Entry<K, T> {
    key: K,
    arrival: u64,
    item: T,
}

impl<K: Ord, T> Ord for Entry<K, T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key).then(self.arrival.cmp(&other.arrival))
    }
}

impl<K: Ord, T> PartialOrd for Entry<K, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// As `cmp`, in a form that leaves a sort one comparison to wait for unless the keys are equal.
    #[inline]
    fn lt(&self, other: &Self) -> bool {
        match other.key.cmp(&self.key) {
            Ordering::Equal => {
                crate::internal::cold_path();
                self.arrival < other.arrival
            }
            o => o.is_lt(),
        }
    }
}

impl<K: Ord, T> PartialEq for Entry<K, T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<K: Ord, T> Eq for Entry<K, T> {}
