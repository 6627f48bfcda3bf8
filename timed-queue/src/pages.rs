//! A slab that gives its memory back, and never moves more than one page.

use slab::Slab;

/// The keys of page `n` start at `n * PAGE`.
pub(crate) const PAGE: usize = 256;

/// Values under small keys, which are used again once they are free.
pub(crate) struct Pages<T> {
    pages: Vec<Slab<T>>,
    /// The pages with a free slot. The last is filled first.
    open: Vec<usize>,
    len: usize,
}

impl<T> Pages<T> {
    pub(crate) const fn new() -> Self {
        Self { pages: Vec::new(), open: Vec::new(), len: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn insert(&mut self, value: T) -> u32 {
        let index = match self.open.last() {
            Some(&index) => index,
            None => self.add_page(),
        };
        let page = &mut self.pages[index];
        if index > 0 && page.capacity() == 0 {
            page.reserve_exact(PAGE);
        }
        let slot = page.insert(value);
        if page.len() == PAGE {
            self.open.pop();
        }
        self.len += 1;
        (index * PAGE + slot) as u32
    }

    #[cold]
    fn add_page(&mut self) -> usize {
        assert!(self.len < u32::MAX as usize, "a timed queue holds fewer than 2^32 items");
        self.open.push(self.pages.len());
        self.pages.push(Slab::new());
        self.pages.len() - 1
    }

    #[inline]
    pub(crate) fn get(&self, key: u32) -> Option<&T> {
        self.pages.get(key as usize / PAGE)?.get(key as usize % PAGE)
    }

    pub(crate) fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        self.pages.get_mut(key as usize / PAGE)?.get_mut(key as usize % PAGE)
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: u32) -> Option<T> {
        let index = key as usize / PAGE;
        let page = self.pages.get_mut(index)?;
        let value = page.try_remove(key as usize % PAGE)?;
        self.len -= 1;
        if page.len() == PAGE - 1 {
            self.reopen(index);
        } else if page.is_empty() && self.open.last() != Some(&index) {
            // The page that is filled next is spared, or one timer set and cleared over and over
            // would allocate each time.
            *page = Slab::new();
        }
        if self.len == 0 && self.pages.len() > 1 {
            *self = Self::new();
        }
        Some(value)
    }

    /// Makes a page that was full the next to be filled, so the one before it is no longer spared.
    fn reopen(&mut self, index: usize) {
        if let Some(&spared) = self.open.last().filter(|&&last| self.pages[last].is_empty()) {
            self.pages[spared] = Slab::new();
        }
        self.open.push(index);
    }

    /// The keys and values of one page, if there is such a page.
    pub(crate) fn page(&self, index: usize) -> Option<impl Iterator<Item = (u32, &T)>> {
        let page = self.pages.get(index)?;
        Some(page.iter().map(move |(slot, value)| ((index * PAGE + slot) as u32, value)))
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
            let mut pages = Pages::new();
            let lasting = pages.insert(0);
            let mut burst: Vec<_> = (1..100 * PAGE).map(|value| pages.insert(value)).collect();
            reorder(&mut burst);
            assert!(burst.into_iter().all(|key| pages.remove(key).is_some()));
            let kept = pages.pages.iter().filter(|page| page.capacity() > 0).count();
            assert!(kept <= 2, "{kept} pages are kept for one value");
            assert_eq!(pages.get(lasting), Some(&0));
        }
    }
}
