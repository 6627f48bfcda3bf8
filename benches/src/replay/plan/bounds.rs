//! How many workers a trace can need, whatever the policy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::first_where;
use crate::replay::trace::Job;

/// The number of workers with which no job waits, so that more can change nothing.
pub(super) fn most_useful(jobs: &[Job]) -> usize {
    let (mut running, mut peak) = (BinaryHeap::new(), 0);
    for job in jobs {
        while running.peek().is_some_and(|&Reverse(finish)| finish <= job.arrival) {
            running.pop();
        }
        running.push(Reverse(job.arrival + job.cost));
        peak = peak.max(running.len());
    }
    peak
}

/// With fewer workers than this, more than `spare` of `jobs` miss their deadlines.
///
/// Those of a group of jobs that are on time all run between the group's first arrival and its last
/// deadline. At best they are the cheapest that fit there. No job is in two groups, so the groups'
/// misses add up. Small groups find bursts and large ones find steady load, so every size is tried.
pub(super) fn fewest_possible(jobs: &[Job], spare: usize, most: usize) -> usize {
    let (mut fewest, mut size) = (1, jobs.len());
    while size > fewest {
        let groups = Vec::from_iter(jobs.chunks(size).map(Group::new));
        let misses = |workers| groups.iter().map(|group| group.misses(workers)).sum::<usize>();
        fewest = first_where(fewest, most, |workers| misses(workers) <= spare).unwrap_or(most);
        size /= 4;
    }
    fewest
}

/// Jobs that arrive one after another.
struct Group {
    window: Duration,
    /// The cost of the cheapest, of the cheapest two, and so on.
    totals: Vec<Duration>,
}

impl Group {
    fn new(jobs: &[Job]) -> Self {
        let end = jobs.iter().map(Job::deadline).max().expect("a group has a job");
        let mut totals = Vec::from_iter(jobs.iter().map(|job| job.cost));
        totals.sort_unstable();
        (1..totals.len()).for_each(|index| totals[index] = totals[index] + totals[index - 1]);
        Self { window: end - jobs[0].arrival, totals }
    }

    fn misses(&self, workers: usize) -> usize {
        let capacity = self.window.saturating_mul(workers as u32);
        self.totals.len() - self.totals.partition_point(|&total| total <= capacity)
    }
}
