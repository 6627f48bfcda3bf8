//! Each rebuilt executor passes the kit, and does what is particular to it.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use shiftwork_blocks::{
    DeadlinePool, ScheduledPool, SerialExecutor, ThreadPool, scheduling_adaptor, thread_pool,
};
use shiftwork_scheduler::prelude::*;
use shiftwork_scheduler::testkit::{check_executor, check_shutdown, check_wake_ups};
use shiftwork_scheduler::{
    AnyClock, DeadlineQueue, Due, Handle, Importance, JoinError, JoinHandle, Late, ManualClock,
    Reason, SchedulerBuilder, StealQueue, Task,
};

const MINUTE: Duration = Duration::from_secs(60);

fn workers(count: usize) -> SchedulerBuilder<()> {
    SchedulerBuilder::new().workers(count)
}

fn pool(count: usize) -> ThreadPool {
    thread_pool(workers(count)).unwrap()
}

/// As `join`, but a hang is a failure.
#[track_caller]
fn result<T>(handle: JoinHandle<T>) -> Result<T, JoinError> {
    handle.join_timeout(MINUTE).expect("the task never ended")
}

/// Occupies a worker until the sender is dropped.
fn occupy(executor: &impl Executor) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    let (started, has_started) = mpsc::channel();
    let wait = move || {
        started.send(()).unwrap();
        _ = released.recv();
    };
    executor.execute(wait).unwrap();
    has_started.recv_timeout(MINUTE).expect("the task never started");
    release
}

/// Runs the kit on what `make` builds, which runs `at_once` tasks at a time given two workers.
fn check<E: Executor + 'static>(
    at_once: usize,
    make: impl Fn(SchedulerBuilder<()>, AnyClock) -> E,
) {
    check_executor(|| make(workers(2), AnyClock::default()));
    check_executor(|| make(workers(2).bounded(3, MINUTE), AnyClock::default()));
    check_wake_ups(at_once, |clock| make(workers(2), clock));
}

fn bounded() -> SchedulerBuilder<()> {
    workers(1).bounded(3, MINUTE)
}

#[test]
fn thread_pool_passes_the_kit() {
    check(2, |settings, _| thread_pool(settings).unwrap());
    check_shutdown(thread_pool(bounded()).unwrap(), ThreadPool::shutdown);
}

#[test]
fn scheduled_pool_passes_the_kit() {
    check(2, |settings, clock| ScheduledPool::start(settings, clock).unwrap());
    let timers = ScheduledPool::start(bounded(), ManualClock::new()).unwrap();
    check_shutdown(timers, ScheduledPool::shutdown);
}

#[test]
fn deadline_pool_passes_the_kit() {
    let jobs = || DeadlineQueue::builder(Late::DropHopeless);
    check(2, |settings, clock| {
        DeadlinePool::start(settings, jobs().build().unwrap().with_clock(clock)).unwrap()
    });
    let full_at_3 = jobs().bounded(3, MINUTE).build().unwrap();
    check_shutdown(DeadlinePool::start(workers(1), full_at_3).unwrap(), DeadlinePool::shutdown);
}

#[test]
fn scheduling_adaptor_passes_the_kit() {
    check(2, |settings, clock| scheduling_adaptor(settings, clock, pool(2)).unwrap());
}

#[test]
fn serial_executor_passes_the_kit() {
    check(1, |settings, _| SerialExecutor::new(settings, pool(2)).unwrap());
    check_shutdown(SerialExecutor::new(bounded(), pool(2)).unwrap(), SerialExecutor::shutdown);
}

#[test]
fn thread_pool_finishes_nested_joins_on_one_worker() {
    fn depth(pool: Handle<StealQueue<Task>>, left: u32) -> u32 {
        let inner = pool.clone();
        let below = |left| pool.spawn(move || depth(inner, left)).unwrap().join().unwrap() + 1;
        left.checked_sub(1).map_or(0, below)
    }
    let pool = pool(1);
    let handle = pool.handle();
    assert_eq!(result(pool.spawn(|| depth(handle, 100)).unwrap()), Ok(100));
}

#[test]
fn thread_pool_steals_the_child_of_a_blocked_task() {
    let pool = pool(2);
    let handle = pool.handle();
    // A join with a timeout never runs the task itself.
    let parent = pool.spawn(move || result(handle.spawn(|| "stolen").unwrap())).unwrap();
    assert_eq!(result(parent), Ok(Ok("stolen")));
}

