//! What `SyncQueue` does for a discipline that blocks, refuses or throws items out.

use std::collections::VecDeque;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use shiftwork_sync_queue::internal::watchdog::{ScopedThread, watched};
use shiftwork_sync_queue::testkit::{check_discipline, check_queue};
use shiftwork_sync_queue::{
    Context, Discipline, Pop, PopError, Queue, Reason, SyncQueue, Ticket, Wait, WhenFull,
};

#[derive(Clone, Copy)]
enum Manner {
    Waits,
    Evicts,
    Impatient,
    Unwelcome,
}

/// Lets an item out for each permit. The key says what happens at the door.
struct SpinLock<T> {
    items: VecDeque<T>,
    permits: usize,
}

fn turnstile<T>(permits: usize) -> SpinLock<T> {
    SpinLock { items: VecDeque::new(), permits }
}

impl<T> Discipline for SpinLock<T> {
    type Key = Manner;
    type Item = T;
    type Output = T;

    fn push(&mut self, _: Manner, item: T, _: &mut Context<T>) -> Option<Ticket> {
        self.items.push_back(item);
        None
    }

    fn pop(&mut self, _: &mut Context<T>) -> Pop<T> {
        match (self.items.len(), self.permits) {
            (0, _) => Pop::Empty,
            (_, 0) => Pop::Blocked,
            _ => {
                self.permits -= 1;
                self.items.pop_front().into()
            }
        }
    }

    fn len(&self) -> usize {
        self.items.len()
    }

    fn drain(&mut self) -> Vec<T> {
        self.items.drain(..).collect()
    }

    fn admit(&mut self, manner: &Manner, _: &mut Context<T>) -> Result<(), Reason> {
        if matches!(manner, Manner::Unwelcome) { Err(Reason::Shed) } else { Ok(()) }
    }

    fn make_room(&mut self, manner: &Manner, cx: &mut Context<T>) -> WhenFull {
        if matches!(manner, Manner::Evicts) {
            cx.discard(self.items.pop_front().unwrap(), Reason::Shed);
        }
        if matches!(manner, Manner::Waits) {
            WhenFull::Wait
        } else {
            WhenFull::Refuse(Reason::Full)
        }
    }
}

#[test]
fn a_discipline_that_limits_what_is_in_flight_keeps_the_contract() {
    let manners = [Manner::Waits, Manner::Evicts, Manner::Impatient, Manner::Unwelcome];
    let finish = |turnstile: &mut SpinLock<usize>, item| {
        turnstile.permits += 1;
        item
    };
    check_discipline(turnstile(1), move |item, _| manners[item % 4], finish);
    let make = || SyncQueue::bounded(turnstile(3), 8);
    check_queue(make, |_| Manner::Waits, move |queue, item| queue.update(|d| finish(d, item)));
}

#[test]
fn one_update_wakes_a_consumer_for_each_item_that_it_frees() {
    watched(|watchdog| {
        let queue = SyncQueue::new(turnstile(0));
        queue.push_batch([(Manner::Waits, 'a'); 3]).unwrap();
        assert_eq!(queue.try_pop(), Err(PopError::Empty));
        watchdog.scope(|threads| {
            let consumers = [(); 3].map(|()| threads.spawn_asleep(|| queue.pop()));
            queue.update(|turnstile| turnstile.permits = 3);
            assert_eq!(consumers.map(ScopedThread::join), [Ok('a'); 3]);
        });
    });
}

#[test]
fn a_closed_queue_ends_only_when_its_blocked_items_have_left() {
    watched(|watchdog| {
        let queue = SyncQueue::new(turnstile(0));
        queue.push(Manner::Waits, 'a').unwrap();
        queue.close();
        assert_eq!(queue.pop_timeout(Duration::from_millis(1)), Err(PopError::TimedOut));
        let mut results = watchdog.scope(|threads| {
            let consumers = [(); 3].map(|()| threads.spawn_asleep(|| queue.pop()));
            queue.update(|turnstile| turnstile.permits = 1);
            consumers.map(ScopedThread::join)
        });
        results.sort_by_key(Result::is_err);
        assert_eq!(results, [Ok('a'), Err(PopError::Closed), Err(PopError::Closed)]);
    });
}

#[test]
fn a_disciplines_refusal_comes_before_any_wait_and_spares_admitted_work() {
    watched(|_| {
        let queue = SyncQueue::bounded(turnstile(0), 1);
        assert_eq!(queue.push(Manner::Unwelcome, 'a').unwrap_err().reason(), Reason::Shed);
        queue.push(Manner::Impatient, 'b').unwrap();
        assert_eq!(queue.push(Manner::Impatient, 'c').unwrap_err().reason(), Reason::Full);
        assert_eq!(queue.push(Manner::Unwelcome, 'd').unwrap_err().reason(), Reason::Shed);
        queue.offer(Manner::Unwelcome, 'e', Wait::ADMITTED).unwrap();
        assert_eq!(queue.drain(), ['b', 'e']);
    });
}

#[test]
fn what_is_thrown_out_reaches_the_hook_after_unlocking() {
    watched(|_| {
        let (tell, told) = mpsc::channel();
        let queue = Arc::new_cyclic(|queue: &Weak<SyncQueue<_>>| {
            let queue = queue.clone();
            SyncQueue::bounded(turnstile(0), 2).on_discard(move |item, reason| {
                tell.send((item, reason, queue.upgrade().unwrap().len())).unwrap();
            })
        });
        queue.push_batch("abcd".chars().map(|item| (Manner::Evicts, item))).unwrap();
        assert_eq!(
            Vec::from_iter(told.try_iter()),
            [('a', Reason::Shed, 2), ('b', Reason::Shed, 2)]
        );
        assert_eq!(queue.drain(), ['c', 'd']);
    });
}

#[test]
fn a_panic_in_the_hook_costs_neither_the_caller_nor_the_other_items() {
    let (tell, told) = mpsc::channel();
    let queue = SyncQueue::bounded(turnstile(0), 2).on_discard(move |item, _| {
        tell.send(item).unwrap();
        std::panic::resume_unwind(Box::new(()));
    });
    queue.push_batch("abcd".chars().map(|item| (Manner::Evicts, item))).unwrap();
    assert_eq!(Vec::from_iter(told.try_iter()), ['a', 'b']);
    assert_eq!(queue.drain(), ['c', 'd']);
}

#[test]
fn an_item_that_is_thrown_out_may_use_the_queue_as_it_drops() {
    struct Closer(Weak<SyncQueue<SpinLock<Closer>>>);

    impl Drop for Closer {
        fn drop(&mut self) {
            self.0.upgrade().inspect(|queue| queue.close());
        }
    }

    watched(|_| {
        let queue = Arc::new(SyncQueue::bounded(turnstile(0), 1));
        for _ in 0..2 {
            queue.push(Manner::Evicts, Closer(Arc::downgrade(&queue))).unwrap();
        }
        assert!(queue.is_closed());
    });
}
