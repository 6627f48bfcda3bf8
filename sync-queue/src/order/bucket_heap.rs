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
//! becomes the head, and split at its median when it outgrows about twice the square root of the
//! total. So no operation touches more than a few thousand entries, and no allocation is large.
//! Entries that arrive in order, or in reverse, are never sorted at all.
//!
//! A panic in `Ord` loses nothing: every step compares first and moves entries afterwards, and the
//! standard sorts leave a permutation when they unwind.

use std::collections::VecDeque;

/// The longest head that takes an insertion in its middle.
const SHORT: usize = 64;

/// Gives its entries least first. No two entries should be equal.
#[derive(Debug)]
pub struct BucketHeap<E> {
    /// Sorted, and all less than the first bucket's entries. It is refilled on demand.
    head: VecDeque<E>,
    buckets: VecDeque<Bucket<E>>,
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

impl<E> Default for BucketHeap<E> {
    fn default() -> Self {
        Self { head: VecDeque::new(), buckets: VecDeque::new(), len: 0, cursor: 0 }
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
        (2 << ((self.len | 1).ilog2() / 2)).max(SHORT)
    }

    /// Adds an entry.
    #[inline]
    pub fn push(&mut self, entry: E) {
        let place = self.locate(&entry);
        self.insert(place, entry);
    }

    /// The half of a push that compares. The caller still owns the entry if it panics.
    #[inline]
    pub fn locate(&mut self, entry: &E) -> Place {
        loop {
            let index = match (self.buckets.front(), self.buckets.back()) {
                (Some(first), Some(last)) if first.least < *entry => {
                    if last.least < *entry {
                        self.buckets.len() - 1
                    } else {
                        // At least the first, even if `Ord` contradicts itself.
                        self.buckets.partition_point(|bucket| bucket.least < *entry).max(1) - 1
                    }
                }
                _ => match self.locate_in_head(entry) {
                    Some(index) => return Place::Head(index),
                    None => {
                        self.spill();
                        continue;
                    }
                },
            };
            let bucket = &self.buckets[index];
            let in_order = bucket.sorted && bucket.rest.last().is_none_or(|last| last < entry);
            if bucket.rest.len() < self.bucket_limit() {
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
    fn locate_in_head(&self, entry: &E) -> Option<usize> {
        let len = self.head.len();
        if self.head.front().is_none_or(|first| entry < first) {
            (len < self.bucket_limit()).then_some(0)
        } else {
            (len < SHORT).then(|| self.head.partition_point(|other| other < entry))
        }
    }

    /// The half of a push that moves.
    #[inline]
    pub fn insert(&mut self, place: Place, entry: E) {
        match place {
            Place::Head(0) => self.head.push_front(entry),
            Place::Head(index) => self.head.insert(index, entry),
            Place::Bucket { index, in_order } => {
                let bucket = &mut self.buckets[index];
                bucket.sorted = in_order;
                bucket.rest.push(entry);
            }
            Place::NewBucket(index) => {
                let rest = Vec::with_capacity(self.bucket_limit());
                self.buckets.insert(index, Bucket { least: entry, rest, sorted: true });
            }
        }
        self.len += 1;
    }

    /// Makes a bucket of the later half of the head.
    #[cold]
    fn spill(&mut self) {
        let rest = self.head.split_off(self.head.len() / 2).into();
        let least = self.head.pop_back().expect("only a long head spills");
        self.buckets.push_front(Bucket { least, rest, sorted: true });
    }

    #[cold]
    fn split(&mut self, index: usize) {
        let Bucket { rest, sorted, .. } = &mut self.buckets[index];
        let middle = rest.len() / 2;
        if !*sorted {
            rest.select_nth_unstable(middle);
        }
        let later = rest.split_off(middle + 1);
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
        if let Some(Bucket { least, rest, .. }) = self.buckets.pop_front() {
            self.head = rest.into();
            self.head.push_front(least);
        }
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
        } else if let Some(Bucket { least, rest, sorted }) = self.buckets.remove(index) {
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
        while self.buckets.front().is_some_and(|next| early(&next.least)) {
            if self.head.is_empty() && self.buckets.get(1).is_some_and(|next| early(&next.least)) {
                let Some(Bucket { least, rest, .. }) = self.buckets.pop_front() else { return };
                self.len -= rest.len() + 1;
                take(vec![least]);
                take(rest);
            } else if self.head.is_empty() {
                return;
            } else {
                self.len -= self.head.len();
                take(std::mem::take(&mut self.head).into());
            }
        }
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

#[cfg(test)]
mod tests {
    use super::BucketHeap;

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
