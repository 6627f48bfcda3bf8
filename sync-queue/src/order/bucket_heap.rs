//! A priority queue that stays fast when it outgrows the cache.
//!
//! A binary heap of a million entries misses the cache at most levels of every pop. Here the entries
//! lie in buckets that are ordered among themselves but not inside:
//!
//! ```text
//! head (sorted)   buckets, each known by its least entry
//! [1 2 4 5]       [7 | 12 9 8]  [15 | 40 22 31 16]  [52 | 60 99]
//! ```
//!
//! A push finds its bucket in a short, hot array and appends. A bucket is sorted once, when it
//! becomes the head, and split near its median when it outgrows a few times the square root of the
//! total. So no operation touches more than a few thousand entries, and no allocation is large.
//! Entries that arrive in order, or in reverse, are never sorted at all.
//!
//! A panic in `Ord` loses nothing: every step compares first and moves entries afterwards, and the
//! sorts leave a permutation when they unwind.

use std::collections::VecDeque;

use crate::internal::prefetch::prefetch_for_write;

/// The longest head that takes an insertion in its middle.
const SHORT: usize = 64;

/// Gives its entries least first. No two entries should be equal.
#[derive(Debug)]
pub struct BucketHeap<E> {
    /// Sorted, and all less than the first bucket's entries. It is refilled on demand.
    head: VecDeque<E>,
    buckets: Vec<Bucket<E>>,
    len: usize,
    /// The bucket that [`BucketHeap::sweep`] takes next.
    cursor: usize,
}

#[derive(Debug)]
struct Bucket<E> {
    least: E,
    rest: Vec<E>,
    sorted: bool,
}

/// Where an entry belongs, until the next change.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Head(usize),
    Bucket { index: usize, in_order: bool },
    NewBucket(usize),
}

/// As `partition_point`, for a slice whose first item is known to pass. It makes three comparisons a
/// step, which the processor overlaps, where each step of a binary search waits for the last.
#[inline]
fn count_leading<T>(mut items: &[T], passes: impl Fn(&T) -> bool) -> usize {
    let mut skipped = 0;
    while items.len() >= 4 {
        let quarter = items.len() / 4;
        let passed = (1..4).filter(|part| passes(&items[part * quarter])).count();
        skipped += passed * quarter;
        items = &items[passed * quarter..][..items.len() - 3 * quarter];
    }
    skipped + 1 + items[1..].iter().filter(|item| passes(item)).count()
}

impl<E> Default for BucketHeap<E> {
    fn default() -> Self {
        Self { head: VecDeque::new(), buckets: Vec::new(), len: 0, cursor: 0 }
    }
}

impl<E: Ord> BucketHeap<E> {
    /// How many entries it holds.
    #[inline]
    pub fn count(&self) -> usize {
        self.len
    }

    #[inline]
    fn bucket_limit(&self) -> usize {
        (4 << ((self.len | 1).ilog2() / 2)).max(SHORT)
    }

    /// Adds an entry.
    #[inline]
    pub fn push(&mut self, entry: E) {
        let place = self.locate(|other| *other < entry);
        self.insert(place, || entry);
    }

    /// The half of a push that compares: `precedes` says whether an entry is less than the new one.
    /// The caller still owns the new one if that panics.
    #[inline]
    pub fn locate(&mut self, precedes: impl Fn(&E) -> bool) -> Place {
        loop {
            // A run in order keeps the last bucket sorted, and needs no search.
            let later = match &self.buckets[..] {
                [first, ..] if !precedes(&first.least) => 0,
                [.., last] if last.sorted && precedes(&last.least) => self.buckets.len(),
                [] => 0,
                buckets => count_leading(buckets, |bucket| precedes(&bucket.least)),
            };
            let Some(index) = later.checked_sub(1) else {
                if let Some(index) = self.locate_in_head(&precedes) {
                    return Place::Head(index);
                }
                self.spill();
                continue;
            };
            let bucket = &self.buckets[index];
            let in_order = bucket.sorted && bucket.rest.last().is_none_or(&precedes);
            if bucket.rest.len() < SHORT || bucket.rest.len() < self.bucket_limit() {
                return Place::Bucket { index, in_order };
            }
            // Not next to another new one, or a falling run would get a bucket for each entry.
            let is_grown = |next: &Bucket<E>| next.rest.len() >= SHORT / 4;
            if in_order && self.buckets.get(index + 1).is_none_or(is_grown) {
                return Place::NewBucket(index + 1);
            }
            self.split(index);
        }
    }

    /// `None` if the head is too long for this entry.
    #[inline]
    fn locate_in_head(&self, precedes: impl Fn(&E) -> bool) -> Option<usize> {
        let len = self.head.len();
        if self.head.front().is_none_or(|first| !precedes(first)) {
            (len < self.bucket_limit()).then_some(0)
        } else if len < SHORT {
            // `VecDeque`'s own search is not inlined, which would keep the new entry in memory.
            let (front, back) = self.head.as_slices();
            let (skipped, part) = match back.first() {
                Some(first) if precedes(first) => (front.len(), back),
                _ => (0, front),
            };
            Some(skipped + part.partition_point(precedes))
        } else {
            None
        }
    }

