//! What a queue promises to threads that sleep in it.

use std::time::Duration;

use super::each_once::assert_each_once;
use super::subject::{Checkable, Subject};
use crate::internal::watchdog::ScopedThread;
use crate::{PopError, Reason, Wait};

/// One sleeper for each way to wait. No limit runs out, so only a wake-up ends them.
const SLEEPS: [Wait; 3] =
    [Wait::DEFAULT, Wait::at_most(Duration::MAX), Wait::at_most(Duration::from_secs(86_400))];

/// What consumers get that were asleep when `wake` ran.
fn consumers(
    subject: &Subject<'_, impl Checkable>,
    wake: impl FnOnce(),
) -> [Result<usize, PopError>; 3] {
    subject.watchdog.scope(|threads| {
        let sleepers = SLEEPS.map(|wait| threads.spawn_asleep(move || subject.take(wait)));
        wake();
        sleepers.map(ScopedThread::join)
    })
}

/// What becomes of producers, with items from `first` on, that were asleep when `wake` ran.
fn producers(
    subject: &Subject<'_, impl Checkable>,
    first: usize,
    wake: impl FnOnce(),
) -> Vec<Result<usize, Reason>> {
    subject.watchdog.scope(|threads| {
        let offers = (first..).zip(&SLEEPS[..subject.room_for(SLEEPS.len())]);
        let sleepers: Vec<_> = offers
            .map(|(item, &wait)| {
                threads.spawn_asleep(move || subject.offer(item, wait).map(|_| item))
            })
            .collect();
        wake();
        sleepers.into_iter().map(|sleeper| sleeper.join().map_err(|r| r.reason())).collect()
    })
}

pub(super) fn offer_wakes_consumers(subject: &Subject<'_, impl Checkable>) {
    // A burst, and each consumer takes only one: all three have to be woken.
    let taken = consumers(subject, || {
        for item in 0..SLEEPS.len() {
            subject.offer(item, Wait::DEFAULT).expect("it was open");
        }
    });
    assert_each_once(0..SLEEPS.len(), taken.into_iter().flatten());
}

pub(super) fn close_wakes_consumers(subject: &Subject<'_, impl Checkable>) {
    let taken = consumers(subject, || {
        subject.load(0..1);
        subject.queue.close();
    });
    assert_each_once(0..1, taken.into_iter().flatten());
    assert_eq!(taken.iter().filter(|&&taken| taken == Err(PopError::Closed)).count(), 2);
}

/// A way for room to appear.
#[derive(Clone, Copy)]
enum Way {
    Take,
    Batch,
    Drain,
    Remove,
}

pub(super) fn room_wakes_producers(subject: &Subject<'_, impl Checkable>) {
    let Some(capacity) = subject.fillable() else { return };
    let (queue, count) = (&subject.queue, subject.room_for(SLEEPS.len()));
    for way in [Way::Take, Way::Batch, Way::Drain, Way::Remove] {
        let mut tickets = subject.load(0..capacity).into_iter();
        let mut left = Vec::new();
        let offered = producers(subject, capacity, || {
            while left.len() < count {
                match (way, tickets.next().flatten()) {
                    (Way::Drain, _) => left.extend(queue.drain()),
                    (Way::Remove, Some(ticket)) => left.extend(queue.remove(ticket)),
                    (Way::Batch, _) => {
                        let mut batch = Vec::new();
                        queue.take_ready(&mut batch, count);
                        left.extend(batch.into_iter().map(|output| subject.finish(output)));
                    }
                    _ => left.extend(subject.take(Wait::NONE)),
                }
            }
        });
        assert!(offered.iter().all(Result::is_ok), "the producers got {offered:?}");
        assert_each_once(0..capacity + count, left.into_iter().chain(queue.drain()));
    }
}

pub(super) fn close_wakes_producers(subject: &Subject<'_, impl Checkable>) {
    let Some(capacity) = subject.fillable() else { return };
    subject.load(0..capacity);
    for offered in producers(subject, capacity, || subject.queue.close()) {
        assert_eq!(offered, Err(Reason::Closed));
    }
    assert_each_once(0..capacity, subject.take_all());
}
