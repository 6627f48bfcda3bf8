//! The everyday spellings, which must go on compiling as they are.

use std::error::Error;
use std::time::Duration;

use shiftwork_adaptor::{DeadlineAdaptor, SchedulingAdaptor, SerialExecutor, from_fn};
use shiftwork_pool::prelude::*;
use shiftwork_pool::*;
use shiftwork_scheduler::{Lifo, Scheduler, SyncQueue};
use shiftwork_tests::HOUR;

fn work() {}

#[test]
fn queues_need_no_trait() -> Result<(), Box<dyn Error + Send + Sync>> {
    use shiftwork_sync_queue::{FifoQueue, PriorityQueue};
    use shiftwork_timed_queue::DelayQueue;

    let q = FifoQueue::bounded(1024);
    q.push("a")?;
    assert_eq!(q.pop()?, "a");
    let q = PriorityQueue::unbounded();
    q.push(9, "a")?;
    let q = DelayQueue::unbounded();
    let ticket = q.push_after(HOUR, "a")?;
    let back: Option<&str> = q.remove(ticket);
    q.close();
    let rest: Vec<&str> = q.drain();
    assert_eq!((back, rest), (Some("a"), vec![]));
    Ok(())
}

#[test]
fn executors_compose() -> Result<(), Box<dyn Error + Send + Sync>> {
    let pool = ThreadPool::builder().workers(4).name("io").bounded(1000, HOUR).build()?;
    pool.execute(work)?;
    assert_eq!(pool.spawn(|| 6 * 7)?.join()?, 42);

    let jobs = PriorityPool::builder().build()?;
    jobs.priority(9).spawn(work)?;

    let clock = ManualClock::new();
    let timers = ScheduledPool::builder().clock(clock.clone()).build()?;
    timers.after(HOUR).spawn(work)?;
    let beat = timers.every(HOUR).start(work)?;
    beat.cancel();

    let gate = DeadlinePool::builder(Late::DropHopeless)
        .bounded(1000, HOUR)
        .shed_at(Importance::Low, 800)
        .build()?;
    gate.within(HOUR).importance(Importance::Low).cost(Duration::ZERO).try_spawn(work)?;

    let timers = SchedulingAdaptor::new(from_fn(|task| {
        rayon::spawn(|| {
            task.run();
        })
    }))?;
    let serial = SerialExecutor::new(jobs.priority(9));
    let gate = DeadlineAdaptor::builder(Late::Run).max_in_flight(4).build(pool.handle())?;
    let custom = Scheduler::builder(SyncQueue::new(Lifo::new()))
        .workers(2)
        .build(|_worker_index| |task: Task| task.run())?;
    for executor in [&timers as &dyn Executor, &serial, &gate, &custom] {
        assert_eq!(executor.spawn(|| 1)?.join()?, 1);
    }

    pool.wait_idle();
    let done: u64 = pool.stats().completed;
    let backlog: Vec<Task> = pool.shutdown_now();
    assert_eq!((done, backlog.len()), (3, 0));
    Ok(())
}
