//! Whom the monitor wakes, in every order of events. Its watcher is modelled with the timed queues.

use std::sync::Arc;

use crate::internal::sync::{explore, fork};
use crate::{Fifo, PopError, SyncQueue};

type Line = SyncQueue<Fifo<u8>>;

#[test]
fn a_batch_wakes_a_consumer_for_each_item() {
    explore(3, || {
        let queue = Arc::new(Line::default());
        let consumers = [(); 2].map(|()| fork(&queue, Line::pop));
        queue.push_batch([((), 7); 2]).unwrap();
        assert_eq!(consumers.map(|consumer| consumer.join().unwrap()), [Ok(7); 2]);
    });
}

#[test]
fn producers_and_a_consumer_take_turns_at_one_place() {
    explore(2, || {
        let queue = Arc::new(Line::bounded(Fifo::new(), 1));
        queue.push((), 7).unwrap();
        let producers = [(); 2].map(|()| fork(&queue, |queue| queue.push((), 7).is_ok()));
        assert_eq!([(); 3].map(|()| queue.pop()), [Ok(7); 3]);
        assert_eq!(producers.map(|producer| producer.join().unwrap()), [true; 2]);
    });
}

#[test]
fn a_push_that_races_with_close_is_refused_or_found() {
    explore(3, || {
        let queue = Arc::new(Line::default());
        let producer = fork(&queue, |queue| queue.push((), 7).is_ok());
        let consumer = fork(&queue, Line::pop);
        queue.close();
        let expected = if producer.join().unwrap() { Ok(7) } else { Err(PopError::Closed) };
        assert_eq!(consumer.join().unwrap(), expected);
    });
}

#[test]
fn close_refuses_a_producer_on_its_way_to_sleep() {
    explore(5, || {
        let queue = Arc::new(Line::bounded(Fifo::new(), 1));
        queue.push((), 7).unwrap();
        let producer = fork(&queue, |queue| queue.push((), 8).is_ok());
        queue.close();
        assert!(!producer.join().unwrap());
    });
}
