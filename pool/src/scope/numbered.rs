//! A queue whose items can also be taken out by their numbers.

use std::collections::VecDeque;

/// Both ends take constant time. A removal from the middle leaves a hole, and holes are swept out
/// once they outnumber the items.
pub(super) struct Numbered<T> {
    /// By rising number. Neither end is a hole.
    slots: VecDeque<(u64, Option<T>)>,
    len: usize,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { slots: VecDeque::new(), len: 0 }
    }
}

impl<T> Numbered<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// `number` is new, and as a rule the greatest.
    pub(super) fn insert(&mut self, number: u64, item: T) {
        let index = self.slots.iter().rposition(|slot| slot.0 < number).map_or(0, |last| last + 1);
        self.slots.insert(index, (number, Some(item)));
        self.len += 1;
    }

    pub(super) fn pop_oldest(&mut self) -> Option<T> {
        self.take(0)
    }

    pub(super) fn pop_newest(&mut self) -> Option<T> {
        self.take(self.slots.len().checked_sub(1)?)
    }

    pub(super) fn remove(&mut self, number: u64) -> Option<T> {
        // That is its place, unless a number before it is missing.
        let guess = usize::try_from(number.checked_sub(self.slots.front()?.0)?).ok();
        let index =
            guess.filter(|&guess| self.slots.get(guess).is_some_and(|slot| slot.0 == number));
        self.take(index.or_else(|| self.slots.binary_search_by_key(&number, |slot| slot.0).ok())?)
    }

    fn take(&mut self, index: usize) -> Option<T> {
        let item = self.slots.get_mut(index)?.1.take()?;
        self.len -= 1;
        while self.slots.front().is_some_and(|slot| slot.1.is_none()) {
            self.slots.pop_front();
        }
        while index > 0 && self.slots.back().is_some_and(|slot| slot.1.is_none()) {
            self.slots.pop_back();
        }
        if self.slots.len() > 2 * self.len {
            self.slots.retain(|slot| slot.1.is_some());
        }
        Some(item)
    }
}

#[cfg(all(test, not(shiftwork_loom)))]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_map_and_keeps_few_holes() {
        let (mut queue, mut model) = (Numbered::default(), BTreeMap::new());
        let mut random = fastrand::Rng::with_seed(1);
        for next in 0..20_000_u64 {
            let recent = next.saturating_sub(random.u64(..30));
            match random.u8(..16) {
                0 => assert_eq!(queue.pop_oldest(), model.pop_first().map(|entry| entry.1)),
                1 => assert_eq!(queue.pop_newest(), model.pop_last().map(|entry| entry.1)),
                2..12 => assert_eq!(queue.remove(recent), model.remove(&recent)),
                _ => _ = (queue.insert(next ^ 3, next), model.insert(next ^ 3, next)),
            }
            assert_eq!(queue.len(), model.len());
            assert!(queue.slots.len() <= 2 * model.len());
        }
    }
}
