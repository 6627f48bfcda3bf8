//! What a queue promises to a single thread.

use std::time::{Duration, Instant};

use super::each_once::assert_each_once;
use super::subject::{Checkable, Subject};
use crate::{Backend, PopError, Reason, Wait};

const BRIEF: Duration = Duration::from_millis(2);

const WAITS: [Wait; 5] = [
    Wait::NONE,
    Wait::at_most(Duration::ZERO),
    Wait::at_most(BRIEF),
    Wait::at_most(Duration::MAX),
    Wait::DEFAULT,
];

/// Runs a call that has to wait out its limit.
fn waited_out<T>(call: impl FnOnce(Wait) -> T) -> T {
    let start = Instant::now();
    let result = call(Wait::at_most(BRIEF));
    assert!(start.elapsed() >= BRIEF, "a wait of {BRIEF:?} ended early");
    result
}

pub(super) fn empty(subject: &Subject<'_, impl Checkable>) {
    assert!(subject.queue.is_empty() && subject.queue.len() == 0, "a new queue is not empty");
    assert_eq!(subject.take(Wait::NONE), Err(PopError::Empty));
    assert_eq!(waited_out(|wait| subject.take(wait)), Err(PopError::TimedOut));
    assert_ne!(
        subject.queue.backend().map(Backend::has_due),
        Some(true),
        "it claims to have an item"
    );
}

pub(super) fn ready(subject: &Subject<'_, impl Checkable>) {
    let (queue, count) = (&subject.queue, subject.room_for(100));
    for wait in WAITS {
        for item in 0..count {
            subject.offer(item, wait).expect("there was room");
            assert_eq!(queue.len(), item + 1, "`len` miscounts");
            assert_ne!(
                queue.backend().map(Backend::has_due),
                Some(false),
                "it claims to have no item"
            );
        }
        assert_each_once(0..count, (0..count).map(|_| subject.take(wait).expect("one was ready")));
        assert!(queue.is_empty(), "items remain after all were taken");
    }

    // The ways that workers and batches take.
    subject.load(0..count);
    let mut left = vec![subject.take(Wait::DEFAULT).expect("one was ready")];
    while left.len() < count {
        let mut batch = Vec::new();
        queue.take_ready(&mut batch, 7);
        assert!((1..=7).contains(&batch.len()), "a batch of at most 7 had {}", batch.len());
        left.extend(batch.into_iter().map(|output| subject.finish(output)));
    }
    assert_each_once(0..count, left);
}

pub(super) fn full(subject: &Subject<'_, impl Checkable>) {
    let Some(capacity) = subject.fillable() else { return };
    subject.load(0..capacity);
    let refusal = |wait| subject.offer(capacity, wait).expect_err("it was full").reason();
    assert_eq!(refusal(Wait::NONE), Reason::Full);
    assert_eq!(waited_out(refusal), Reason::TimedOut);

    let first = subject.take(Wait::NONE);
    subject.load(capacity..capacity + 1);
    assert_each_once(0..=capacity, first.into_iter().chain(subject.take_all()));
}

/// A queue may refuse admitted work when it is full, though Shiftwork's own do not.
pub(super) fn admitted(subject: &Subject<'_, impl Checkable>) {
    let Some(capacity) = subject.fillable() else { return };
    subject.load(0..capacity);
    let extra =
        (capacity..capacity + 2).filter(|&item| subject.offer(item, Wait::ADMITTED).is_ok());
    let entered: Vec<_> = (0..capacity).chain(extra).collect();
    assert_eq!(subject.queue.len(), entered.len(), "`len` miscounts");

    let (last, mut left) = (capacity + 2, Vec::new());
    for _ in capacity..=entered.len() {
        assert!(subject.offer(last, Wait::NONE).is_err(), "it took an item while full");
        left.push(subject.take(Wait::NONE).expect("one was ready"));
    }
    subject.load(last..last + 1);
    left.extend(subject.take_all());
    assert_each_once(entered.into_iter().chain([last]), left);
}

pub(super) fn closed(subject: &Subject<'_, impl Checkable>) {
    let count = subject.room_for(WAITS.len());
    subject.load(0..count);
    subject.queue.close();
    subject.queue.close();
    for wait in WAITS.into_iter().chain([Wait::ADMITTED]) {
        assert_eq!(subject.offer(count, wait).map_err(|r| r.reason()), Err(Reason::Closed));
    }
    assert_each_once(0..count, WAITS[..count].iter().flat_map(|&wait| subject.take(wait)));
    for wait in WAITS {
        assert_eq!(subject.take(wait), Err(PopError::Closed));
    }
}

pub(super) fn drained(subject: &Subject<'_, impl Checkable>) {
    let count = subject.room_for(100);
    subject.load(0..count);
    assert_each_once(0..count, subject.queue.drain());
    assert_eq!(subject.take(Wait::NONE), Err(PopError::Empty));

    subject.load(0..count);
    subject.queue.close();
    assert_each_once(0..count, subject.queue.drain());
    assert_eq!(subject.take(Wait::NONE), Err(PopError::Closed));
}

pub(super) fn tickets(subject: &Subject<'_, impl Checkable>) {
    let (queue, count) = (&subject.queue, subject.room_for(100));
    let tickets = subject.load(0..count);
    let mut left = Vec::new();
    for (item, ticket) in tickets.iter().enumerate().step_by(2) {
        let Some(ticket) = *ticket else { continue };
        assert_eq!(queue.remove(ticket), Some(item));
        assert_eq!(queue.remove(ticket), None);
        left.push(item);
    }
    assert_eq!(queue.len(), count - left.len(), "`len` miscounts");
    assert_each_once(0..count, left.into_iter().chain(subject.take_all()));

    subject.load(count..2 * count);
    for ticket in tickets.into_iter().flatten() {
        assert_eq!(queue.remove(ticket), None, "an old ticket came to mean a new item");
    }
}
