//! Queues that carry items from producer threads to consumer threads.

use std::ops::Range;

use super::MILLION;
use crate::contenders::conduit::{self, BATCH, LEVELS, QueueFactory};
use crate::output::count;
use crate::probe::{SharedPtr, checksum, in_parallel, nanos, share};
use crate::{Case, Conduit, Group, Setup, Unit};

const DEPTH: usize = 1024;

#[derive(Clone, Copy)]
struct Shape {
    producers: usize,
    consumers: usize,
    capacity: Option<usize>,
    items: usize,
}

pub(super) fn cases(setup: Setup, user_queues: &[QueueFactory]) -> Vec<Case> {
    let shape = |producers, consumers, capacity| Shape {
        producers,
        consumers,
        capacity,
        // A shallow queue puts its threads to sleep so often that fewer items tell as much.
        items: setup.size(match capacity {
            Some(..DEPTH) => MILLION / 10,
            _ => MILLION,
        }),
    };
    let fifo = |shape: Shape| {
        let queues = [conduit::fifos(), conduit::channels(shape.consumers)].concat();
        shape.case("fifo", "in order", &queues, user_queues)
    };
    let batches = |shape: Shape| {
        let queues = [vec![conduit::batched()], conduit::channels(shape.consumers)].concat();
        shape.case("batch", &format!("{BATCH} a call (peers 1)"), &queues, user_queues)
    };
    let lanes = |shape: Shape| {
        let queues = conduit::prioritized();
        shape.case("lanes", &format!("{LEVELS} priorities"), &queues, user_queues)
    };
    vec![
        fifo(shape(1, 1, Some(DEPTH))),
        fifo(shape(2, 2, Some(DEPTH))),
        fifo(shape(4, 1, Some(DEPTH))).variation(),
        fifo(shape(1, 4, Some(DEPTH))).variation(),
        fifo(shape(4, 4, Some(DEPTH))).variation(),
        fifo(shape(1, 1, Some(16))).variation(),
        fifo(shape(2, 2, Some(16))).variation(),
        fifo(shape(1, 1, None)).variation(),
        fifo(shape(2, 2, None)).variation(),
        batches(shape(1, 1, Some(DEPTH))),
        batches(shape(2, 2, Some(DEPTH))).variation(),
        lanes(shape(2, 2, None)),
        lanes(shape(1, 1, None)).variation(),
        lanes(shape(4, 4, None)).variation(),
        lanes(shape(2, 2, Some(DEPTH))).variation(),
    ]
}

impl Shape {
    fn case(
        self,
        family: &str,
        what: &str,
        queues: &[QueueFactory],
        user_queues: &[QueueFactory],
    ) -> Case {
        let (producers, consumers) = (self.producers, self.consumers);
        let (suffix, depth) = match self.capacity {
            Some(capacity) => (capacity.to_string(), format!("bounded at {}", count(capacity))),
            None => ("unbounded".to_owned(), "unbounded".to_owned()),
        };
        let name = format!("{family}-{producers}x{consumers}-{suffix}");
        let title = format!("{what}, {producers}→{consumers} threads, {depth}");
        let case = Case::new(Group::Queues, name, title, Unit::Ns);
        (queues.iter().chain(user_queues).cloned()).fold(
            case,
            |case, QueueFactory { name, side, make }| {
                case.contender(side, name, move || self.measure(make(self.capacity)))
            },
        )
    }

    /// A user's queue need not be `Send`, so it cannot be shared through an `Arc`.
    #[allow(unsafe_code)]
    fn measure(self, queue: Box<dyn Conduit>) -> f64 {
        // SAFETY: `transfer` returns only when it has joined every thread that has the pointer.
        unsafe { share(queue, |queue| self.transfer(queue)) }
    }

    fn transfer(self, queue: SharedPtr<dyn Conduit>) -> f64 {
        let (span, sum) = in_parallel(self.producers + self.consumers, self.items, move |thread| {
            match thread.checked_sub(self.producers) {
                None => {
                    let items = self.part(thread, self.producers);
                    queue.produce(items.start as u64..items.end as u64);
                    0
                }
                Some(consumer) => queue.consume(self.part(consumer, self.consumers).len()),
            }
        });
        assert_eq!(sum, checksum(self.items), "an item was lost or repeated");
        nanos(span.end - span.start) / self.items as f64
    }

    fn part(self, index: usize, of: usize) -> Range<usize> {
        self.items * index / of..self.items * (index + 1) / of
    }
}
