//! Stops a thread at whatever instruction it has reached, as a preemption would.
//!
//! A stop inside the allocator takes effect on the way out. The thread may hold a lock there that the
//! test needs: even with an arena for each thread, glibc reallocates a block in the one that it came from.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use shiftwork_tests::eventually;

/// Set by the thread that stops, which stays until it is cleared.
static IS_STOPPED: AtomicBool = AtomicBool::new(false);

thread_local! {
    // Atomics, since a signal handler shares them with its thread.
    static IS_ALLOCATING: AtomicBool = const { AtomicBool::new(false) };
    static IS_DEFERRED: AtomicBool = const { AtomicBool::new(false) };
}

/// Calls `meanwhile` with `thread` stopped. The process must run no other test.
pub(crate) fn while_stopped<R>(thread: &JoinHandle<()>, meanwhile: impl FnOnce() -> R) -> R {
    // SAFETY: the handler only uses atomics and `nanosleep`, and the thread has not been joined.
    unsafe {
        libc::signal(libc::SIGUSR1, on_signal as *const () as libc::sighandler_t);
        assert_eq!(libc::pthread_kill(thread.as_pthread_t(), libc::SIGUSR1), 0);
    }
    eventually("the thread is stopped", || IS_STOPPED.load(SeqCst));
    let result = meanwhile();
    IS_STOPPED.store(false, SeqCst);
    result
}

extern "C" fn on_signal(_: libc::c_int) {
    if IS_ALLOCATING.with(|flag| flag.load(SeqCst)) {
        IS_DEFERRED.with(|flag| flag.store(true, SeqCst));
    } else {
        stay_stopped();
    }
}

fn stay_stopped() {
    IS_STOPPED.store(true, SeqCst);
    while IS_STOPPED.load(SeqCst) {
        thread::sleep(Duration::from_micros(100));
    }
}

fn deferring_stops<R>(call: impl FnOnce() -> R) -> R {
    IS_ALLOCATING.with(|flag| flag.store(true, SeqCst));
    let result = call();
    IS_ALLOCATING.with(|flag| flag.store(false, SeqCst));
    if IS_DEFERRED.with(|flag| flag.swap(false, SeqCst)) {
        stay_stopped();
    }
    result
}

struct Uninterrupted;

#[global_allocator]
static ALLOCATOR: Uninterrupted = Uninterrupted;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Uninterrupted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: by the caller's promise.
        deferring_stops(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: by the caller's promise.
        deferring_stops(|| unsafe { System.dealloc(block, layout) });
    }
}
