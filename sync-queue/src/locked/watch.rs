//! How long the consumers that watch for the next timer sleep.
//!
//! - **A lone timer** is waited for exactly. The system ends a sleep some tens of microseconds late,
//!   so the watcher asks to be woken earlier by the least delay that it has lately seen. If that is
//!   too early, it finds nothing due and sleeps again.
//! - **Timers that come thick and fast** are served in batches, since a wake-up costs more than a
//!   hundred pops.
//! - **At the longest batches** a second watcher sleeps one batch longer than the first, and they
//!   take turns. The one that wakes leaves the other on watch, so it need not wake an idle consumer,
//!   who would only contend for the lock. Both sleeps end within two batches, so a consumer that
//!   does not come back holds up the other items by no more than that.

use std::time::{Duration, Instant};

/// The longest that timers are gathered for.
const BATCH: Duration = Duration::from_micros(250);

/// How much longer they are gathered for each item of the last burst.
const PER_ITEM: Duration = Duration::from_micros(10);

/// The most that a sleep is cut short by.
const MAX_LEAD: Duration = Duration::from_micros(100);

/// The watchers of one queue. Its times are real, whatever the queue's clock.
#[derive(Default)]
pub(super) struct Watch {
    watchers: u8,
    /// The items that have left since a watcher last woke.
    burst: u32,
    /// When the latest watcher wakes, if it sleeps for a whole batch.
    batch_at: Option<Instant>,
    /// When the watcher asked to be woken, if it waits for a lone timer.
    alarm: Option<Instant>,
    /// About the least by which such a wake-up has lately been late.
    lead: Duration,
}

impl Watch {
    #[inline]
    pub(super) fn count_item(&mut self) {
        self.burst = self.burst.saturating_add(1);
    }

    fn least_sleep(&self) -> Duration {
        (PER_ITEM * self.burst.saturating_sub(1)).min(BATCH)
    }

    fn is_dense(&self, until: Duration) -> bool {
        until < BATCH && self.least_sleep() == BATCH
    }

    /// Adds the first watcher, and says how long it sleeps for a timer that is `until` away.
    pub(super) fn begin(&mut self, until: Option<Duration>, now: Instant) -> Option<Duration> {
        self.watchers = 1;
        let until = until?;
        self.batch_at = self.is_dense(until).then(|| now + BATCH);
        // A processor wakes sooner from a short sleep, which so says nothing of the long ones.
        if until <= BATCH {
            return Some(until.max(self.least_sleep()));
        }
        self.alarm = now.checked_add(until - self.lead);
        Some(until - self.lead)
    }

    /// Whether there is one watcher, and it sleeps for a whole batch.
    pub(super) fn wants_second(&self) -> bool {
        self.watchers == 1 && self.batch_at.is_some()
    }

    /// Adds a second watcher and says how long it sleeps, if timers are still dense. If they are
    /// not, the caller must wake the first, which may be sleeping past the next one.
    pub(super) fn begin_second(
        &mut self,
        until: Option<Duration>,
        now: Instant,
    ) -> Option<Duration> {
        let first = self.batch_at.take().filter(|_| until.is_some_and(|u| self.is_dense(u)))?;
        let sleep = first.saturating_duration_since(now).min(BATCH) + BATCH;
        (self.watchers, self.batch_at) = (2, Some(now + sleep));
        Some(sleep)
    }

    /// Removes a watcher, and says whether it was the last.
    pub(super) fn end(&mut self, now: impl FnOnce() -> Instant) -> bool {
        if let Some(late) = self.alarm.take().and_then(|alarm| now().checked_duration_since(alarm))
        {
            // It falls at once and rises slowly, so that few wake-ups are too early.
            self.lead = late.min(self.lead + late.min(MAX_LEAD).saturating_sub(self.lead) / 16);
        }
        self.burst = 0;
        self.watchers -= 1;
        self.batch_at.take_if(|_| self.watchers == 0);
        self.watchers == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MICRO: Duration = Duration::from_micros(1);

    fn after_burst(watch: &mut Watch, items: u32) -> &mut Watch {
        (0..items).for_each(|_| watch.count_item());
        watch
    }

    /// Waits for a lone timer and wakes `late`. Returns how much too short the sleep was.
    fn lead_of_a_wait(watch: &mut Watch, late: Duration) -> Duration {
        let (now, until) = (Instant::now(), 1000 * MICRO);
        let sleep = watch.begin(Some(until), now).unwrap();
        assert!(watch.end(|| now + sleep + late));
        until - sleep
    }

    #[test]
    fn a_sleep_is_cut_short_by_no_more_than_the_last_was_late() {
        let (mut watch, mut last) = (Watch::default(), Duration::ZERO);
        for late in [40, 5, 1_000_000, 30].into_iter().flat_map(|n| [n * MICRO; 100]) {
            assert!(lead_of_a_wait(&mut watch, late) <= last.min(MAX_LEAD));
            last = late;
        }
        assert_eq!(lead_of_a_wait(&mut watch, last), last);
    }

    #[test]
    fn two_watchers_take_turns_for_as_long_as_timers_are_dense() {
        let (mut watch, mut now) = (Watch::default(), Instant::now());
        assert_eq!(after_burst(&mut watch, 100).begin(Some(MICRO), now), Some(BATCH));
        assert_eq!(watch.begin_second(Some(MICRO), now), Some(2 * BATCH));
        for _ in 0..10 {
            assert!(!watch.wants_second());
            now += BATCH;
            assert!(!watch.end(|| now));
            assert!(after_burst(&mut watch, 100).wants_second());
            assert_eq!(watch.begin_second(Some(MICRO), now), Some(2 * BATCH));
        }
        assert!(!watch.end(|| now));
        assert_eq!(after_burst(&mut watch, 3).begin_second(Some(MICRO), now), None);
    }

    #[test]
    fn a_second_watcher_that_is_woken_over_and_over_sleeps_two_batches_at_most() {
        let (mut watch, now) = (Watch::default(), Instant::now());
        after_burst(&mut watch, 100).begin(Some(MICRO), now);
        for _ in 0..10 {
            let sleep = after_burst(&mut watch, 100).begin_second(Some(MICRO), now);
            assert_eq!(sleep, Some(2 * BATCH));
            assert!(!watch.end(|| now));
        }
    }
}
