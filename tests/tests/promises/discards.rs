//! Discarding expired jobs holds up no live one.

use std::ops::Deref;
use std::sync::Arc;

use shiftwork_adaptor::DeadlineAdaptor;
use shiftwork_pool::DeadlinePool;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{
    Deadline, DeadlineHandle, DeadlineQueue, DeadlineQueueBuilder, Importance, Late, ManualClock,
    Queue, Task, Wait,
};
use shiftwork_tests::{
    Background, Gate, HOUR, Latch, Log, cases, eventually, on_drop, thread_pool,
};

use crate::timers::MS;

/// How many jobs expire together. One hold of a lock may discard a quarter of them at most.
const MASS: usize = 20_000;

/// Builds a deadline executor that runs so many jobs at once.
pub(crate) type Build = fn(Late, usize, ManualClock) -> Box<dyn Deref<Target = DeadlineHandle>>;

pub(crate) const POOL: Build = |late, workers, clock| {
    Box::new(DeadlinePool::builder(late).workers(workers).clock(clock).build().unwrap())
};

pub(crate) const ADAPTOR: Build = |late, workers, clock| {
    let builder = DeadlineAdaptor::builder(late).max_in_flight(workers).clock(clock);
    Box::new(builder.build(thread_pool(workers)).unwrap())
};

fn a_live_job_starts_while_an_expired_ones_destructor_blocks(build: Build, late: Late) {
    let (clock, log) = (ManualClock::new(), Log::default());
    let jobs = build(late, 2, clock.clone());
    let (gate, latch) = (Gate::holding(&**jobs, 2), Latch::default());
    jobs.within(MS).execute(on_drop(latch.blocker())).unwrap();
    jobs.within(HOUR).execute(log.noting(())).unwrap();
    clock.advance(2 * MS);
    drop(gate);
    latch.wait_until_reached();
    eventually("the live job runs on the idle worker", || !log.take().is_empty());
}

cases!(guarded a_live_job_starts_while_an_expired_ones_destructor_blocks {
    pool(POOL, Late::DropExpired),
    pool_that_drops_hopeless_jobs(POOL, Late::DropHopeless),
    adaptor(ADAPTOR, Late::DropExpired),
});

#[track_caller]
fn assert_few(discarded: u64) {
    assert!(
        discarded <= MASS as u64 / 4,
        "{discarded} jobs were discarded in one hold of the lock"
    );
}

/// The live job reads the count. It has the only worker or slot, so nothing is discarded meanwhile.
fn a_live_job_starts_before_a_mass_of_expired_jobs_is_discarded(build: Build) {
    let (clock, log) = (ManualClock::new(), Log::default());
    let jobs = build(Late::DropExpired, 1, clock.clone());
    let gate = Gate::holding(&**jobs, 1);
    (0..MASS).for_each(|_| jobs.within(MS).execute(|| ()).unwrap());
    let (handle, seen) = (DeadlineHandle::clone(&jobs), log.clone());
    jobs.within(HOUR).execute(move || seen.note(handle.deadline_stats().expired)).unwrap();
    clock.advance(2 * MS);
    drop(gate);
    jobs.wait_idle();
    let [expired] = log.take()[..] else { panic!("the live job did not run") };
    assert_few(expired);
    assert_eq!(jobs.stats().discarded, MASS as u64);
}

cases!(guarded a_live_job_starts_before_a_mass_of_expired_jobs_is_discarded {
    pool(POOL),
    adaptor(ADAPTOR),
});

fn a_job_is_accepted_while_a_mass_of_expired_jobs_is_discarded(build: Build) {
    let clock = ManualClock::new();
    let jobs = build(Late::DropExpired, 1, clock.clone());
    let (gate, latch) = (Gate::holding(&**jobs, 1), Latch::default());
    (0..MASS).for_each(|_| jobs.within(MS).execute(on_drop(latch.blocker())).unwrap());
    clock.advance(2 * MS);
    drop(gate);
    latch.wait_until_reached();
    let live = jobs.try_spawn(|| 7).unwrap();
    drop(latch);
    assert_eq!(live.join(), Ok(7));
    jobs.wait_idle();
    assert_eq!(jobs.stats().discarded, MASS as u64);
}

cases!(guarded a_job_is_accepted_while_a_mass_of_expired_jobs_is_discarded {
    pool(POOL),
    adaptor(ADAPTOR),
});

type Jobs = DeadlineQueue<Task>;

/// A call on a queue, which says whether it succeeded.
type Call = fn(&Jobs) -> bool;

const POP: Call = |queue| queue.pop_timeout(HOUR).is_ok();
const TRY_POP: Call = |queue| queue.try_pop().is_ok();
const POP_BATCH: Call = |queue| queue.try_pop_batch(&mut Vec::new(), 8).is_ok();
const PUSH_LOW: Call = |queue| {
    queue.try_push(Deadline::default().importance(Importance::Low), Task::new(|| ())).is_ok()
};

fn dropping() -> DeadlineQueueBuilder<Task> {
    DeadlineQueue::builder(Late::DropExpired)
}

/// Starts `call` on a queue of expired jobs with a live one behind them, and returns once one of
/// their destructors is blocked at the latch.
fn call_into_expired_jobs(
    builder: DeadlineQueueBuilder<Task>,
    expired: usize,
    call: Call,
) -> (Arc<Jobs>, Background<bool>, Latch) {
    let (clock, latch) = (ManualClock::new(), Latch::default());
    let queue = Arc::new(builder.build().unwrap().with_clock(clock.clone()));
    for _ in 0..expired {
        let job = Task::new(on_drop(latch.blocker()));
        queue.offer(Deadline::within(MS), job, Wait::ADMITTED).unwrap();
    }
    queue.offer(Deadline::default(), Task::new(|| ()), Wait::ADMITTED).unwrap();
    clock.advance(2 * MS);
    let own = Arc::clone(&queue);
    let caller = Background::start(move || call(&own));
    latch.wait_until_reached();
    (queue, caller, latch)
}

fn a_consumer_that_is_blocked_in_a_destructor_holds_no_live_job(pop: Call) {
    let (queue, _consumer, _latch) = call_into_expired_jobs(dropping(), 1, pop);
    assert!(TRY_POP(&queue), "the live job is out of the other consumers' reach");
    queue.close();
}

cases!(guarded a_consumer_that_is_blocked_in_a_destructor_holds_no_live_job {
    pop(POP),
    try_pop(TRY_POP),
    pop_batch(POP_BATCH),
});

fn a_call_discards_a_few_jobs_at_a_time_and_still_succeeds(
    builder: DeadlineQueueBuilder<Task>,
    call: Call,
) {
    let (queue, caller, latch) = call_into_expired_jobs(builder, MASS, call);
    assert_few(queue.stats().expired);
    drop(latch);
    assert!(caller.result("the call returns"), "it failed for jobs that had expired");
}

cases!(guarded a_call_discards_a_few_jobs_at_a_time_and_still_succeeds {
    pop(dropping(), POP),
    try_pop(dropping(), TRY_POP),
    pop_batch(dropping(), POP_BATCH),
    push_that_would_be_shed(dropping().shed_at(Importance::Low, 2), PUSH_LOW),
    push_into_an_overfilled_queue(dropping().bounded(2, HOUR), PUSH_LOW),
});
