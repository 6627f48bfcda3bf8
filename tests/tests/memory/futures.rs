//! What a future takes, and what a burst of them gives back.

use std::future::poll_fn;
use std::mem;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use shiftwork_pool::prelude::*;
use shiftwork_pool::{FifoPool, PriorityPool};
use shiftwork_tests::{Gate, alone, thread_pool};

use crate::HEAP;
use crate::bursts::{MILLION, gives_back};

/// A million unoptimised futures could outlast the hang guard on a busy machine.
const BURST: usize = if cfg!(debug_assertions) { MILLION / 10 } else { MILLION };

/// The wakers of suspended futures, in a buffer that is allocated beforehand.
#[derive(Clone)]
struct Wakers(Arc<Mutex<Vec<Waker>>>);

impl Wakers {
    fn with_capacity(futures: usize) -> Self {
        Self(Arc::new(Mutex::new(Vec::with_capacity(futures))))
    }

    /// Suspends until the next `wake_all`, `times` over.
    async fn suspend(self, times: usize) {
        for _ in 0..times {
            let mut has_suspended = false;
            poll_fn(|cx| {
                if mem::replace(&mut has_suspended, true) {
                    return Poll::Ready(());
                }
                self.0.lock().unwrap().push(cx.waker().clone());
                Poll::Pending
            })
            .await;
        }
    }

    fn wake_all(&self, expected: usize) {
        let mut wakers = self.0.lock().unwrap();
        assert_eq!(wakers.len(), expected);
        wakers.drain(..).for_each(Waker::wake);
    }
}

/// Enough that what is allocated once does not show in the average.
const FUTURES: usize = 20_000;

macro_rules! costs_one_allocation {
    ($($name:ident: $pool:expr, |$owner:ident| $executor:expr;)*) => {$(
        #[test]
        fn $name() {
            alone(|| {
                let ($owner, wakers) = ($pool, Wakers::with_capacity(FUTURES));
                let (executor, mut handles) = ($executor, Vec::with_capacity(FUTURES));
                let meter = HEAP.meter();
                let spawn = |_| executor.spawn_future(wakers.clone().suspend(2)).unwrap();
                handles.extend((0..FUTURES).map(spawn));
                for _ in 0..2 {
                    $owner.wait_idle();
                    wakers.wake_all(FUTURES);
                }
                $owner.wait_empty();
                handles.into_iter().for_each(|handle| handle.join().unwrap());
                let each = meter.allocations() as f64 / FUTURES as f64;
                // Each of its three polls may cost what a plain task does.
                assert!((1.0..1.15).contains(&each), "{each} allocations for each future");
            });
        }
    )*};
}

costs_one_allocation! {
    a_future_costs_one_allocation_on_a_thread_pool: thread_pool(2), |pool| &pool;
    a_future_costs_one_allocation_on_a_fifo_pool:
        FifoPool::builder().workers(2).build().unwrap(), |pool| &pool;
    a_future_costs_one_allocation_on_a_priority_view:
        PriorityPool::builder().workers(2).build().unwrap(), |pool| pool.priority(9);
}

#[test]
fn the_memory_of_a_burst_of_queued_futures_goes_back() {
    alone(|| {
        let pool = thread_pool(2);
        let gate = Gate::holding(&pool, 2);
        gives_back(
            || (0..BURST).for_each(|_| drop(pool.spawn_future(async {}).unwrap())),
            |()| (drop(gate), pool.wait_empty()).1,
        );
        assert_eq!(pool.stats().completed, 2 + BURST as u64);
    });
}

#[test]
fn the_memory_of_a_burst_of_suspended_futures_goes_back_while_the_last_lives_on() {
    alone(|| {
        let (pool, wakers) = (thread_pool(2), Wakers::with_capacity(BURST + 1));
        let spawn = |times| drop(pool.spawn_future(wakers.clone().suspend(times)).unwrap());
        let fill = || {
            (0..BURST).for_each(|_| spawn(1));
            pool.wait_idle();
            spawn(2);
            pool.wait_idle();
        };
        gives_back(fill, |()| (wakers.wake_all(BURST + 1), pool.wait_idle()).1);
        assert_eq!(pool.stats().completed, BURST as u64);
        wakers.wake_all(1);
    });
}
