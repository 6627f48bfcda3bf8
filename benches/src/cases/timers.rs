//! Executors of timers: what they cost to fire and to shut down, and how punctual they are.

use std::future::poll_fn;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::sync::WaitGroup;
use shiftwork_pool::ScheduledPool;
use tokio_util::time::DelayQueue;

use super::delays::distant_delay;
use super::{MILLION, seeded};
use crate::contenders::pool::Boxed;
use crate::contenders::timer::{
    ScheduledThreadPool, TOKIO_CURRENT_THREAD, TimedShutdown, Timers, TokioDelayQueue, TokioSleep,
    tokio_with_timers,
};
use crate::contenders::{Named, with_contenders};
use crate::output::count;
use crate::probe::{self, Tally, checksum, cpu_time_per, median, nanos};
use crate::{Case, Group, Setup, Side, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let timers = setup.size(MILLION);
    let samples = setup.size(200);
    let case = |name, title: String, unit| Case::new(Group::Timers, name, title, unit);

    let fire_title = format!("processor time to set and fire {} timers", count(timers));
    let handles_title = format!("processor time for {} timers with handles", count(timers));
    let late_title = "how late a timer fires, median".to_owned();
    let shutdown_title = format!("shutdown_timeout(10 ms), {} timers", count(timers));
    vec![
        with_contenders!(
            case("timer-fire", fire_title, Unit::CpuNs),
            fire(workers, timers),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        )
        .peer(TokioDelayQueue::NAME, move || fire_from_delay_queue(timers)),
        case("timer-fire-handles", handles_title, Unit::CpuNs)
            .ours(ScheduledPool::NAME, move || fire_and_join(timers))
            .peer(TOKIO_CURRENT_THREAD, move || fire_and_await(timers)),
        with_contenders!(
            case("timer-lateness", late_title, Unit::Ns),
            lateness(workers, samples),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
        with_contenders!(
            case("timer-shutdown", shutdown_title, Unit::Ns),
            shutdown(workers, timers),
            [ScheduledPool, TokioSleep]
        )
        .variation(),
    ]
}

/// Numbers and due times in random order, and the time by which all are due. A million fall due
/// over the second half of the next two seconds; fewer, as densely but sooner.
fn schedule(timers: usize) -> (impl Iterator<Item = (usize, Instant)>, Instant) {
    let mut rng = seeded();
    let window = Duration::from_micros(timers as u64);
    let first = Instant::now() + window;
    let due = move |number| (number, first + Duration::from_nanos(rng.u64(..timers as u64 * 1000)));
    ((0..timers).map(due), first + window)
}

/// Waits asleep, where watching each timer fire would add to the processor time.
fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}

fn fire<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    probe::pause_for_threads();
    cpu_time_per(timers, || set_and_fire(&executor, timers))
}

pub(super) fn set_and_fire(executor: &impl Timers, timers: usize) {
    let tally = Tally::start();
    let (schedule, end) = schedule(timers);
    schedule.for_each(|(number, due)| executor.execute_at(due, move || Tally::mark(number)));
    sleep_until(end);
    tally.wait_for(timers);
}

/// One task sets the closures and runs them, so nothing is locked or crosses threads.
fn fire_from_delay_queue(timers: usize) -> f64 {
    let runtime = tokio_with_timers();
    let tally = Tally::start();
    let job = async {
        let mut queue = DelayQueue::<Boxed>::new();
        for (number, due) in schedule(timers).0 {
            queue.insert_at(Box::new(move || Tally::mark(number)), due.into());
        }
        while let Some(expired) = poll_fn(|context| queue.poll_expired(context)).await {
            expired.into_inner()();
        }
        tally.wait_for(timers);
    };
    cpu_time_per(timers, || runtime.block_on(job))
}

/// One worker, as the peer has one thread.
fn fire_and_join(timers: usize) -> f64 {
    use shiftwork_pool::prelude::*;

    let pool = <ScheduledPool as Timers>::start(1);
    probe::pause_for_threads();
    cpu_time_per(timers, || {
        let (schedule, end) = schedule(timers);
        let spawn = |(number, due)| pool.at(due).spawn(move || number as u64).expect("it is open");
        let handles: Vec<_> = schedule.map(spawn).collect();
        sleep_until(end);
        let sum = handles.into_iter().map(|handle| handle.join().expect("it fires")).sum();
        check_results(sum, timers);
    })
}

fn fire_and_await(timers: usize) -> f64 {
    let runtime = tokio_with_timers();
    let job = async {
        let (schedule, end) = schedule(timers);
        let spawn = |(number, due): (usize, Instant)| {
            tokio::spawn(async move {
                tokio::time::sleep_until(due.into()).await;
                number as u64
            })
        };
        let handles: Vec<_> = schedule.map(spawn).collect();
        tokio::time::sleep_until(end.into()).await;
        let mut sum = 0;
        for handle in handles {
            sum += handle.await.expect("it fires");
        }
        check_results(sum, timers);
    };
    cpu_time_per(timers, || runtime.block_on(job))
}

fn check_results(sum: u64, timers: usize) {
    assert_eq!(sum, checksum(timers), "a handle gave the wrong result");
}

/// How long the call takes, when every timer is far off and is to be discarded.
fn shutdown<T: TimedShutdown>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let (freed, registered) = (WaitGroup::new(), WaitGroup::new());
    let (mut rng, now) = (seeded(), Instant::now());
    for capture in std::iter::repeat_n(Arc::new(freed.clone()), timers) {
        executor.execute_at(now + distant_delay(&mut rng), move || drop(capture));
    }
    let last = registered.clone();
    executor.execute_at(now, move || drop(last));
    registered.wait();

    let start = Instant::now();
    let remains = executor.shutdown_within(Duration::from_millis(10));
    let cost = nanos(start.elapsed());
    // Timers that are freed in the background must not count against the next contender.
    drop(remains);
    freed.wait();
    cost
}

/// One timer at a time, due in one to three milliseconds, so at any phase of a coarse clock's tick.
fn lateness<T: Timers + Named>(workers: usize, samples: usize) -> f64 {
    let executor = match T::SIDE {
        Side::Ours => T::start(workers),
        // Our pool asks for this itself.
        Side::Peer => probe::with_least_timer_slack(|| T::start(workers)),
    };
    let mut rng = seeded();
    median((0..samples).map(|_| {
        let (sender, fired) = mpsc::sync_channel(1);
        let due = Instant::now() + Duration::from_micros(rng.u64(1000..3000));
        executor.execute_at(due, move || {
            sender.send(Instant::now()).expect("the receiver waits");
        });
        let at = fired.recv().expect("the timer fires");
        nanos(at.checked_duration_since(due).expect("no timer is early"))
    }))
}
