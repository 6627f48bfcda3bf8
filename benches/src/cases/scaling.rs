//! Scaling: the longest single operation on a large queue, and what ten times the items cost.

use std::time::{Duration, Instant};

use shiftwork_pool::ThreadPool;
use shiftwork_timed_queue::{Deadline, DeadlineQueue, Late, ManualClock};

use super::delays::{distant_delay, remove};
use super::memory::burst;
use super::priorities::{Client, Pattern};
use super::{MILLION, seeded};
use crate::contenders::channel_pool::Channel;
use crate::contenders::ordered::{LockedHeap, Ordered, OurPriorityQueue};
use crate::contenders::pool::{Pool, Rayon};
use crate::contenders::timer::{Delays, OurDelayQueue, TokioDelayQueue};
use crate::contenders::with_contenders;
use crate::output::count;
use crate::probe::{HeapGauge, Tally, nanos, time_per};
use crate::startup::require;
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let items = setup.size(MILLION);
    let stall = |name: &str, what: &str| {
        let title = format!("the longest operation, up to {} {what}", count(items));
        Case::new(Group::Memory, format!("stall-{name}"), title, Unit::Ns)
    };
    let mut cases = vec![with_contenders!(
        stall("delay", "delays").also_in(Group::Timers),
        delay_stall(items),
        [OurDelayQueue, TokioDelayQueue]
    )];
    let expiry = stall("expiry", "jobs that expire together").also_in(Group::Deadlines);
    cases.push(expiry.ours("DeadlineQueue", move || expiry_stall(items)).variation());
    for pattern in Pattern::ALL {
        let keys = pattern.name();
        let case = with_contenders!(
            stall(&format!("priority-{keys}"), &format!("{keys} keys")).also_in(Group::Queues),
            priority_stall(pattern, items),
            [OurPriorityQueue, LockedHeap]
        );
        cases.push(match pattern {
            Pattern::Random => case,
            _ => case.variation(),
        });
    }

    let few = items.div_ceil(10);
    for (label, cost) in [("time", Cost::Time), ("memory", Cost::Memory)] {
        let growth = |name: &str, what: &str| {
            let (many, few) = (count(10 * few), count(few));
            let title = format!("the {label} for {many} {what}, over that for {few}");
            let name = format!("growth-{label}-{name}");
            Case::new(Group::Memory, name, title, Unit::Times).variation()
        };
        cases.extend([
            with_contenders!(
                growth("pool", "queued tasks"),
                pool_growth(cost, workers, few),
                [ThreadPool, Channel, Rayon]
            ),
            with_contenders!(
                growth("priority", "random keys"),
                priority_growth(cost, few),
                [OurPriorityQueue, LockedHeap]
            ),
            with_contenders!(
                growth("delay", "delays"),
                delay_growth(cost, few),
                [OurDelayQueue, TokioDelayQueue]
            ),
        ]);
    }
    cases
}

/// Fills a priority queue, replaces its contents, and empties it, calling `on_step` at each step.
fn fill_and_drain_keys<Q: Ordered>(pattern: Pattern, items: usize, mut on_step: impl FnMut()) {
    let queue = Q::empty();
    let mut client = Client::new(&queue, pattern);
    for (pop, push) in [(false, true), (true, true), (true, false)] {
        for _ in 0..items {
            if pop {
                client.pop();
                on_step();
            }
            if push {
                client.push();
                on_step();
            }
        }
    }
    client.finish();
}

/// Fills a delay queue and removes every item, calling `on_step` at each step.
fn fill_and_drain_delays<Q: Delays>(queue: &mut Q, items: usize, mut on_step: impl FnMut()) {
    let mut rng = seeded();
    let mut tickets = Vec::with_capacity(items);
    for item in 0..items as u64 {
        tickets.push(queue.insert(distant_delay(&mut rng), item));
        on_step();
    }
    for (item, &ticket) in tickets.iter().enumerate() {
        remove(queue, ticket, item);
        on_step();
    }
}

/// The longest time between two of the calls that `job` makes to its argument.
///
/// This is time on the wall clock, so it includes any period for which the thread was not running.
fn longest_interval(job: impl FnOnce(&mut dyn FnMut())) -> f64 {
    let (mut last, mut longest) = (Instant::now(), Duration::ZERO);
    job(&mut || {
        let now = Instant::now();
        longest = longest.max(now - last);
        last = now;
    });
    nanos(longest)
}

fn priority_stall<Q: Ordered>(pattern: Pattern, items: usize) -> f64 {
    longest_interval(|on_step| fill_and_drain_keys::<Q>(pattern, items, on_step))
}

fn delay_stall<Q: Delays>(items: usize) -> f64 {
    Q::with(|queue| longest_interval(|on_step| fill_and_drain_delays(queue, items, on_step)))
}

/// Lets every job expire, and then passes live jobs through until all of those have been discarded.
fn expiry_stall(jobs: usize) -> f64 {
    const LIVE: usize = usize::MAX;
    let (clock, mut rng) = (ManualClock::new(), seeded());
    let queue = require("a queue", DeadlineQueue::builder(Late::DropExpired).build())
        .with_clock(clock.clone())
        .on_discard(|number, _| Tally::mark(number));
    let push = |allowance, number| {
        queue.push(Deadline::within(allowance), number).expect("the queue stays open");
    };
    let tally = Tally::start();
    (0..jobs).for_each(|number| push(Duration::from_micros(rng.u64(1000..1_000_000)), number));
    clock.advance(Duration::from_secs(1));
    let longest = longest_interval(|on_step| {
        // Enough pops for a queue that discards only one job in each.
        for _ in 0..jobs {
            push(Duration::from_secs(1), LIVE);
            on_step();
            assert!(queue.try_pop().ok().is_none_or(|(job, _)| job == LIVE), "a late job ran");
            on_step();
        }
    });
    tally.wait_for(jobs);
    longest
}

#[derive(Clone, Copy)]
enum Cost {
    Time,
    Memory,
}

impl Cost {
    fn of(self, job: impl FnOnce()) -> f64 {
        match self {
            Self::Time => time_per(1, job),
            Self::Memory => {
                let heap = HeapGauge::start();
                job();
                heap.peak().max(1) as f64
            }
        }
    }
}

fn tenfold(items: usize, cost: impl Fn(usize) -> f64) -> f64 {
    let base = cost(items);
    cost(10 * items) / base
}

fn pool_growth<P: Pool>(cost: Cost, workers: usize, tasks: usize) -> f64 {
    tenfold(tasks, |tasks| {
        let pool = P::ready(workers);
        cost.of(|| burst(&pool, tasks))
    })
}

fn priority_growth<Q: Ordered>(cost: Cost, items: usize) -> f64 {
    tenfold(items, |items| cost.of(|| fill_and_drain_keys::<Q>(Pattern::Random, items, || ())))
}

fn delay_growth<Q: Delays>(cost: Cost, items: usize) -> f64 {
    tenfold(items, |items| Q::with(|queue| cost.of(|| fill_and_drain_delays(queue, items, || ()))))
}
