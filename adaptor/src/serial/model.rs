//! A serial executor's turn in every order of events.

use std::sync::Arc;

use shiftwork_scheduler::internal::sync::loom::thread::spawn;
use shiftwork_scheduler::internal::sync::{AtomicUsize, Ordering, explore, fork};

use crate::prelude::*;
use crate::{InlineExecutor, JoinError, Reason, SerialExecutor, Task, from_fn};

/// Adds one in two relaxed steps, which loses a count unless each task sees the one before it.
fn add_one(count: &Arc<AtomicUsize>) -> impl FnOnce() + Send + use<> {
    let count = Arc::clone(count);
    move || count.store(count.load(Ordering::Relaxed) + 1, Ordering::Relaxed)
}

#[test]
fn two_submitters_share_one_turn_and_leave_no_task_without() {
    explore(3, || {
        let (serial, count) = (Arc::new(SerialExecutor::new(InlineExecutor)), Arc::default());
        let work = add_one(&count);
        let other = fork(&serial, |serial| serial.execute(work).unwrap());
        serial.execute(add_one(&count)).unwrap();
        other.join().unwrap();
        assert_eq!(count.load(Ordering::Relaxed), 2);
    });
}

#[test]
fn a_task_that_lands_as_a_turn_ends_gets_the_next() {
    explore(2, || {
        let serial = SerialExecutor::new(from_fn(|turn: Task| drop(spawn(|| turn.run()))));
        let count = Arc::default();
        serial.execute(add_one(&count)).unwrap();
        serial.execute(add_one(&count)).unwrap();
        serial.wait_idle();
        assert_eq!(count.load(Ordering::Relaxed), 2);
    });
}

#[test]
fn a_host_that_drops_every_turn_leaves_no_handle_waiting() {
    explore(3, || {
        let serial = Arc::new(SerialExecutor::new(from_fn(drop)));
        let submit = |serial: &SerialExecutor| serial.spawn(|| ()).unwrap().join();
        let other = fork(&serial, submit);
        let results = [submit(&serial), other.join().unwrap()];
        assert!(results.iter().all(|end| *end == Err(JoinError::Discarded(Reason::Dropped))));
    });
}
