//! Several loops as one executor.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, Barrier, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use shiftwork_fiber::prelude::*;
use shiftwork_fiber::{
    self as fiber, BuildError, EventLoop, FiberPool, FiberPoolBuilder, FiberPoolHandle, JoinError,
    JoinHandle, Reason, Task, WaitError, current,
};
use shiftwork_scheduler::testkit::{check_executor, check_shutdown, check_wake_ups};
use static_assertions::assert_impl_all;

use super::occupy;
use crate::support::{MOMENT, guarded};

assert_impl_all!(FiberPool: Executor, Send, Sync);
assert_impl_all!(FiberPoolHandle: Executor, Clone);

fn builder(loops: usize) -> FiberPoolBuilder {
    FiberPool::builder().workers(loops).event_loop(EventLoop::new().on_stall(|_| ()))
}

fn start(builder: FiberPoolBuilder) -> FiberPool {
    // SAFETY: no test uses a scoped thread-local.
    unsafe { builder.build() }.unwrap()
}

/// Waits until `count` loops sleep. One that has been woken may still count.
fn wait_for_sleepers(pool: &FiberPool, count: usize) {
    while pool.stats().idle_workers < count {
        thread::yield_now();
    }
}

/// Runs `work` as a task on every loop.
fn on_each_loop<T: Send + 'static>(
    pool: &FiberPool,
    work: impl FnOnce() -> T + Clone + Send + 'static,
) -> Vec<JoinHandle<T>> {
    let all_started = Arc::new(Barrier::new(pool.workers() + 1));
    let spawn = |_| {
        let (all_started, work) = (Arc::clone(&all_started), work.clone());
        pool.spawn(move || (all_started.wait(), work()).1).unwrap()
    };
    let tasks = (0..pool.workers()).map(spawn).collect();
    all_started.wait();
    tasks
}

/// Starts a task that leaves `fibers` parked on its loop, and returns that loop's thread.
fn leave_fibers(pool: &FiberPool, fibers: usize) -> ThreadId {
    let task = move || {
        (0..fibers).for_each(|_| drop(fiber::spawn(fiber::park).unwrap()));
        thread::current().id()
    };
    pool.spawn(task).unwrap().join().unwrap()
}