#[test]
fn scheduled_pool_runs_what_is_due_and_discards_the_rest_at_shutdown() {
    let clock = ManualClock::new();
    let pool = ScheduledPool::start(workers(2), clock.clone()).unwrap();
    let timers = pool.timers();
    let [soon, later] = [3, 4].map(|n| timers.after(n * MINUTE).spawn(move || n).unwrap());
    let _beat = timers.every(MINUTE).catch_up().start(|| ()).unwrap();

    clock.advance(3 * MINUTE);
    assert!(timers.wait_idle_timeout(MINUTE));
    assert_eq!(timers.stats().completed, 1 + 3);
    pool.shutdown();
    assert_eq!([soon, later].map(result), [Ok(3), Err(JoinError::Discarded(Reason::Shutdown))]);
}

#[test]
fn deadline_pool_orders_sheds_and_expires() {
    let clock = ManualClock::new();
    let jobs = DeadlineQueue::builder(Late::DropExpired).shed_at(Importance::Low, 3);
    let jobs = jobs.build().unwrap().with_clock(clock.clone());
    let pool = DeadlinePool::start(workers(1), jobs).unwrap();
    let (busy, (log, order)) = (occupy(&pool), mpsc::channel());
    let [_, missed, _] = [9, 1, 5].map(|minutes| {
        let log = log.clone();
        pool.within(minutes * MINUTE).spawn(move || log.send(minutes).unwrap()).unwrap()
    });
    let shed = pool.importance(Importance::Low).execute(|| ());
    assert_eq!(shed.unwrap_err().reason(), Reason::Shed);

    clock.advance(2 * MINUTE);
    assert_eq!(result(missed), Err(JoinError::Discarded(Reason::TooLate)));
    drop(busy);
    assert!(pool.wait_idle_timeout(MINUTE));
    assert!(order.try_iter().eq([5, 9]));
    assert_eq!((pool.deadline_stats().on_time, pool.deadline_stats().expired), (3, 1));
}

#[test]
fn scheduling_adaptor_forwards_past_a_full_host_and_counts_until_the_end() {
    let (clock, host) = (ManualClock::new(), thread_pool(bounded()).unwrap());
    let timers = scheduling_adaptor(workers(1), clock.clone(), host.handle()).unwrap();
    let busy = occupy(&host);
    while host.try_execute(|| ()).is_ok() {}
    let timer = timers.key(Due::After(MINUTE)).spawn(|| "rang").unwrap();
    assert!(timers.wait_idle_timeout(MINUTE));

    clock.advance(MINUTE);
    assert!(!timers.wait_idle_timeout(Duration::from_millis(10)));
    drop(busy);
    assert!(timers.wait_idle_timeout(MINUTE));
    assert_eq!((result(timer), timers.stats().completed), (Ok("rang"), 1));
}

#[test]
fn serial_executor_keeps_order_and_gives_way_on_its_host() {
    let host = pool(1);
    let serial = SerialExecutor::new(workers(1), host.handle()).unwrap();
    let (busy, (log, order)) = (occupy(&host), mpsc::channel());
    let note = |entry| {
        let log = log.clone();
        move || log.send(entry).unwrap()
    };
    (0..1000).for_each(|number| serial.execute(note(Some(number))).unwrap());
    host.execute(note(None)).unwrap();
    drop(busy);
    serial.shutdown();

    let order: Vec<_> = order.try_iter().collect();
    assert!(order.iter().flatten().copied().eq(0..1000));
    assert!(order[..200].contains(&None), "the host's own task waited for the backlog");
}

#[test]
fn serial_executor_runs_one_task_at_a_time() {
    let serial = Arc::new(SerialExecutor::new(workers(1), pool(4)).unwrap());
    let inner = Arc::clone(&serial);
    let joins_the_next = serial.spawn(move || inner.spawn(|| ()).unwrap().join()).unwrap();
    assert_eq!(result(joins_the_next), Ok(Err(JoinError::Deadlock)));

    let busy = occupy(&serial);
    let next = serial.spawn(|| ()).unwrap().join_timeout(Duration::from_millis(10)).unwrap_err();
    drop(busy);
    assert_eq!(result(next), Ok(()));
}

#[test]
fn serial_executor_discards_its_backlog_once_its_host_has_closed() {
    let host = pool(1);
    let serial = SerialExecutor::new(workers(1), host.handle()).unwrap();
    host.shutdown();
    assert_eq!(result(serial.spawn(|| ()).unwrap()), Err(JoinError::Discarded(Reason::Closed)));
    assert_eq!(serial.execute(|| ()).unwrap_err().reason(), Reason::Closed);
}
