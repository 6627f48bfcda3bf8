//! Whom a shutdown releases, what it waits for, and how it waits.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use shiftwork_adaptor::{InlineExecutor, ManualExecutor, SchedulingAdaptor};
use shiftwork_pool::ScheduledPool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{Reason, TimerHandle};
use shiftwork_tests::{
    Background, Gate, HOUR, Kind, Latch, Log, Owner, cases, eventually, every_executor, on_drop,
    tests,
};

use crate::timers::MS;
use crate::{discarded, ends};

type Shutdown = fn(Arc<dyn Owner>);

const GRACEFUL: Shutdown = |owner| owner.shutdown();
const TIMED: Shutdown = |owner| assert!(owner.shutdown_timeout(HOUR).is_empty());
const IMMEDIATE: Shutdown = |owner| drop(owner.shutdown_now());

fn any_shutdown_refuses_the_submitters_that_wait_for_room(kind: Kind) {
    for shut_down in [GRACEFUL, TIMED, IMMEDIATE, drop] {
        let owner = kind.bounded(1);
        let gate = Gate::holding(&owner, 1);
        owner.execute(|| ()).unwrap();
        let (plain, joinable) = (owner.executor(), owner.executor());
        let submitters = [
            Background::until_blocked(move || plain.execute(|| ())),
            Background::until_blocked(move || joinable.spawn_timeout(|| (), HOUR).map(drop)),
        ];
        let shutdown = Background::start(move || shut_down(owner));
        for submitter in submitters {
            let refused = submitter.result("the waiting submitter is refused").unwrap_err();
            assert_eq!(refused.reason(), Reason::Closed);
        }
        drop(gate);
        shutdown.result("the shutdown returns");
    }
}

every_executor!(guarded any_shutdown_refuses_the_submitters_that_wait_for_room);

/// An executor whose shutdown has timed out on a task that the gate holds.
fn timed_out(kind: Kind) -> (Arc<dyn Owner>, Gate) {
    let owner = kind.unbounded();
    let gate = Gate::holding(&owner, 1);
    assert_eq!(owner.shutdown_timeout(MS).still_running, 1);
    (owner, gate)
}

fn a_shutdown_after_one_that_timed_out_waits(kind: Kind) {
    for shut_down in [GRACEFUL, |owner| drop(owner.shutdown_timeout(HOUR))] {
        let (owner, gate) = timed_out(kind);
        let own = Arc::clone(&owner);
        let second = Background::until_blocked(move || shut_down(own));
        assert!(!second.has_returned(), "it returned while a task was running");
        drop(gate);
        second.result("the second shutdown returns");
        assert_eq!(ends(owner.stats()), [1, 0, 0, 0]);
        TIMED(owner);
    }
}

every_executor!(guarded a_shutdown_after_one_that_timed_out_waits);

fn a_drop_after_shutdowns_that_timed_out_does_not_wait(kind: Kind) {
    let (owner, _gate) = timed_out(kind);
    assert_eq!(owner.shutdown_timeout(MS).still_running, 1);
    Background::start(|| drop(owner)).result("the drop returns");
}

every_executor!(guarded a_drop_after_shutdowns_that_timed_out_does_not_wait);

fn a_timed_shutdown_does_not_stay_to_discard_every_timer(
    owner: impl Owner + Deref<Target = TimerHandle>,
    set: fn(&TimerHandle, Box<dyn FnOnce() + Send>),
) {
    const TIMERS: usize = 4000;
    let (has_returned, dropped) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    for _ in 0..TIMERS {
        let (has_returned, dropped) = (Arc::clone(&has_returned), Arc::clone(&dropped));
        // Slow destructors make these as much work as millions of ordinary timers.
        let destructor = move || {
            if !has_returned.load(SeqCst) {
                thread::sleep(MS);
            }
            dropped.fetch_add(1, SeqCst);
        };
        set(&owner, Box::new(on_drop(destructor)));
    }
    let last = owner.after(2 * HOUR).spawn(|| ()).unwrap();
    let unfinished = owner.shutdown_timeout(MS);
    let before_return = dropped.load(SeqCst);
    has_returned.store(true, SeqCst);
    assert!(before_return < TIMERS / 2, "it stayed for {before_return} of {TIMERS} destructors");
    drop(unfinished);
    eventually("every timer is discarded", || dropped.load(SeqCst) == TIMERS);
    assert_eq!(discarded(last), Reason::Shutdown);
}

fn one_shot(timers: &TimerHandle, work: Box<dyn FnOnce() + Send>) {
    timers.after(HOUR).execute(work).unwrap();
}

fn periodic(timers: &TimerHandle, work: Box<dyn FnOnce() + Send>) {
    timers.every(HOUR).start(move || _ = &work).unwrap();
}

cases!(guarded a_timed_shutdown_does_not_stay_to_discard_every_timer {
    pool(ScheduledPool::builder().build().unwrap(), one_shot),
    adaptor(SchedulingAdaptor::new(InlineExecutor).unwrap(), one_shot),
    periodic_tasks(ScheduledPool::builder().build().unwrap(), periodic),
});

tests! {
    fn a_manual_executors_shutdown_sleeps_while_another_thread_runs_a_task_and_then_runs_its_child() {
        let (executor, latch, log) = (Arc::new(ManualExecutor::new()), Latch::default(), Log::default());
        let (block, handle, child) = (latch.blocker(), executor.handle(), log.noting("child"));
        executor.execute(move || (block(), handle.execute(child).unwrap()).1).unwrap();
        let own = Arc::clone(&executor);
        let runner = Background::start(move || own.run_one());
        latch.wait_until_reached();
        let shutdown = Background::until_blocked(move || executor.shutdown());
        assert!(!shutdown.has_returned(), "it returned while a task was running");
        drop(latch);
        shutdown.result("the shutdown returns");
        assert_eq!((log.take(), runner.result("the task ends")), (vec!["child"], true));
    }
}
