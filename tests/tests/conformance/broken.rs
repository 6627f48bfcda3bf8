//! The kit fails what is broken, and names the promise.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, TryRecvError};
use std::task::{Poll, Waker};
use std::thread::{self, Thread};

use shiftwork_adaptor::from_fn;
use shiftwork_pool::FifoPool;
use shiftwork_scheduler::internal::watchdog::message_of;
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::testkit::{
    check_executor, check_memory, check_scheduler, check_shutdown, check_wake_ups,
};
use shiftwork_scheduler::{
    AnyClock, Backend, Cause, Clock, Context, Deadline, DeadlineQueue, DiscardHook, Discipline,
    Late, ManualClock, ParkHooks, Pop, PopError, Queue, Reason, Receipt, Refused, Scheduler,
    Submission, SyncQueue, Task, Ticket, Wait,
};
use shiftwork_tests::{HOUR, thread_pool};

use crate::queues::half_expire;

#[derive(Clone, Copy, Debug)]
enum Fault {
    RunsOneTwice,
    LosesOne,
    IgnoresTheWait,
    LeaksAWake,
    BoundsAWake,
    BlocksAnAsyncSubmit,
    NeverWakesAnAsyncSubmit,
}

/// A bounded pool whose submit has a fault.
struct Broken {
    fault: Fault,
    submits: AtomicUsize,
    pool: FifoPool,
}

impl Executor for Broken {
    fn submit(&self, task: Task, wait: Wait) -> Result<(), Refused<Task>> {
        let number = self.submits.fetch_add(1, Ordering::Relaxed);
        match self.fault {
            Fault::RunsOneTwice if number == 5 => {
                #[allow(unsafe_code)]
                // SAFETY: the kit's first check, which this fails, submits closures that own nothing.
                let copy = unsafe { std::ptr::read(&task) };
                copy.run();
                task.run();
                Ok(())
            }
            Fault::LosesOne if number == 5 => Ok(()),
            Fault::IgnoresTheWait if !self.pool.needs_this_thread() => {
                self.pool.submit(task, Wait::at_most(HOUR))
            }
            _ => self.pool.submit(task, wait),
        }
    }

    fn resubmit(&self, task: Task, cause: Cause) -> Result<(), Refused<Task>> {
        match self.fault {
            Fault::LeaksAWake => {
                std::mem::forget(task);
                Ok(())
            }
            Fault::BoundsAWake if self.pool.stats().refused > 0 => {
                Err(Refused::new(task, Reason::Full))
            }
            _ => self.pool.resubmit(task, cause),
        }
    }

    fn poll_submit<'a>(
        &'a self,
        submission: &mut Submission<'a>,
        waker: &Waker,
    ) -> Poll<Result<(), Refused<Task>>> {
        match self.fault {
            Fault::BlocksAnAsyncSubmit => {
                Poll::Ready(self.pool.submit(submission.take_task(), Wait::DEFAULT))
            }
            Fault::NeverWakesAnAsyncSubmit => self.pool.poll_submit(submission, Waker::noop()),
            _ => self.pool.poll_submit(submission, waker),
        }
    }
}

fn check_broken_executor(fault: Fault) {
    let pool = || FifoPool::builder().workers(1).bounded(3, HOUR).build().unwrap();
    check_executor(|| Broken { fault, submits: 0.into(), pool: pool() });
}

#[derive(Clone, Copy, PartialEq)]
enum BackendFault {
    ReportsNoDiscard,
    IsNeverIdle,
    IgnoresAShutdown,
}

/// A bounded deadline queue, whose backend does not forward `begin_shutdown`.
struct Wrapper(DeadlineQueue<Task>, BackendFault);

impl Wrapper {
    fn new(fault: BackendFault, clock: &ManualClock) -> Self {
        let jobs = DeadlineQueue::builder(Late::DropExpired).bounded(100, HOUR).build().unwrap();
        Self(jobs.with_clock(clock.clone()), fault)
    }
}

impl Queue for Wrapper {
    type Key = Deadline;
    type Item = Task;
    type Output = (Task, Receipt);

    fn backend(&self) -> Option<&dyn Backend<Deadline, Task, (Task, Receipt)>> {
        Some(self)
    }

    fn offer(&self, key: Deadline, job: Task, wait: Wait) -> Result<Option<Ticket>, Refused<Task>> {
        self.0.offer(key, job, wait)
    }

    fn take(&self, wait: Wait) -> Result<(Task, Receipt), PopError> {
        self.0.take(wait)
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn capacity(&self) -> Option<usize> {
        self.0.capacity()
    }

    fn drain(&self) -> Vec<Task> {
        self.0.drain()
    }

    fn close(&self) {
        self.0.close();
    }
}

impl Backend<Deadline, Task, (Task, Receipt)> for Wrapper {
    fn next(&self, worker: usize, hooks: &dyn ParkHooks) -> Option<(Task, Receipt)> {
        self.0.next(worker, hooks)
    }

