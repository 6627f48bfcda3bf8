//! What a queue promises to threads that race. A breach shows by chance, so each race runs often.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::each_once::assert_each_once;
use super::subject::{Checkable, Subject};
use crate::internal::watchdog::{ScopedThread, count_for, lag};
use crate::{PopError, Reason, Wait};

/// Each offer is the only one that can wake the consumer, and each lands at another point of its
/// way to sleep.
pub(super) fn sleep(subject: &Subject<'_, impl Checkable>) {
    let (taken, producer) = (AtomicUsize::new(0), std::thread::current());
    subject.watchdog.scope(|threads| {
        threads.spawn(|| {
            while let Ok(item) = subject.take(Wait::DEFAULT) {
                assert_eq!(taken.fetch_add(1, Ordering::Relaxed), item, "another item came out");
                producer.unpark();
            }
        });
        for item in count_for(Duration::from_millis(40)) {
            subject.offer(item, Wait::DEFAULT).expect("it was open");
            // Spinning, if a core can be spared, tells just when the consumer sets out again.
            let is_taken = || taken.load(Ordering::Relaxed) > item;
            count_for(Duration::from_micros(200)).any(|_| is_taken());
            while !is_taken() {
                std::thread::park();
            }
            lag(item);
        }
        subject.queue.close();
    });
}

/// Each thread puts one item in and then takes one out, so there is always room for the first and
/// an item for the second.
pub(super) fn contention(subject: &Subject<'_, impl Checkable>) {
    let count = subject.room_for(3);
    let start = Barrier::new(count);
    let alternate = |thread| {
        start.wait();
        let turns = count_for(Duration::from_millis(40)).map(|turn| {
            let item = turn * count + thread;
            subject.load(item..item + 1);
            (item, subject.take(Wait::NONE).expect("one was ready"))
        });
        turns.collect::<Vec<_>>()
    };
    let (entered, left): (Vec<_>, Vec<_>) = subject.watchdog.scope(|threads| {
        let all: Vec<_> =
            (0..count).map(|thread| threads.spawn(move || alternate(thread))).collect();
        all.into_iter().flat_map(ScopedThread::join).unzip()
    });
    assert_each_once(entered, left);
}

pub(super) fn close(subject: &Subject<'_, impl Checkable>) {
    const EACH_SIDE: usize = if cfg!(miri) { 2 } else { 50 };
    const CLOSING_ITEM: usize = 40 * EACH_SIDE;
    let (start, next) = (Barrier::new(2 * EACH_SIDE), AtomicUsize::new(0));
    let produce = || {
        start.wait();
        let mut accepted = Vec::new();
        loop {
            let item = next.fetch_add(1, Ordering::Relaxed);
            if item == CLOSING_ITEM {
                subject.queue.close();
            }
            match subject.offer(item, Wait::DEFAULT).map_err(|refused| refused.reason()) {
                Ok(_) => accepted.push(item),
                Err(Reason::Closed) => return accepted,
                Err(reason) => panic!("a wait without limit ended because {reason}"),
            }
        }
    };
    let consume = || {
        start.wait();
        let taken: Vec<_> = std::iter::from_fn(|| subject.take(Wait::DEFAULT).ok()).collect();
        assert_eq!(subject.take(Wait::NONE), Err(PopError::Closed), "it went on after the end");
        taken
    };
    subject.watchdog.scope(|threads| {
        let producers = [(); EACH_SIDE].map(|()| threads.spawn(produce));
        let consumers = [(); EACH_SIDE].map(|()| threads.spawn(consume));
        let [entered, left] =
            [producers, consumers].map(|side| side.map(ScopedThread::join).concat());
        assert_each_once(entered, left);
    });
}
