//! What the disciplines that keep their items in a `VecDeque` share.

use std::collections::VecDeque;

/// A deque keeps room for this many items, however few it has.
const LEAST: usize = 256;

/// Takes out the dead items. It swaps the live ones to the front, so that a panic in `is_dead`
/// loses none.
pub fn purge<T>(items: &mut VecDeque<T>, is_dead: &dyn Fn(&T) -> bool) -> Vec<T> {
    let mut live = 0;
    for index in 0..items.len() {
        if !is_dead(&items[index]) {
            items.swap(live, index);
            live += 1;
        }
    }
    let dead = items.drain(live..).collect();
    items.shrink_to(2 * live.max(LEAST));
    dead
}

/// Gives the memory of a burst back.
#[inline]
pub fn release_spare<T>(items: &mut VecDeque<T>) {
    if items.capacity() / 4 > items.len().max(LEAST) {
        items.shrink_to(2 * items.len());
    }
}
