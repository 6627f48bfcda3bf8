//! Shares a value with threads that may outlive a failed run, with no reference count.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::ptr::NonNull;

/// A pointer to the value given to [`share`]. Unlike a reference, it may dangle while it is unused.
pub(crate) struct SharedPtr<T: ?Sized>(NonNull<T>);

/// Runs `job` with a pointer to `value`, and then drops the value. If `job` panics the value is
/// leaked, since other threads may still be using it.
///
/// # Safety
///
/// If `job` returns, every use of the pointer, and of any reference made from it, must have
/// happened before that. A reference is in use until the function that it was passed to returns.
pub(crate) unsafe fn share<T: ?Sized + 'static, R>(
    value: Box<T>,
    job: impl FnOnce(SharedPtr<T>) -> R,
) -> R {
    let pointer = NonNull::from(Box::leak(value));
    let result = job(SharedPtr(pointer));
    // SAFETY: the pointer is a box's, and our caller promises that it is no longer used.
    drop(unsafe { Box::from_raw(pointer.as_ptr()) });
    result
}

impl<T: ?Sized> Deref for SharedPtr<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the caller of `share` promises that the value has not been dropped yet.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> Clone for SharedPtr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for SharedPtr<T> {}

// SAFETY: it gives only shared access, and the value is dropped on the thread that owned it.
unsafe impl<T: ?Sized + Sync> Send for SharedPtr<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: ?Sized + Sync> Sync for SharedPtr<T> {}
