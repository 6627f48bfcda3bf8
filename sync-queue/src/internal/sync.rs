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

    pub use parking_lot::{Condvar, Mutex, MutexGuard};

    /// Whether this build is for the models.
    pub const MODEL: bool = false;
}

#[cfg(shiftwork_loom)]
mod imp {
    use std::time::Duration;

    pub use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
    pub use loom::sync::{Condvar, MutexGuard};
    pub use loom::thread::{Thread, current, park, yield_now};

    /// Whether this build is for the models.
    pub const MODEL: bool = true;

    /// A model has no time, so a wait that needs its timeout shows as a deadlock.
    pub fn park_timeout(_: Duration) {
        park();
    }

    /// loom's mutex, without poisoning.
    #[derive(Debug, Default)]
    pub struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        /// An unlocked mutex.
        pub fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        /// Locks it.
        pub fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
        }
    }

    /// loom's `thread_local!`, which does not know `const` initialisers.
    #[doc(hidden)]
    #[macro_export]
    macro_rules! model_thread_local {
        ($($(#[$attribute:meta])* static $name:ident: $Type:ty = const { $value:expr };)*) => {
            $($crate::internal::sync::loom::thread_local! { static $name: $Type = $value; })*
        };
    }
    pub use loom;

    pub use crate::model_thread_local as thread_local;
}
