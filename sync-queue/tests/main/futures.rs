//! What futures are promised beyond the checks of the kit.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

use futures_core::FusedStream;
use futures_lite::StreamExt;
use shiftwork_sync_queue::internal::harness::guarded;
use shiftwork_sync_queue::internal::polled::Polled;
use shiftwork_sync_queue::{
    Backend, Context, Discipline, Fifo, FifoQueue, InFlight, KeepTimers, LaneQueue, ParkHooks, Pop,
    PopError, PriorityQueue, Queue, Reason, Refused, SyncQueue, Ticket, Wait,
};

fn woken<F: Future + Unpin>(futures: &[Polled<F>]) -> usize {
    futures.iter().filter(|future| future.is_woken()).count()
}

/// Gives out two items at a time.
#[derive(Default)]
struct TwoAtOnce {
    items: Vec<u8>,
    in_flight: usize,
}

impl Discipline for TwoAtOnce {
    type Key = ();
    type Item = u8;
    type Output = InFlight;

    fn push(&mut self, (): (), item: u8, _: &mut Context<'_, u8>) -> Option<Ticket> {
        self.items.push(item);
        None
    }

    fn pop(&mut self, cx: &mut Context<'_, u8>) -> Pop<InFlight> {
        if self.in_flight == 2 || self.items.pop().is_none() {
            return Pop::Blocked;
        }
        self.in_flight += 1;
        Pop::Ready(cx.in_flight(0))
    }

    fn finish(&mut self, _: usize, _: &mut Context<'_, u8>) {
        self.in_flight -= 1;
    }

    fn len(&self) -> usize {
        self.items.len()
    }

    fn drain(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.items)
    }
}

fn throttled() -> (Arc<SyncQueue<TwoAtOnce>>, [InFlight; 2]) {
    let queue = Arc::new(SyncQueue::<TwoAtOnce>::default());
    queue.push_batch([((), 0); 4]).unwrap();
    let running = [(); 2].map(|()| queue.pop().unwrap());
    (queue, running)
}

/// A waker that calls a closure when it is woken and when it is dropped.
struct Calls<F: Fn()>(F);

impl<F: Fn()> Wake for Calls<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

impl<F: Fn()> Drop for Calls<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Leaves the queue with the only waker.
fn register(future: &mut (impl Future + Unpin), on_wake: impl Fn() + Send + Sync + 'static) {
    let waker = Waker::from(Arc::new(Calls(on_wake)));
    let cx = &mut std::task::Context::from_waker(&waker);
    assert!(std::pin::Pin::new(future).poll(cx).is_pending());
}

#[test]
fn a_batch_wakes_one_future_for_each_item() {
    let (fifo, ranked) = (FifoQueue::unbounded(), PriorityQueue::unbounded());
    let on_fifo = [(); 5].map(|()| Polled::pending(fifo.pop_async()));
    let on_ranked = [(); 5].map(|()| Polled::pending(ranked.pop_async()));
    fifo.push_batch([7; 3]).unwrap();
    ranked.push_batch([(0, 7); 3]).unwrap();
    assert_eq!([woken(&on_fifo), woken(&on_ranked)], [3, 3]);
}

#[test]
fn a_future_that_gets_its_item_wakes_no_other() {
    let queue = FifoQueue::unbounded();
    let [other, latest] = [(); 2].map(|()| Polled::pending(queue.pop_async()));
    queue.push(7).unwrap();
    assert!(latest.is_woken());
    assert_eq!(latest.finish(), Ok(7));
    assert!(!other.is_woken());
}

#[test]
fn a_producer_that_loses_its_room_keeps_its_turn() {
    let queue = FifoQueue::bounded(1);
    queue.push(0).unwrap();
    let [mut first, second] = [1, 2].map(|item| Polled::pending(queue.push_async(item)));
    queue.pop().unwrap();
    queue.push(0).unwrap();
    assert!(first.poll().is_pending());
    queue.pop().unwrap();
    assert_eq!([first.is_woken(), second.is_woken()], [true, false]);
}

#[test]
fn each_item_that_finishes_wakes_a_future_though_none_is_polled() {
    let (queue, running) = throttled();
    let futures = [(); 2].map(|()| Polled::pending(queue.pop_async()));
    drop(running);
    assert_eq!(woken(&futures), 2);
    assert!(futures.map(Polled::finish).iter().all(Result::is_ok));
}

#[test]
fn a_key_need_not_be_cloned() {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Debug)]
    struct Rank(u8);

    let queue = PriorityQueue::bounded(1);
    queue.push(Rank(1), 'a').unwrap();
    let mut push = Polled::pending(queue.push_async(Rank(2), 'b'));
    queue.pop().unwrap();
    assert_eq!(push.poll(), Poll::Ready(Ok(())));
    assert_eq!(queue.pop_with_key(), Ok((Rank(2), 'b')));
}

#[test]
fn a_dropped_push_drops_its_item_and_takes_no_room() {
    let (queue, item) = (FifoQueue::bounded(1), Arc::new(()));
    queue.push(Arc::default()).unwrap();
    let push = Polled::pending(queue.push_async(Arc::clone(&item)));
    queue.pop().unwrap();
    drop(push);
    assert_eq!((Arc::strong_count(&item), queue.len()), (1, 0));
    assert!(queue.try_push(item).is_ok());
}

