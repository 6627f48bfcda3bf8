//! How late the system may end a thread's timed sleep.
//!
//! Linux lets one run 50 µs over, to batch wake-ups, unless the thread asks otherwise. Threads and
//! processes inherit what it asks for, so a worker asks only for as long as it is parked.

use std::time::Duration;

/// The calling thread's usual slack, and another.
pub(crate) struct TimerSlack {
    usual: u32,
    wanted: u32,
}

impl TimerSlack {
    pub(crate) fn new(wanted: Duration) -> Self {
        // To the system, zero means its default.
        Self { usual: get(), wanted: u32::try_from(wanted.as_nanos()).unwrap_or(u32::MAX).max(1) }
    }

    pub(crate) fn apply(&self) {
        set(self.wanted);
    }

    pub(crate) fn restore(&self) {
        set(self.usual);
    }
}

#[allow(unsafe_code)]
fn get() -> u32 {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: the call takes no pointer, and changes nothing.
    return u32::try_from(unsafe { libc::prctl(libc::PR_GET_TIMERSLACK) }).unwrap_or(0);
    #[cfg(not(all(target_os = "linux", not(miri))))]
    0
}

#[allow(unsafe_code)]
fn set(nanos: u32) {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: the call takes no pointer, and changes only this thread's timers.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, libc::c_ulong::from(nanos));
    }
    #[cfg(not(all(target_os = "linux", not(miri))))]
    let _ = nanos;
}
