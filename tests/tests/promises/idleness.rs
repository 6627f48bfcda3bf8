//! Everyone who is waiting at an idle moment returns, however short that moment is.

use std::ops::Deref;
use std::sync::Arc;

use shiftwork_adaptor::{InlineExecutor, SchedulingAdaptor};
use shiftwork_pool::ScheduledPool;
use shiftwork_scheduler::TimerHandle;
use shiftwork_scheduler::prelude::*;
use shiftwork_tests::{Background, Gate, HOUR, Kind, cases, every_executor};

/// The first waiter to return need not be quicker than the rest every time, so the tests repeat.
const ROUNDS: usize = 4;

/// Blocks several threads in `wait`, which ends the idle moment as soon as it has seen it.
fn all_return(wait: impl Fn() + Clone + Send + 'static, fall_idle: impl FnOnce()) {
    let waiters = [(); 8].map(|()| Background::until_blocked(wait.clone()));
    assert!(!waiters.iter().any(Background::has_returned), "one returned too soon");
    fall_idle();
    waiters.into_iter().for_each(|waiter| waiter.result("every waiter returns"));
}

fn every_thread_in_wait_idle_returns_though_the_first_submits_more(kind: Kind) {
    let owner = kind.unbounded();
    for _ in 0..ROUNDS {
        let (busy, slow_jobs) = (Gate::holding(&owner, 1), Gate::shut());
        let (owner, slow_job) = (Arc::clone(&owner), slow_jobs.waiter());
        let wait = move || {
            owner.wait_idle();
            owner.execute(slow_job.clone()).unwrap();
        };
        all_return(wait, || drop(busy));
    }
}

every_executor!(guarded every_thread_in_wait_idle_returns_though_the_first_submits_more);

fn every_thread_in_wait_empty_returns_though_the_first_sets_a_timer<O>(build: fn() -> O)
where
    O: Deref<Target = TimerHandle>,
{
    for _ in 0..ROUNDS {
        let owner = build();
        let (timers, pending) = (owner.clone(), owner.after(HOUR).spawn(|| ()).unwrap());
        let wait = move || {
            timers.wait_empty();
            timers.after(HOUR).execute(|| ()).unwrap();
        };
        all_return(wait, || assert!(pending.cancel()));
    }
}

cases!(guarded every_thread_in_wait_empty_returns_though_the_first_sets_a_timer {
    pool(|| ScheduledPool::builder().build().unwrap()),
    adaptor(|| SchedulingAdaptor::new(InlineExecutor).unwrap()),
});
