//! A deadline holds until its job starts, and whoever waits for the job hears when it has passed.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use shiftwork_adaptor::DeadlineAdaptor;
use shiftwork_pool::{DeadlinePool, ThreadPool};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{
    Deadline, DeadlineQueue, JoinError, JoinHandle, Late, ManualClock, Outcome, Reason, Receipt,
    Scheduler, Task, Wait,
};
use shiftwork_tests::{Background, Gate, HOUR, Latch, Log, cases, eventually, tests, thread_pool};

use crate::discards::{ADAPTOR, Build, POOL};
use crate::ends;
use crate::timers::MS;

const TOO_LATE: Result<(), JoinError> = Err(JoinError::Discarded(Reason::TooLate));

#[track_caller]
fn hears_too_late(job: JoinHandle<()>) {
    assert_eq!(Background::start(|| job.join()).result("the job's handle resolves"), TOO_LATE);
}

/// An adaptor over a pool whose only worker is held by the gate.
struct BusyHost {
    gate: Option<Gate>,
    jobs: DeadlineAdaptor,
    host: ThreadPool,
    clock: ManualClock,
}

impl BusyHost {
    fn new(late: Late) -> Self {
        let (host, clock) = (thread_pool(1), ManualClock::new());
        let builder = DeadlineAdaptor::builder(late).max_in_flight(2).clock(clock.clone());
        let jobs = builder.build(host.handle()).unwrap();
        Self { gate: Some(Gate::holding(&host, 1)), jobs, host, clock }
    }

    /// Moves the clock on once the host has that many jobs in its queue.
    fn advance_once_forwarded(&self, jobs: u64, millis: u32) {
        eventually("the jobs are forwarded", || self.host.stats().queued == jobs);
        self.clock.advance(millis * MS);
    }

    fn run_to_idle(&mut self) {
        self.gate = None;
        self.jobs.wait_idle();
    }
}

fn a_forwarded_job_that_can_no_longer_be_on_time_does_not_start(late: Late, waited: u32) {
    let (mut busy, log) = (BusyHost::new(late), Log::default());
    let view = busy.jobs.within(10 * MS).cost(5 * MS);
    let joined = view.spawn(log.noting("with a handle")).unwrap();
    view.execute(log.noting("without one")).unwrap();
    busy.advance_once_forwarded(2, waited);
    busy.run_to_idle();
    assert_eq!((log.take(), joined.join()), (vec![], TOO_LATE));
    assert_eq!(view.spawn(|| 7).unwrap().join(), Ok(7));
    busy.run_to_idle();
    assert_eq!(ends(busy.jobs.stats()), [1, 0, 0, 2]);
}

cases!(guarded a_forwarded_job_that_can_no_longer_be_on_time_does_not_start {
    expired(Late::DropExpired, 11),
    hopeless(Late::DropHopeless, 6),
});

fn each_joiner_hears_at_its_deadline_though_every_worker_is_stuck(build: Build, late: Late) {
    let clock = ManualClock::new();
    let jobs = build(late, 2, clock.clone());
    let gate = Gate::holding(&**jobs, 2);
    let [last, second, first] = [30, 20, 10].map(|n| jobs.within(n * MS).spawn(|| ()).unwrap());
    clock.advance(11 * MS);
    hears_too_late(first);
    assert!(!second.is_finished());
    clock.advance(10 * MS);
    hears_too_late(second);
    drop(gate);
    assert_eq!(last.join(), Ok(()));
    jobs.wait_idle();
    assert_eq!((ends(jobs.stats()), jobs.deadline_stats().expired), ([3, 0, 0, 2], 2));
}

cases!(guarded each_joiner_hears_at_its_deadline_though_every_worker_is_stuck {
    pool(POOL, Late::DropExpired),
    pool_that_drops_hopeless_jobs(POOL, Late::DropHopeless),
    adaptor(ADAPTOR, Late::DropExpired),
});

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

