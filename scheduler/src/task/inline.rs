//! A `Box<dyn FnOnce()>` that needs no box for a small closure.
//!
//! Freeing a box on another thread costs more than all the rest of a submit.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use super::panic::{Panic, catch};

type Space = [u64; 5];

pub(super) struct Inline {
    methods: &'static Methods,
    /// A live closure of the type that `methods` is for. The `UnsafeCell` allows for cells in it.
    space: UnsafeCell<MaybeUninit<Space>>,
    closure: PhantomData<Box<dyn Send>>,
}

// SAFETY: no method takes `&self`, so a shared reference cannot reach the closure.
unsafe impl Sync for Inline {}

/// Each takes the address of a live closure, and leaves it dead.
struct Methods {
    call: unsafe fn(*mut Space) -> Option<Panic>,
    drop: unsafe fn(*mut Space),
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Space>() && align_of::<F>() <= align_of::<Space>()
}

impl Inline {
    #[inline]
    pub(super) fn new<F: FnOnce() + Send + 'static>(closure: F) -> Self {
        if const { fits::<F>() } {
            Self::in_place(closure)
        } else {
            Self::in_place(Box::new(closure))
        }
    }

    #[inline]
    fn in_place<F: FnOnce() + Send + 'static>(closure: F) -> Self {
        assert!(const { fits::<F>() });
        let methods = &const {
            Methods {
                // SAFETY: the caller gives up a live `F` at this address.
                call: |space| catch(unsafe { space.cast::<F>().read() }).err(),
                // SAFETY: the same.
                drop: |space| unsafe { space.cast::<F>().drop_in_place() },
            }
        };
        let mut space = MaybeUninit::<Space>::uninit();
        // SAFETY: the size and the alignment were checked above.
        unsafe { space.as_mut_ptr().cast::<F>().write(closure) };
        Self { methods, space: UnsafeCell::new(space), closure: PhantomData }
    }

    /// Calls the closure, and gives its panic if it had one.
    #[inline]
    pub(super) fn call(self) -> Option<Panic> {
        let this = ManuallyDrop::new(self);
        // SAFETY: the closure is live and matches `methods`, and `drop` will not see it again.
        unsafe { (this.methods.call)(this.space.get().cast()) }
    }
}

impl Drop for Inline {
    fn drop(&mut self) {
        // SAFETY: the closure is live and matches `methods`, and this is its last use.
        unsafe { (self.methods.drop)(self.space.get().cast()) }
    }
}
