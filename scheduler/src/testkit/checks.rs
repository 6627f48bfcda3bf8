//! One check for each promise of an executor.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use shiftwork_sync_queue::internal::watchdog::{count_for, lag};

use super::gate::Gate;
use super::subject::{Subject, is_busy};
use crate::{JoinError, Outcome, Task, Ticket, Wait};

pub(super) const TASKS: usize = if cfg!(miri) { 8 } else { 200 };
pub(super) const RACE: Duration = Duration::from_millis(30);
const BRIEF: Wait = Wait::at_most(Duration::from_millis(2));

/// Its closures own nothing, so that an executor that copies one does no worse than fail.
pub(super) fn once(subject: Subject<'_>) {
    static RUNS: Mutex<BTreeMap<Ticket, u32>> = Mutex::new(BTreeMap::new());
    static RAN: Condvar = Condvar::new();
    let waits = [Wait::NONE, Wait::DEFAULT, BRIEF, Wait::ADMITTED];
    let names = [(); TASKS].map(|()| Ticket::unique());
    for (name, wait) in names.into_iter().zip(waits.into_iter().cycle()) {
        let count = move || {
            *RUNS.lock().unwrap().entry(name).or_default() += 1;
            RAN.notify_all();
        };
        subject.submit(Task::without_span(count), wait);
    }
    for name in names {
        drop(RAN.wait_while(RUNS.lock().unwrap(), |runs| !runs.contains_key(&name)));
        subject.watchdog.progress();
    }
    drop(subject);
    for runs in names.map(|name| RUNS.lock().unwrap().remove(&name).unwrap_or(0)) {
        assert!(runs == 1, "a task ran {runs} times");
    }
}

pub(super) fn outcomes(subject: Subject<'_>) {
    let quiet_panic = || resume_unwind(Box::new("on purpose"));
    let handles = [(); TASKS].map(|()| {
        subject.submit(Task::new(quiet_panic), Wait::DEFAULT);
        (subject.spawn(quiet_panic), subject.spawn(|| 42))
    });
    for (doomed, sound) in handles {
        match subject.join::<()>(doomed) {
            Err(JoinError::Panicked(panic)) => assert_eq!(panic.message(), Some("on purpose")),
            other => panic!("a task that panics gave {other:?}"),
        }
        assert_eq!(subject.join(sound), Ok(42));
    }
}

pub(super) fn cancels(subject: Subject<'_>) {
    for round in count_for(RACE) {
        let ran = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&ran);
        let handle = subject.spawn(move || flag.store(true, Ordering::Relaxed));
        lag(round);
        let cancelled = handle.cancel();
        assert!(!cancelled || Arc::strong_count(&ran) == 1, "a cancelled closure was kept");
        let expected = if cancelled { Err(JoinError::Cancelled) } else { Ok(()) };
        assert_eq!(subject.join(handle), expected);
        assert_eq!(ran.load(Ordering::Relaxed), !cancelled);
    }
}

/// Fills the executor, if that can be done, with tasks that wait until all have been submitted.
pub(super) fn refusals(subject: Subject<'_>) {
    let gate = Gate::new();
    let mut waits = [Wait::NONE, BRIEF, Wait::NONE, BRIEF].into_iter().peekable();
    let mut handles = Vec::new();
    while let Some(&wait) = waits.peek().filter(|_| handles.len() < TASKS) {
        let (task, handle) = Task::with_handle(gate.waiter());
        if let Err(refused) = subject.executor.submit(task, wait) {
            assert!(is_busy(refused.reason()) && !handles.is_empty(), "a task was {refused}");
            assert!(!handle.is_finished(), "a refused task was ended");
            assert_eq!(refused.into_inner().run(), Outcome::Completed);
            assert!(handle.is_finished(), "a refusal gave another task back");
            waits.next();
        }
        handles.push(handle);
        subject.watchdog.progress();
    }
    gate.open();
    handles.into_iter().for_each(|handle| assert_eq!(subject.join(handle), Ok(())));
}

pub(super) fn children(subject: Subject<'_>) {
    let parents: [_; TASKS] = std::array::from_fn(|number| {
        let executor = Arc::clone(&subject.executor);
        subject.spawn(move || {
            let (task, child) = Task::with_handle(move || number);
            if let Err(refused) = executor.submit(task, Wait::NONE) {
                refused.into_inner().run();
            }
            child
        })
    });
    for (number, parent) in parents.into_iter().enumerate() {
        assert_eq!(subject.join(parent).and_then(|child| subject.join(child)), Ok(number));
    }
}

pub(super) fn wake_ups(subject: Subject<'_>) {
    for round in count_for(RACE) {
        assert_eq!(subject.join(subject.spawn(move || round)), Ok(round));
        lag(round);
    }
}

pub(super) fn crowd(subject: Subject<'_>) {
    let submitter = || {
        let handles: [_; TASKS] = std::array::from_fn(|number| subject.spawn(move || number));
        for (number, handle) in handles.into_iter().enumerate() {
            assert_eq!(subject.join(handle), Ok(number));
        }
    };
    subject.watchdog.scope(|threads| (0..4).for_each(|_| drop(threads.spawn(submitter))));
}

pub(super) fn dropped(subject: Subject<'_>) {
    let (owned, watchdog) = (Arc::new(()), subject.watchdog);
    let handles = [(); TASKS].map(|()| {
        let owned = Arc::clone(&owned);
        subject.spawn(move || drop(owned))
    });
    drop(subject);
    for handle in handles {
        let result = handle.join();
        assert!(matches!(result, Ok(()) | Err(JoinError::Discarded(_))), "one gave {result:?}");
        watchdog.progress();
    }
    assert_eq!(Arc::strong_count(&owned), 1, "closures outlived their tasks");
}
