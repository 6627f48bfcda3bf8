//! Submits and shutdowns that are awaited.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures::executor::block_on;
use shiftwork_pool::{DeadlinePool, FifoPool};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{Importance, Late, ManualClock, Reason};
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{Gate, HOUR, Kind, Log, Probe, every_executor, on_drop, tests, until};

use crate::ends;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// Polls a future that must be pending, and gives the count of its wakes.
#[track_caller]
fn pending<F: Future + ?Sized>(future: Pin<&mut F>) -> impl Fn() -> usize + use<F> {
    let wakes = Arc::<Wakes>::default();
    let waker = Waker::from(Arc::clone(&wakes));
    assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    move || wakes.0.load(Ordering::Relaxed)
}

fn a_submit_awaits_room_and_is_not_counted_as_refused(kind: Kind) {
    let pool = kind.bounded(1);
    let gate = Gate::holding(&pool, 1);
    pool.execute(|| ()).unwrap();
    let mut submit = pin!(pool.spawn_async(|| 7));
    pending(submit.as_mut())();
    let wakes = pending(submit.as_mut());
    drop(gate);
    until(|| wakes() > 0);
    assert_eq!(block_on(submit).unwrap().join(), Ok(7));
    pool.shutdown();
    assert_eq!((ends(pool.stats()), pool.stats().refused), ([3, 0, 0, 0], 0));
}
every_executor!(guarded a_submit_awaits_room_and_is_not_counted_as_refused);

fn a_dropped_submit_drops_its_work_and_passes_its_room_on(kind: Kind) {
    let (pool, log) = (kind.bounded(1), Log::default());
    let _gate = Gate::holding(&pool, 1);
    let backlog = pool.spawn(|| ()).unwrap();
    let mut first = Box::pin(pool.execute_async(on_drop(log.noting("dropped"))));
    let mut second = pin!(pool.execute_async(|| ()));
    let (first_wakes, second_wakes) = (pending(first.as_mut()), pending(second.as_mut()));
    assert!(backlog.cancel());
    until(|| first_wakes() > 0);
    drop(first);
    assert_eq!(log.take(), ["dropped"]);
    until(|| second_wakes() > 0);
    assert!(block_on(second).is_ok());
    assert_eq!(pool.stats().queued, 1);
}
every_executor!(guarded a_dropped_submit_drops_its_work_and_passes_its_room_on);

fn a_shutdown_refuses_a_submit_that_awaits_room(kind: Kind) {
    let pool = kind.bounded(1);
    let _gate = Gate::holding(&pool, 1);
    pool.execute(|| ()).unwrap();
    let mut submit = pin!(pool.execute_async(|| ()));
    let wakes = pending(submit.as_mut());
    pool.close();
    until(|| wakes() > 0);
    assert_eq!(block_on(submit).unwrap_err().reason(), Reason::Closed);
}
every_executor!(guarded a_shutdown_refuses_a_submit_that_awaits_room);

#[cfg(unix)]
fn threads_fibers_and_runtimes_feed_one_full_executor(kind: Kind) {
    const EACH: u64 = 300;
    let pool = kind.bounded(2);
    let feed = || {
        let executor = pool.executor();
        async move {
            for _ in 0..EACH / 2 {
                executor.execute_async(|| ()).await.unwrap();
                executor.spawn_future_async(async {}).await.unwrap();
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_multi_thread().build().unwrap();
    let (on_tokio, fibers, for_fiber) = (runtime.spawn(feed()), fiber_thread(), feed());
    let in_fiber = fibers.spawn(|| shiftwork_fiber::block_on(for_fiber).unwrap()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| (0..EACH).for_each(|_| pool.execute(|| ()).unwrap()));
        block_on(feed());
    });
    block_on(on_tokio).unwrap();
    in_fiber.join().unwrap();
    pool.shutdown();
    assert_eq!((ends(pool.stats()), pool.stats().refused), ([4 * EACH, 0, 0, 0], 0));
}
#[cfg(unix)]
every_executor!(guarded threads_fibers_and_runtimes_feed_one_full_executor);

fn closed_is_ready_only_when_the_backlog_and_the_futures_have_ended(kind: Kind) {
    let (pool, (probe, future)) = (kind.unbounded(), Probe::pair());
    let mut closed = pool.closed();
    let wakes = pending(closed.as_mut());
    pool.spawn(|| ()).unwrap().join().unwrap();
    let gate = Gate::holding(&pool, 1);
    let handle = pool.executor().spawn_future(future).unwrap();
    pool.close();
    drop(gate);
    pool.wait_idle();
    assert_eq!(wakes(), 0);
    probe.finish();
    until(|| wakes() > 0);
    block_on(closed);
    assert!(handle.is_finished());
    assert_eq!(ends(pool.stats()), [3, 0, 0, 0]);
}
every_executor!(guarded closed_is_ready_only_when_the_backlog_and_the_futures_have_ended);

tests! {
    fn a_submit_awaits_room_for_no_longer_than_max_wait() {
        for (max_wait, reason) in [(0, Reason::Full), (5, Reason::TimedOut)] {
            let builder = FifoPool::builder().workers(1);
            let pool = builder.bounded(1, Duration::from_millis(max_wait)).build().unwrap();
            let (_gate, log) = (Gate::holding(&pool, 1), Log::default());
            pool.execute(|| ()).unwrap();
            let refused = block_on(pool.execute_async(log.noting("given back"))).unwrap_err();
            assert_eq!(refused.reason(), reason);
            assert_eq!((pool.stats().refused, pool.stats().refused_for(reason)), (1, 1));
            refused.into_inner().run();
            assert_eq!(log.take(), ["given back"]);
        }
    }

    fn a_submit_awaits_room_no_longer_than_its_deadline() {
        let (clock, minute) = (ManualClock::new(), Duration::from_secs(60));
        let builder = DeadlinePool::builder(Late::DropExpired).workers(1).clock(clock.clone());
        let pool = builder.bounded(1, HOUR).build().unwrap();
        let _gate = Gate::holding(&pool, 1);
        pool.execute(|| ()).unwrap();
        let view = pool.within(3 * minute);
        let mut submit = pin!(view.execute_async(|| ()));
        pending(submit.as_mut())();
        clock.advance(2 * minute);
        let wakes = pending(submit.as_mut());
        clock.advance(2 * minute);
        until(|| wakes() > 0);
        let polled = submit.poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!(polled.map_err(|refused| refused.reason()), Poll::Ready(Err(Reason::TooLate)));
    }

    fn a_submit_that_is_shed_is_counted_once() {
        let builder = DeadlinePool::builder(Late::Run).workers(1).shed_at(Importance::Low, 1);
        let pool = builder.bounded(2, HOUR).build().unwrap();
        let _gate = Gate::holding(&pool, 1);
        pool.execute(|| ()).unwrap();
        let refused = block_on(pool.importance(Importance::Low).execute_async(|| ()));
        assert_eq!(refused.unwrap_err().reason(), Reason::Shed);
        assert_eq!((pool.stats().refused, pool.deadline_stats().shed), (1, 1));
    }

    fn a_future_may_await_room_in_its_own_pool() {
        let pool = FifoPool::builder().workers(1).bounded(1, HOUR).build().unwrap();
        let own = pool.handle();
        let feeder = pool.spawn_future(async move {
            for _ in 0..100 {
                own.execute_async(|| ()).await.unwrap();
            }
        });
        assert_eq!(feeder.unwrap().join(), Ok(()));
        pool.shutdown();
        assert_eq!(ends(pool.stats()), [101, 0, 0, 0]);
    }
}
