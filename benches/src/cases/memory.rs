//! What tasks and timers take from the heap, and whether they give it back.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use shiftwork_pool::{FifoPool, ScheduledPool, ThreadPool};

use super::timers::{far_off, set_and_fire};
use super::{MILLION, seeded};
use crate::contenders::enter;
use crate::contenders::pool::{Channel, Pool, Rayon, Threadpool, Tokio};
use crate::contenders::timer::{ScheduledThreadPool, Timers, TokioSleep};
use crate::output::count;
use crate::probe::{HeapGauge, Tally, checksum};
use crate::{Case, Group, Setup, Unit};

pub(super) fn cases(setup: Setup) -> Vec<Case> {
    let workers = setup.workers;
    let few = setup.size(100_000);
    let many = setup.size(MILLION);
    let case =
        |name, group, title, unit| Case::new(Group::Memory, name, title, unit).also_in(group);
    let pending = |name, with| {
        let title = format!("each of {} pending timers{with}", count(many));
        case(name, Group::Timers, title, Unit::Bytes)
    };
    let left = |name, group, what| {
        let title = format!("share of the peak still held after {} {what}", count(many));
        case(name, group, title, Unit::Percent)
    };
    let allocations = |name, verb| {
        case(name, Group::Pools, format!("{verb} of a 40-byte closure"), Unit::Allocations)
    };
    vec![
        enter!(
            allocations("allocations-execute", "execute"),
            execute_allocations(workers, few),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, Threadpool]
        ),
        enter!(
            allocations("allocations-spawn", "spawn and join"),
            spawn_allocations(workers, few),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, Threadpool]
        ),
        enter!(
            pending("timer-bytes", ""),
            timer_bytes(workers, many),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
        enter!(
            pending("timer-bytes-handle", ", with its handle"),
            timer_and_handle_bytes(workers, many),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
        enter!(
            left("left-after-tasks", Group::Pools, "queued tasks have run"),
            left_after_tasks(workers, many),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, Threadpool]
        ),
        enter!(
            left("left-after-firing", Group::Timers, "timers have fired"),
            left_after_firing(workers, many),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        )
        .variation(),
        enter!(
            left("left-after-cancelling", Group::Timers, "timers were cancelled"),
            left_after_cancelling(workers, many),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
    ]
}

/// A closure of 40 bytes that returns `number`.
fn forty_bytes(number: usize) -> impl FnOnce() -> u64 + Send + 'static {
    let words = [number as u64; 5];
    move || black_box(words)[0]
}

fn execute_allocations<P: Pool>(workers: usize, tasks: usize) -> f64 {
    let pool = P::ready(workers);
    let tally = Tally::start();
    let heap = HeapGauge::start();
    for task in (0..tasks).map(forty_bytes) {
        pool.execute(move || Tally::mark(task() as usize));
    }
    tally.wait_for(tasks);
    heap.allocations() as f64 / tasks as f64
}

fn spawn_allocations<P: Pool>(workers: usize, tasks: usize) -> f64 {
    let pool = P::ready(workers);
    let heap = HeapGauge::start();
    assert_eq!(pool.gather((0..tasks).map(forty_bytes)), checksum(tasks));
    heap.allocations() as f64 / tasks as f64
}

/// What is held once workers have caught up with whatever they do in the background.
fn held_at_rest(heap: &HeapGauge) -> f64 {
    let mut before = None;
    while before.replace(heap.held()) != before {
        thread::sleep(Duration::from_millis(20));
    }
    heap.held() as f64
}

fn percent_left(heap: &HeapGauge) -> f64 {
    100.0 * held_at_rest(heap) / heap.peak() as f64
}

/// Sixteen bytes for a closure to capture, whose count shows that the closure still exists.
type Witness = (usize, Arc<()>);

/// Calls `set(due, witness)` for each timer, with a time that is far off.
fn set_far_off(timers: usize, mut set: impl FnMut(Instant, Witness)) {
    let (mut rng, now, witness) = (seeded(), Instant::now(), Arc::new(()));
    for number in 0..timers {
        set(now + far_off(&mut rng), (number, Arc::clone(&witness)));
    }
    assert_eq!(Arc::strong_count(&witness) - 1, timers, "a timer was lost");
}

fn timer_bytes<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let heap = HeapGauge::start();
    set_far_off(timers, |due, witness| {
        executor.execute_at(due, move || drop(witness));
    });
    held_at_rest(&heap) / timers as f64
}

fn spawn_far_off<T: Timers>(executor: &T, timers: usize) -> Vec<T::Handle> {
    let mut handles = Vec::with_capacity(timers);
    set_far_off(timers, |due, witness| {
        handles.push(executor.spawn_at(due, move || drop(witness)));
    });
    handles
}

fn timer_and_handle_bytes<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let heap = HeapGauge::start();
    let _handles = spawn_far_off(&executor, timers);
    held_at_rest(&heap) / timers as f64
}

fn left_after_cancelling<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let heap = HeapGauge::start();
    let handles = spawn_far_off(&executor, timers);
    held_at_rest(&heap);
    handles.into_iter().for_each(T::cancel);
    percent_left(&heap)
}

fn left_after_firing<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let heap = HeapGauge::start();
    set_and_fire(&executor, timers);
    percent_left(&heap)
}

fn left_after_tasks<P: Pool>(workers: usize, tasks: usize) -> f64 {
    let pool = P::ready(workers);
    let heap = HeapGauge::start();
    burst(&pool, tasks);
    percent_left(&heap)
}

/// Runs tasks that are all held back until the last has been queued.
pub(super) fn burst(pool: &impl Pool, tasks: usize) {
    static GATE: RwLock<()> = RwLock::new(());
    let tally = Tally::start();
    let closed = GATE.write();
    for number in 0..tasks {
        pool.execute(move || {
            if GATE.is_locked_exclusive() {
                drop(GATE.read());
            }
            Tally::mark(number);
        });
    }
    drop(closed);
    tally.wait_for(tasks);
}
