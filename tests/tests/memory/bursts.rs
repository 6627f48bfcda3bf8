//! What a burst of work takes, and what it gives back.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::Duration;

use shiftwork_pool::prelude::*;
use shiftwork_pool::{JoinHandle, JoinSet, ScheduledPool, Task, ThreadPool};
use shiftwork_tests::heap::Meter;
use shiftwork_tests::{Gate, HOUR, alone, thread_pool};
use shiftwork_timed_queue::{
    ControlledDelay, Deadline, DeadlineQueue, Late, ManualClock, SyncQueue,
};

use crate::HEAP;

pub(crate) const MILLION: usize = 1_000_000;

/// Checks that under 5% of what `fill` allocates is still held after `empty`.
pub(crate) fn gives_back<T>(fill: impl FnOnce() -> T, empty: impl FnOnce(T)) -> Meter<'static> {
    let meter = HEAP.meter();
    let filled = fill();
    let peak = meter.growth();
    empty(filled);
    let kept = meter.growth();
    assert!(kept < peak / 20, "{kept} of {peak} bytes are still held");
    meter
}

/// Queues closures of so many words on a pool whose workers are held, and then lets them run.
fn burst<const WORDS: usize>(pool: &ThreadPool, tasks: u64) -> Meter<'static> {
    let gate = Gate::holding(pool, pool.workers());
    let submit = |number| {
        let words = [number; WORDS];
        pool.execute(move || assert_eq!(words, [black_box(words[0]); WORDS])).unwrap();
    };
    gives_back(|| (0..tasks).for_each(submit), |()| (drop(gate), pool.wait_idle()).1)
}

#[test]
fn the_memory_of_a_burst_goes_back_and_its_small_closures_were_not_boxed() {
    alone(|| assert!(burst::<5>(&thread_pool(2), MILLION as u64).allocations() < MILLION / 20));
}

#[test]
fn the_boxes_of_a_burst_of_large_closures_go_back() {
    alone(|| {
        let pool = thread_pool(2);
        burst::<25>(&pool, 100_000);
        burst::<9>(&pool, 100_000);
        assert_eq!(pool.stats().panicked, 0);
    });
}

#[test]
fn the_boxes_of_large_closures_return_to_their_submitter() {
    alone(|| {
        let (pool, meter) = (thread_pool(2), HEAP.meter());
        for round in 0..1000_u64 {
            let words = [round; 25];
            (0..100).for_each(|_| pool.execute(move || assert_eq!(words, [words[0]; 25])).unwrap());
            pool.wait_idle();
        }
        assert!(meter.allocations() < 10_000, "{} allocations", meter.allocations());
        assert_eq!(pool.stats().completed, 100_000);
    });
}

#[test]
fn a_million_timeouts_that_are_each_cancelled_at_once_hold_no_memory() {
    alone(|| {
        let timers = ScheduledPool::builder().build().unwrap();
        timers.after(HOUR / 2).execute(|| ()).unwrap();
        let (timeouts, meter) = (timers.after(HOUR), HEAP.meter());
        for _ in 0..MILLION {
            assert!(timeouts.spawn(|| ()).unwrap().cancel());
            assert!(meter.growth() < 64 << 10);
        }
    });
}

#[test]
fn the_memory_of_pending_timers_goes_back_when_they_are_cancelled() {
    alone(|| {
        let timers = ScheduledPool::builder().build().unwrap();
        let set = |n: u64| {
            timers.after(HOUR + Duration::from_millis(n * 7919 % 10_007)).spawn(|| ()).unwrap()
        };
        gives_back(
            || (0..100_000).map(set).map(JoinHandle::cancel_on_drop).collect::<Vec<_>>(),
            drop,
        );
    });
}

#[test]
fn the_memory_of_a_join_set_goes_back_while_it_still_has_tasks() {
    alone(|| {
        let ((_first, first), (_last, last)) = (Task::with_handle(|| ()), Task::with_handle(|| ()));
        let set = RefCell::new(JoinSet::from_iter([first]));
        let finished = (0..100_000).map(|_| Task::with_handle(|| ()).1);
        gives_back(
            || set.borrow_mut().extend(finished.chain([last])),
            |()| while set.borrow_mut().try_join_next().is_some() {},
        );
        assert_eq!(set.borrow().len(), 2);
    });
}

#[test]
fn the_plan_of_a_backlog_under_triage_goes_back() {
    alone(|| {
        let queue = DeadlineQueue::builder(Late::Triage).build().unwrap();
        let push = |_| _ = queue.push(Deadline::within(HOUR * fastrand::u32(1..999)), ()).unwrap();
        gives_back(|| (0..100_000).for_each(push), |()| while queue.try_pop().is_ok() {});
    });
}

#[test]
fn the_memory_of_a_burst_that_went_stale_goes_back() {
    alone(|| {
        let clock = ManualClock::new();
        let queue = SyncQueue::new(ControlledDelay::new(HOUR, HOUR)).with_clock(clock.clone());
        gives_back(
            || (0..MILLION).for_each(|item| _ = queue.push((), item).unwrap()),
            |()| {
                clock.advance(2 * HOUR);
                queue.close();
                assert!(queue.pop().is_err());
            },
        );
    });
}