#[test]
fn a_shutdown_refuses_a_future_that_waits_for_room() {
    fn check(queue: impl Queue<Key = (), Item = u8>) {
        queue.offer((), 1, Wait::NONE).unwrap();
        let mut push = Polled::pending(queue.offer_async((), 2, Wait::DEFAULT));
        queue.backend().unwrap().begin_shutdown(KeepTimers::Due);
        assert!(push.is_woken());
        assert_eq!(push.poll(), Poll::Ready(Err(Refused::new(2, Reason::Closed))));
    }
    check(FifoQueue::bounded(1));
    check(SyncQueue::bounded(Fifo::new(), 1));
}

#[test]
fn a_push_to_no_lane_is_refused_at_once() {
    let queue = LaneQueue::strict(1).unwrap().bounded(1);
    queue.push(0, 'a').unwrap();
    assert_eq!(
        Polled::block_on(queue.push_async(1, 'b')),
        Err(Refused::new('b', Reason::NoSuchLane))
    );
}

#[test]
fn a_future_waits_as_long_as_it_is_told() {
    guarded(|| {
        let (queue, limit) = (FifoQueue::bounded(1), Duration::from_millis(5));
        let take = |wait| Polled::block_on(queue.take_async(wait));
        let offer = |wait| Polled::block_on(queue.offer_async((), 7, wait)).map_err(|r| r.reason());
        let start = Instant::now();
        assert_eq!(take(Wait::NONE), Err(PopError::Empty));
        assert_eq!(take(Wait::at_most(limit)), Err(PopError::TimedOut));
        assert_eq!([Wait::NONE; 2].map(offer), [Ok(None), Err(Reason::Full)]);
        assert_eq!(offer(Wait::at_most(limit)), Err(Reason::TimedOut));
        assert!(start.elapsed() >= 2 * limit);
        assert_eq!(offer(Wait::ADMITTED), Ok(None));
    });
}

#[test]
fn a_waker_may_use_the_queue_when_it_is_woken_replaced_or_dropped() {
    fn check(queue: impl Queue<Key = (), Item = u8> + Send + Sync + 'static) {
        let (queue, calls) = (Arc::new(queue), Arc::new(AtomicUsize::new(0)));
        // It takes the queue's lock and that of its wait list.
        let uses_queue = || {
            let (queue, calls) = (Arc::clone(&queue), Arc::clone(&calls));
            move || {
                calls.fetch_add(1, Ordering::Relaxed);
                let backend = queue.backend().unwrap();
                _ = backend.poll_item(&mut Default::default(), Waker::noop());
            }
        };
        let mut take = queue.take_async(Wait::at_most(Duration::from_secs(3600)));
        register(&mut take, uses_queue());
        register(&mut take, uses_queue());
        drop(take);
        assert_eq!(calls.load(Ordering::Relaxed), 2);
        let mut take = queue.take_async(Wait::DEFAULT);
        register(&mut take, uses_queue());
        register(&mut take, uses_queue());
        queue.offer((), 7, Wait::NONE).unwrap();
        assert_eq!(calls.load(Ordering::Relaxed), 5);
    }
    guarded(|| check(FifoQueue::unbounded()));
    guarded(|| check(SyncQueue::new(Fifo::new())));
}

#[test]
fn an_item_that_finishes_under_the_lock_wakes_a_future_after_it() {
    guarded(|| {
        let (queue, running) = throttled();
        let (seen, len) = std::sync::mpsc::channel();
        let (mut pop, shared) = (queue.pop_async(), Arc::clone(&queue));
        register(&mut pop, move || seen.send(shared.len()).unwrap());
        queue.update(|_| drop(running));
        assert_eq!(len.try_recv(), Ok(2));
    });
}

#[test]
fn a_waker_that_panics_costs_no_item_and_no_other_wake_up() {
    let queue = FifoQueue::unbounded();
    let (other, mut pop) = (Polled::pending(queue.pop_async()), queue.pop_async());
    register(&mut pop, || assert!(std::thread::panicking(), "a waker's own failure"));
    queue.push_batch([1, 2]).unwrap();
    assert!(other.is_woken());
    assert_eq!(queue.drain(), [1, 2]);
}

#[test]
fn a_backend_that_cannot_wake_futures_is_polled() {
    struct Silent;

    impl Backend<(), u8> for Silent {
        fn next(&self, _: usize, _: &dyn ParkHooks) -> Option<u8> {
            None
        }

        fn has_due(&self) -> bool {
            false
        }
    }

    guarded(|| {
        let (mut for_item, mut for_room) = Default::default();
        let item = Polled::pending(poll_fn(|cx| Silent.poll_item(&mut for_item, cx.waker())));
        let room = Polled::pending(poll_fn(|cx| Silent.poll_room(&(), &mut for_room, cx.waker())));
        Polled::await_woken(&[item], 1);
        Polled::await_woken(&[room], 1);
    });
}

#[test]
fn a_stream_waits_for_each_item_and_stays_ended() {
    guarded(|| {
        let queue = FifoQueue::unbounded();
        let mut stream = queue.stream();
        for item in 0..3 {
            let next = Polled::pending(stream.next());
            queue.push(item).unwrap();
            assert_eq!(next.finish(), Some(item));
        }
        assert!(!stream.is_terminated());
        let next = Polled::pending(stream.next());
        queue.close();
        assert_eq!(next.finish(), None);
        assert!(stream.is_terminated());
        assert_eq!(Polled::block_on(stream.next()), None);
    });
}