    fn has_due(&self) -> bool {
        self.0.has_due() || self.1 == BackendFault::IsNeverIdle
    }

    fn attach(&self, workers: usize, on_discard: DiscardHook<Task>) {
        if self.1 != BackendFault::ReportsNoDiscard {
            self.0.attach(workers, on_discard);
        }
    }
}

fn check_broken_backend(fault: BackendFault) {
    let clock = ManualClock::new();
    check_scheduler(|| Wrapper::new(fault, &clock), half_expire(&clock));
}

fn check_a_backend_that_ignores_a_shutdown() {
    let jobs = Wrapper::new(BackendFault::IgnoresAShutdown, &ManualClock::new());
    check_shutdown(Scheduler::builder(jobs).build_running().unwrap(), Scheduler::shutdown);
}

/// A discipline with neither `remove` nor `purge`.
struct KeepsTombstones(VecDeque<Task>);

impl Discipline for KeepsTombstones {
    type Key = ();
    type Item = Task;
    type Output = Task;

    fn push(&mut self, (): (), task: Task, _: &mut Context<Task>) -> Option<Ticket> {
        self.0.push_back(task);
        None
    }

    fn pop(&mut self, _: &mut Context<Task>) -> Pop<Task> {
        self.0.pop_front().into()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn drain(&mut self) -> Vec<Task> {
        self.0.split_off(0).into()
    }
}

fn check_a_discipline_that_keeps_tombstones() {
    let builder = Scheduler::builder(SyncQueue::new(KeepsTombstones(VecDeque::new())));
    check_memory(builder.workers(1).build_running().unwrap(), |pool| pool.queue().len());
}

fn check_workers_that_take_turns_even_when_blocked() {
    check_wake_ups(2, |_| {
        let (workers, turn) = ([thread_pool(1), thread_pool(1)], AtomicUsize::new(0));
        from_fn(move |task| {
            workers[turn.fetch_add(1, Ordering::Relaxed) % 2].submit(task, Wait::NONE)
        })
    });
}

/// One worker that reads its clock between its last look at the queue and parking.
struct ReadsTheClockAndParks {
    tasks: mpsc::Sender<Task>,
    worker: Thread,
}

impl ReadsTheClockAndParks {
    fn start(clock: AnyClock) -> Self {
        let (tasks, queue) = mpsc::channel::<Task>();
        let worker = thread::spawn(move || {
            loop {
                match queue.try_recv() {
                    Ok(task) => _ = task.run(),
                    Err(TryRecvError::Disconnected) => return,
                    Err(TryRecvError::Empty) => {
                        clock.now();
                        thread::park();
                    }
                }
            }
        });
        Self { tasks, worker: worker.thread().clone() }
    }
}

impl Executor for ReadsTheClockAndParks {
    fn submit(&self, task: Task, _: Wait) -> Result<(), Refused<Task>> {
        self.tasks.send(task).unwrap();
        self.worker.unpark();
        Ok(())
    }
}

#[test]
fn a_broken_executor_fails_by_the_promise_that_it_breaks() {
    let cases: &[(fn(), &str)] = &[
        (|| check_broken_executor(Fault::RunsOneTwice), "runs exactly once\na task ran 2 times"),
        (|| check_broken_executor(Fault::LosesOne), "runs exactly once\nit hung"),
        (|| check_broken_executor(Fault::IgnoresTheWait), "waits no longer than it may"),
        (|| check_broken_executor(Fault::LeaksAWake), "from another thread\nit hung"),
        (|| check_broken_executor(Fault::BoundsAWake), "takes a future that is woken"),
        (|| check_broken_executor(Fault::BlocksAnAsyncSubmit), "is woken by room\nit hung"),
        (|| check_broken_executor(Fault::NeverWakesAnAsyncSubmit), "is woken by room\nit hung"),
        (
            || check_broken_backend(BackendFault::ReportsNoDiscard),
            "shutdown)\nthe counts are wrong",
        ),
        (|| check_broken_backend(BackendFault::IsNeverIdle), "(as it is, Pool, shutdown)\nit hung"),
        (check_a_backend_that_ignores_a_shutdown, "the submitters that wait for room\nit hung"),
        (check_a_discipline_that_keeps_tombstones, "no lasting memory\nits footprint rose"),
        (check_workers_that_take_turns_even_when_blocked, "a hook that blocks swallows no wake-up"),
        (
            || check_wake_ups(1, ReadsTheClockAndParks::start),
            "a clock that blocks swallows no wake-up",
        ),
    ];
    // All at once, since each hang takes seconds to tell.
    let checks: Vec<_> = cases.iter().map(|&(check, _)| thread::spawn(check)).collect();
    for (check, (_, promise)) in checks.into_iter().zip(cases) {
        let failure = check.join().expect_err(&format!("nothing failed with: {promise}"));
        let message = message_of(&*failure);
        assert!(message.contains(promise), "expected {promise:?}, but it failed with: {message}");
    }
}
