//! A join finishes however deep it is, and one that could never finish says so.

use std::any::Any;
use std::sync::{Arc, mpsc};

use shiftwork_adaptor::prelude::*;
use shiftwork_adaptor::*;
use shiftwork_pool::{FifoPool, MapExt, ThreadPool, ThreadPoolHandle};
#[cfg(unix)]
use shiftwork_tests::fiber_thread;
use shiftwork_tests::{Background, Owner, cases, eventually, rayon_pool, tests, thread_pool};
use tokio::runtime::Builder;

use crate::fail;
use crate::timers::MS;

const DEPTH: u32 = 100_000;

/// Counts to `depth`, with a join for each step.
type Count = fn(ThreadPoolHandle, u32) -> u32;

fn chain(pool: ThreadPoolHandle, depth: u32) -> u32 {
    let link = |before: JoinHandle<u32>, _| pool.spawn(|| before.join().unwrap() + 1).unwrap();
    (0..depth).fold(pool.spawn(|| 0).unwrap(), link).join().unwrap()
}

fn nest(pool: ThreadPoolHandle, depth: u32) -> u32 {
    let Some(rest) = depth.checked_sub(1) else { return 0 };
    pool.clone().spawn(move || nest(pool, rest)).unwrap().join().unwrap() + 1
}

fn nest_maps(pool: ThreadPoolHandle, depth: u32) -> u32 {
    let own = pool.clone();
    let step = move |rest| nest_maps(own.clone(), rest) + 1;
    pool.map_unordered(depth.checked_sub(1), 1, step).map(Result::unwrap).sum()
}

/// The innermost task panics, and each of the others panics because its child did.
fn nest_panics(pool: ThreadPoolHandle, depth: u32) -> u32 {
    fn descend(pool: ThreadPoolHandle, depth: u32) {
        if depth == 0
            || pool.clone().spawn(move || descend(pool, depth - 1)).unwrap().join().is_err()
        {
            fail("the innermost task");
        }
    }
    let own = pool.clone();
    pool.spawn(move || descend(own, depth - 1)).unwrap().join().unwrap_err();
    pool.stats().panicked as u32
}

fn deep_joins_finish_on_one_worker(count: Count, depth: u32, stack_size: usize) {
    let pool = ThreadPool::builder().workers(1).stack_size(stack_size).build().unwrap();
    let handle = pool.handle();
    assert_eq!(pool.spawn(move || count(handle, depth)).unwrap().join(), Ok(depth));
}

cases!(alone deep_joins_finish_on_one_worker {
    each_task_joins_the_one_before(chain, DEPTH, 2 << 20),
    each_task_joins_its_child(nest, DEPTH, 2 << 20),
    on_a_small_stack(nest, DEPTH / 10, 128 << 10),
    through_map_unordered(nest_maps, DEPTH / 10, 2 << 20),
    with_a_panic_at_every_level(nest_panics, DEPTH / 10, 2 << 20),
});

/// An executor, and whatever must be kept alive with it.
type Kept = (Arc<dyn Executor>, Box<dyn Any>);

/// Builds an executor over a host.
type Wrap = fn(Arc<dyn Executor>) -> Kept;

fn kept(owner: impl Owner + 'static) -> Kept {
    (owner.executor(), Box::new(owner))
}

fn limited(host: impl Executor + 'static, max_in_flight: usize) -> DeadlineAdaptor {
    DeadlineAdaptor::builder(Late::Run).max_in_flight(max_in_flight).build(host).unwrap()
}

const DIRECT: Wrap = |host| (host, Box::new(()));
const SERIAL: Wrap = |host| kept(SerialExecutor::new(host));
const DEADLINE: Wrap = |host| kept(limited(host, 1));
const TIMER: Wrap = |host| {
    let timers = SchedulingAdaptor::new(host).unwrap();
    (Arc::new(timers.after(MS)), Box::new(timers))
};
const STACKED: Wrap = |host| kept(SerialExecutor::new(SchedulingAdaptor::new(host).unwrap()));

/// Has a task of the host join a task of an executor over that host, and returns what it got.
fn join_through(host: fn(usize) -> Kept, threads: usize, wrap: Wrap) -> Result<u8, JoinError> {
    let test = Background::start(move || {
        let (host, _host_owner) = host(threads);
        let (wrapper, _owner) = wrap(Arc::clone(&host));
        let (runs, ran) = mpsc::channel();
        let child = move || runs.send(()).map_or(0, |()| 7);
        let joined = host.spawn(move || wrapper.spawn(child).unwrap().join()).unwrap().join();
        ran.recv().expect("a task whose join was refused is left to run");
        joined.unwrap()
    });
    test.result("the join gives a result or reports a deadlock")
}

fn a_join_on_the_only_thread_gives_a_result_or_reports_a_deadlock(
    host: fn(usize) -> Kept,
    wrap: Wrap,
) {
    let joined = join_through(host, 1, wrap);
    assert!(matches!(joined, Ok(7) | Err(JoinError::Deadlock)), "{joined:?}");
}

fn a_join_with_a_thread_to_spare_gives_the_result(host: fn(usize) -> Kept) {
    for wrap in [DIRECT, SERIAL, DEADLINE, TIMER, STACKED] {
        assert_eq!(join_through(host, 2, wrap), Ok(7));
    }
}

const THREAD_POOL: fn(usize) -> Kept = |threads| kept(thread_pool(threads));
const FIFO_POOL: fn(usize) -> Kept =
    |threads| kept(FifoPool::builder().workers(threads).build().unwrap());
