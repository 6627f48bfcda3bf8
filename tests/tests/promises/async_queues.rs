//! The queues under real runtimes, and shared by threads, futures and fibers.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures::executor::block_on;
use shiftwork_sync_queue::{
    Fifo, FifoQueue, LaneQueue, PopFuture, PriorityQueue, PushFuture, Queue, StealQueue, SyncQueue,
    Wait,
};
use shiftwork_tests::{HOUR, tests};
use shiftwork_timed_queue::{Deadline, DeadlineQueue, DelayQueue, Due, Late};
use static_assertions::{assert_impl_all, assert_not_impl_any};
use tokio::runtime::Builder;

// An item need not be `Sync` or `Unpin`.
assert_impl_all!(PushFuture<'static, FifoQueue<Cell<u8>>, ()>: Send);
assert_impl_all!(PushFuture<'static, FifoQueue<std::marker::PhantomPinned>, ()>: Unpin);
assert_impl_all!(PopFuture<'static, DelayQueue<Cell<u8>>>: Send, Unpin);
assert_not_impl_any!(PopFuture<'static, FifoQueue<std::rc::Rc<u8>>>: Send);

const EACH: usize = 500;

/// Runs a future to its end, in a way of its own.
type Runner = fn(futures::future::BoxFuture<'static, Vec<usize>>) -> Vec<usize>;

const RUNNERS: &[Runner] = &[
    |future| block_on(future),
    |future| {
        let runtime = Builder::new_multi_thread().worker_threads(2).build().unwrap();
        runtime.block_on(runtime.spawn(future)).unwrap()
    },
    #[cfg(unix)]
    #[allow(unsafe_code)]
    |future| {
        // SAFETY: no fiber suspends inside a scoped thread-local.
        unsafe { shiftwork_fiber::run(|| shiftwork_fiber::block_on(future)) }.unwrap().unwrap()
    },
];

/// Each runner and a plain thread push `EACH` items, and as many others pop `EACH`. The queue is
/// never closed, which would make up for a lost wake-up.
fn share<Q>(queue: Q, key: Q::Key, item_of: fn(Q::Output) -> usize)
where
    Q: Queue<Item = usize, Key: Copy + Send + Sync, Output: Send> + Send + Sync + 'static,
{
    let (queue, items) = (&Arc::new(queue), |producer| producer * EACH..(producer + 1) * EACH);
    let mut taken: Vec<_> = std::thread::scope(|s| {
        s.spawn(|| items(0).for_each(|item| _ = queue.offer(key, item, Wait::DEFAULT).unwrap()));
        let take = move |_| item_of(queue.take(Wait::DEFAULT).unwrap());
        let mut threads = vec![s.spawn(move || (0..EACH).map(take).collect())];
        for (producer, run) in (1..).zip(RUNNERS) {
            let (to, from) = (Arc::clone(queue), Arc::clone(queue));
            let push = async move {
                for item in items(producer) {
                    to.offer_async(key, item, Wait::DEFAULT).await.unwrap();
                }
                Vec::new()
            };
            let pop = async move {
                let mut taken = Vec::new();
                while taken.len() < EACH {
                    taken.push(item_of(from.take_async(Wait::DEFAULT).await.unwrap()));
                }
                taken
            };
            threads.extend([s.spawn(|| run(Box::pin(push))), s.spawn(|| run(Box::pin(pop)))]);
        }
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    taken.sort_unstable();
    assert!(taken.into_iter().eq(0..(RUNNERS.len() + 1) * EACH));
}

tests! {
    fn threads_futures_and_fibers_share_a_concurrent_queue() {
        share(FifoQueue::bounded(2), (), |item| item);
        share(LaneQueue::strict(2).unwrap().bounded(2), 1, |item| item);
        share(StealQueue::new(), (), |item| item);
    }

    fn threads_futures_and_fibers_share_a_locked_queue() {
        share(SyncQueue::bounded(Fifo::new(), 2), (), |item| item);
        share(PriorityQueue::bounded(2), 0, |item| item);
    }

    fn threads_futures_and_fibers_share_a_timed_queue() {
        share(DelayQueue::bounded(8), Due::After(Duration::from_micros(200)), |item| item);
        let jobs = DeadlineQueue::builder(Late::Run).bounded(2, HOUR).max_in_flight(1);
        share(jobs.build().unwrap(), Deadline::within(HOUR), |(item, _receipt)| item);
    }

    fn both_ends_of_a_full_queue_run_on_one_thread_of_tokio() {
        let queue = Arc::new(PriorityQueue::bounded(1));
        let runtime = Builder::new_current_thread().build().unwrap();
        let to = Arc::clone(&queue);
        runtime.spawn(async move {
            for item in 0..EACH {
                to.push_async("key", item).await.unwrap();
            }
            to.close();
        });
        runtime.block_on(async {
            for item in 0..EACH {
                assert_eq!(queue.pop_async().await, Ok(item));
            }
            assert!(queue.pop_async().await.is_err());
        });
    }
}
