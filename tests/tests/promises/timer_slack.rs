//! The tight timer slack of a thread that waits for timers reaches no user code.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::process::Command;
use std::thread;

use shiftwork_adaptor::{InlineExecutor, SchedulingAdaptor, from_fn, from_tokio_blocking};
use shiftwork_pool::ScheduledPool;
use shiftwork_scheduler::TimerHandle;
use shiftwork_scheduler::prelude::*;
use shiftwork_tests::{Log, cases, tests};

use crate::timers::MS;

/// The calling thread's slack, in nanoseconds.
fn slack() -> i32 {
    // SAFETY: the call takes no pointer.
    unsafe { libc::prctl(libc::PR_GET_TIMERSLACK) }
}

fn slack_of_a_new_thread() -> i32 {
    thread::spawn(slack).join().unwrap()
}

fn slack_of_a_new_process() -> i32 {
    let output = Command::new("cat").arg("/proc/self/timerslack_ns").output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}

/// Calls `probe` in a timer that a thread has had to sleep for.
fn in_a_timer(timers: &TimerHandle, probe: fn() -> i32) -> i32 {
    timers.after(10 * MS).spawn(probe).unwrap().join().unwrap()
}

fn a_timers_task_and_what_it_starts_have_the_usual_slack(timers: &TimerHandle) {
    let probes = [slack, slack_of_a_new_thread, slack_of_a_new_process];
    assert_eq!(probes.map(|probe| in_a_timer(timers, probe)), [slack(); 3]);
}

cases!(guarded a_timers_task_and_what_it_starts_have_the_usual_slack {
    pool(&ScheduledPool::builder().build().unwrap()),
    inline(&SchedulingAdaptor::new(InlineExecutor).unwrap()),
    thread_per_task(&SchedulingAdaptor::new(from_fn(|task| thread::spawn(|| task.run()))).unwrap()),
});

tests! {
    fn a_blocking_thread_that_tokio_starts_for_a_timer_has_the_usual_slack() {
        let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
        let timers = SchedulingAdaptor::new(from_tokio_blocking(runtime.handle().clone())).unwrap();
        let of_the_timer = in_a_timer(&timers, slack);
        let of_the_application = runtime.block_on(runtime.spawn_blocking(slack)).unwrap();
        assert_eq!([of_the_timer, of_the_application], [slack(); 2]);
    }

    fn the_hooks_of_a_timer_thread_have_the_usual_slack() {
        let log = Log::default();
        let noted = log.clone();
        let hook = move |_| noted.note(slack());
        let builder = ScheduledPool::builder().workers(1).on_thread_start(hook.clone());
        in_a_timer(&builder.on_thread_stop(hook).build().unwrap(), slack);
        assert_eq!(log.take(), [slack(); 2]);
    }

    fn tasks_keep_the_slack_that_a_start_hook_chose() {
        const CHOSEN: i32 = 123_456;
        // SAFETY: the call takes no pointer.
        let choose = |_| _ = unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, CHOSEN as libc::c_ulong) };
        let timers = ScheduledPool::builder().on_thread_start(choose).build().unwrap();
        assert_eq!(in_a_timer(&timers, slack), CHOSEN);
    }
}
