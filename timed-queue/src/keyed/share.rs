//! Fair shares of time, by start-time fair queueing.
//!
//! A key's *usage* is the time for which its items have been running, divided by its weight. The
//! ready key with the least usage goes next. The *floor* is the usage of the key that went last,
//! and a key that becomes ready is raised to it, so that waiting saves up nothing.
//!
//! A key that falls idle is forgotten, and would come back at the floor. A stream of such keys
//! would then pass a busy key for ever. So what each leaves above the floor raises the floor, in the
//! proportion of its weight among the ready keys.

use super::Nanos;

/// Time divided by weight, in fixed point.
pub(super) type Usage = u128;

/// The usage of one nanosecond at a weight of 1.
const UNIT: u64 = 1 << 40;

/// What a start is charged, so that weights hold among items that take no time on the clock.
const START: Nanos = 1000;

/// One key's account.
pub(super) struct Share {
    weight: u32,
    /// The usage of one nanosecond.
    price: u64,
    running: usize,
    usage: Usage,
    /// Up to when the running items have been charged.
    charged_until: Nanos,
}

impl Share {
    pub(super) const NEW: Self =
        Self { weight: 1, price: UNIT, running: 0, usage: 0, charged_until: 0 };

    #[inline]
    pub(super) fn weight(&self) -> u32 {
        self.weight
    }

    #[inline]
    pub(super) fn running(&self) -> usize {
        self.running
    }

    /// Charges the running items up to `now`, and gives the usage.
    #[inline]
    pub(super) fn usage_at(&mut self, now: Nanos) -> Usage {
        self.charge((now - self.charged_until).saturating_mul(self.running as u128));
        self.charged_until = now;
        self.usage
    }

    #[inline]
    fn charge(&mut self, time: Nanos) {
        self.usage = self.usage.saturating_add(time.saturating_mul(self.price.into()));
    }

    /// As [`usage_at`](Self::usage_at), and raises the usage to `floor`.
    #[inline]
    pub(super) fn raise_to(&mut self, floor: Usage, now: Nanos) -> Usage {
        self.usage = self.usage_at(now).max(floor);
        self.usage
    }

    #[inline]
    pub(super) fn start(&mut self, floor: Usage, now: Nanos) {
        self.raise_to(floor, now);
        self.charge(START);
        self.running += 1;
    }

    #[inline]
    pub(super) fn finish(&mut self, now: Nanos) {
        self.usage_at(now);
        self.running -= 1;
    }

    pub(super) fn set_weight(&mut self, weight: u32, now: Nanos) {
        self.usage_at(now);
        (self.weight, self.price) = (weight, UNIT / u64::from(weight));
    }

    /// Clears the usage of a key that has fallen idle, and gives the new floor. `others` is the
    /// weight of the ready keys.
    #[inline]
    pub(super) fn clear(&mut self, floor: Usage, others: u64) -> Usage {
        let above = std::mem::take(&mut self.usage).saturating_sub(floor);
        let weight = u128::from(self.weight);
        floor.saturating_add(above.saturating_mul(weight) / (u128::from(others) + weight))
    }
}
