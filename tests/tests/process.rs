//! Promises about the whole process: its memory, its threads, and what it does when idle.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use shiftwork_adaptor::SchedulingAdaptor;
use shiftwork_pool::prelude::*;
use shiftwork_pool::*;
use shiftwork_tests::{Gate, HOUR, Log, alone, until};

const MILLION: usize = 1_000_000;

static HELD: AtomicUsize = AtomicUsize::new(0);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.fetch_add(layout.size(), Relaxed);
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Checks that under 5% of what `fill` allocates is still held after `empty`.
fn gives_back<T>(fill: impl FnOnce() -> T, empty: impl FnOnce(T)) {
    let before = HELD.load(Relaxed);
    let filled = fill();
    let peak = HELD.load(Relaxed) - before;
    empty(filled);
    let kept = HELD.load(Relaxed).saturating_sub(before);
    assert!(kept < peak / 20, "{kept} of {peak} bytes are still held");
}

fn field(status: &str, name: &str) -> u64 {
    let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

/// The status of each thread that an executor started.
fn workers() -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
    statuses.filter(|status| status.starts_with("Name:\tshiftwork-")).collect()
}

#[test]
fn the_memory_of_a_burst_goes_back_and_its_small_closures_were_not_boxed() {
    alone(|| {
        let pool = ThreadPool::builder().workers(2).build().unwrap();
        let (gate, before) = (Gate::holding(&pool, 2), ALLOCATIONS.load(Relaxed));
        let forty_bytes = [0_u64; 5];
        let fill = || {
            (0..MILLION)
                .for_each(|_| pool.execute(move || assert_eq!(forty_bytes, [0; 5])).unwrap())
        };
        gives_back(fill, |()| (drop(gate), pool.wait_idle()).1);
        assert!(ALLOCATIONS.load(Relaxed) - before < MILLION / 20);
    });
}

#[test]
fn a_million_timeouts_that_are_each_cancelled_at_once_hold_no_memory() {
    alone(|| {
        let timers = ScheduledPool::builder().build().unwrap();
        timers.after(HOUR / 2).execute(|| ()).unwrap();
        let (timeouts, before) = (timers.after(HOUR), HELD.load(Relaxed));
        for _ in 0..MILLION {
            assert!(timeouts.spawn(|| ()).unwrap().cancel());
            assert!(HELD.load(Relaxed) < before + (64 << 10));
        }
    });
}

#[test]
fn the_memory_of_pending_timers_goes_back_when_they_are_cancelled() {
    alone(|| {
        let timers = ScheduledPool::builder().build().unwrap();
        let set = |n: u64| {
            timers.after(HOUR + Duration::from_millis(n * 7919 % 10_007)).spawn(|| ()).unwrap()
        };
        gives_back(
            || (0..100_000).map(set).map(JoinHandle::cancel_on_drop).collect::<Vec<_>>(),
            drop,
        );
    });
}

#[test]
fn a_thread_that_cannot_start_fails_the_build_and_stops_the_others() {
    alone(|| {
        const STACK: u64 = 1 << 30;
        let mapped = field(&fs::read_to_string("/proc/self/status").unwrap(), "VmSize:") << 10;
        let limit = mapped + 2 * STACK + STACK / 2;
        // SAFETY: the pointer is to a live `rlimit`.
        let set = unsafe {
            libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: limit, rlim_max: limit })
        };
        assert_eq!(set, 0);
        let stopped = Log::default();
        let noted = stopped.clone();
        let builder = ThreadPool::builder().workers(4).stack_size(STACK as usize);
        let built = builder.on_thread_stop(move |index| noted.note(index)).build();
        assert!(matches!(built, Err(BuildError::Spawn(_))));
        assert_eq!(stopped.take().len(), 2);
        until(|| workers().is_empty());
    });
}

#[test]
fn idle_executors_never_wake_and_leave_no_thread_when_dropped() {
    alone(|| {
        let pool = ThreadPool::builder().workers(2).build().unwrap();
        let jobs = DeadlinePool::builder(Late::DropHopeless).workers(2).build().unwrap();
        let timers = ScheduledPool::builder().workers(2).build().unwrap();
        let adaptor = SchedulingAdaptor::new(pool.handle()).unwrap();
        for executor in [&jobs as &dyn Executor, &timers, &adaptor] {
            executor.spawn(|| ()).unwrap().join().unwrap();
        }
        timers.after(HOUR).execute(|| ()).unwrap();
        adaptor.every(HOUR).start(|| ()).unwrap();
        let wakes = || -> Option<Vec<_>> {
            let asleep = |status: &String| {
                status.contains("State:\tS").then(|| field(status, "voluntary_ctxt_switches:"))
            };
            workers().iter().map(asleep).collect()
        };
        // However long the threads take to settle, a cadence would never leave such a stretch.
        until(|| {
            let before = wakes().filter(|threads| threads.len() == 7);
            thread::sleep(Duration::from_millis(300));
            before.is_some() && wakes() == before
        });
        drop((adaptor, timers, jobs, pool));
        until(|| workers().is_empty());
    });
}