#[cfg(unix)]
const FIBERS: fn(usize) -> Kept = |_| kept(fiber_thread());
const SERIAL_HOST: fn(usize) -> Kept = |_| kept(SerialExecutor::new(thread_pool(4)));
const LIMITED_HOST: fn(usize) -> Kept = |slots| kept(limited(thread_pool(4), slots));
#[cfg(unix)]
const LIMITED_FIBERS: fn(usize) -> Kept = |slots| kept(limited(fiber_thread(), slots));
const TIMER_HOST: fn(usize) -> Kept =
    |threads| kept(SchedulingAdaptor::new(thread_pool(threads)).unwrap());
const RAYON: fn(usize) -> Kept = |threads| (Arc::new(rayon_pool(threads)), Box::new(()));
const TOKIO_BLOCKING: fn(usize) -> Kept = |threads| {
    let runtime = Builder::new_current_thread().max_blocking_threads(threads).build().unwrap();
    (Arc::new(from_tokio_blocking(runtime.handle().clone())), Box::new(runtime))
};

macro_rules! on_hosts {
    ($($(#[$attribute:meta])* $module:ident: $host:expr,)*) => {$(
        $(#[$attribute])*
        mod $module {
            use super::*;

            cases!(guarded a_join_on_the_only_thread_gives_a_result_or_reports_a_deadlock {
                direct($host, DIRECT),
                serial_executor($host, SERIAL),
                deadline_adaptor($host, DEADLINE),
                scheduling_adaptor($host, TIMER),
                two_adaptors($host, STACKED),
            });
        }
    )*};
}

on_hosts! {
    on_a_thread_pool: THREAD_POOL,
    on_a_fifo_pool: FIFO_POOL,
    on_a_serial_executor: SERIAL_HOST,
    on_a_scheduling_adaptor: TIMER_HOST,
    under_max_in_flight: LIMITED_HOST,
    #[cfg(unix)]
    under_max_in_flight_on_fibers: LIMITED_FIBERS,
}

// A bridge keeps no queue of its own, so it takes an adaptor to report the deadlock.
cases!(guarded a_join_on_the_only_thread_gives_a_result_or_reports_a_deadlock {
    serial_executor_on_rayon(RAYON, SERIAL),
    deadline_adaptor_on_rayon(RAYON, DEADLINE),
    scheduling_adaptor_on_rayon(RAYON, TIMER),
    two_adaptors_on_rayon(RAYON, STACKED),
});

cases!(guarded a_join_with_a_thread_to_spare_gives_the_result {
    thread_pool(THREAD_POOL),
    fifo_pool(FIFO_POOL),
    scheduling_adaptor(TIMER_HOST),
    deadline_adaptor(LIMITED_HOST),
    rayon(RAYON),
    tokio_blocking(TOKIO_BLOCKING),
});

#[cfg(unix)]
fn a_fibers_join_leaves_the_thread_free_and_so_gives_the_result(wrap: Wrap) {
    assert_eq!(join_through(FIBERS, 1, wrap), Ok(7));
}

#[cfg(unix)]
cases!(guarded a_fibers_join_leaves_the_thread_free_and_so_gives_the_result {
    direct(DIRECT),
    serial_executor(SERIAL),
    deadline_adaptor(DEADLINE),
    scheduling_adaptor(TIMER),
    two_adaptors(STACKED),
});

tests! {
    fn a_join_in_a_task_of_a_current_thread_runtime_gives_a_result_or_reports_a_deadlock() {
        let test = Background::start(|| {
            let runtime = Builder::new_current_thread().build().unwrap();
            let host = from_tokio(runtime.handle().clone());
            let serial = SerialExecutor::new(host.clone());
            runtime.block_on(host.spawn(move || serial.spawn(|| 7).unwrap().join()).unwrap())
        });
        assert!(matches!(test.result("the join returns"), Ok(Ok(7) | Err(JoinError::Deadlock))));
    }

    fn a_thread_that_is_not_driving_a_current_thread_runtime_may_join_its_tasks() {
        let runtime = Builder::new_current_thread().build().unwrap();
        let serial = SerialExecutor::new(from_tokio(runtime.handle().clone()));
        let task = serial.spawn(|| 7).unwrap();
        let joiner = Background::until_blocked(|| task.join());
        runtime.block_on(serial.spawn(|| ()).unwrap()).unwrap();
        assert_eq!(joiner.result("the join returns"), Ok(7));
    }

    fn an_await_on_the_only_thread_of_a_runtime_is_no_deadlock() {
        let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
        for wrap in [DIRECT, SERIAL, DEADLINE, TIMER, STACKED] {
            let (wrapper, _owner) = wrap(Arc::new(from_tokio(runtime.handle().clone())));
            let awaiter = runtime.spawn(async move { wrapper.spawn(|| 7).unwrap().await });
            assert_eq!(runtime.block_on(awaiter).unwrap(), Ok(7));
        }
    }

    fn a_task_that_is_run_inside_another_and_joins_it_is_told_of_the_deadlock() {
        let (send, own_handle) = mpsc::channel::<JoinHandle<()>>();
        let (tell, told) = mpsc::channel();
        let inner = Task::new(move || tell.send(own_handle.recv().unwrap().join()).unwrap());
        let (outer, handle) = Task::with_handle(|| drop(inner.run()));
        send.send(handle).unwrap();
        let runner = Background::start(|| outer.run());
        eventually("the join returns", || runner.has_returned());
        assert_eq!(told.recv(), Ok(Err(JoinError::Deadlock)));
    }
}
