//! The one facade over locks, atomics and parking. With `--cfg shiftwork_loom` they are loom's, so
//! that the models check the code that ships.

pub use std::sync::atomic::Ordering;

pub use crossbeam_utils::CachePadded;
pub use imp::*;

/// A `SeqCst` fence that directly follows a read-modify-write of this thread, with no store between
/// the two that the other side's check depends on. On x86 that instruction was a full barrier
/// already, and a second one would cost as much again.
#[inline]
pub fn fence_after_rmw() {
    if cfg!(all(any(target_arch = "x86", target_arch = "x86_64"), not(shiftwork_loom), not(miri))) {
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
    } else {
        fence(Ordering::SeqCst);
    }
}

#[cfg(not(shiftwork_loom))]
mod imp {
    pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
    pub use std::thread::{Thread, current, park, park_timeout, yield_now};
    pub use std::thread_local;

    pub(crate) use crossbeam_deque::{Stealer, Worker};
    pub use parking_lot::{Condvar, Mutex, MutexGuard};

    /// Whether this build is for the models.
    pub const MODEL: bool = false;

    /// Waits on `condvar`, but no longer than `timeout`.
    pub fn wait_at_most<'a, T>(
        condvar: &Condvar,
        _: &'a Mutex<T>,
        mut guard: MutexGuard<'a, T>,
        timeout: std::time::Duration,
    ) -> MutexGuard<'a, T> {
        condvar.wait_for(&mut guard, timeout);
        guard
    }

    /// Not zero, and that of no other live thread.
    #[inline]
    pub fn this_thread() -> usize {
        thread_local! {
            static MARK: u8 = const { 0 };
        }
        MARK.with(|mark| std::ptr::from_ref(mark).addr())
    }

    /// A small number for the calling thread, by which threads spread over shards. Threads get
    /// them in the order in which they first ask.
    #[inline]
    pub fn thread_number() -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        thread_local! {
            static NUMBER: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
        }
        if NUMBER.get() == 0 {
            NUMBER.set(NEXT.fetch_add(1, super::Ordering::Relaxed));
        }
        NUMBER.get()
    }

    /// std's cell behind the interface of loom's, which checks each access for a race.
    pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(std::cell::UnsafeCell::new(value))
        }

        #[inline]
        pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
            access(self.0.get())
        }
    }
}

#[cfg(shiftwork_loom)]
#[path = "modelled/mod.rs"]
mod imp;
