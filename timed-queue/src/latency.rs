//! Percentiles of durations, in fixed memory.

use std::time::Duration;

/// A summary of the durations measured since the start. Each figure is within 4% of the truth, and
/// zero if nothing was measured.
///
/// ```
/// use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock};
/// use std::time::Duration;
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let queue = DeadlineQueue::builder(Late::Run).build()?.with_clock(clock.clone());
/// queue.push(Deadline::default(), "job")?;
/// clock.advance(second);
/// queue.pop()?.1.finish();
///
/// let waits = queue.stats().waiting_time;
/// assert_eq!(waits.samples, 1);
/// assert!(waits.p50.abs_diff(second) <= second / 25);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// The median.
    pub p50: Duration,
    /// The 99th percentile.
    pub p99: Duration,
    /// How many durations were measured.
    pub samples: u64,
}

/// Each doubling is cut into `1 << FINE` buckets.
const FINE: u32 = 4;

/// Counts of nanoseconds, in buckets of geometric width: 8 KiB at most.
#[derive(Clone, Debug, Default)]
pub struct Histogram(Vec<u64>);

impl Histogram {
    /// Counts one duration.
    #[inline]
    pub fn record(&mut self, nanos: u64) {
        let shift = (nanos | 1).ilog2().saturating_sub(FINE);
        let index = ((shift as usize) << FINE) + (nanos >> shift) as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, 0);
        }
        self.0[index] += 1;
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(sum, count)| *sum += count);
    }

    /// The percentiles so far.
    pub fn latency(&self) -> Latency {
        let samples: u64 = self.0.iter().sum();
        let of_rank = |rank| {
            let mut seen = 0;
            let index = self.0.iter().position(|count| {
                seen += count;
                seen >= rank
            });
            index.map_or(Duration::ZERO, middle)
        };
        Latency {
            p50: of_rank(samples.div_ceil(2)),
            p99: of_rank(samples - samples / 100),
            samples,
        }
    }
}

fn middle(index: usize) -> Duration {
    let shift = (index >> FINE).saturating_sub(1);
    let least = ((index - (shift << FINE)) as u64) << shift;
    Duration::from_nanos(least + (1 << shift) / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_within_four_percent_at_every_scale() {
        for nanos in
            (0..64).flat_map(|bit| [1 << bit, (1 << bit) + (1 << bit) / 3, u64::MAX >> bit])
        {
            let mut histogram = Histogram::default();
            histogram.record(nanos);
            let error = histogram.latency().p50.as_nanos().abs_diff(nanos.into());
            assert!(error <= u128::from(nanos) / 25, "{nanos} ns is off by {error}");
        }
    }

    #[test]
    fn merged_histograms_rank_all_their_samples() {
        let (mut fast, mut slow) = (Histogram::default(), Histogram::default());
        (0..98).for_each(|_| fast.record(3));
        (0..2).for_each(|_| slow.record(30));
        fast.merge(&slow);
        let Latency { p50, p99, samples } = fast.latency();
        assert_eq!((p50.as_nanos(), p99.as_nanos(), samples), (3, 30, 100));
    }
}