    /// The half of a push that moves. `entry` is built in its place, since copying one that has just
    /// been written field by field stalls the processor.
    #[inline]
    pub fn insert(&mut self, place: Place, entry: impl FnOnce() -> E) {
        match place {
            Place::Head(0) => self.head.push_front(entry()),
            Place::Head(index) => self.head.insert(index, entry()),
            Place::Bucket { index, in_order } => {
                let bucket = &mut self.buckets[index];
                bucket.sorted = in_order;
                // For a later push to this bucket, whose store the next locking would wait for.
                prefetch_for_write(bucket.rest.as_ptr_range().end.wrapping_byte_add(64));
                bucket.rest.push(entry());
            }
            Place::NewBucket(index) => {
                let rest = Vec::with_capacity(self.bucket_limit());
                self.buckets.insert(index, Bucket { least: entry(), rest, sorted: true });
            }
        }
        self.len += 1;
    }

    /// Makes a bucket of the later half of the head.
    #[cold]
    fn spill(&mut self) {
        let rest = self.head.split_off(self.head.len() / 2).into();
        let least = self.head.pop_back().expect("only a long head spills");
        self.buckets.insert(0, Bucket { least, rest, sorted: true });
    }

    #[cold]
    fn split(&mut self, index: usize) {
        let Bucket { rest, sorted, .. } = &mut self.buckets[index];
        let middle = if *sorted { rest.len() / 2 } else { partition(rest) };
        let mut later = Vec::with_capacity(rest.len());
        later.extend(rest.drain(middle + 1..));
        let least = rest.pop().expect("only a full bucket splits");
        let bucket = Bucket { least, rest: later, sorted: *sorted };
        self.buckets.insert(index + 1, bucket);
    }

    /// The least entry that is `live`. Those before it are dropped.
    #[inline]
    pub fn first(&mut self, live: impl Fn(&E) -> bool) -> Option<&E> {
        loop {
            match self.head.front() {
                Some(first) if live(first) => return self.head.front(),
                Some(_) => drop(self.pop_first()),
                None if self.buckets.is_empty() => return None,
                None => self.refill(&live),
            }
        }
    }

    /// Takes the entry that [`first`](Self::first) has just shown.
    #[inline]
    pub fn pop_first(&mut self) -> Option<E> {
        self.head.pop_front().inspect(|_| self.len -= 1)
    }

    #[cold]
    fn refill(&mut self, live: impl Fn(&E) -> bool) {
        self.purge(0, live, drop);
        let first = &mut self.buckets[0];
        if !first.sorted {
            first.rest.sort_unstable();
        }
        let Bucket { least, rest, .. } = self.buckets.remove(0);
        self.head = rest.into();
        self.head.push_front(least);
        self.shrink();
    }

    fn purge(&mut self, index: usize, live: impl Fn(&E) -> bool, mut dead: impl FnMut(E)) {
        for entry in self.buckets[index].rest.extract_if(.., |entry| !live(entry)) {
            self.len -= 1;
            dead(entry);
        }
    }

    fn shrink(&mut self) {
        if self.buckets.capacity() > 4 * self.buckets.len() + SHORT {
            self.buckets.shrink_to(2 * self.buckets.len());
        }
    }

    /// Gives `dead` the entries that are not `live` from one bucket, or from the head. Successive
    /// calls go round them all.
    pub fn sweep(&mut self, live: impl Fn(&E) -> bool, mut dead: impl FnMut(E)) {
        let index = self.cursor;
        if index >= self.buckets.len() {
            self.cursor = 0;
            let verdicts: Vec<bool> = self.head.iter().map(live).collect();
            for (entry, is_live) in std::mem::take(&mut self.head).into_iter().zip(verdicts) {
                if is_live {
                    self.head.push_back(entry);
                } else {
                    self.len -= 1;
                    dead(entry);
                }
            }
            return self.shrink();
        }
        self.purge(index, &live, &mut dead);
        let keeps_least = live(&self.buckets[index].least);
        let len = self.buckets[index].rest.len();
        let fits = |earlier: &Bucket<E>| earlier.rest.len() + len < self.bucket_limit() / 2;
        if index == 0 || !fits(&self.buckets[index - 1]) {
            self.buckets[index].rest.shrink_to(2 * len);
            self.cursor += 1;
        } else {
            let Bucket { least, rest, sorted } = self.buckets.remove(index);
            let earlier = &mut self.buckets[index - 1];
            if keeps_least {
                earlier.rest.push(least);
            } else {
                self.len -= 1;
                dead(least);
            }
            earlier.rest.extend(rest);
            earlier.sorted &= sorted;
        }
    }

