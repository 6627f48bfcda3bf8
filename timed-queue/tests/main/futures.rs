//! Futures that wait for a time, for room or for a free slot.

use std::task::Poll;
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::harness::guarded;
use shiftwork_sync_queue::internal::polled::Polled;
use shiftwork_timed_queue::{
    Deadline, DeadlineQueue, DelayQueue, Importance, Late, ManualClock, PopError, Queue, Reason,
    Wait, Waiter,
};

use crate::{HOUR, on_manual_clock};

const MOMENT: Duration = Duration::from_millis(5);

#[test]
fn a_future_gets_a_timer_at_its_time_with_no_thread_waiting() {
    guarded(|| {
        let (queue, start) = (DelayQueue::unbounded(), Instant::now());
        let pop = Polled::pending(queue.pop_async());
        queue.push_after(MOMENT, 'a').unwrap();
        assert_eq!(pop.finish(), Ok('a'));
        assert!(start.elapsed() >= MOMENT);
    });
}

#[test]
fn a_sooner_timer_moves_the_alarm_of_a_future_and_a_later_one_does_not() {
    guarded(|| {
        let queue = DelayQueue::unbounded();
        queue.push_after(HOUR, 'y').unwrap();
        let pop = Polled::pending(queue.pop_async());
        queue.push_after(2 * HOUR, 'z').unwrap();
        assert!(!pop.is_woken());
        queue.push_after(MOMENT, 'a').unwrap();
        assert_eq!(pop.finish(), Ok('a'));
    });
}

#[test]
fn a_future_that_is_never_polled_holds_up_no_timer() {
    guarded(|| {
        let queue = DelayQueue::unbounded();
        let [_before, pop, _after] = [(); 3].map(|()| Polled::pending(queue.pop_async()));
        queue.push_after(MOMENT, 'a').unwrap();
        assert_eq!(pop.finish(), Ok('a'));
        queue.push_after(MOMENT, 'b').unwrap();
        assert_eq!(queue.pop(), Ok('b'));
    });
}

#[test]
fn a_jump_of_the_clock_wakes_every_future() {
    let clock = ManualClock::new();
    let queue = DelayQueue::unbounded().with_clock(clock.clone());
    queue.push_batch([(HOUR.into(), 'a'); 2]).unwrap();
    let futures = [(); 2].map(|()| Polled::pending(queue.pop_async()));
    assert!(!futures.iter().any(Polled::is_woken));
    clock.advance(HOUR);
    assert!(futures.iter().all(Polled::is_woken));
    assert_eq!(futures.map(Polled::finish), [Ok('a'); 2]);
}

#[test]
fn a_future_on_a_closed_queue_waits_until_the_last_timer_is_gone() {
    let queue = DelayQueue::unbounded();
    let ticket = queue.push_after(HOUR, 'a').unwrap();
    queue.close();
    let mut pop = Polled::pending(queue.pop_async());
    queue.remove(ticket).unwrap();
    assert!(pop.is_woken());
    assert_eq!(pop.poll(), Poll::Ready(Err(PopError::Closed)));
}

#[test]
fn a_delay_counts_from_the_call_though_the_future_waits_for_room() {
    let clock = ManualClock::new();
    let (queue, start) = (DelayQueue::bounded(1).with_clock(clock.clone()), clock.now());
    queue.push_after(Duration::ZERO, 'a').unwrap();
    let mut own = Polled::pending(queue.push_async(HOUR.into(), 'b'));
    let mut generic = Polled::pending(queue.offer_async(HOUR.into(), 'c', Wait::DEFAULT));
    clock.advance(HOUR);
    queue.pop().unwrap();
    assert!(own.poll().is_ready());
    assert_eq!((queue.next_due(), queue.try_pop()), (Some(start + HOUR), Ok('b')));
    assert!(generic.poll().is_ready());
    assert_eq!(queue.next_due(), Some(start + HOUR));
}

#[test]
fn a_job_awaits_room_for_no_longer_than_max_wait_or_its_deadline() {
    guarded(|| {
        for (max_wait, due, reason) in [
            (Duration::ZERO, HOUR, Reason::Full),
            (MOMENT, HOUR, Reason::TimedOut),
            (HOUR, MOMENT, Reason::TooLate),
        ] {
            let queue = DeadlineQueue::builder(Late::Run).bounded(1, max_wait).build().unwrap();
            queue.push(Deadline::within(HOUR), 'a').unwrap();
            let refused = Polled::block_on(queue.push_async(Deadline::within(due), 'b'));
            assert_eq!(refused.unwrap_err().reason(), reason);
        }
    });
}

#[test]
fn a_job_that_expires_makes_room_for_a_future() {
    let (queue, clock) =
        on_manual_clock(DeadlineQueue::builder(Late::DropExpired).bounded(1, HOUR));
    queue.push(Deadline::within(HOUR), 'a').unwrap();
    let push = Polled::pending(queue.push_async(Deadline::within(9 * HOUR), 'b'));
    clock.advance(2 * HOUR);
    assert!(push.is_woken() && push.finish().is_ok());
    assert_eq!(queue.drain(), ['b']);
}

#[test]
fn a_receipt_frees_a_slot_for_a_future() {
    let (queue, _) = on_manual_clock(DeadlineQueue::builder(Late::Run).max_in_flight(1));
    queue.push_batch([(Deadline::within(HOUR), 'a'); 2]).unwrap();
    let (_, receipt) = queue.pop().unwrap();
    let pop = Polled::pending(queue.pop_async());
    receipt.finish();
    assert!(pop.is_woken() && pop.finish().is_ok());
}

#[test]
fn a_job_that_is_shed_while_it_asks_for_room_is_told_so_and_counted_once() {
    let builder = DeadlineQueue::builder(Late::Run).bounded(1, HOUR).shed_at(Importance::Low, 1);
    let (queue, _) = on_manual_clock(builder);
    queue.push(Deadline::within(HOUR), 'a').unwrap();
    let (low, waker) =
        (Deadline::within(HOUR).importance(Importance::Low), std::task::Waker::noop());
    let answer = queue.backend().unwrap().poll_room(&low, &mut Waiter::default(), waker);
    assert_eq!((answer, queue.stats().shed), (Poll::Ready(Err(Reason::Shed)), 1));
}
