//! What a thread does before it sleeps. It changes what a wait costs, and never how it ends.

use std::cell::Cell;
use std::time::Duration;

use crate::internal::sync;

/// The few microseconds that a thread spends hoping not to have to sleep.
#[derive(Debug, Default)]
pub struct Backoff(u32);

impl Backoff {
    const SPINS: u32 = 2;
    const YIELDS: u32 = 6;
    const SPENT: u32 = Self::SPINS + Self::YIELDS;

    /// Lets a moment pass, or returns false when it is time to sleep. The moments are long, because
    /// every look at a queue takes a cache line from the thread that is filling it.
    pub fn pause(&mut self) -> bool {
        if sync::MODEL || self.0 == Self::SPENT {
            return false;
        }
        if self.0 < Self::SPINS {
            (0..16 << self.0).for_each(|_| std::hint::spin_loop());
        } else {
            sync::yield_now();
        }
        self.0 += 1;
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

    pub(super) fn backoff(&self) -> Backoff {
        Backoff(if self.0 < Self::HOPELESS { 0 } else { Backoff::SPENT })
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
        streak.backoff().pause()
    }

    #[test]
    fn a_thread_stops_spinning_in_a_trickle_and_starts_again_after_one_short_wait() {
        let (long, short) = (Streak::LONG, Streak::LONG / 2);
        let spun = [long, long, long, long, short, long].map(spins_then_sleeps);
        assert_eq!(spun, [true, true, true, false, false, true]);
    }
}
