//! Every queue and discipline of this crate, through the kit.

use std::time::Duration;

use shiftwork_sync_queue::testkit::{check_discipline, check_queue};
use shiftwork_timed_queue::{
    ControlledDelay, Deadline, DeadlineQueue, Delay, DelayQueue, Due, EarliestDeadline, Importance,
    InFlightLimit, ItemKey, KeyedQueue, Late, ManualClock, SyncQueue,
};

use crate::HOUR;

const POLICIES: [Late; 4] = [Late::Run, Late::DropExpired, Late::DropHopeless, Late::Triage];

/// Spread over a second, with some of no length and some without end.
fn span(item: usize) -> Duration {
    match item % 50 {
        0 => Duration::ZERO,
        1 => Duration::MAX,
        _ => Duration::from_millis(item as u64 * 7919 % 1000),
    }
}

#[test]
fn delay_queue_keeps_the_contract() {
    let manual = || DelayQueue::bounded(5).with_clock(ManualClock::new());
    check_queue(DelayQueue::unbounded, |_| Due::default(), |_, item| item);
    check_queue(manual, |_| Due::default(), |_, item| item);
    for capacity in [1, usize::MAX] {
        check_queue(|| DelayQueue::bounded(capacity), |_| Due::default(), |_, item| item);
    }
}

#[test]
fn deadline_queue_keeps_the_contract() {
    let key = |item| Deadline::within(span(item).saturating_add(HOUR));
    let unbounded = || DeadlineQueue::builder(Late::Run).build().unwrap();
    check_queue(unbounded, key, |_, (item, _)| item);
    for (late, capacity) in POLICIES.into_iter().zip([1, 5, usize::MAX, 50]) {
        let make =
            || DeadlineQueue::builder(late).bounded(capacity, Duration::MAX).build().unwrap();
        check_queue(make, key, |_, (item, receipt)| {
            assert!(receipt.finish());
            item
        });
    }
}

#[test]
fn controlled_delay_keeps_the_contract_of_a_queue() {
    let order = || ControlledDelay::new(HOUR, Duration::ZERO);
    check_queue(|| SyncQueue::bounded(order(), 5), |_| (), |_, item| item);
    check_queue(
        || SyncQueue::new(InFlightLimit::new(order(), 100)),
        |_| ().into(),
        |_, (item, _)| item,
    );
}

#[test]
fn keyed_queue_keeps_the_contract() {
    let builder = KeyedQueue::builder;
    check_queue(|| builder().build().unwrap(), |item| ItemKey::from(item % 7), |_, (item, _)| item);
    for capacity in [1, 5] {
        let make = move || builder().running_per_key(1).bounded(capacity).build().unwrap();
        check_queue(make, ItemKey::from, |_, (item, _)| item);
    }
}

#[test]
fn disciplines_keep_the_contract() {
    check_discipline(Delay::new(), |item, _| Due::After(span(item)), |_, item| item);
    for interval in [Duration::ZERO, span(7), HOUR] {
        let order = || ControlledDelay::new(interval / 4, interval);
        check_discipline(order(), |_, _| (), |_, item| item);
        check_discipline(
            InFlightLimit::new(order(), usize::MAX),
            |_, _| ().into(),
            |_, (item, _)| item,
        );
    }
    for late in POLICIES {
        let jobs = EarliestDeadline::new(late).shed_at(Importance::Low, 20);
        let key = |item, _| match (Deadline::within(span(item)), item % 3) {
            (terms, 0) => terms.importance(Importance::Low),
            (terms, 1) => terms.cost(span(item / 3)),
            (terms, _) => terms.class(item as u32 % 5),
        };
        check_discipline(jobs, key, |_, (item, _)| item);
    }
}
