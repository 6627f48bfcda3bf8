//! Both orders of time against a plain sorted model.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fastrand::Rng;
use shiftwork_timed_queue::{Deadline, DeadlineQueue, DelayQueue, Late, ManualClock, Ticket};

use crate::{HOUR, on_manual_clock};

/// How many microseconds ahead the nth item is.
type Pattern = fn(u64, &mut Rng) -> u64;

const PATTERNS: [Pattern; 5] = [
    |_, random| random.u64(..100_000),
    |_, random| random.u64(..4) * 10_000,
    |n, _| n,
    |n, _| 100_000 - n,
    |_, _| 0,
];

#[derive(Clone, Copy)]
enum Step {
    Push,
    Pop,
    Remove,
    Reschedule,
    Advance,
}

/// Grows, cancels most of it, churns, runs dry, and grows again.
fn steps() -> impl Iterator<Item = Step> {
    use Step::*;
    let phases: [(usize, &[Step]); 5] = [
        (5000, &[Push]),
        (8000, &[Remove, Remove, Reschedule]),
        (8000, &[Push, Push, Pop, Remove, Reschedule, Advance]),
        (8000, &[Pop, Pop, Pop, Advance]),
        (4000, &[Push, Push, Push, Pop, Remove, Advance]),
    ];
    let mut random = Rng::with_seed(5);
    let choices = phases.into_iter().flat_map(|(len, steps)| std::iter::repeat_n(steps, len));
    choices.map(move |steps| *random.choice(steps).unwrap())
}

/// The items are numbered by arrival.
#[derive(Default)]
struct Model {
    queued: BTreeSet<(Instant, usize)>,
    all: Vec<(Instant, Ticket)>,
}

impl Model {
    fn push(&mut self, time: Instant, push: impl FnOnce(usize) -> Ticket) {
        self.queued.insert((time, self.all.len()));
        self.all.push((time, push(self.all.len())));
    }

    /// Takes out any item that was ever pushed, and gives it if it was still queued.
    fn remove_any(&mut self, random: &mut Rng) -> (Ticket, Option<usize>) {
        let item = random.usize(..self.all.len());
        let (time, ticket) = self.all[item];
        (ticket, self.queued.remove(&(time, item)).then_some(item))
    }

    fn pop_if(&mut self, wanted: impl FnOnce(Instant) -> bool) -> Option<usize> {
        self.queued.first().filter(|(time, _)| wanted(*time))?;
        self.queued.pop_first().map(|(_, item)| item)
    }

    fn drain(self) -> Vec<usize> {
        self.queued.into_iter().map(|(_, item)| item).collect()
    }
}

#[test]
fn delayed_items_leave_by_time_and_never_early() {
    for pattern in PATTERNS {
        let (clock, mut random) = (ManualClock::new(), Rng::with_seed(9));
        let (queue, mut model) =
            (DelayQueue::unbounded().with_clock(clock.clone()), Model::default());
        for (n, step) in (0..).zip(steps()) {
            let time = clock.now() + Duration::from_micros(pattern(n, &mut random));
            match step {
                Step::Push => model.push(time, |item| queue.push_at(time, item).unwrap()),
                Step::Pop => assert_eq!(queue.try_pop().ok(), model.pop_if(|t| t <= clock.now())),
                Step::Advance => clock.advance(Duration::from_micros(random.u64(..100))),
                Step::Remove => {
                    let (ticket, item) = model.remove_any(&mut random);
                    assert_eq!(queue.remove(ticket), item);
                }
                Step::Reschedule => {
                    let (ticket, item) = model.remove_any(&mut random);
                    assert_eq!(queue.reschedule(ticket, time), item.is_some());
                    if let Some(item) = item {
                        model.queued.insert((time, item));
                        model.all[item].0 = time;
                    }
                }
            }
            assert_eq!(queue.len(), model.queued.len());
            assert_eq!(queue.next_due(), model.queued.first().map(|&(time, _)| time));
        }
        assert_eq!(queue.drain(), model.drain());
    }
}

#[test]
fn jobs_leave_by_deadline_and_expire_by_policy() {
    for (pattern, late) in
        PATTERNS.into_iter().flat_map(|p| [(p, Late::Run), (p, Late::DropExpired)])
    {
        let (queue, clock) = on_manual_clock(DeadlineQueue::builder(late));
        let (mut model, mut random, mut expired) = (Model::default(), Rng::with_seed(9), 0);
        for (n, step) in (0..).zip(steps()) {
            let time = clock.now() + Duration::from_micros(pattern(n, &mut random));
            match step {
                Step::Push => model.push(time, |job| queue.push(Deadline::by(time), job).unwrap()),
                Step::Pop => {
                    while model.pop_if(|t| late != Late::Run && t < clock.now()).is_some() {
                        expired += 1;
                    }
                    assert_eq!(queue.try_pop().ok().map(|(job, _)| job), model.pop_if(|_| true));
                }
                Step::Advance => clock.advance(Duration::from_micros(random.u64(..100))),
                Step::Remove => {
                    let (ticket, job) = model.remove_any(&mut random);
                    assert_eq!(queue.remove(ticket), job);
                }
                Step::Reschedule => {}
            }
            assert_eq!(queue.len(), model.queued.len());
        }
        assert_eq!(queue.drain(), model.drain());
        let stats = queue.stats();
        assert_eq!(stats.expired, expired);
        assert_eq!(stats.admitted, stats.expired + stats.removed + stats.abandoned);
    }
}

#[test]
fn ten_thousand_items_of_one_time_leave_in_arrival_order() {
    let (delays, time) = (DelayQueue::unbounded(), Instant::now());
    let jobs = DeadlineQueue::builder(Late::DropHopeless).build().unwrap();
    for item in 0..10_000 {
        delays.push_at(time, item).unwrap();
        jobs.push(Deadline::by(time + HOUR), item).unwrap();
    }
    assert!(delays.iter().take(10_000).eq(0..10_000));
    assert!(jobs.iter().map(|(job, _)| job).take(10_000).eq(0..10_000));
}
