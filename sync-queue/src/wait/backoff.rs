//! What a thread does before it sleeps. It changes what a wait costs, and never how it ends.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::internal::sync;

/// Spins by the clock, since the time that one spin takes differs tenfold between processors.
pub(crate) fn spin_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        (0..4).for_each(|_| std::hint::spin_loop());
    }
}

/// The few microseconds that a thread spends hoping not to have to sleep.
#[derive(Debug, Default)]
pub struct Backoff {
    /// The short pauses that are left. They take the place of the long ones.
    polls: u32,
    step: u32,
}

impl Backoff {
    const FIRST_SPIN: Duration = Duration::from_nanos(400);
    const SPINS: u32 = 2;
    const YIELDS: u32 = 6;
    const SPENT: Self = Self { polls: 0, step: Self::SPINS + Self::YIELDS };
    /// For a hand-off: short pauses in place of the spins, so that its end is seen at once.
    const EAGER: Self = Self { polls: 48, step: Self::SPINS };

    /// Lets a moment pass, or returns false when it is time to sleep. By default the moments are
    /// long, because every look at a queue takes a cache line from the thread that is filling it.
    #[inline]
    pub fn pause(&mut self) -> bool {
        if sync::MODEL || self.step == Self::SPENT.step {
            return false;
        }
        if self.polls > 0 {
            self.polls -= 1;
            std::hint::spin_loop();
            return true;
        }
        if self.step < Self::SPINS {
            spin_for(Self::FIRST_SPIN * (1 << self.step));
        } else {
            sync::yield_now();
        }
        self.step += 1;
        true
    }

    /// Lets a moment pass, for a wait that nobody will notify. It ends in short sleeps, because a
    /// yield gives no turn to a thread of lower priority.
    #[cold]
    pub fn snooze(&mut self) {
        if sync::MODEL {
            sync::yield_now();
        } else if !self.pause() {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
}

/// Chooses the backoff for one end of a queue, by how many items passed since its last wait.
///
/// Several items are a stream, which flows fastest if it is looked at seldom. A single item is a
/// reply or a hand-off, and its sender can do no more until it has been taken.
#[derive(Default)]
pub(crate) struct Pace {
    /// Relaxed, and not one of the models' atomics: any value will do.
    taken: AtomicU64,
}

impl Pace {
    /// A queue that holds no more than this is all hand-offs: the other end would fill or empty it
    /// early in a long pause, and then wait too.
    const TINY: usize = 4;

    /// Begins a wait. `taken` is how many items have ever left the queue, if that is known.
    #[inline]
    pub(crate) fn backoff(&self, taken: Option<u64>, capacity: Option<usize>) -> Backoff {
        let Some(taken) = taken else { return Backoff::default() };
        let passed = taken.wrapping_sub(self.taken.load(Ordering::Relaxed));
        self.taken.store(taken, Ordering::Relaxed);
        let is_hand_off = passed <= 1 || capacity.is_some_and(|capacity| capacity <= Self::TINY);
        if is_hand_off { Backoff::EAGER } else { Backoff::default() }
    }
}

thread_local! {
    static STREAK: Cell<u8> = const { Cell::new(0) };
}

/// How many of this thread's waits in a row have taken a long sleep. Where work only trickles in,
/// a spin never catches any, and is a tenth of what the thread costs.
pub(super) struct Streak(u8);

impl Streak {
    const LONG: Duration = Duration::from_micros(500);
    const HOPELESS: u8 = 3;

    /// Begins a wait, which ends the streak unless it too sleeps long.
    pub(super) fn take() -> Self {
        Self(STREAK.take())
    }

    pub(super) fn backoff(&self, wanted: Backoff) -> Backoff {
        if self.0 < Self::HOPELESS { wanted } else { Backoff::SPENT }
    }

    pub(super) fn slept(&self, time: Duration) {
        if time >= Self::LONG {
            STREAK.set(self.0.saturating_add(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Goes through one wait, and says whether it began with a spin.
    fn spins_then_sleeps(time: Duration) -> bool {
        let streak = Streak::take();
        streak.slept(time);
        streak.backoff(Backoff::default()).pause()
    }

    #[test]
    fn pauses_are_short_for_single_items_and_long_for_a_stream() {
        let pace = Pace::default();
        let is_eager = |taken, capacity| pace.backoff(Some(taken), capacity).polls > 0;
        assert_eq!([1, 2, 50, 51].map(|taken| is_eager(taken, None)), [true, true, false, true]);
        assert!(is_eager(55, Some(Pace::TINY)));
    }

    #[test]
    fn every_spin_ends() {
        for mut backoff in [Backoff::default(), Backoff::EAGER] {
            assert!((0..100).any(|_| !backoff.pause()));
        }
    }

    #[test]
    fn a_thread_stops_spinning_in_a_trickle_and_starts_again_after_one_short_wait() {
        let (long, short) = (Streak::LONG, Streak::LONG / 2);
        let spun = [long, long, long, long, short, long].map(spins_then_sleeps);
        assert_eq!(spun, [true, true, true, false, false, true]);
    }
}
