//! The fiber thread as an executor, and fibers that use other executors.

mod pool;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use shiftwork_fiber::prelude::*;
use shiftwork_fiber::{
    self as fiber, EventLoop, Fiber, FiberThread, FiberThreadBuilder, JoinError, JoinHandle,
    Reason, Task, WaitError, current,
};
use shiftwork_scheduler::testkit::check_executor;

use crate::support::{MOMENT, PATIENCE, guarded, in_loop};

fn start(builder: FiberThreadBuilder) -> FiberThread {
    // SAFETY: no test uses a scoped thread-local.
    unsafe { builder.build() }.unwrap()
}

fn fiber_thread() -> FiberThread {
    start(FiberThread::builder().event_loop(EventLoop::new().on_stall(|_| ())))
}

/// Blocks the whole thread of `executor` until the result is dropped.
fn occupy(executor: &impl Executor) -> mpsc::Sender<()> {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    executor.execute(move || _ = (arrive.send(()), released.recv())).unwrap();
    arrived.recv_timeout(PATIENCE).expect("the task did not start");
    release
}

/// A task that ends when the returned one is run, and suspends until then.
fn suspended(thread: &FiberThread) -> (Task, JoinHandle<Result<(), JoinError>>) {
    let (release, released) = Task::with_handle(|| ());
    let handle = thread.spawn(|| released.join()).unwrap();
    thread.spawn(|| ()).unwrap().join().unwrap();
    (release, handle)
}

#[test]
fn it_keeps_the_contract_of_an_executor_bounded_or_not() {
    check_executor(fiber_thread);
    check_executor(|| start(FiberThread::builder().bounded(4, MOMENT)));
}

#[test]
fn a_suspended_task_counts_as_running_and_holds_up_no_other() {
    guarded(|| {
        let thread = fiber_thread();
        let (release, handle) = suspended(&thread);
        assert!(!thread.wait_idle_timeout(MOMENT));
        assert_eq!((thread.stats().running, thread.stats().completed), (1, 1));
        release.run();
        thread.wait_idle();
        assert_eq!((thread.stats().running, thread.stats().completed), (0, 2));
        assert_eq!(handle.join(), Ok(Ok(())));
    });
}

#[test]
fn no_submit_is_lost_as_the_thread_goes_to_sleep() {
    guarded(|| {
        let thread = fiber_thread();
        assert!((0..5000).all(|n| thread.spawn(move || n).unwrap().join() == Ok(n)));
    });
}

#[test]
fn neither_tasks_nor_fibers_starve_the_others() {
    fn chain(handle: fiber::FiberThreadHandle) {
        if !current::is_shutting_down() {
            handle.clone().execute(|| chain(handle)).unwrap();
        }
    }
    guarded(|| {
        let thread = fiber_thread();
        let busy = || while fiber::yield_now().is_ok() {};
        thread.execute(move || drop(fiber::spawn(busy))).unwrap();
        chain(thread.handle());
        assert_eq!(thread.spawn(|| fiber::sleep(MOMENT)).unwrap().join(), Ok(Ok(())));
    });
}

#[test]
fn shutdown_waits_for_tasks_and_then_cancels_the_other_fibers() {
    for wait in [fiber::yield_now, fiber::park, || fiber::sleep(Duration::MAX)] {
        guarded(move || {
            let (thread, (report, reports)) = (fiber_thread(), mpsc::channel());
            let (handle, helper_report) = (thread.handle(), report.clone());
            let helper =
                move || helper_report.send(std::iter::repeat_with(wait).find_map(Result::err));
            let task = move || {
                fiber::spawn(helper).unwrap();
                while !current::is_shutting_down() {
                    fiber::sleep(MOMENT).unwrap();
                }
                handle.execute(move || report.send(fiber::sleep(MOMENT).err()).unwrap()).unwrap();
            };
            thread.execute(task).unwrap();
            thread.shutdown();
            assert_eq!(Vec::from_iter(reports.try_iter()), [None, Some(WaitError::Cancelled)]);
        });
    }
}

#[test]
fn shutdown_now_gives_back_the_backlog_and_cancels_the_tasks_that_wait() {
    guarded(|| {
        let thread = fiber_thread();
        let (_release, waiting) = suspended(&thread);
        let blocker = occupy(&thread);
        let queued = thread.spawn(|| 7).unwrap();
        assert_eq!(thread.shutdown_now().len(), 1);
        assert_eq!(queued.join(), Err(JoinError::Discarded(Reason::Shutdown)));
        drop(blocker);
        assert_eq!(waiting.join(), Ok(Err(JoinError::Interrupted)));
    });
}

#[test]
fn a_shutdown_that_times_out_cancels_the_tasks_that_wait() {
    guarded(|| {
        let thread = fiber_thread();
        let (_release, waiting) = suspended(&thread);
        assert!(thread.shutdown_timeout(MOMENT).never_started.is_empty());
        assert_eq!(waiting.join(), Ok(Err(JoinError::Interrupted)));
    });
}