    /// Takes out the head and the first buckets, for as long as a whole one is `early`. It gives
    /// them in order, though each is in no order inside, and touches none of their entries.
    pub fn split_off_early(&mut self, early: impl Fn(&E) -> bool, mut take: impl FnMut(Vec<E>)) {
        // The last bucket to begin early may not end so, but all before it do.
        let begun = self.buckets.iter().take_while(|bucket| early(&bucket.least)).count();
        let Some(whole) = begun.checked_sub(1) else { return };
        if !self.head.is_empty() {
            self.len -= self.head.len();
            take(std::mem::take(&mut self.head).into());
        }
        for Bucket { least, rest, .. } in self.buckets.drain(..whole) {
            self.len -= rest.len() + 1;
            take(vec![least]);
            take(rest);
        }
    }

    /// Takes out an entry that `matches`, in a time linear in the number of entries.
    pub fn take_any(&mut self, mut matches: impl FnMut(&E) -> bool) -> Option<E> {
        let entry = match self.head.iter().position(&mut matches) {
            Some(index) => self.head.remove(index),
            None => (0..self.buckets.len()).find_map(|index| self.take_from(index, &mut matches)),
        };
        entry.inspect(|_| self.len -= 1)
    }

    fn take_from(&mut self, index: usize, mut matches: impl FnMut(&E) -> bool) -> Option<E> {
        let Bucket { least, rest, .. } = &mut self.buckets[index];
        if !matches(least) {
            return rest.iter().position(matches).map(|found| rest.remove(found));
        }
        Some(match (0..rest.len()).min_by_key(|&other| &rest[other]) {
            Some(next) => std::mem::replace(least, rest.remove(next)),
            None => self.buckets.remove(index).least,
        })
    }

    /// The next entries in order, as far as they have been sorted.
    #[inline]
    pub fn upcoming(&self) -> impl ExactSizeIterator<Item = &E> {
        self.head.iter()
    }

    /// Takes out every entry, least first.
    pub fn drain(&mut self) -> impl Iterator<Item = E> + use<E> {
        for bucket in self.buckets.iter_mut().filter(|bucket| !bucket.sorted) {
            bucket.rest.sort_unstable();
            bucket.sorted = true;
        }
        let Self { head, buckets, .. } = std::mem::take(self);
        let later = buckets.into_iter().flat_map(|b| std::iter::once(b.least).chain(b.rest));
        head.into_iter().chain(later)
    }
}

/// Moves an entry near the median to its sorted place, with the lesser ones before it, and returns
/// that place. One pass about a sampled pivot is a third of the work of finding the exact median.
fn partition<E: Ord>(entries: &mut [E]) -> usize {
    let len = entries.len();
    let median = |a: usize, b: usize, c: usize| {
        let (ab, ac, bc) =
            (entries[a] < entries[b], entries[a] < entries[c], entries[b] < entries[c]);
        if ab != ac {
            a
        } else if ab == bc {
            b
        } else {
            c
        }
    };
    let step = len / 9;
    let [a, b, c] =
        [0, step, 2 * step].map(|first| median(first, first + 3 * step, first + 6 * step));
    entries.swap(0, median(a, b, c));
    let (pivot, others) = entries.split_first_mut().expect("only a full bucket splits");
    let mut lesser = 0;
    for index in 0..others.len() {
        // Swapping either way leaves no branch to mispredict.
        let is_lesser = others[index] < *pivot;
        others.swap(lesser, index);
        lesser += usize::from(is_lesser);
    }
    entries.swap(0, lesser);
    if (len / 8..len - len / 8).contains(&lesser) {
        return lesser;
    }
    entries.select_nth_unstable(len / 2);
    len / 2
}

#[cfg(test)]
mod tests {
    use super::{BucketHeap, count_leading, partition};

    #[test]
    fn the_search_finds_every_boundary_in_every_length() {
        let items: Vec<usize> = (0..150).collect();
        for (len, boundary) in (1..=items.len()).flat_map(|len| (1..=len).map(move |at| (len, at)))
        {
            assert_eq!(count_leading(&items[..len], |&item| item < boundary), boundary, "of {len}");
        }
    }

    #[test]
    fn a_split_is_never_lopsided_even_if_the_sample_is() {
        let mut entries: Vec<u32> = (100..190).rev().collect();
        entries.iter_mut().step_by(10).zip(0..).for_each(|(sampled, least)| *sampled = least);
        let middle = partition(&mut entries);
        assert!((30..60).contains(&middle), "split at {middle} of 90");
        assert!(entries[..middle].iter().all(|entry| *entry < entries[middle]));
        assert!(entries[middle..].iter().all(|entry| *entry >= entries[middle]));
    }

    #[test]
    fn a_falling_run_behind_a_full_bucket_takes_no_bucket_for_each_entry() {
        for rising in 4096..4096 + 200 {
            let mut heap = BucketHeap::default();
            (0..rising).chain((10_000..10_500).rev()).for_each(|entry| heap.push(entry));
            let room: usize = heap.buckets.iter().map(|bucket| bucket.rest.capacity()).sum();
            assert!(room < 3 * heap.count(), "room for {room} after {rising} rising entries");
        }
    }
}
