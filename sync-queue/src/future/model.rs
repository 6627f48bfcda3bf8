//! Futures against pushes, pops and threads, in every order of events. Each model runs on the two
//! kinds of queue, which wake in different ways.

use std::sync::Arc;

use crate::internal::polled::Polled;
use crate::internal::sync::{explore, fork};
use crate::{Fifo, FifoQueue, PopError, Queue, SyncQueue, Wait};

trait Line: Queue<Key = (), Item = u8, Output = u8> + Sized + 'static {
    /// Creates a queue with one place.
    fn empty() -> Arc<Self>;

    fn full() -> Arc<Self> {
        let queue = Self::empty();
        assert!(queue.put());
        queue
    }

    fn put(&self) -> bool {
        self.offer((), 7, Wait::DEFAULT).is_ok()
    }

    fn get(&self) -> Result<u8, PopError> {
        self.take(Wait::DEFAULT)
    }
}

impl Line for FifoQueue<u8> {
    fn empty() -> Arc<Self> {
        Arc::new(Self::bounded(1))
    }
}

impl Line for SyncQueue<Fifo<u8>> {
    fn empty() -> Arc<Self> {
        Arc::new(Self::bounded(Fifo::new(), 1))
    }
}

macro_rules! models {
    ($(fn $name:ident($queue:ident = $start:ident, $preemptions:literal) $body:block)*) => {$(
        #[test]
        fn $name() {
            fn model<Q: Line>($queue: Arc<Q>) $body
            explore($preemptions, || model(FifoQueue::$start()));
            explore($preemptions, || model(SyncQueue::$start()));
        }
    )*};
}

models! {
    fn a_push_wakes_a_future_that_is_registering(queue = empty, 4) {
        let producer = fork(&queue, Q::put);
        assert_eq!(Polled::block_on(queue.take_async(Wait::DEFAULT)), Ok(7));
        assert!(producer.join().unwrap());
    }

    fn a_pop_wakes_a_future_that_is_registering(queue = full, 4) {
        let consumer = fork(&queue, Q::get);
        assert!(Polled::block_on(queue.offer_async((), 8, Wait::DEFAULT)).is_ok());
        assert_eq!(consumer.join().unwrap(), Ok(7));
    }

    fn close_ends_a_future_that_is_registering(queue = empty, 4) {
        let closer = fork(&queue, Q::close);
        assert_eq!(Polled::block_on(queue.take_async(Wait::DEFAULT)), Err(PopError::Closed));
        closer.join().unwrap();
    }

    fn a_consumer_that_is_dropped_during_a_push_loses_no_wake_up(queue = empty, 4) {
        let [kept, dropped] = [(); 2].map(|()| Polled::pending(queue.take_async(Wait::DEFAULT)));
        let producer = fork(&queue, Q::put);
        drop(dropped);
        assert_eq!(kept.finish(), Ok(7));
        assert!(producer.join().unwrap());
    }

    fn a_producer_that_is_dropped_during_a_pop_loses_no_wake_up(queue = full, 4) {
        let [dropped, kept] =
            [8, 9].map(|item| Polled::pending(queue.offer_async((), item, Wait::DEFAULT)));
        let consumer = fork(&queue, Q::get);
        drop(dropped);
        assert!(kept.finish().is_ok());
        assert_eq!((consumer.join().unwrap(), queue.get()), (Ok(7), Ok(9)));
    }

    fn a_woken_consumer_that_is_never_polled_holds_up_no_thread(queue = empty, 3) {
        let thread = fork(&queue, Q::get);
        let _unpolled = Polled::pending(queue.take_async(Wait::DEFAULT));
        assert!(queue.put());
        assert_eq!(thread.join().unwrap(), Ok(7));
    }

    fn a_woken_producer_that_is_never_polled_holds_up_no_thread(queue = full, 3) {
        let thread = fork(&queue, Q::put);
        let _unpolled = Polled::pending(queue.offer_async((), 8, Wait::DEFAULT));
        assert_eq!(queue.get(), Ok(7));
        assert!(thread.join().unwrap());
    }
}
