//! Promises about the whole process: its threads, and what it does when idle.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::time::Duration;
use std::{fs, thread};

use shiftwork_adaptor::SchedulingAdaptor;
use shiftwork_pool::prelude::*;
use shiftwork_pool::*;
use shiftwork_tests::{Gate, HOUR, Log, alone, until};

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

/// Far more than the allocator maps for a thread, yet two fit side by side in the address space.
const STACK: u64 = if usize::BITS < 64 { 1 << 28 } else { 1 << 30 };

fn leave_room_for_two_stacks() {
    let mapped = field(&fs::read_to_string("/proc/self/status").unwrap(), "VmSize:") << 10;
    let limit = (mapped + 2 * STACK + STACK / 2) as libc::rlim_t;
    // SAFETY: the pointer is to a live `rlimit`.
    let set = unsafe {
        libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: limit, rlim_max: limit })
    };
    assert_eq!(set, 0);
}

#[test]
fn an_elastic_pool_that_is_refused_a_thread_carries_on_with_those_it_has() {
    alone(|| {
        leave_room_for_two_stacks();
        let builder = ThreadPool::builder().workers(0).max_workers(8);
        let pool = builder.stack_size(STACK as usize).build().unwrap();
        let gate = Gate::holding(&pool, 2);
        let queued = [1, 2, 3].map(|n| pool.spawn(move || n).unwrap());
        assert_eq!(pool.stats().live_workers, 2);
        drop(gate);
        assert_eq!(queued.map(JoinHandle::join), [1, 2, 3].map(Ok));
        drop(pool);
        until(|| workers().is_empty());
    });
}

#[test]
fn a_thread_that_cannot_start_fails_the_build_and_stops_the_others() {
    alone(|| {
        leave_room_for_two_stacks();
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
