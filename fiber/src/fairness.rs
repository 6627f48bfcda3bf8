//! What keeps an arm of a select that is always ready from starving the others.
//!
//! It could do so in two ways: by being tried first, and by never letting the fiber suspend, so
//! that nothing runs that could make another arm ready.

use std::cell::Cell;

/// How many selects in a row may end without suspending before one yields anyway.
const BUDGET: u8 = 32;

/// The state that the selects of one loop share.
#[derive(Default)]
pub(crate) struct Fairness {
    /// The state of a linear congruential generator. Every loop draws the same numbers.
    random: Cell<u64>,
    budget_used: Cell<u8>,
}

impl Fairness {
    /// Picks the first of `arms` to try. A rotation could fall into step with the caller's loop.
    pub(crate) fn first_of(&self, arms: usize) -> usize {
        // The constants of Knuth's MMIX. Only the high bits are used, as the low ones repeat.
        self.random.update(|state| {
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407)
        });
        ((u128::from(self.random.get()) * arms as u128) >> u64::BITS) as usize
    }

    /// Counts a select, and returns whether it should yield first.
    pub(crate) fn consume_budget(&self) -> bool {
        self.budget_used.update(|used| (used + 1) % BUDGET);
        self.budget_used.get() == 0
    }

    pub(crate) fn reset_budget(&self) {
        self.budget_used.set(0);
    }
}
