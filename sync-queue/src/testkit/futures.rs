//! What a queue promises to futures that wait in it. A queue that is only polled passes them all.

use std::time::Duration;

use super::each_once::assert_each_once;
use super::subject::{Checkable, Subject};
use crate::future::{PushFuture, offer_with};
use crate::internal::polled::Polled;
use crate::internal::watchdog::{count_for, lag};
use crate::{Backend, PopError, PopFuture, Queue, Reason, Refused, Ticket, Wait};

/// The subject as a queue, whose offers make their key anew and so need not clone it.
struct Awaited<'a, Q: Queue>(&'a Subject<'a, Q>);

impl<Q: Checkable> Queue for Awaited<'_, Q> {
    type Key = Q::Key;
    type Item = usize;
    type Output = Q::Output;

    fn offer(&self, _: Q::Key, item: usize, wait: Wait) -> Result<Option<Ticket>, Refused<usize>> {
        self.0.offer(item, wait)
    }

    crate::delegate_queue!(self => self.0.queue);

    fn backend(&self) -> Option<&dyn Backend<Q::Key, usize, Q::Output>> {
        self.0.queue.backend()
    }
}

impl<Q: Checkable> Awaited<'_, Q> {
    fn push(&self, item: usize) -> PushFuture<'_, Self> {
        offer_with(self, (self.0.key(item), item), Wait::DEFAULT, |this, (key, item), wait| {
            this.0.offer(item, wait).map_err(|refused| refused.map(|item| (key, item)))
        })
    }
}

fn consumer<Q: Queue>(queue: &Q) -> Polled<PopFuture<'_, Q>> {
    Polled::pending(queue.take_async(Wait::DEFAULT))
}

/// Drops one of two futures once it has been woken, and returns what the other then gives.
fn drop_the_woken<F: Future + Unpin>(futures: [Polled<F>; 2]) -> F::Output {
    Polled::await_woken(&futures, 1);
    let [first, second] = futures;
    let (woken, other) = if first.is_woken() { (first, second) } else { (second, first) };
    drop(woken);
    other.finish()
}

pub(super) fn items(subject: &Subject<'_, impl Checkable>) {
    let count = subject.room_for(3);
    let futures: Vec<_> = (0..count).map(|_| consumer(&subject.queue)).collect();
    subject.load(0..count);
    Polled::await_woken(&futures, count);
    let taken = futures.into_iter().flat_map(Polled::finish);
    assert_each_once(0..count, taken.map(|output| subject.finish(output)));
}

pub(super) fn room(subject: &Subject<'_, impl Checkable>) {
    let Some(capacity) = subject.fillable() else { return };
    let (awaited, count) = (Awaited(subject), subject.room_for(3));
    for drains in [false, true] {
        subject.load(0..capacity);
        let futures: Vec<_> =
            (capacity..capacity + count).map(|item| Polled::pending(awaited.push(item))).collect();
        let left = if drains { subject.queue.drain() } else { subject.take_all() };
        Polled::await_woken(&futures, count);
        futures.into_iter().for_each(|future| _ = future.finish().expect("there was room"));
        assert_each_once(0..capacity + count, left.into_iter().chain(subject.take_all()));
    }
}

pub(super) fn dropped(subject: &Subject<'_, impl Checkable>) {
    let futures = [(); 2].map(|()| consumer(&subject.queue));
    subject.load(0..1);
    assert_eq!(drop_the_woken(futures).map(|output| subject.finish(output)), Ok(0));

    let Some(capacity) = subject.fillable() else { return };
    let awaited = Awaited(subject);
    subject.load(0..capacity);
    let futures = [capacity; 2].map(|item| Polled::pending(awaited.push(item)));
    let first = subject.take(Wait::NONE);
    drop_the_woken(futures).expect("there was room");
    assert_each_once(0..capacity + 1, first.into_iter().chain(subject.take_all()));
}

/// A future waits before the thread and another after it, and neither is polled again.
pub(super) fn unpolled(subject: &Subject<'_, impl Checkable>) {
    subject.watchdog.scope(|threads| {
        let _before = consumer(&subject.queue);
        let thread = threads.spawn_asleep(|| subject.take(Wait::DEFAULT));
        let _after = consumer(&subject.queue);
        subject.load(0..1);
        assert_eq!(thread.join(), Ok(0));
    });

    let Some(capacity) = subject.fillable() else { return };
    let awaited = Awaited(subject);
    subject.load(0..capacity);
    subject.watchdog.scope(|threads| {
        let _before = Polled::pending(awaited.push(capacity));
        let thread = threads.spawn_asleep(|| subject.offer(capacity, Wait::at_most(Duration::MAX)));
        let _after = Polled::pending(awaited.push(capacity));
        subject.take(Wait::NONE).expect("it was full");
        thread.join().expect("there was room");
    });
}

pub(super) fn close_wakes_consumers(subject: &Subject<'_, impl Checkable>) {
    let futures = [(); 3].map(|()| consumer(&subject.queue));
    subject.queue.close();
    Polled::await_woken(&futures, futures.len());
    assert_eq!(futures.map(|future| future.finish().err()), [Some(PopError::Closed); 3]);
}

pub(super) fn close_wakes_producers(subject: &Subject<'_, impl Checkable>) {
    let Some(capacity) = subject.fillable() else { return };
    let awaited = Awaited(subject);
    subject.load(0..capacity);
    let futures = [capacity; 3].map(|item| Polled::pending(awaited.push(item)));
    subject.queue.close();
    Polled::await_woken(&futures, futures.len());
    assert_eq!(futures.map(Polled::finish), [Err(Refused::new(capacity, Reason::Closed)); 3]);
}

/// Both ends are futures, and the producer varies its pace.
pub(super) fn racing(subject: &Subject<'_, impl Checkable>) {
    let awaited = Awaited(subject);
    subject.watchdog.scope(|threads| {
        let consumer = threads.spawn(|| {
            let take = || Polled::block_on(subject.queue.take_async(Wait::DEFAULT)).ok();
            std::iter::from_fn(take).map(|output| subject.finish(output)).collect::<Vec<_>>()
        });
        let mut count = 0;
        for item in count_for(Duration::from_millis(30)) {
            lag(item);
            Polled::block_on(awaited.push(item)).expect("it was open");
            count += 1;
        }
        // Closing would make up for a lost wake-up.
        while !subject.queue.is_empty() {
            std::thread::yield_now();
        }
        subject.queue.close();
        assert_each_once(0..count, consumer.join());
    });
}
