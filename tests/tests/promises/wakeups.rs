//! User code that blocks, be it a destructor, a hook or a clock, swallows no wake-up.

use std::sync::Arc;

use shiftwork_adaptor::{DeadlineAdaptor, InlineExecutor, SchedulingAdaptor};
use shiftwork_pool::{DeadlinePool, ScheduledPool};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::{
    Deadline, DeadlineHandle, DeadlineQueue, DelayQueue, Late, ManualClock, Queue, Task,
    TimerHandle, Wait,
};
use shiftwork_tests::clocks::{BeforeSleep, JumpingClock};
use shiftwork_tests::{Background, HOUR, Latch, cases, on_drop, tests, thread_pool};

use crate::timers::MS;

/// Makes `wake_up` happen while a thread is blocked at `latch`, and then lets that thread go on. A
/// clock may be blocked under a queue's lock, so `wake_up` need not return before that.
fn while_blocked<T: Send + 'static>(
    latch: Latch,
    wake_up: impl FnOnce() -> T + Send + 'static,
) -> T {
    latch.wait_until_reached();
    let call = Background::until_blocked(wake_up);
    drop(latch);
    call.result("the call that wakes the thread returns")
}

fn a_task_submitted_meanwhile_runs(latch: Latch, executor: impl Executor + 'static) {
    let task = while_blocked(latch, move || executor.spawn(|| 7).unwrap());
    assert_eq!(Background::start(|| task.join()).result("the next task runs"), Ok(7));
}

/// Makes a job that is blocked at the latch when it is discarded.
type Blocking = fn(&Latch) -> Task;

fn destructor(latch: &Latch) -> Task {
    Task::new(on_drop(latch.blocker()))
}

fn hook(latch: &Latch) -> Task {
    let block = latch.blocker();
    Task::new(|| ()).on_finish(move |_| block())
}

fn jumping_pool(workers: usize) -> DeadlinePool {
    let builder = DeadlinePool::builder(Late::DropExpired).workers(workers);
    builder.clock(JumpingClock::default()).build().unwrap()
}

fn jumping_adaptor() -> DeadlineAdaptor {
    let builder = DeadlineAdaptor::builder(Late::DropExpired).clock(JumpingClock::default());
    builder.build(thread_pool(1)).unwrap()
}

fn an_executor_goes_on_after_a_discard_that_blocks(jobs: &DeadlineHandle, blocking: Blocking) {
    let latch = Latch::default();
    jobs.wait_idle();
    jobs.within(MS).submit(blocking(&latch), Wait::NONE).unwrap();
    a_task_submitted_meanwhile_runs(latch, jobs.clone());
}

cases!(guarded an_executor_goes_on_after_a_discard_that_blocks {
    destructor_in_a_pool_of_four(&jumping_pool(4), destructor),
    destructor_in_a_pool_of_one(&jumping_pool(1), destructor),
    hook_in_a_pool(&jumping_pool(4), hook),
    destructor_in_an_adaptor(&jumping_adaptor(), destructor),
    hook_in_an_adaptor(&jumping_adaptor(), hook),
});

fn a_timer_thread_whose_clock_blocks_hears_of_an_earlier_timer(latch: Latch, timers: &TimerHandle) {
    timers.wait_idle();
    timers.after(HOUR).execute(|| ()).unwrap();
    a_task_submitted_meanwhile_runs(latch, timers.clone());
}

tests! {
    fn a_scheduled_pool_goes_on_after_its_clock_blocks() {
        let latch = Latch::default();
        let builder = ScheduledPool::builder().workers(2).clock(BeforeSleep(latch.blocker()));
        a_timer_thread_whose_clock_blocks_hears_of_an_earlier_timer(latch, &builder.build().unwrap());
    }

    fn a_scheduling_adaptor_goes_on_after_its_clock_blocks() {
        let latch = Latch::default();
        let builder = SchedulingAdaptor::builder().clock(BeforeSleep(latch.blocker()));
        let timers = builder.build(InlineExecutor).unwrap();
        a_timer_thread_whose_clock_blocks_hears_of_an_earlier_timer(latch, &timers);
    }

    fn a_consumer_whose_clock_blocks_hears_of_an_earlier_item() {
        let latch = Latch::default();
        let queue = Arc::new(DelayQueue::unbounded().with_clock(BeforeSleep(latch.blocker())));
        queue.push_after(HOUR, "later").unwrap();
        let own = Arc::clone(&queue);
        let consumer = Background::start(move || own.pop());
        while_blocked(latch, move || queue.push_at(queue.now(), "now").unwrap());
        assert_eq!(consumer.result("the consumer gets the item that is due"), Ok("now"));
    }

    fn a_consumer_whose_discard_hook_blocks_hears_of_the_next_job() {
        let latch = Latch::default();
        let (queue, block) = (DeadlineQueue::builder(Late::DropExpired).build().unwrap(), latch.blocker());
        let queue = Arc::new(queue.with_clock(JumpingClock::default()).on_discard(move |_, _| block()));
        let own = Arc::clone(&queue);
        let consumer = Background::until_blocked(move || own.pop().unwrap().0);
        queue.push(Deadline::within(MS), "expired").unwrap();
        while_blocked(latch, move || queue.push(Deadline::default(), "live").unwrap());
        assert_eq!(consumer.result("the consumer gets the live job"), "live");
    }

    fn a_producer_whose_clock_blocks_hears_of_room() {
        let latch = Latch::default();
        let queue = DeadlineQueue::builder(Late::Run).bounded(1, HOUR).build().unwrap();
        let queue = Arc::new(queue.with_clock(BeforeSleep(latch.blocker())));
        queue.push(Deadline::default(), "first").unwrap();
        let own = Arc::clone(&queue);
        let producer = Background::start(move || own.push(Deadline::within(HOUR), "second"));
        while_blocked(latch, move || queue.pop().unwrap().0);
        producer.result("the producer takes the room").unwrap();
    }

    fn a_producer_that_discards_a_job_whose_destructor_blocks_hears_of_room() {
        let (latch, clock) = (Latch::default(), ManualClock::new());
        let queue = DeadlineQueue::builder(Late::DropExpired).bounded(1, HOUR).build().unwrap();
        let queue = Arc::new(queue.with_clock(clock.clone()));
        queue.push(Deadline::within(MS), destructor(&latch)).unwrap();
        // Overfilled, so that the discard leaves it full.
        queue.offer(Deadline::default(), Task::new(|| ()), Wait::ADMITTED).unwrap();
        let own = Arc::clone(&queue);
        let producer = Background::until_blocked(move || own.push(Deadline::default(), Task::new(|| ())));
        clock.advance(2 * MS);
        while_blocked(latch, move || drop(queue.pop().unwrap()));
        producer.result("the producer takes the room").unwrap();
    }
}
