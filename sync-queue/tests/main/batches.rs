//! Batches, in each of the queues that has code of its own for them.

macro_rules! batch_tests {
    ($name:ident, $bounded:expr, $entry:expr) => {
        mod $name {
            use shiftwork_sync_queue::internal::watchdog::{ScopedThread, watched};
            use shiftwork_sync_queue::*;

            #[test]
            fn a_partial_push_gives_the_rest_back_in_order() {
                let queue = $bounded(300);
                let refused = queue.try_push_batch((0..1000).map($entry)).unwrap_err();
                assert_eq!(refused.reason(), Reason::Full);
                assert!(refused.into_inner().into_iter().eq((300..1000).map($entry)));
                assert!(queue.drain().into_iter().eq(0..300));
            }

            #[test]
            fn a_push_larger_than_the_capacity_waits_for_consumers() {
                watched(|watchdog| {
                    let queue = $bounded(7);
                    watchdog.scope(|threads| {
                        let consumer = threads.spawn_asleep(|| {
                            let mut items = Vec::new();
                            while let Ok(count) = queue.pop_batch(&mut items, 5) {
                                assert!((1..=5).contains(&count));
                                watchdog.progress();
                            }
                            items
                        });
                        queue.push_batch((0..600).map($entry)).unwrap();
                        queue.close();
                        assert!(consumer.join().into_iter().eq(0..600));
                    });
                });
            }

            #[test]
            fn one_push_wakes_a_consumer_for_each_item() {
                watched(|watchdog| {
                    let queue = $bounded(4);
                    let mut items = watchdog.scope(|threads| {
                        let consumers =
                            [(); 4].map(|()| threads.spawn_asleep(|| queue.pop().unwrap()));
                        queue.push_batch((0..4).map($entry)).unwrap();
                        consumers.map(ScopedThread::join)
                    });
                    items.sort_unstable();
                    assert_eq!(items, [0, 1, 2, 3]);
                });
            }

            #[test]
            fn close_gives_a_waiting_push_its_rest_back() {
                watched(|watchdog| {
                    let queue = $bounded(2);
                    let refused = watchdog.scope(|threads| {
                        let producer = threads.spawn(|| queue.push_batch((0..9).map($entry)));
                        assert_eq!(queue.pop(), Ok(0));
                        queue.close();
                        producer.join().unwrap_err()
                    });
                    let next = 1 + queue.drain().len();
                    assert_eq!(refused.reason(), Reason::Closed);
                    assert!(refused.into_inner().into_iter().eq((next..9).map($entry)));
                });
            }

            #[test]
            fn a_pop_appends_no_more_than_was_asked() {
                let (queue, mut items) = ($bounded(1000), vec![0]);
                assert_eq!(queue.try_pop_batch(&mut items, 9), Err(PopError::Empty));
                queue.push_batch((1..1000).map($entry)).unwrap();
                queue.close();
                assert_eq!(queue.pop_batch(&mut items, 0), Ok(0));
                assert_eq!(queue.pop_batch(&mut items, 600), Ok(600));
                assert_eq!(queue.pop_batch(&mut items, usize::MAX), Ok(399));
                assert_eq!(queue.pop_batch(&mut items, 1), Err(PopError::Closed));
                assert!(items.into_iter().eq(0..1000));
            }
        }
    };
}

batch_tests!(fifo, FifoQueue::<usize>::bounded, std::convert::identity);
batch_tests!(priority, PriorityQueue::<u8, usize>::bounded, |item| (0, item));
batch_tests!(lanes, |n| LaneQueue::<usize>::strict(2).unwrap().bounded(n), |item| (1, item));
