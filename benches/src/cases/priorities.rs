//! Priority queues held at a steady depth: pop one, push one.

use std::sync::Arc;

use fastrand::Rng;

use super::{MILLION, seeded};
use crate::contenders::ordered::{LockedHeap, LockedQuaternaryHeap, Ordered, OurPriorityQueue};
use crate::contenders::with_contenders;
use crate::output::{count, counted};
use crate::probe::{in_parallel, nanos};
use crate::{Case, Group, Setup, Unit};

/// How the keys that are pushed relate to those in the queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pattern {
    /// A random distance behind the key last popped: the "hold" model of event queues. Fresh
    /// uniform keys would not do, since the queue fills with low ones and only its top changes.
    Random,
    /// Ahead of all others.
    Rising,
    /// Behind all others.
    Falling,
    Equal,
}

impl Pattern {
    pub(super) const ALL: [Self; 4] = [Self::Random, Self::Rising, Self::Falling, Self::Equal];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Random => "random",
            Self::Rising => "rising",
            Self::Falling => "falling",
            Self::Equal => "equal",
        }
    }
}

/// One thread's use of a queue: its source of keys, and a check on what comes back.
pub(super) struct Client<'a, Q> {
    queue: &'a Q,
    pattern: Pattern,
    rng: Rng,
    pushes: u64,
    head: u64,
    /// The wrapping sum of the keys pushed, less those popped.
    balance: u64,
}

impl<'a, Q: Ordered> Client<'a, Q> {
    const ORIGIN: u64 = 1 << 62;

    pub(super) fn new(queue: &'a Q, pattern: Pattern) -> Self {
        Self { queue, pattern, rng: seeded(), pushes: 0, head: Self::ORIGIN, balance: 0 }
    }

    pub(super) fn push(&mut self) {
        self.pushes += 1;
        let key = match self.pattern {
            Pattern::Random => self.head - u64::from(self.rng.u32(..)),
            Pattern::Rising => Self::ORIGIN + self.pushes,
            Pattern::Falling => Self::ORIGIN - self.pushes,
            Pattern::Equal => Self::ORIGIN,
        };
        self.balance = self.balance.wrapping_add(key);
        self.queue.put(key);
    }

    pub(super) fn pop(&mut self) -> u64 {
        self.head = self.queue.take().expect("the queue lost an item");
        self.balance = self.balance.wrapping_sub(self.head);
        self.head
    }

    /// Checks that every key that went in has come out.
    pub(super) fn finish(self) {
        assert_eq!(self.queue.take(), None, "the queue made up an item");
        assert_eq!(self.balance, 0, "the queue changed an item");
    }
}

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let steps = setup.size(MILLION);
    let mut cases = Vec::new();
    for (label, depth) in [("shallow", 1000), ("deep", setup.size(MILLION))] {
        let mut add = |suffix: &str, pattern: Pattern, threads: usize| {
            let title = format!(
                "pop + push at {} {} keys, {}",
                count(depth),
                pattern.name(),
                counted(threads, "thread")
            );
            let name = format!("priority-{label}{suffix}");
            let case = with_contenders!(
                Case::new(Group::Queues, name, title, Unit::Ns),
                hold(pattern, depth, threads, steps),
                [OurPriorityQueue, LockedHeap, LockedQuaternaryHeap]
            );
            cases.push(match pattern {
                Pattern::Random => case,
                _ => case.variation(),
            });
        };
        add("", Pattern::Random, 1);
        add("-shared", Pattern::Random, 2);
        for pattern in [Pattern::Rising, Pattern::Falling, Pattern::Equal] {
            add(&format!("-{}", pattern.name()), pattern, 1);
        }
    }
    cases
}

fn hold<Q: Ordered>(pattern: Pattern, depth: usize, threads: usize, steps: usize) -> f64 {
    let queue = Arc::new(Q::empty());
    let depth = depth.max(threads);
    let steps = steps.div_ceil(threads);
    let mut owner = Client::new(&*queue, pattern);
    (0..depth).for_each(|_| owner.push());

    let (shared, seed, pushes) = (Arc::clone(&queue), owner.rng.get_seed(), owner.pushes);
    let (span, balance) = in_parallel(threads, steps * threads, move |thread| {
        let mut client = Client::new(&*shared, pattern);
        client.rng.seed(seed + thread as u64);
        client.pushes = pushes;
        for _ in 0..steps {
            client.pop();
            client.push();
        }
        client.balance
    });

    owner.balance = owner.balance.wrapping_add(balance);
    let in_order = (0..depth).map(|_| owner.pop()).is_sorted_by(|a, b| a >= b);
    assert!(in_order, "the keys came out in the wrong order");
    owner.finish();
    nanos(span.end - span.start) / (steps * threads) as f64
}