fn an_awaited_handle_is_woken_at_the_deadline(build: Build) {
    let (clock, woken) = (ManualClock::new(), Arc::new(Woken::default()));
    let jobs = build(Late::DropExpired, 1, clock.clone());
    let _gate = Gate::holding(&**jobs, 1);
    let (mut job, waker) = (jobs.within(MS).spawn(|| ()).unwrap(), Waker::from(woken.clone()));
    let mut poll = || Pin::new(&mut job).poll(&mut Context::from_waker(&waker));
    assert_eq!(poll(), Poll::Pending);
    clock.advance(2 * MS);
    eventually("the future is woken", || woken.0.load(SeqCst));
    assert_eq!(poll(), Poll::Ready(TOO_LATE));
}

cases!(guarded an_awaited_handle_is_woken_at_the_deadline { pool(POOL), adaptor(ADAPTOR) });

fn a_finish_hook_hears_at_the_deadline(build: Build) {
    let (clock, (tell, told)) = (ManualClock::new(), mpsc::channel());
    let jobs = build(Late::DropExpired, 1, clock.clone());
    let _gate = Gate::holding(&**jobs, 1);
    let job = Task::new(|| ()).on_finish(move |outcome| _ = tell.send(outcome.clone()));
    jobs.within(MS).submit(job, Wait::NONE).unwrap();
    clock.advance(2 * MS);
    let heard = Background::start(move || told.recv()).result("the hook is called");
    assert_eq!(heard, Ok(Outcome::Discarded(Reason::TooLate)));
}

cases!(guarded a_finish_hook_hears_at_the_deadline { pool(POOL), adaptor(ADAPTOR) });

tests! {
    fn a_forwarded_job_runs_late_if_that_is_the_policy() {
        let mut busy = BusyHost::new(Late::Run);
        let job = busy.jobs.within(MS).spawn(|| 7).unwrap();
        busy.advance_once_forwarded(1, 2);
        busy.run_to_idle();
        assert_eq!((job.join(), busy.jobs.deadline_stats().late), (Ok(7), 1));
    }

    fn the_joiner_of_a_forwarded_job_hears_at_the_deadline_though_the_host_is_stuck() {
        let busy = BusyHost::new(Late::DropExpired);
        let job = busy.jobs.within(MS).spawn(|| ()).unwrap();
        busy.advance_once_forwarded(1, 2);
        hears_too_late(job);
    }

    fn a_joiner_hears_of_an_earlier_deadline_on_the_systems_clock() {
        let pool = DeadlinePool::builder(Late::DropExpired).workers(1).build().unwrap();
        let _gate = Gate::holding(&pool, 1);
        let _later = pool.within(HOUR).spawn(|| ()).unwrap();
        hears_too_late(pool.within(20 * MS).spawn(|| ()).unwrap());
    }

    fn a_joiner_hears_at_the_deadline_during_a_graceful_shutdown() {
        let clock = ManualClock::new();
        let pool = DeadlinePool::builder(Late::DropExpired).workers(1).clock(clock.clone());
        let pool = pool.build().unwrap();
        let gate = Gate::holding(&pool, 1);
        let job = pool.within(MS).spawn(|| ()).unwrap();
        let shutdown = Background::until_blocked(move || pool.shutdown());
        clock.advance(2 * MS);
        hears_too_late(job);
        drop(gate);
        shutdown.result("the shutdown returns");
    }

    fn the_discard_hook_of_a_schedulers_queue_hears_at_the_deadline() {
        let (clock, (tell, told)) = (ManualClock::new(), mpsc::channel());
        let queue = DeadlineQueue::builder(Late::DropExpired).build().unwrap().with_clock(clock.clone());
        let queue = queue.on_discard(move |job, reason| _ = tell.send((job, reason)));
        let latch = Latch::default();
        let block = latch.blocker();
        let jobs = Scheduler::builder(queue).workers(1).build(move |_| {
            let block = block.clone();
            move |_: (&str, Receipt)| block()
        });
        // Bound again after the scheduler, so that it opens before the scheduler is dropped.
        let (jobs, latch) = (jobs.unwrap(), latch);
        jobs.push(Deadline::default(), "stuck").unwrap();
        latch.wait_until_reached();
        jobs.push(Deadline::within(MS), "expired").unwrap();
        clock.advance(2 * MS);
        let heard = Background::start(move || told.recv()).result("the hook is called");
        assert_eq!(heard, Ok(("expired", Reason::TooLate)));
    }
}
