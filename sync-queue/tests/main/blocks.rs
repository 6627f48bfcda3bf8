//! A bounded `FifoQueue` keeps its items in blocks of raw slots. None may be lost at a seam.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::rc::Rc;

use fastrand::Rng;
use shiftwork_sync_queue::{FifoQueue, Queue, Wait};

/// Does the same random things to a queue and to a plain list.
fn follows_a_list<T: PartialEq + Debug>(capacity: usize, make: impl Fn(usize) -> T) {
    let (queue, mut list) = (FifoQueue::bounded(capacity), VecDeque::new());
    let mut random = Rng::with_seed(7);
    for first in (0..200_000).step_by(100) {
        let run = first..first + random.usize(..100);
        match random.u8(..4) {
            0 => {
                list.extend(run.clone().take(capacity.saturating_sub(list.len())));
                _ = queue.try_push_batch(run.map(&make));
            }
            1 => run.take(20).for_each(|item| {
                list.push_back(item);
                queue.offer((), make(item), Wait::ADMITTED).unwrap();
            }),
            2 => {
                let mut items = Vec::new();
                _ = queue.try_pop_batch(&mut items, run.len());
                assert!(list.drain(..run.len().min(list.len())).map(&make).eq(items));
            }
            _ => assert_eq!(queue.try_pop().ok(), list.pop_front().map(&make)),
        }
        assert_eq!(queue.len(), list.len());
    }
}

#[test]
fn items_of_any_size_keep_their_order_and_their_bound() {
    for capacity in [1, 64, 100, usize::MAX] {
        follows_a_list(capacity, |_| ());
        follows_a_list(capacity, Box::new);
    }
    follows_a_list(3, |item| [item; 2100]);
}

#[test]
fn dropping_the_queue_drops_each_item_left_once() {
    let item = Rc::new(());
    for (pushed, popped) in [(0, 0), (64, 0), (64, 64), (65, 64), (200, 70)] {
        let queue = FifoQueue::bounded(64);
        for _ in 0..pushed {
            queue.offer((), Rc::clone(&item), Wait::ADMITTED).unwrap();
        }
        assert_eq!(queue.iter().take(popped).count(), popped);
        assert_eq!(Rc::strong_count(&item), 1 + pushed - popped);
        drop(queue);
        assert_eq!(Rc::strong_count(&item), 1);
    }
}
