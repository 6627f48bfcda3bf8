//! A slab that gives its memory back, and never moves more than one page.

use std::fmt;

use shiftwork_sync_queue::internal::prefetch::prefetch;

use crate::page::{PAGE, Page};

/// The page of a key, and its slot there.
#[inline]
pub(crate) fn split(key: u32) -> (usize, u8) {
    (key as usize / PAGE, key as u8)
}

/// The inverse of [`split`].
#[inline]
pub(crate) fn key(page: usize, slot: u8) -> u32 {
    (page * PAGE) as u32 + u32::from(slot)
}

/// Values under small keys, which are used again once they are free.
pub struct Pages<T> {
    pages: Vec<Page<T>>,
    /// The pages with a free slot. The last is filled first.
    open: Vec<usize>,
    len: usize,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), open: Vec::new(), len: 0 }
    }
}

impl<T> Pages<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The key that the next [`insert`](Self::insert) gives.
    #[inline]
    #[expect(clippy::missing_panics_doc, reason = "an open page has a vacant slot")]
    pub fn vacant_key(&self) -> u32 {
        let Some(&index) = self.open.last() else { return key(self.pages.len(), 0) };
        key(index, self.pages[index].vacant_slot().expect("an open page has a vacant slot"))
    }

    /// Stores a value and gives its key.
    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        let key = self.vacant_key();
        let (index, slot) = split(key);
        if self.pages.get(index).is_none_or(|page| page.capacity() == 0) {
            self.allocate(index);
        }
        let page = &mut self.pages[index];
        page.insert(slot, value);
        if page.len() == PAGE {
            self.open.pop();
        }
        self.len += 1;
        key
    }

    #[cold]
    fn allocate(&mut self, index: usize) {
        assert!(self.len < u32::MAX as usize, "a timed queue holds fewer than 2^32 items");
        if index == self.pages.len() {
            self.open.push(index);
            self.pages.push(Page::default());
        }
        // The first page grows by steps, since most queues are short.
        if index > 0 {
            self.pages[index] = Page::allocated();
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: u32) -> Option<&T> {
        let (index, slot) = split(key);
        self.pages.get(index)?.get(slot)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        let (index, slot) = split(key);
        self.pages.get_mut(index)?.get_mut(slot)
    }

    /// Starts to load the values of these keys. Each step has a loop of its own, since cache misses
    /// overlap only if they are a few instructions apart.
    pub(crate) fn prefetch<const N: usize>(&self, keys: &[u32; N]) {
        keys.iter().filter_map(|&key| self.pages.get(split(key).0)).for_each(prefetch);
        let mut places = [None; N];
        for (place, &key) in places.iter_mut().zip(keys) {
            let (index, slot) = split(key);
            *place = self.pages.get(index).and_then(|page| page.place(slot));
        }
        places.into_iter().flatten().for_each(prefetch);
    }

    /// Takes out the value of `key`, if it has one.
    #[inline]
    pub fn remove(&mut self, key: u32) -> Option<T> {
        let (index, slot) = split(key);
        let page = self.pages.get_mut(index)?;
        let value = page.remove(slot)?;
        self.len -= 1;
        if page.len() == PAGE - 1 {
            self.reopen(index);
        } else if page.is_sparse() && self.open.last() != Some(&index) {
            // The page that is filled next is spared, or one timer set and cleared over and over
            // would allocate each time.
            page.shrink();
        }
        if self.len == 0 && self.pages.len() > 1 {
            self.clear();
        }
        Some(value)
    }

    #[cold]
    fn clear(&mut self) {
        *self = Self::default();
    }

    /// Makes a page that was full the next to be filled, so the one before it is no longer spared.
    fn reopen(&mut self, index: usize) {
        if let Some(&spared) = self.open.last().filter(|&&last| self.pages[last].is_sparse()) {
            self.pages[spared].shrink();
        }
        self.open.push(index);
    }

    /// The keys and values of one page, if there is such a page.
    pub(crate) fn page(&self, index: usize) -> Option<impl Iterator<Item = (u32, &T)>> {
        Some(self.pages.get(index)?.iter().map(move |(slot, value)| (key(index, slot), value)))
    }

    /// Gives up every value, in the order of their keys.
    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.pages.into_iter().flat_map(Page::into_values)
    }
}

impl<T> fmt::Debug for Pages<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").field("len", &self.len).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_gives_its_pages_back_in_whatever_order_it_leaves() {
        let orders: [fn(&mut [u32]); 3] =
            [|_| {}, <[u32]>::reverse, |keys| fastrand::Rng::with_seed(1).shuffle(keys)];
        for reorder in orders {
            let mut pages = Pages::default();
            let lasting = pages.insert(0);
            let mut burst: Vec<_> = (1..100 * PAGE).map(|value| pages.insert(value)).collect();
            reorder(&mut burst);
            assert!(burst.into_iter().all(|key| pages.remove(key).is_some()));
            let kept = pages.pages.iter().filter(|page| page.capacity() > 0).count();
            assert!(kept <= 2, "{kept} pages are kept for one value");
            assert_eq!(pages.get(lasting), Some(&0));
        }
    }

    #[test]
    fn a_key_that_is_announced_is_the_next_to_be_given() {
        let (mut pages, mut keys) = (Pages::default(), Vec::new());
        let mut random = fastrand::Rng::with_seed(1);
        for step in 0..20_000 {
            if keys.is_empty() || random.u8(..100) < [80, 10][step / 2000 % 2] {
                keys.push(pages.vacant_key());
                assert_eq!(Some(&pages.insert(())), keys.last());
            } else {
                assert!(pages.remove(keys.swap_remove(random.usize(..keys.len()))).is_some());
            }
        }
    }
}
