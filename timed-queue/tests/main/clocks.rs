//! The manual clock, and clocks that misbehave.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use shiftwork_sync_queue::internal::watchdog::{ScopedThread, watched};
use shiftwork_timed_queue::{Alarm, Clock, DelayQueue, ManualClock, PopError, Queue};

use crate::{HOUR, SECOND};

/// A manual clock that counts how often a consumer goes to sleep by it, and can be made to panic.
#[derive(Default)]
struct Rig {
    manual: ManualClock,
    sleeps: AtomicUsize,
    now_panics: AtomicBool,
    sleep_panics: AtomicBool,
}

struct Rigged(Arc<Rig>);

fn panic_once_if(armed: &AtomicBool) {
    if armed.swap(false, Ordering::Relaxed) {
        resume_unwind(Box::new(()));
    }
}

impl Clock for Rigged {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        panic_once_if(&self.0.now_panics);
        self.0.manual.now()
    }

    fn real_time_until(&self, time: Instant) -> Option<Duration> {
        self.0.sleeps.fetch_add(1, Ordering::Relaxed);
        panic_once_if(&self.0.sleep_panics);
        self.0.manual.real_time_until(time)
    }

    fn subscribe(&self, alarm: Alarm) {
        self.0.manual.subscribe(alarm);
    }
}

fn rigged() -> (DelayQueue<char>, Arc<Rig>) {
    let rig = Arc::<Rig>::default();
    (DelayQueue::unbounded().with_clock(Rigged(rig.clone())), rig)
}

#[test]
fn clones_share_one_time_which_stops_short_of_overflow() {
    let clock = ManualClock::new();
    let (clone, start) = (clock.clone(), clock.now());
    clone.advance(HOUR);
    assert_eq!((clock.now(), clock.elapsed()), (start + HOUR, HOUR));
    clock.advance(Duration::MAX);
    let end = clone.now();
    clock.advance(Duration::MAX);
    assert!(end > start + HOUR && clock.now() == end);
}

#[test]
fn one_advance_wakes_every_queue_on_the_clock() {
    watched(|watchdog| {
        let clock = ManualClock::new();
        let queues = [(); 3].map(|()| DelayQueue::unbounded().with_clock(clock.clone()));
        drop(DelayQueue::<char>::unbounded().with_clock(clock.clone()));
        watchdog.scope(|threads| {
            let consumers = queues.each_ref().map(|queue| {
                queue.push_after(HOUR, 'a').unwrap();
                threads.spawn_asleep(|| queue.pop())
            });
            clock.advance(HOUR);
            assert_eq!(consumers.map(ScopedThread::join), [Ok('a'); 3]);
        });
    });
}

#[test]
fn a_timeout_runs_in_real_time_whatever_the_clock() {
    watched(|watchdog| {
        let (queue, rig) = rigged();
        queue.push_after(9 * HOUR, 'a').unwrap();
        assert_eq!(queue.pop_timeout(Duration::from_millis(2)), Err(PopError::TimedOut));
        watchdog.scope(|threads| {
            let consumer = threads.spawn_asleep(|| queue.pop_timeout(HOUR));
            (0..9).for_each(|_| rig.manual.advance(HOUR));
            assert_eq!(consumer.join(), Ok('a'));
        });
    });
}

#[test]
fn one_consumer_watches_the_time_and_later_items_do_not_wake_it() {
    watched(|watchdog| {
        let (queue, rig) = rigged();
        queue.push_after(HOUR, 'a').unwrap();
        watchdog.scope(|threads| {
            for _ in 0..4 {
                threads.spawn_asleep(|| queue.pop());
            }
            for _ in 0..1000 {
                queue.remove(queue.push_after(2 * HOUR, 'b').unwrap());
            }
            queue.drain();
            queue.close();
        });
        assert!(rig.sleeps.load(Ordering::Relaxed) <= 1);
    });
}

#[test]
fn a_panic_in_the_clock_leaves_the_items_in_place_and_the_watch_free() {
    watched(|watchdog| {
        let (queue, rig) = rigged();
        queue.push_after(SECOND, 'a').unwrap();
        for fault in [&rig.now_panics, &rig.sleep_panics] {
            fault.store(true, Ordering::Relaxed);
            assert!(catch_unwind(AssertUnwindSafe(|| queue.pop())).is_err());
        }
        watchdog.scope(|threads| {
            let consumer = threads.spawn_asleep(|| queue.pop());
            rig.manual.advance(SECOND);
            assert_eq!(consumer.join(), Ok('a'));
        });
    });
}

/// A clock that jumps without telling anyone, and on which every time to come is a microsecond away.
struct Dense(ManualClock);

impl Clock for Dense {
    const STEADY: bool = true;

    fn now(&self) -> Instant {
        self.0.now()
    }

    fn real_time_until(&self, _: Instant) -> Option<Duration> {
        Some(Duration::from_micros(1))
    }
}

#[test]
fn among_dense_timers_a_consumer_that_does_not_come_back_holds_up_no_other() {
    const BURST: usize = 100;
    watched(|watchdog| {
        for _ in 0..100 {
            let clock = ManualClock::new();
            let queue = DelayQueue::unbounded().with_clock(Dense(clock.clone()));
            queue.push_batch([(Duration::ZERO.into(), 'a'); BURST]).unwrap();
            queue.push_batch([(SECOND.into(), 'b'); 3]).unwrap();
            (0..BURST).for_each(|_| assert_eq!(queue.try_pop(), Ok('a')));
            watchdog.scope(|threads| {
                let consumers = [(); 3].map(|()| threads.spawn_asleep(|| queue.pop()));
                clock.advance(SECOND);
                assert_eq!(consumers.map(ScopedThread::join), [Ok('b'); 3]);
            });
            watchdog.progress();
        }
    });
}

#[test]
fn a_delay_queue_reports_its_clock_to_an_executor() {
    let clock = ManualClock::new();
    let queue = DelayQueue::<u8>::unbounded().with_clock(clock.clone());
    clock.advance(Duration::from_secs(3600));
    assert_eq!(queue.backend().unwrap().clock().now(), clock.now());
}
