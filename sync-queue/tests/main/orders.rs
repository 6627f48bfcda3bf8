//! Each order against a plain sorted model.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fastrand::Rng;
use shiftwork_sync_queue::internal::watchdog::{ScopedThread, watched};
use shiftwork_sync_queue::{Fifo, FifoQueue, Lifo, PriorityQueue, Queue, SyncQueue, Wait};

/// Fills and empties `queue` by turns. Items must leave by `rank`, least first, and then by arrival.
fn follow_model<Q: Queue<Item = i64, Output = i64, Key: Copy>, R: Ord>(
    queue: Q,
    mut key: impl FnMut(i64, &mut Rng) -> Q::Key,
    rank: impl Fn(Q::Key, i64) -> R,
) {
    let (mut random, mut model) = (Rng::with_seed(3), BTreeSet::new());
    let mut arrivals = 0..;
    for (steps, pushes) in [(9_000, 100), (9_000, 50), (14_000, 10), (2_000, 50), (9_000, 80)] {
        for item in arrivals.by_ref().take(steps) {
            if random.u8(..100) < pushes {
                let key = key(item, &mut random);
                queue.offer(key, item, Wait::NONE).unwrap();
                model.insert((rank(key, item), item));
            } else {
                assert_eq!(queue.take(Wait::NONE).ok(), model.pop_first().map(|(_, item)| item));
            }
            assert_eq!(queue.len(), model.len());
        }
    }
    assert!(queue.drain().into_iter().eq(model.into_iter().map(|(_, item)| item)));
}

fn follow_priorities(key: impl FnMut(i64, &mut Rng) -> i64) {
    follow_model(PriorityQueue::unbounded(), key, |key, _| Reverse(key));
}

#[test]
fn first_in_is_first_out() {
    follow_model(FifoQueue::unbounded(), |_, _| (), |(), _| ());
    follow_model(FifoQueue::bounded(12_000), |_, _| (), |(), _| ());
    follow_model(SyncQueue::new(Fifo::new()), |_, _| (), |(), _| ());
}

#[test]
fn last_in_is_first_out() {
    follow_model(SyncQueue::new(Lifo::new()), |_, _| (), |(), arrival| Reverse(arrival));
}

#[test]
fn random_keys_leave_greatest_first() {
    follow_priorities(|_, random| random.i64(..));
    follow_priorities(|_, random| random.i64(0..5));
}

#[test]
fn rising_and_falling_keys_leave_greatest_first() {
    follow_priorities(|n, _| n);
    follow_priorities(|n, _| -n);
    follow_priorities(|n, random| random.i64(0..300) - n);
    follow_priorities(|n, _| if n % 2 == 0 { n } else { -n });
    follow_priorities(|n, _| (n % 1400 - 700).abs());
}

#[test]
fn ten_thousand_items_of_one_key_leave_in_arrival_order() {
    let queue = PriorityQueue::unbounded();
    (0..10_000).for_each(|item| queue.push("same", item).unwrap());
    queue.close();
    assert!(queue.iter().eq(0..10_000));
    follow_priorities(|_, _| 0);
}

#[test]
fn peek_shows_what_leaves_next_and_leaves_it_there() {
    let queue = PriorityQueue::unbounded();
    assert_eq!((queue.peek(), queue.peek_key()), (None, None));
    queue.push_batch((0..500).map(|item| (item * 7 % 500, item))).unwrap();
    for key in (0..500).rev() {
        assert_eq!(queue.peek_key(), Some(key));
        assert_eq!(queue.peek(), queue.try_pop_with_key().ok());
    }
}

#[test]
fn each_producers_items_stay_in_order_among_others() {
    for (queue, wait) in [
        (FifoQueue::unbounded(), Wait::DEFAULT),
        (FifoQueue::bounded(64), Wait::DEFAULT),
        (FifoQueue::bounded(2), Wait::ADMITTED),
    ] {
        watched(move |watchdog| {
            let (queue, mut next) = (&queue, [0; 3]);
            watchdog.scope(|threads| {
                let producers = [0, 1, 2].map(|producer| {
                    threads.spawn(move || {
                        (0..5000).all(|n| queue.offer((), (producer, n), wait).is_ok())
                    })
                });
                for (producer, n) in queue.iter().take(15_000) {
                    assert_eq!(n, next[producer]);
                    next[producer] += 1;
                    watchdog.progress();
                }
                assert_eq!(producers.map(ScopedThread::join), [true; 3]);
            });
        });
    }
}
