//! Up to 256 values under fixed slot numbers, in memory that shrinks as they leave.

use std::mem;

/// How many slots a page has.
pub(crate) const PAGE: usize = 256;

/// A page is packed once it has this few values, and unpacked at twice as many.
const FEW: usize = PAGE / 16;

const WORD: usize = u64::BITS as usize;

/// A set of the slots of one page.
#[derive(Clone, Copy, Default)]
pub(crate) struct SlotSet([u64; PAGE / WORD]);

impl SlotSet {
    #[inline]
    pub(crate) fn contains(&self, slot: u8) -> bool {
        self.0[usize::from(slot) / WORD] & bit(slot) != 0
    }

    #[inline]
    pub(crate) fn insert(&mut self, slot: u8) {
        self.0[usize::from(slot) / WORD] |= bit(slot);
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: u8) {
        self.0[usize::from(slot) / WORD] &= !bit(slot);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// The slots in rising order.
    pub(crate) fn iter(self) -> impl Iterator<Item = u8> {
        self.0.into_iter().enumerate().flat_map(|(index, mut word)| {
            std::iter::from_fn(move || {
                let place = word.trailing_zeros() as usize;
                word &= word.checked_sub(1)?;
                Some((index * WORD + place) as u8)
            })
        })
    }

    #[inline]
    fn first_absent(&self) -> Option<u8> {
        let index = self.0.iter().position(|&word| word != u64::MAX)?;
        Some((index * WORD + self.0[index].trailing_ones() as usize) as u8)
    }

    /// How many of the slots are below `slot`.
    #[inline(never)]
    fn rank(&self, slot: u8) -> usize {
        let index = usize::from(slot) / WORD;
        let before: u32 = self.0[..index].iter().map(|word| word.count_ones()).sum();
        (before + (self.0[index] & (bit(slot) - 1)).count_ones()) as usize
    }
}

#[inline]
fn bit(slot: u8) -> u64 {
    1 << (usize::from(slot) % WORD)
}

/// A map from slots to values. A value lies at the index of its slot, unless the page is *packed*:
/// then the values lie side by side in the order of their slots.
pub(crate) struct Page<T> {
    values: Vec<Option<T>>,
    occupied: SlotSet,
    len: u16,
    is_packed: bool,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { values: Vec::new(), occupied: SlotSet::default(), len: 0, is_packed: false }
    }
}

impl<T> Page<T> {
    /// Creates a page with room for every slot.
    pub(crate) fn allocated() -> Self {
        Self { values: Vec::with_capacity(PAGE), ..Self::default() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.values.capacity()
    }

    /// The lowest slot with no value.
    #[inline]
    pub(crate) fn vacant_slot(&self) -> Option<u8> {
        self.occupied.first_absent()
    }

    #[inline]
    fn index(&self, slot: u8) -> usize {
        if self.is_packed { self.occupied.rank(slot) } else { slot.into() }
    }

    /// Where the value of `slot` lies, found without reading it.
    #[inline]
    pub(crate) fn place(&self, slot: u8) -> Option<&Option<T>> {
        self.occupied.contains(slot).then(|| self.values.get(self.index(slot)))?
    }

    #[inline]
    pub(crate) fn get(&self, slot: u8) -> Option<&T> {
        self.place(slot)?.as_ref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, slot: u8) -> Option<&mut T> {
        let index = self.occupied.contains(slot).then(|| self.index(slot))?;
        self.values.get_mut(index)?.as_mut()
    }

    /// Fills a slot that is vacant.
    #[inline]
    pub(crate) fn insert(&mut self, slot: u8, value: T) {
        let index = if self.is_packed || self.values.len() < slot.into() {
            self.make_place(slot)
        } else {
            slot.into()
        };
        match self.values.get_mut(index) {
            // It is `None`, and reading it to drop it would wait for a cache miss.
            Some(place) => mem::forget(place.replace(value)),
            None => self.values.push(Some(value)),
        }
        self.occupied.insert(slot);
        self.len += 1;
    }

    /// Gives the index for a vacant slot, which has `None` or is the end of the values.
    #[cold]
    fn make_place(&mut self, slot: u8) -> usize {
        if self.is_packed && self.len() < 2 * FEW {
            let index = self.index(slot);
            self.values.insert(index, None);
            return index;
        }
        if mem::take(&mut self.is_packed) {
            let packed = mem::replace(&mut self.values, Vec::with_capacity(PAGE));
            for (slot, value) in self.occupied.iter().zip(packed) {
                self.values.resize_with(slot.into(), || None);
                self.values.push(value);
            }
        }
        self.values.resize_with(self.values.len().max(slot.into()), || None);
        slot.into()
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: u8) -> Option<T> {
        let index = self.occupied.contains(slot).then(|| self.index(slot))?;
        self.occupied.remove(slot);
        self.len -= 1;
        if self.is_packed { self.values.remove(index) } else { self.values[index].take() }
    }

    /// Whether [`shrink`](Self::shrink) would give back enough to be worth its cost.
    #[inline]
    pub(crate) fn is_sparse(&self) -> bool {
        self.len() <= FEW && self.capacity() > 4 * self.len()
    }

    /// Packs the values into no more memory than they need.
    #[cold]
    pub(crate) fn shrink(&mut self) {
        if self.is_packed {
            self.values.shrink_to_fit();
        } else {
            let mut packed = Vec::with_capacity(self.len());
            packed.extend(self.occupied.iter().map(|slot| self.values[usize::from(slot)].take()));
            // They are all `None`, and dropping them would read the whole page.
            mem::replace(&mut self.values, packed).into_iter().for_each(mem::forget);
        }
        self.is_packed = self.len > 0;
    }

    /// The slots and their values, in rising order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u8, &T)> {
        self.occupied.iter().zip(self.values.iter().flatten())
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        self.values.into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn values_keep_their_slots_as_a_page_is_packed_and_unpacked() {
        let (mut page, mut model) = (Page::default(), BTreeMap::new());
        let mut random = fastrand::Rng::with_seed(1);
        for step in 0..40_000 {
            let (slot, inserts) = (random.u8(..), [95, 0, 8, 2, 30][step / 2000 % 5]);
            assert_eq!(page.remove(slot), model.remove(&slot));
            if random.u8(..100) < inserts {
                page.insert(slot, step);
                model.insert(slot, step);
            } else if page.is_sparse() {
                page.shrink();
            }
            assert_eq!(page.get(slot), model.get(&slot));
            assert!(page.iter().eq(model.iter().map(|(&slot, value)| (slot, value))));
            assert_eq!(page.vacant_slot(), (0..=u8::MAX).find(|slot| !model.contains_key(slot)));
        }
    }
}