#[test]
fn it_passes_the_kit() {
    for loops in [1, 3] {
        check_executor(|| start(builder(loops)));
        check_executor(|| start(builder(loops).bounded(4, MOMENT)));
        check_wake_ups(loops, |_clock| start(builder(loops)));
        check_shutdown(start(builder(loops).bounded(4, Duration::MAX)), FiberPool::shutdown);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn cancelled_tasks_take_no_lasting_memory() {
    crate::support::alone(|| {
        let resident = |_: &_| crate::support::status("/proc/self/status", "VmRSS");
        shiftwork_scheduler::testkit::check_memory(start(builder(2)), resident);
    });
}

#[test]
fn each_task_goes_to_the_loop_with_the_fewest_fibers() {
    guarded(|| {
        let (pool, mut loads) = (start(builder(3)), HashMap::<_, usize>::new());
        for fibers in [50, 7, 20, 1, 30, 2, 40, 3, 1, 1] {
            let fewest = if loads.len() < 3 { 0 } else { *loads.values().min().unwrap() };
            wait_for_sleepers(&pool, 3);
            let load = loads.entry(leave_fibers(&pool, fibers)).or_default();
            assert_eq!(*load, fewest);
            *load += fibers;
        }
    });
}

#[test]
fn a_heavy_loop_that_is_awake_leaves_the_tasks_to_a_light_one_that_sleeps() {
    guarded(|| {
        let pool = start(builder(2));
        let stay_awake = || {
            (0..10).for_each(|_| drop(fiber::spawn(fiber::park).unwrap()));
            fiber::spawn(|| while fiber::yield_now().is_ok() {}).unwrap();
            thread::current().id()
        };
        let heavy = pool.spawn(stay_awake).unwrap().join().unwrap();
        for _ in 0..1000 {
            wait_for_sleepers(&pool, 1);
            assert_ne!(leave_fibers(&pool, 0), heavy);
        }
    });
}

#[test]
fn a_task_stays_on_its_thread_through_every_wait() {
    guarded(|| {
        let pool = start(builder(3));
        let spawn = |_| {
            let handle = pool.handle();
            let here = || thread::current().id();
            let task = move || {
                let began_on = here();
                fiber::sleep(MOMENT).unwrap();
                handle.spawn(fiber::yield_now).unwrap().join().unwrap().unwrap();
                [here(), fiber::spawn(here).unwrap().join().unwrap()] == [began_on; 2]
            };
            pool.spawn(task).unwrap()
        };
        let tasks: Vec<_> = (0..100).map(spawn).collect();
        assert!(tasks.into_iter().all(|task| task.join() == Ok(true)));
        pool.wait_idle();
        assert_eq!((pool.stats().accepted, pool.stats().completed), (200, 200));
    });
}

#[test]
fn a_heavy_loop_takes_the_tasks_of_a_light_one_that_is_blocked_after_two_milliseconds() {
    guarded(|| {
        let pool = start(builder(2));
        let heavy = leave_fibers(&pool, 100);
        wait_for_sleepers(&pool, 2);
        let _light_is_blocked = occupy(&pool);
        for _ in 0..20 {
            wait_for_sleepers(&pool, 1);
            let began = Instant::now();
            assert_eq!(leave_fibers(&pool, 0), heavy);
            assert!(began.elapsed() >= Duration::from_millis(2));
        }
    });
}

#[test]
fn a_loop_that_wakes_for_a_task_and_blocks_in_a_fiber_passes_the_task_on() {
    guarded(|| {
        let pool = start(builder(2));
        leave_fibers(&pool, 100);
        for _ in 0..200 {
            wait_for_sleepers(&pool, 2);
            let ((wake, woken), (release, released)) = (Task::with_handle(|| ()), mpsc::channel());
            let ((started, has_started), handle) = (mpsc::channel(), pool.handle());
            let blocker = move || (started.send(()), woken.join(), released.recv()).2;
            let blocker = handle.spawn(blocker).unwrap();
            has_started.recv().unwrap();
            wait_for_sleepers(&pool, 2);
            wake.run();
            pool.execute(move || release.send(()).unwrap()).unwrap();
            assert_eq!(blocker.join(), Ok(Ok(())));
        }
    });
}

#[test]
fn a_bound_limits_only_the_tasks_that_have_not_started() {
    guarded(|| {
        let pool = start(builder(2).bounded(1, Duration::MAX));
        (0..10).for_each(|_| pool.execute(|| _ = fiber::sleep(Duration::MAX)).unwrap());
        let blockers = [occupy(&pool), occupy(&pool)];
        let queued = pool.try_spawn(|| ()).unwrap();
        assert_eq!(pool.try_execute(|| ()).unwrap_err().reason(), Reason::Full);
        assert_eq!((pool.stats().running, pool.stats().queued), (12, 1));
        assert_eq!(pool.shutdown_now().len(), 1);
        assert_eq!(queued.join(), Err(JoinError::Discarded(Reason::Shutdown)));
        drop(blockers);
    });
}

#[test]
fn shutdown_ends_although_every_loop_is_busy_with_fibers_that_are_no_tasks() {
    guarded(|| {
        let (pool, (report, reports)) = (start(builder(16)), mpsc::channel());
        let busy =
            move || report.send(std::iter::repeat_with(fiber::yield_now).find_map(Result::err));
        let leave_it_running = || {
            while !current::is_shutting_down() {
                fiber::sleep(MOMENT).unwrap();
            }
            drop(fiber::spawn_now(busy));
        };
        on_each_loop(&pool, leave_it_running);
        pool.shutdown();
        assert_eq!(Vec::from_iter(reports.try_iter()), [Some(WaitError::Cancelled); 16]);
    });
}

#[test]
fn shutdown_cancels_no_fiber_while_a_task_runs_on_any_loop() {
    guarded(|| {
        let (pool, (ask, asked)) = (start(builder(2)), Task::with_handle(|| ()));
        let (reply, replied) = Task::with_handle(|| ());
        let helper = move || asked.join().map(|()| reply.run());
        pool.spawn(|| drop(fiber::spawn_now(helper))).unwrap().join().unwrap();
        wait_for_sleepers(&pool, 2);
        let task = pool.spawn(move || {
            while !current::is_shutting_down() {
                fiber::sleep(MOMENT).unwrap();
            }
            fiber::sleep(MOMENT).unwrap();
            ask.run();
            replied.join()
        });
        pool.shutdown();
        assert_eq!(task.unwrap().join(), Ok(Ok(())));
    });
}

#[test]
fn a_shutdown_ends_once_a_leftover_fiber_has_cancelled_the_last_future() {
    guarded(|| {
        let pool = start(builder(2));
        let (_sender, never) = Task::with_handle(|| ());
        let future = pool.spawn_future(never).unwrap();
        pool.wait_idle();
        let cancel_it = move || {
            while !current::is_shutting_down() {
                fiber::sleep(MOMENT).unwrap();
            }
            fiber::sleep(MOMENT).unwrap();
            future.cancel();
            fiber::park()
        };
        pool.execute(|| drop(fiber::spawn(cancel_it))).unwrap();
        pool.shutdown();
        assert_eq!(pool.stats().cancelled, 1);
    });
}

#[test]
fn an_abrupt_shutdown_cancels_the_tasks_of_every_loop() {
    let shutdowns: [fn(&FiberPool); 2] =
        [|pool| drop(pool.shutdown_now()), |pool| drop(pool.shutdown_timeout(MOMENT))];
    for shutdown in shutdowns {
        guarded(move || {
            let pool = start(builder(3));
            let tasks = on_each_loop(&pool, || fiber::sleep(Duration::MAX).map_err(drop));
            shutdown(&pool);
            assert!(tasks.into_iter().all(|task| task.join() == Ok(Err(()))));
        });
    }
}

#[test]
fn a_shutdown_that_times_out_counts_the_tasks_that_it_cancels() {
    guarded(|| {
        for _ in 0..100 {
            let pool = start(builder(3));
            on_each_loop(&pool, || fiber::sleep(Duration::MAX));
            assert_eq!(pool.shutdown_timeout(MOMENT).still_running, 3);
        }
    });
}

#[test]
fn shutdown_does_not_cancel_the_destructor_of_a_fiber_local_of_a_task() {
    struct Flush(Cell<Option<mpsc::Sender<Result<(), WaitError>>>>);
    impl Drop for Flush {
        fn drop(&mut self) {
            while !current::is_shutting_down() && fiber::sleep(MOMENT).is_ok() {}
            let flushed = (0..20).try_for_each(|_| fiber::sleep(MOMENT));
            self.0.take().unwrap().send(flushed).unwrap();
        }
    }
    fiber::fiber_local!(static FLUSH: Flush = Flush(Cell::new(None)));
    guarded(|| {
        let (pool, (report, reports)) = (start(builder(2)), mpsc::channel());
        pool.execute(|| FLUSH.with(|flush| flush.0.set(Some(report)))).unwrap();
        pool.shutdown();
        assert_eq!(reports.recv(), Ok(Ok(())));
    });
}

#[test]
fn shutdown_tells_the_tasks_of_every_loop_that_nothing_can_wake_them() {
    guarded(|| {
        let pool = start(builder(3));
        let tasks = on_each_loop(&pool, fiber::park);
        pool.shutdown();
        assert!(tasks.into_iter().all(|task| task.join() == Ok(Err(WaitError::Deadlock))));
    });
}

#[test]
fn bad_settings_fail_the_build() {
    // SAFETY: nothing is submitted.
    let error = |builder: FiberPoolBuilder| unsafe { builder.build() }.unwrap_err();
    assert!(matches!(error(builder(0)), BuildError::Workers(0)));
    assert!(matches!(error(builder(usize::MAX)), BuildError::Workers(usize::MAX)));
    let no_slice = builder(2).event_loop(EventLoop::new().slice(Duration::ZERO));
    assert!(error(no_slice).to_string().contains("`slice`"));
    let second_fails = builder(3).on_thread_start(|index| assert_ne!(index, 1));
    assert!(matches!(error(second_fails), BuildError::Panicked(_)));
}
