//! Sleep and wake, and close against push, in every order of events.
//!
//! loom cannot see inside crossbeam, so the shipped [`Blocking`] runs here over a store that it can
//! see, which orders no more memory than [`Store`] promises.

use std::sync::Arc;

use super::blocking::Blocking;
use super::store::{Bound, Store};
use crate::internal::sync::{AtomicUsize, Ordering, explore, fork};
use crate::{FifoQueue, PopError, Queue, Reason, Wait};

/// Lanes of tokens, looked at one after another.
struct Tokens<const LANES: usize> {
    lanes: [AtomicUsize; LANES],
    bound: Bound,
}

impl<const LANES: usize> Store for Tokens<LANES> {
    type Key = usize;
    type Item = ();

    const SCANS: bool = LANES > 1;

    fn push(&self, (lane, ()): (usize, ()), admitted: bool) -> Result<(), (usize, ())> {
        self.bound.claim(admitted).then_some(()).ok_or((lane, ()))?;
        self.lanes[lane].fetch_add(1, Ordering::Release);
        Ok(())
    }

    fn pop(&self) -> Option<()> {
        let take = |lane: &AtomicUsize| {
            lane.fetch_update(Ordering::AcqRel, Ordering::Acquire, |n| n.checked_sub(1)).is_ok()
        };
        self.lanes.iter().any(take).then(|| self.bound.release())
    }

    fn len(&self) -> usize {
        self.lanes.iter().map(|lane| lane.load(Ordering::Relaxed)).sum()
    }

    fn capacity(&self) -> Option<usize> {
        self.bound.limit
    }
}

fn tokens<const LANES: usize>(capacity: Option<usize>) -> Arc<Blocking<Tokens<LANES>>> {
    let lanes = [0; LANES].map(AtomicUsize::new);
    Arc::new(Blocking::new(Tokens { lanes, bound: Bound::new(capacity) }))
}

fn push(queue: &Blocking<Tokens<1>>) -> Result<(), Reason> {
    queue.offer(0, (), Wait::DEFAULT).map(drop).map_err(|refused| refused.reason())
}

fn pop(queue: &Blocking<Tokens<1>>) -> Result<(), PopError> {
    queue.take(Wait::DEFAULT)
}

#[test]
fn a_push_wakes_a_consumer_on_its_way_to_sleep() {
    explore(5, || {
        let queue = tokens(None);
        let consumer = fork(&queue, pop);
        push(&queue).unwrap();
        assert_eq!(consumer.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_roused_consumer_passes_on_the_wake_up_that_it_stood_for() {
    explore(2, || {
        let queue = tokens(None);
        let consumers = [(); 2].map(|()| fork(&queue, pop));
        [(); 2].map(|()| push(&queue)).into_iter().for_each(Result::unwrap);
        assert_eq!(consumers.map(|consumer| consumer.join().unwrap()), [Ok(()); 2]);
    });
}

#[test]
fn a_pop_wakes_a_producer_on_its_way_to_sleep() {
    explore(4, || {
        let queue = tokens(Some(1));
        push(&queue).unwrap();
        let producer = fork(&queue, push);
        pop(&queue).unwrap();
        assert_eq!(producer.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_drain_wakes_a_producer_for_each_free_place() {
    explore(2, || {
        let queue = tokens(Some(2));
        queue.put_all(vec![(0, ()); 2], Wait::NONE).unwrap();
        let producers = [(); 2].map(|()| fork(&queue, push));
        assert_eq!(queue.drain().len(), 2);
        assert_eq!(producers.map(|producer| producer.join().unwrap()), [Ok(()); 2]);
    });
}

#[test]
fn a_push_that_races_with_close_is_refused_or_found() {
    explore(3, || {
        let queue = tokens(None);
        let producer = fork(&queue, push);
        let consumer = fork(&queue, pop);
        queue.close();
        assert_eq!(producer.join().unwrap().is_ok(), consumer.join().unwrap().is_ok());
    });
}

#[test]
fn a_drain_after_close_leaves_nothing_behind() {
    explore(5, || {
        let queue = tokens(None);
        let producer = fork(&queue, push);
        queue.close();
        let drained = queue.drain().len();
        assert_eq!(drained, usize::from(producer.join().unwrap().is_ok()));
    });
}

#[test]
fn close_refuses_a_producer_on_its_way_to_sleep() {
    explore(4, || {
        let queue = tokens(Some(1));
        push(&queue).unwrap();
        let producer = fork(&queue, push);
        queue.close();
        assert_eq!(producer.join().unwrap(), Err(Reason::Closed));
    });
}

#[test]
fn lanes_that_are_never_all_empty_never_seem_so() {
    explore(7, || {
        let queue = tokens::<2>(None);
        queue.offer(1, (), Wait::NONE).unwrap();
        let consumer = fork(&queue, |queue| queue.take(Wait::NONE));
        // The item hops from lane to lane, as it may when lanes take turns.
        for lane in [0, 1, 0] {
            queue.offer(lane, (), Wait::NONE).unwrap();
            queue.store.lanes[1 - lane].swap(0, Ordering::AcqRel);
        }
        assert_eq!(consumer.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_ring_that_overflowed_keeps_its_order_and_wakes_its_producer() {
    explore(3, || {
        let queue = Arc::new(FifoQueue::bounded(1));
        let producer = fork(&queue, |queue| {
            queue.push('a').unwrap();
            queue.offer((), 'b', Wait::ADMITTED).unwrap();
            queue.push('c').unwrap();
        });
        assert_eq!([(); 3].map(|()| queue.pop().unwrap()), ['a', 'b', 'c']);
        producer.join().unwrap();
    });
}
