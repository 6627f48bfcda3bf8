//! When controlled delay changes its order, and what it drops.

use std::sync::mpsc;
use std::time::Instant;

use shiftwork_timed_queue::{
    Context, ControlledDelay, Discipline, ManualClock, Reason, SyncQueue, WhenFull,
};

use crate::{HOUR, NANOSECOND, SECOND};

/// With a target of one second and an interval of ten.
fn queue<T>() -> (SyncQueue<ControlledDelay<T>>, ManualClock) {
    let clock = ManualClock::new();
    (SyncQueue::new(ControlledDelay::new(SECOND, 10 * SECOND)).with_clock(clock.clone()), clock)
}

#[test]
fn a_burst_that_is_worked_off_within_the_interval_is_served_in_order_and_in_full() {
    let (queue, clock) = queue();
    for _ in 0..3 {
        clock.advance(HOUR);
        queue.push_batch((0..10).map(|item| ((), item))).unwrap();
        for item in 0..10 {
            clock.advance(SECOND);
            assert_eq!(queue.try_pop(), Ok(item));
        }
    }
}

#[test]
fn under_overload_the_newest_goes_first_until_the_queue_has_emptied() {
    let (queue, clock) = queue();
    let (tell, told) = mpsc::channel();
    let queue = queue.on_discard(move |item, reason| tell.send((item, reason)).unwrap());
    for (item, then) in [('a', 10 * SECOND), ('b', NANOSECOND), ('c', SECOND)] {
        queue.push((), item).unwrap();
        clock.advance(then);
    }
    assert_eq!(told.try_recv(), Ok(('a', Reason::TooLate)), "a push drops, with no consumer");
    queue.push((), 'd').unwrap();
    assert_eq!([queue.try_pop(), queue.try_pop()], [Ok('d'), Ok('c')]);
    assert!(told.try_iter().eq([('b', Reason::TooLate)]));

    queue.push_batch([((), 'e'), ((), 'f')]).unwrap();
    clock.advance(5 * SECOND);
    assert_eq!([queue.try_pop(), queue.try_pop()], [Ok('e'), Ok('f')]);
}

#[test]
fn a_mass_of_stale_items_goes_a_few_at_a_time_and_holds_up_no_fresh_one() {
    let (queue, clock) = queue();
    queue.push_batch(vec![((), "stale"); 20_000]).unwrap();
    clock.advance(HOUR);
    queue.push((), "fresh").unwrap();
    assert_eq!(queue.try_pop(), Ok("fresh"));
    assert!(queue.try_pop().is_err() && queue.len() > 10_000);
    queue.close();
    assert!(queue.pop().is_err() && queue.is_empty());
}

#[test]
fn a_push_that_finds_no_room_is_told_when_the_oldest_item_will_go() {
    let (start, mut items) = (Instant::now(), ControlledDelay::new(SECOND, 10 * SECOND));
    items.push((), "oldest", &mut Context::at(start));
    let stale = start + 10 * SECOND + NANOSECOND;
    assert_eq!(
        items.make_room(&(), &mut Context::at(stale - NANOSECOND)),
        WhenFull::AskAgain(stale)
    );
    items.make_room(&(), &mut Context::at(stale));
    assert!(items.is_empty());
}
