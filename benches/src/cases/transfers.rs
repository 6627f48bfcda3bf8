//! Queues that carry items from producer threads to consumer threads.

use super::{MILLION, part};
use crate::contenders::channel::channels;
use crate::contenders::conduit::{self, BATCH, LEVELS, QueueFactory, Transport, sum_of};
use crate::output::count;
use crate::probe::{Work, checksum, in_parallel, nanos, share};
use crate::{Case, Group, Setup, Unit};

const DEPTH: usize = 1024;

#[derive(Clone, Copy)]
struct Shape {
    producers: usize,
    consumers: usize,
    capacity: Option<usize>,
    items: usize,
    /// The work before each push and after each pop.
    work_nanos: u32,
}

pub(super) fn cases(setup: Setup, user_queues: &[QueueFactory]) -> Vec<Case> {
    let shape = |producers, consumers, capacity| Shape {
        producers,
        consumers,
        capacity,
        // A shallow queue puts its threads to sleep so often that fewer items tell as much.
        items: setup.size(match capacity {
            Some(1) => MILLION / 50,
            Some(..DEPTH) => MILLION / 10,
            _ => MILLION,
        }),
        work_nanos: 0,
    };
    let working = |capacity| Shape { work_nanos: 100, ..shape(1, 1, Some(capacity)) };
    let fifos = |producers, consumers| {
        [&conduit::fifos(), &channels::<u64>(producers, consumers), user_queues].concat()
    };
    let fifo =
        |shape: Shape| shape.case("fifo", "in order", fifos(shape.producers, shape.consumers));
    let locked = |shape: Shape| shape.case("locked", "under one lock", conduit::locked());
    let batches = |shape: Shape| {
        // Every thread's share is a whole number of batches.
        let items = (10 * shape.items).next_multiple_of(BATCH * shape.producers * shape.consumers);
        let arrays = channels::<[u64; BATCH]>(shape.producers, shape.consumers);
        let queues = [&[conduit::batched()], &*arrays, user_queues].concat();
        Shape { items, ..shape }.case("batch", &format!("{BATCH} a call"), queues)
    };
    let lanes = |shape: Shape| {
        let queues = [&conduit::prioritized(), user_queues].concat();
        shape.case("lanes", &format!("{LEVELS} priorities"), queues)
    };
    let trips = setup.size(20_000);
    let trip_title = "a round trip between two threads, over two queues";
    let trip = Case::new(Group::Queues, "fifo-round-trip", trip_title, Unit::Ns);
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
        fifo(working(1)),
        fifo(working(16)).variation(),
        with_queues(trip, fifos(1, 1), move |queue| round_trip(queue, trips)),
        locked(shape(1, 1, Some(16))),
        locked(shape(1, 1, Some(DEPTH))).variation(),
        batches(shape(1, 1, Some(DEPTH))),
        batches(shape(2, 2, Some(DEPTH))).variation(),
        lanes(shape(2, 2, None)),
        lanes(shape(1, 1, None)).variation(),
        lanes(shape(4, 4, None)).variation(),
        lanes(shape(2, 2, Some(DEPTH))).variation(),
    ]
}

fn with_queues(
    case: Case,
    queues: Vec<QueueFactory>,
    job: impl Fn(&QueueFactory) -> f64 + Copy + 'static,
) -> Case {
    (queues.into_iter()).fold(case, |case, queue| {
        case.contender(queue.side, queue.name.clone(), move || job(&queue))
    })
}

/// Runs `job(queues, index)` on each of `threads`, and returns the nanoseconds for each of `items`.
/// The results must add up to the sum of the items.
#[allow(unsafe_code)]
fn time_threads<Q: Sync + ?Sized + 'static>(
    queues: Box<Q>,
    threads: usize,
    items: usize,
    job: impl Fn(&Q, usize) -> u64 + Send + Sync + 'static,
) -> f64 {
    // A user's queue need not be `Send`, so it cannot be shared through an `Arc`.
    // SAFETY: `in_parallel` returns only when it has joined every thread that has the pointer.
    let (span, sum) = unsafe {
        share(queues, |queues| in_parallel(threads, items, move |index| job(&queues, index)))
    };
    assert_eq!(sum, checksum(items), "an item was lost or repeated");
    nanos(span.end - span.start) / items as f64
}

fn round_trip(queue: &QueueFactory, trips: usize) -> f64 {
    let queues = Box::new([Some(DEPTH); 2].map(&*queue.make));
    time_threads(queues, 2, trips, move |queues, thread| {
        let (send, receive) = (queues[thread].sender(), queues[1 - thread].receiver());
        if thread == 0 {
            let ask = |item| {
                send(item);
                receive()
            };
            (0..trips as u64).map(ask).fold(0, u64::wrapping_add)
        } else {
            (0..trips).for_each(|_| send(receive()));
            0
        }
    })
}

impl Shape {
    fn case(self, family: &str, what: &str, queues: Vec<QueueFactory>) -> Case {
        let Self { producers, consumers, work_nanos, .. } = self;
        let (suffix, depth) = match self.capacity {
            Some(capacity) => (capacity.to_string(), format!("bounded at {}", count(capacity))),
            None => ("unbounded".to_owned(), "unbounded".to_owned()),
        };
        let mut name = format!("{family}-{producers}x{consumers}-{suffix}");
        let mut title = format!("{what}, {producers}→{consumers} threads, {depth}");
        if work_nanos > 0 {
            name += &format!("-{work_nanos}ns");
            title += &format!(", {work_nanos} ns of work");
        }
        let case = Case::new(Group::Queues, name, title, Unit::Ns);
        with_queues(case, queues, move |queue| self.transfer(queue))
    }

    fn transfer(self, queue: &QueueFactory) -> f64 {
        let work = (self.work_nanos > 0).then(|| Work::lasting(self.work_nanos));
        let threads = self.producers + self.consumers;
        time_threads((queue.make)(self.capacity), threads, self.items, move |queue, thread| {
            match thread.checked_sub(self.producers) {
                None => {
                    self.produce(queue, thread, work);
                    0
                }
                Some(consumer) => self.consume(queue, consumer, work),
            }
        })
    }

    fn produce(self, queue: &dyn Transport, producer: usize, work: Option<Work>) {
        let share = part(self.items, producer, self.producers);
        let items = share.start as u64..share.end as u64;
        let Some(work) = work else { return queue.produce(items) };
        let send = queue.sender();
        for item in items {
            work.run();
            send(item);
        }
    }

    fn consume(self, queue: &dyn Transport, consumer: usize, work: Option<Work>) -> u64 {
        let count = part(self.items, consumer, self.consumers).len();
        let Some(work) = work else { return queue.consume(count) };
        let receive = queue.receiver();
        sum_of(count, || {
            let item = receive();
            work.run();
            item
        })
    }
}
