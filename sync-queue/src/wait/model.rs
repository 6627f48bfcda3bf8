//! Threads and futures in one list, in every order of events.

use std::sync::Arc;
use std::task::Waker;

use super::event_count::EventCount;
use crate::Waiter;
use crate::internal::sync::{AtomicBool, Ordering, explore, fence, fork};

struct Flag {
    is_set: AtomicBool,
    event: EventCount,
}

fn flag() -> Arc<Flag> {
    Arc::new(Flag { is_set: AtomicBool::new(false), event: EventCount::oldest_first() })
}

fn wait(flag: &Flag) {
    let is_set = || flag.is_set.load(Ordering::Relaxed).then_some(());
    flag.event.wait_for(None, &(), is_set, || true);
}

fn set(flag: &Flag) {
    flag.is_set.store(true, Ordering::Relaxed);
    fence(Ordering::SeqCst);
    flag.event.notify();
}

#[test]
fn a_future_that_is_dropped_leaves_its_wake_up_to_a_thread() {
    explore(4, || {
        let flag = flag();
        let mut waiter = Waiter::default();
        assert!(flag.event.prepare().listen_with(&mut waiter, Waker::noop()));
        let threads = [fork(&flag, wait), fork(&flag, set)];
        drop(waiter);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn notifying_all_needs_no_fence() {
    explore(4, || {
        let flag = flag();
        let waiter = fork(&flag, wait);
        flag.is_set.store(true, Ordering::Relaxed);
        flag.event.notify_all();
        waiter.join().unwrap();
    });
}