#[test]
fn shutdown_tells_each_task_that_nothing_can_wake_any_more() {
    guarded(|| {
        let thread = fiber_thread();
        let stuck = thread.spawn(fiber::park).unwrap().join_timeout(MOMENT).unwrap_err();
        let others = [(); 3].map(|()| thread.spawn(fiber::park).unwrap());
        thread.shutdown();
        for task in others.into_iter().chain([stuck]) {
            assert_eq!(task.join(), Ok(Err(WaitError::Deadlock)));
        }
    });
}

#[test]
fn a_fiber_that_is_no_task_may_join_a_task_of_its_own_thread() {
    guarded(|| {
        let thread = fiber_thread();
        let handle = thread.handle();
        let child = move || handle.spawn(|| 7).unwrap().join();
        let task = thread.spawn(|| fiber::spawn(child).unwrap().join());
        assert_eq!(task.unwrap().join(), Ok(Ok(Ok(7))));
    });
}

#[test]
fn a_fiber_may_drop_the_last_reference_to_its_thread() {
    guarded(|| {
        let (stop, stopped) = mpsc::channel();
        let builder = FiberThread::builder().on_thread_stop(move |_| stop.send(()).unwrap());
        let thread = Arc::new(start(builder));
        let (blocker, last) = (occupy(&thread), Arc::clone(&thread));
        thread.execute(|| fiber::spawn(|| drop(last)).unwrap().join().unwrap()).unwrap();
        drop((thread, blocker));
        assert_eq!(stopped.recv(), Ok(()));
    });
}

#[test]
fn each_task_keeps_its_own_cancel_flag_across_switches() {
    guarded(|| {
        let thread = fiber_thread();
        let watch = || {
            let (release, released) = Task::with_handle(|| ());
            (release, thread.spawn(|| released.join().map(|()| current::is_cancelled())).unwrap())
        };
        let ((release_first, first), (release_second, second)) = (watch(), watch());
        thread.spawn(|| ()).unwrap().join().unwrap();
        assert!(!first.cancel());
        assert_eq!(thread.spawn(current::is_cancelled).unwrap().join(), Ok(false));
        release_first.run();
        assert_eq!(first.join(), Ok(Ok(true)));
        release_second.run();
        assert_eq!(second.join(), Ok(Ok(false)));
    });
}

#[test]
fn a_fiber_does_not_inherit_the_task_that_another_suspended_in() {
    in_loop(|| {
        let (task, handle) = Task::with_handle(|| (fiber::park(), fiber::park()));
        let runner = fiber::spawn_now(|| task.run()).unwrap();
        assert!(!handle.cancel());
        assert!(!current::is_cancelled());
        // The new fiber starts right after the task has suspended again.
        runner.fiber().wake();
        assert_eq!(fiber::spawn(current::is_cancelled).unwrap().join(), Ok(false));
    });
}

/// With 32 bits, the largest stack that a loop accepts can be mapped.
#[cfg(target_pointer_width = "64")]
#[test]
fn a_task_with_no_stack_is_discarded_with_the_reason() {
    guarded(|| {
        let thread =
            start(FiberThread::builder().event_loop(EventLoop::new().stack_size(usize::MAX / 4)));
        let result = thread.spawn(|| 7).unwrap().join();
        assert_eq!(result, Err(JoinError::Discarded(Reason::OutOfResources)));
        thread.wait_idle();
        assert_eq!(thread.stats().discarded, 1);
    });
}

#[test]
fn bad_settings_fail_the_build_and_are_named() {
    for (builder, option) in [
        (FiberThread::builder().event_loop(EventLoop::new().slice(Duration::ZERO)), "`slice`"),
        (FiberThread::builder().name("a\0b"), "`name`"),
        (FiberThread::builder().bounded(0, MOMENT), "capacity"),
    ] {
        // SAFETY: nothing is submitted.
        let error = unsafe { builder.build() }.unwrap_err().to_string();
        assert!(error.contains(option), "{error}");
    }
}

#[test]
fn joining_a_task_of_another_thread_suspends_only_the_caller() {
    in_loop(|| {
        let helpers = fiber_thread();
        let blocker = occupy(&helpers);
        let heavy = helpers.spawn(|| 7).unwrap().join_timeout(MOMENT).unwrap_err();
        fiber::spawn(|| drop(blocker)).unwrap();
        assert_eq!(heavy.join(), Ok(7));
    });
}

#[test]
fn a_cancelled_fiber_gets_a_result_that_is_there_but_waits_for_none() {
    in_loop(|| {
        let ((_pending, late), (task, early)) = (Task::with_handle(|| 1), Task::with_handle(|| 2));
        task.run();
        Fiber::current().unwrap().cancel();
        assert_eq!((late.join(), early.join()), (Err(JoinError::Interrupted), Ok(2)));
    });
}

#[test]
fn a_fiber_is_refused_at_once_by_a_full_executor() {
    in_loop(|| {
        let helpers = start(FiberThread::builder().bounded(1, Duration::MAX));
        let _blocker = occupy(&helpers);
        helpers.execute(|| ()).unwrap();
        assert_eq!(helpers.execute(|| ()).unwrap_err().reason(), Reason::Full);
    });
}
