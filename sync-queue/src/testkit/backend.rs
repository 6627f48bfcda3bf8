//! What a queue's backend promises to an executor. A queue that has none passes them all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use super::each_once::assert_each_once;
use super::subject::{Checkable, Subject};
use crate::{Backend, KeepTimers, ParkHooks, Reason, Wait};

/// The backend, attached to an executor of two workers.
fn attached<'a, Q: Checkable>(
    subject: &'a Subject<'_, Q>,
) -> Option<&'a dyn Backend<Q::Key, usize, Q::Output>> {
    subject.queue.backend().inspect(|backend| backend.attach(2, Arc::new(|item, _| Some(item))))
}

/// Takes an item as a worker does.
fn next<Q: Checkable>(
    subject: &Subject<'_, Q>,
    worker: usize,
    hooks: &dyn ParkHooks,
) -> Option<usize> {
    let backend = subject.queue.backend()?;
    let output = backend.take_local(worker).or_else(|| backend.next(worker, hooks));
    output.map(|output| subject.finish(output))
}

/// Takes `count` items as the second worker, on the calling thread.
fn second_worker(subject: &Subject<'_, impl Checkable>, count: usize) -> Vec<usize> {
    let backend = subject.queue.backend().expect("it had a backend a moment ago");
    backend.start_worker(1);
    let taken = std::iter::from_fn(|| next(subject, 1, &())).take(count).collect();
    backend.stop_worker(1);
    taken
}

pub(super) fn due(subject: &Subject<'_, impl Checkable>) {
    let Some(backend) = attached(subject) else { return };
    backend.start_worker(0);
    assert!(!backend.has_due(), "it claims to have an item");
    let count = subject.room_for(100);
    subject.load(0..count);
    subject.queue.close();
    let taken = (0..count).map_while(|_| {
        assert!(backend.has_due(), "it claims to have no item");
        next(subject, 0, &())
    });
    assert_each_once(0..count, taken);
    assert_eq!(next(subject, 0, &()), None, "a worker got an item after the end");
    assert!(!backend.has_due(), "it claims to have an item");
}

/// Hooks that check their own order. The first sleep is put off for as long as `stall` is set.
#[derive(Default)]
struct Hooks {
    is_asleep: AtomicBool,
    sleeps: AtomicUsize,
    stall: AtomicBool,
}

impl Hooks {
    fn await_sleep(&self) {
        while self.sleeps.load(Ordering::Relaxed) == 0 {
            std::thread::yield_now();
        }
    }
}

impl ParkHooks for Hooks {
    fn begin(&self) {
        assert!(!self.is_asleep.swap(true, Ordering::Relaxed), "a sleep began twice");
        self.sleeps.fetch_add(1, Ordering::Relaxed);
        // It parks, as a blocking call in user code would, and so uses up any early unpark.
        while self.stall.load(Ordering::Acquire) {
            std::thread::park_timeout(Duration::from_millis(1));
        }
    }

    fn end(&self) {
        assert!(self.is_asleep.swap(false, Ordering::Relaxed), "a sleep ended twice");
    }
}

/// A worker is held up in its hook while an item arrives, once alone and once with a sleeping peer.
pub(super) fn hooks(subject: &Subject<'_, impl Checkable>) {
    if attached(subject).is_none() {
        return;
    }
    for has_peer in [false, true] {
        let hooks = Hooks { stall: AtomicBool::new(true), ..Hooks::default() };
        subject.watchdog.scope(|threads| {
            let peer = has_peer.then(|| threads.spawn_asleep(|| second_worker(subject, 1)));
            let worker = threads.spawn(|| {
                let backend = subject.queue.backend()?;
                backend.start_worker(0);
                next(subject, 0, &hooks).inspect(|_| backend.stop_worker(0))
            });
            hooks.await_sleep();
            if let Some(peer) = peer {
                subject.load(0..1);
                assert_eq!(peer.join(), [0]);
            }
            subject.load(1..2);
            hooks.stall.store(false, Ordering::Release);
            assert_eq!(worker.join(), Some(1));
        });
        assert!(!hooks.is_asleep.into_inner(), "a worker took an item in its sleep");
    }
}

pub(super) fn local(subject: &Subject<'_, impl Checkable>) {
    let Some(backend) = attached(subject) else { return };
    let count = subject.room_for(3);
    let store = || {
        for item in 0..count {
            if backend.offer_local(0, &subject.key(item), item).is_err() {
                subject.load(item..item + 1);
            }
        }
    };
    backend.start_worker(0);
    store();
    assert!(backend.has_due() && subject.queue.len() == count, "it does not count them");
    assert_each_once(0..count, subject.queue.drain());
    let stolen = subject.watchdog.scope(|threads| {
        let thief = threads.spawn_asleep(|| second_worker(subject, count));
        store();
        thief.join()
    });
    assert_each_once(0..count, stolen);
    store();
    backend.purge_local(0, &|_| false);
    backend.stop_worker(0);
    assert_each_once(0..count, second_worker(subject, count));
}

pub(super) fn conditional(subject: &Subject<'_, impl Checkable>) {
    let Some(backend) = attached(subject) else { return };
    let offer = |item, answer| {
        let was_asked = AtomicBool::new(false);
        let admit = |_, _: &usize| {
            assert!(!was_asked.swap(true, Ordering::Relaxed), "it asked twice");
            answer
        };
        let is_stored = backend.offer_if(&subject.key(item), item, &admit).is_ok();
        assert_eq!(is_stored, was_asked.into_inner() && answer, "it did not do as it was told");
        is_stored
    };
    offer(0, false);
    assert!(subject.queue.is_empty(), "it kept an item that it gave back");
    let taken = subject.watchdog.scope(|threads| {
        let worker = threads.spawn_asleep(|| second_worker(subject, 1));
        if !offer(1, true) {
            subject.load(1..2);
        }
        worker.join()
    });
    assert_eq!(taken, [1]);
    subject.queue.close();
    assert!(!offer(2, true), "it stored an item after it was closed");
}

pub(super) fn purge(subject: &Subject<'_, impl Checkable>) {
    let Some(backend) = attached(subject) else { return };
    let count = subject.room_for(1000);
    subject.load(0..count);
    let is_dead = |item: &usize| !item.is_multiple_of(5);
    let dead: Vec<_> = (0..10).flat_map(|_| backend.purge(&is_dead)).collect();
    assert!(dead.iter().all(is_dead), "it took out a live item");
    assert_eq!(subject.queue.len(), count - dead.len());
    assert_each_once(0..count, dead.into_iter().chain(subject.take_all()));
}

pub(super) fn shutdown(subject: &Subject<'_, impl Checkable>) {
    let (Some(backend), Some(capacity)) = (attached(subject), subject.fillable()) else { return };
    subject.load(0..capacity);
    let offered = subject.watchdog.scope(|threads| {
        let producer =
            threads.spawn_asleep(|| subject.offer(capacity, Wait::at_most(Duration::MAX)));
        while backend.begin_shutdown(KeepTimers::Due) {}
        producer.join()
    });
    assert_eq!(offered.map_err(|refused| refused.reason()), Err(Reason::Closed));
    assert_each_once(0..capacity, subject.take_all());
    subject.load(0..1);
}
