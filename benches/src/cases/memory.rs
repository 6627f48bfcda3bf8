//! What tasks and timers take from the heap, and whether they give it back.

use std::hint::black_box;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use shiftwork_pool::{FifoPool, ScheduledPool, ScopeExt, ThreadPool};

use super::delays::distant_delay;
use super::forks::{fib_argument, fib_value};
use super::timers::set_and_fire;
use super::{MILLION, seeded};
use crate::contenders::channel_pool::Channel;
use crate::contenders::pool::{Pool, Rayon, Threadpool, Tokio};
use crate::contenders::timer::{ScheduledThreadPool, Timers, TokioSleep};
use crate::contenders::with_contenders;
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
    let fib = fib_argument(setup, 30);
    let fib_title = format!("the peak of fib({fib}), with a scope for each fork");
    vec![
        with_contenders!(
            allocations("allocations-execute", "execute"),
            execute_allocations(workers, few),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, Threadpool]
        ),
        with_contenders!(
            allocations("allocations-spawn", "spawn and join"),
            spawn_allocations(workers, few),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, Threadpool]
        ),
        with_contenders!(
            case("scope-bytes", Group::Pools, fib_title, Unit::Bytes),
            scope_bytes(workers, fib),
            [ThreadPool, Rayon]
        )
        .variation(),
        with_contenders!(
            pending("timer-bytes", ""),
            timer_bytes(workers, many),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
        with_contenders!(
            pending("timer-bytes-handle", ", with its handle"),
            timer_and_handle_bytes(workers, many),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        ),
        with_contenders!(
            left("left-after-tasks", Group::Pools, "queued tasks have run"),
            left_after_tasks(workers, many),
            [ThreadPool, FifoPool, Channel, Rayon, Tokio, Threadpool]
        ),
        with_contenders!(
            left("left-after-firing", Group::Timers, "timers have fired"),
            left_after_firing(workers, many),
            [ScheduledPool, TokioSleep, ScheduledThreadPool]
        )
        .variation(),
        with_contenders!(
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
    assert_eq!(pool.spawn_and_sum((0..tasks).map(forty_bytes)), checksum(tasks));
    heap.allocations() as f64 / tasks as f64
}

/// A pool that can run two closures in a scope: one as a task, and the other on this thread.
trait Fork: Pool {
    fn fork(&self, task: impl FnOnce() + Send, here: impl FnOnce() + Send);
}

impl Fork for ThreadPool {
    fn fork(&self, task: impl FnOnce() + Send, here: impl FnOnce() + Send) {
        self.scope(|scope| {
            scope.execute(task);
            here();
        });
    }
}

impl Fork for Rayon {
    fn fork(&self, task: impl FnOnce() + Send, here: impl FnOnce() + Send) {
        self.scope(|scope| {
            scope.spawn(|_| task());
            here();
        });
    }
}

fn scope_bytes<P: Fork>(workers: usize, n: u64) -> f64 {
    fn fib(pool: &impl Fork, n: u64) -> u64 {
        if n < 2 {
            return n;
        }
        let (mut first, mut second) = (0, 0);
        pool.fork(|| first = fib(pool, n - 1), || second = fib(pool, n - 2));
        first + second
    }
    let pool = P::ready(workers);
    let heap = HeapGauge::start();
    assert_eq!(fib(&pool, n), fib_value(n), "a fork was lost");
    heap.peak() as f64
}

/// What is held once workers have caught up with whatever they do in the background.
fn held_when_idle(heap: &HeapGauge) -> f64 {
    let mut before = None;
    while before.replace(heap.held()) != before {
        thread::sleep(Duration::from_millis(20));
    }
    heap.held() as f64
}

fn percent_left(heap: &HeapGauge) -> f64 {
    100.0 * held_when_idle(heap) / heap.peak() as f64
}

/// Sixteen bytes for a closure to capture, whose count shows that the closure still exists.
type Capture = (usize, Arc<()>);

/// Calls `set(due, capture)` for each timer, with a time that is far off.
fn set_distant(timers: usize, mut set: impl FnMut(Instant, Capture)) {
    let (mut rng, now, capture) = (seeded(), Instant::now(), Arc::new(()));
    for number in 0..timers {
        set(now + distant_delay(&mut rng), (number, Arc::clone(&capture)));
    }
    assert_eq!(Arc::strong_count(&capture) - 1, timers, "a timer was lost");
}

fn timer_bytes<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let heap = HeapGauge::start();
    set_distant(timers, |due, capture| {
        executor.execute_at(due, move || drop(capture));
    });
    held_when_idle(&heap) / timers as f64
}

fn spawn_distant<T: Timers>(executor: &T, timers: usize) -> Vec<T::Handle> {
    let mut handles = Vec::with_capacity(timers);
    set_distant(timers, |due, capture| {
        handles.push(executor.spawn_at(due, move || drop(capture)));
    });
    handles
}

fn timer_and_handle_bytes<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let heap = HeapGauge::start();
    let _handles = spawn_distant(&executor, timers);
    held_when_idle(&heap) / timers as f64
}

fn left_after_cancelling<T: Timers>(workers: usize, timers: usize) -> f64 {
    let executor = T::start(workers);
    let heap = HeapGauge::start();
    let handles = spawn_distant(&executor, timers);
    held_when_idle(&heap);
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
    static LATCH: RwLock<()> = RwLock::new(());
    let tally = Tally::start();
    let closed = LATCH.write();
    for number in 0..tasks {
        pool.execute(move || {
            if LATCH.is_locked_exclusive() {
                drop(LATCH.read());
            }
            Tally::mark(number);
        });
    }
    drop(closed);
    tally.wait_for(tasks);
}
