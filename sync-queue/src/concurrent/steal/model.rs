//! Stealing, sleeping and closing, in every order of events.

use std::sync::Arc;

use crate::internal::sync::{explore, fork};
use crate::{Backend, StealQueue};

type Items = StealQueue<u8>;

fn queue() -> Arc<Items> {
    let queue = Items::new();
    queue.attach(2, Arc::new(|item, _| Some(item)));
    queue.start_worker(0);
    Arc::new(queue)
}

/// The second worker takes one item.
fn thief(queue: &Items) -> Option<u8> {
    queue.start_worker(1);
    queue.next(1, &())
}

#[test]
fn a_workers_own_item_wakes_a_thief_on_its_way_to_sleep() {
    explore(4, || {
        let queue = queue();
        let thief = fork(&queue, thief);
        queue.offer_local(0, &(), 7).unwrap();
        assert_eq!(thief.join().unwrap(), Some(7));
    });
}

/// The first worker never comes back for the rest of its batch, as if its task had blocked.
#[test]
fn a_batch_on_its_way_to_an_inbox_is_not_missed_by_a_thief() {
    explore(3, || {
        let queue = queue();
        (1..3).for_each(|item| queue.push(item).unwrap());
        let thief = fork(&queue, thief);
        let own = queue.next(0, &()).unwrap();
        assert_eq!(own + thief.join().unwrap().unwrap(), 3);
    });
}

#[test]
fn a_drain_after_close_finds_a_batch_wherever_it_is() {
    explore(3, || {
        let queue = queue();
        (1..3).for_each(|item| queue.push(item).unwrap());
        let thief = fork(&queue, thief);
        queue.close();
        let drained = queue.drain().len();
        assert_eq!(drained + thief.join().unwrap().into_iter().count(), 2);
    });
}

#[test]
fn a_live_item_that_a_purge_looks_at_is_not_missed_by_a_thief() {
    explore(3, || {
        let queue = queue();
        queue.offer_local(0, &(), 7).unwrap();
        let thief = fork(&queue, thief);
        queue.purge_local(0, &|_| false);
        assert_eq!(thief.join().unwrap(), Some(7));
    });
}

#[test]
fn a_push_to_a_lane_wakes_a_worker_on_its_way_to_sleep() {
    explore(4, || {
        let queue = queue();
        let worker = fork(&queue, thief);
        queue.offer_if(&(), 7, &|_, _| true).unwrap();
        assert_eq!(worker.join().unwrap(), Some(7));
    });
}

#[test]
fn a_push_that_races_with_close_is_refused_or_found() {
    explore(4, || {
        let queue = queue();
        let producer = fork(&queue, |queue| queue.push(7).is_ok());
        queue.close();
        let found = queue.next(0, &()).is_some();
        assert_eq!(found, producer.join().unwrap());
    });
}
