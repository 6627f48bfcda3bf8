//! Removing the timers that a predicate rejects.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use shiftwork_sync_queue::internal::harness::{OnDrop, guarded};
use shiftwork_timed_queue::{DelayQueue, ManualClock};

use crate::{HOUR, SECOND};

#[test]
fn the_rest_keep_their_times_and_tickets() {
    let clock = ManualClock::new();
    let queue = DelayQueue::bounded(1000).with_clock(clock.clone());
    let delays = (0..1000).map(|n| n * 7 % 1000);
    let tickets: Vec<_> = delays.map(|n| queue.push_after(n * SECOND, n).unwrap()).collect();
    let mut seen = 0;
    queue.retain(|n| {
        seen += 1;
        n % 3 == 1
    });
    assert_eq!((seen, queue.next_due()), (1000, Some(clock.now() + SECOND)));
    assert_eq!((queue.remove(tickets[0]), queue.remove(tickets[1])), (None, Some(7)));
    assert!(queue.drain().into_iter().eq((1..1000).step_by(3).filter(|&n| n != 7)));

    (0..1000).for_each(|n| _ = queue.try_push(HOUR.into(), n).unwrap());
    queue.retain(|_| false);
    assert_eq!((queue.len(), queue.next_due()), (0, None));
}

#[test]
fn removed_items_are_dropped_outside_the_lock_even_if_the_predicate_panics() {
    guarded(|| {
        let (queue, drops) = (Arc::new(DelayQueue::unbounded()), Arc::new(AtomicUsize::new(0)));
        for _ in 0..1000 {
            let (own, drops) = (Arc::clone(&queue), Arc::clone(&drops));
            let use_queue = move || {
                assert!(own.len() < 1000);
                drops.fetch_add(1, Ordering::Relaxed);
            };
            queue.push_after(HOUR, Box::new(OnDrop::new(use_queue)) as Box<dyn Send>).unwrap();
        }
        let mut verdicts = std::iter::repeat_n(false, 600);
        let keep = |_: &_| verdicts.next().unwrap_or_else(|| resume_unwind(Box::new(())));
        assert!(catch_unwind(AssertUnwindSafe(|| queue.retain(keep))).is_err());
        assert_eq!(queue.len() + drops.load(Ordering::Relaxed), 1000);
        queue.retain(|_| false);
        assert_eq!(drops.load(Ordering::Relaxed), 1000);
    });
}
