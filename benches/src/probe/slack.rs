//! Linux's timer slack: how much later than asked the kernel may wake a sleeping thread.

/// Runs `start` with a slack of 1 ns, which the threads that it starts inherit and keep.
#[cfg(target_os = "linux")]
pub(crate) fn with_least_timer_slack<T>(start: impl FnOnce() -> T) -> T {
    let usual = timer_slack();
    set_timer_slack(1);
    let started = start();
    set_timer_slack(usual);
    started
}

/// Runs `start`. Other systems have no such setting.
#[cfg(not(target_os = "linux"))]
pub(crate) fn with_least_timer_slack<T>(start: impl FnOnce() -> T) -> T {
    start()
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn timer_slack() -> libc::c_ulong {
    // SAFETY: the call takes no pointer, and reads a setting of this thread.
    let nanos = unsafe { libc::prctl(libc::PR_GET_TIMERSLACK) };
    // Setting a slack of 0 restores the thread's default.
    nanos.try_into().unwrap_or(0)
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn set_timer_slack(nanos: libc::c_ulong) {
    // SAFETY: the call takes no pointer, and changes a setting of this thread.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanos) };
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn new_threads_get_the_least_slack_and_the_caller_gets_its_own_back() {
        set_timer_slack(70_000);
        let started = with_least_timer_slack(|| thread::spawn(timer_slack));
        assert_eq!((started.join().unwrap(), timer_slack()), (1, 70_000));
    }
}
