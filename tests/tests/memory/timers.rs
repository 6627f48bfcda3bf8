//! Timers and jobs take memory for as long as they are queued, and only once.

use std::time::Duration;

use shiftwork_adaptor::{InlineExecutor, SchedulingAdaptor};
use shiftwork_pool::ScheduledPool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{
    Deadline, DeadlineQueue, DelayQueue, Due, Late, ManualClock, PriorityQueue, Queue, TimerHandle,
    Wait,
};
use shiftwork_tests::{HOUR, alone, cases};

use crate::HEAP;

const SECOND: Duration = Duration::from_secs(1);

/// Moves every timer to each of `delays` in turn, over and over, while the clock moves by `step`.
fn rescheduling_over_and_over_takes_no_more_memory(delays: [Duration; 2], step: Duration) {
    const TIMERS: usize = 2000;
    let (meter, clock) = (HEAP.meter(), ManualClock::new());
    let queue = DelayQueue::unbounded().with_clock(clock.clone());
    let tickets: Vec<_> = (0..TIMERS).map(|n| queue.push_after(delays[1], n).unwrap()).collect();
    let filled = meter.growth();
    for round in 0..100 {
        for (&ticket, delay) in tickets.iter().flat_map(|t| delays.map(|delay| (t, delay))) {
            assert!(queue.reschedule(ticket, delay));
            clock.advance(step);
        }
        let held = meter.growth();
        assert!(held < 4 * filled, "{filled} bytes have become {held} by round {round}");
    }
    assert!(queue.drain().into_iter().eq(0..TIMERS));
}

cases!(alone rescheduling_over_and_over_takes_no_more_memory {
    to_a_timeout_and_back_to_never([30 * SECOND, Duration::MAX], Duration::from_micros(1)),
    between_two_fixed_times([30 * SECOND, HOUR], Duration::ZERO),
    ever_later([30 * SECOND; 2], Duration::from_micros(1)),
});

const BURST: usize = 200_000;

/// One in 200 outlives the burst.
fn survives(n: usize) -> bool {
    n % 200 == 100
}

/// Checks what is held once all but the survivors have left. `add` returns what `end` needs.
fn keeps_under_a_tenth<T>(add: impl Fn(usize) -> T, end: impl Fn(T)) {
    let mut burst = Vec::with_capacity(BURST);
    let meter = HEAP.meter();
    burst.extend((0..BURST).map(|n| (n, add(n))).filter(|&(n, _)| !survives(n)).map(|(_, t)| t));
    let peak = meter.growth();
    burst.drain(..).for_each(end);
    let kept = meter.growth();
    assert!(kept < peak / 10, "{kept} of {peak} bytes are still held");
}

fn jobs() -> DeadlineQueue<usize> {
    DeadlineQueue::builder(Late::Run).build().unwrap()
}

fn survivors_of_a_burst_that_is_removed_keep_little_of_its_memory<Q: Queue<Item = usize>>(
    queue: Q,
    key: fn(Duration) -> Q::Key,
) {
    keeps_under_a_tenth(
        |n| (n, queue.offer(key(HOUR), n, Wait::NONE).unwrap().unwrap()),
        |(n, ticket)| assert_eq!(queue.remove(ticket), Some(n)),
    );
    assert!(queue.drain().into_iter().eq((0..BURST).filter(|&n| survives(n))));
}

cases!(alone survivors_of_a_burst_that_is_removed_keep_little_of_its_memory {
    delay_queue(DelayQueue::unbounded(), Due::After),
    deadline_queue(jobs(), Deadline::within),
});

fn survivors_of_a_burst_that_is_popped_keep_little_of_its_memory<Q: Queue<Item = usize>>(
    queue: Q,
    key: fn(Duration) -> Q::Key,
) {
    let delay = |n| if survives(n) { HOUR } else { Duration::ZERO };
    keeps_under_a_tenth(
        |n| _ = queue.offer(key(delay(n)), n, Wait::NONE).unwrap(),
        |()| assert!(queue.take(Wait::NONE).is_ok()),
    );
    assert!(queue.drain().into_iter().eq((0..BURST).filter(|&n| survives(n))));
}

cases!(alone survivors_of_a_burst_that_is_popped_keep_little_of_its_memory {
    delay_queue(DelayQueue::unbounded(), Due::After),
    deadline_queue(jobs(), Deadline::within),
    priority_queue(PriorityQueue::unbounded(), |delay| HOUR - delay),
});

#[test]
fn survivors_of_a_burst_that_was_rescheduled_keep_little_of_its_memory() {
    alone(|| {
        let queue = DelayQueue::unbounded();
        let add = |n| {
            let ticket = queue.push_after(HOUR, n).unwrap();
            assert!(queue.reschedule(ticket, 2 * HOUR));
            ticket
        };
        keeps_under_a_tenth(add, |ticket| assert!(queue.remove(ticket).is_some()));
    });
}

fn survivors_of_a_burst_that_is_cancelled_keep_little_of_its_memory(timers: &TimerHandle) {
    let timeouts = timers.after(HOUR);
    keeps_under_a_tenth(|_| timeouts.spawn(|| ()).unwrap(), |timer| assert!(timer.cancel()));
}

cases!(alone survivors_of_a_burst_that_is_cancelled_keep_little_of_its_memory {
    pool(&ScheduledPool::builder().build().unwrap()),
    adaptor(&SchedulingAdaptor::new(InlineExecutor).unwrap()),
});

#[test]
fn survivors_of_a_burst_of_periodic_tasks_keep_little_of_its_memory() {
    alone(|| {
        let timers = ScheduledPool::builder().build().unwrap();
        let start = |_| timers.every(HOUR).start(|| ()).unwrap();
        keeps_under_a_tenth(start, |series| assert!(series.cancel()));
    });
}
