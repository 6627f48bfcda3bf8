//! A `StealQueue` keeps its items in batches. None may be lost or reordered at a seam.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use shiftwork_sync_queue::{Queue, StealQueue};

/// Does the same random things to a queue and to a plain list. One producer has one lane.
fn follows_a_list<const WORDS: usize>() {
    let (queue, mut list) = (StealQueue::new(), VecDeque::new());
    let mut random = Rng::with_seed(7);
    for first in (0..200_000).step_by(1000) {
        let count = random.usize(..1000);
        match random.u8(..4) {
            0 => {
                let every = random.usize(1..5);
                let is_dead = |item: &[usize; WORDS]| item[0] % 5 >= every;
                let mut dead = queue.backend().unwrap().purge(&is_dead);
                assert!(dead.iter().all(is_dead));
                dead.sort_unstable();
                list.retain(|item| dead.binary_search(item).is_err());
            }
            1 => (0..count).for_each(|_| assert_eq!(queue.try_pop().ok(), list.pop_front())),
            _ => (first..first + count).for_each(|item| {
                list.push_back([item; WORDS]);
                queue.push([item; WORDS]).unwrap();
            }),
        }
        assert_eq!(queue.len(), list.len());
    }
    assert!(list == queue.drain());
}

#[test]
fn one_producers_items_keep_their_order_through_purges() {
    follows_a_list::<1>();
    follows_a_list::<40>();
}

#[test]
fn purges_reach_every_batch_in_turn() {
    let queue = StealQueue::new();
    (0..100_000_usize).for_each(|item| queue.push(item).unwrap());
    (0..100).for_each(|_| drop(queue.backend().unwrap().purge(&|item| item % 1000 > 0)));
    assert!((0..100_000).step_by(1000).eq(queue.drain()));
}

#[test]
fn a_producer_that_floods_its_lane_starves_no_other() {
    let queue = StealQueue::new();
    let backend = queue.backend().unwrap();
    backend.attach(1, Arc::new(|item, _| Some(item)));
    backend.start_worker(0);
    thread::scope(|threads| _ = threads.spawn(|| queue.push(1_u64).unwrap()));
    // The flood is refilled as fast as it is taken.
    (0..10_000).for_each(|_| queue.push(0).unwrap());
    let mut taken = (0..10_000).map(|_| {
        queue.push(0).unwrap();
        backend.take_local(0).or_else(|| backend.next(0, &()))
    });
    assert!(taken.any(|item| item == Some(1)));
}

#[test]
fn the_batch_of_a_worker_that_blocks_is_finished_ahead_of_a_backlog() {
    let queue = StealQueue::new();
    let backend = queue.backend().unwrap();
    backend.attach(2, Arc::new(|item, _| Some(item)));
    (0..100_000_usize).for_each(|item| queue.push(item).unwrap());
    (0..2).for_each(|worker| backend.start_worker(worker));
    let take = |worker| backend.take_local(worker).or_else(|| backend.next(worker, &())).unwrap();

    assert_eq!(take(0), 0);
    let taken: Vec<_> = (0..25_000).map(|_| take(1)).collect();
    assert_eq!(taken.iter().filter(|&&item| item <= 2000).count(), 2000);
}
