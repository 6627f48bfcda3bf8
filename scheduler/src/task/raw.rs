//! A task's body with its type erased: a trait object that needs no box while it is small.
//!
//! Freeing a box on another thread costs more than all the rest of a submit.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::num::NonZeroU64;

use super::body::Body;
use super::step::Step;
use super::stub::Stub;
use crate::join::FutureCell;
use crate::{Outcome, Reason};

type Space = [u64; 5];

/// A task is copied several times on its way to a worker, sixteen bytes at a time, and a load that
/// straddles two recent stores stalls. With `methods` last, the null pointer of an `Option` is
/// tested and copied without shifting the rest off that grid.
#[repr(C)]
pub(super) struct RawTask {
    /// A live body of the type that `methods` is for. The `UnsafeCell` allows for cells in it.
    space: UnsafeCell<MaybeUninit<Space>>,
    pub(super) stamp: Option<NonZeroU64>,
    methods: &'static Methods,
    body: PhantomData<Box<dyn Send>>,
}

// SAFETY: a shared reference reaches only a `Stub` and the future of a `Step`, which are `Sync`.
unsafe impl Sync for RawTask where (Stub, FutureCell): Sync {}

/// The bodies that a task can be asked for.
const OTHER: u8 = 0;
const STUB: u8 = 1;
const STEP: u8 = 2;

/// Each takes the address of a live body. The first three leave it dead.
struct Methods {
    run: unsafe fn(*mut Space) -> Outcome,
    discard: unsafe fn(*mut Space, Reason) -> Outcome,
    drop: unsafe fn(*mut Space),
    if_dropped: unsafe fn(*mut Space, Reason),
    kind: u8,
    is_observed: bool,
}

/// Whether a value of this type can be a body without a box.
pub(super) const fn fits<B>() -> bool {
    size_of::<B>() <= size_of::<Space>() && align_of::<B>() <= align_of::<Space>()
}

impl RawTask {
    #[inline]
    pub(super) fn new(body: impl Body) -> Self {
        Self::of::<_, OTHER>(body)
    }

    #[inline]
    pub(super) fn of_stub(stub: Stub) -> Self {
        Self::of::<Stub, STUB>(stub)
    }

    #[inline]
    pub(super) fn of_step(step: Step) -> Self {
        Self::of::<Step, STEP>(step)
    }

    #[inline]
    fn of<B: Body, const KIND: u8>(body: B) -> Self {
        assert!(const { fits::<B>() });
        let methods = &const {
            Methods {
                // SAFETY: the caller gives up a live `B` at this address.
                run: |space| unsafe { space.cast::<B>().read() }.run(),
                // SAFETY: the same.
                discard: |space, reason| unsafe { space.cast::<B>().read() }.discard(reason),
                // SAFETY: the same.
                drop: |space| unsafe { space.cast::<B>().drop_in_place() },
                // SAFETY: the caller has the only reference to a live `B` at this address.
                if_dropped: |space, reason| unsafe { &mut *space.cast::<B>() }.if_dropped(reason),
                kind: KIND,
                is_observed: B::IS_OBSERVED,
            }
        };
        let mut space = MaybeUninit::<Space>::uninit();
        // SAFETY: the size and the alignment were checked above.
        unsafe { space.as_mut_ptr().cast::<B>().write(body) };
        Self { space: UnsafeCell::new(space), stamp: None, methods, body: PhantomData }.packed()
    }

    /// The same task, written sixteen bytes at a time. Its fields were written one by one, and its
    /// first copy would stall on those stores for a quarter of a nested task's time.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn packed(self) -> Self {
        type Block = MaybeUninit<std::arch::x86_64::__m128i>;
        const { assert!(std::mem::offset_of!(Self, methods) == size_of::<[Block; 3]>()) };
        let (this, mut copy) = (ManuallyDrop::new(self), [Block::uninit(); 4]);
        let (from, to) = ((&raw const this).cast::<Block>(), copy.as_mut_ptr());
        // SAFETY: `copy` is large and aligned enough for a task, and gets all of this one, which is
        // forgotten. A `MaybeUninit` carries any bytes, a pointer's too.
        unsafe {
            for index in 0..3 {
                // Volatile, or the compiler takes the block apart again.
                to.add(index).write_volatile(from.add(index).read_unaligned());
            }
            (&raw mut (*to.cast::<Self>()).methods).write(this.methods);
            to.cast::<Self>().read()
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    fn packed(self) -> Self {
        self
    }

    #[inline]
    pub(super) fn stub(&self) -> Option<&Stub> {
        // SAFETY: only `of_stub` gives this kind, and the body lives as long as `self`.
        (self.methods.kind == STUB).then(|| unsafe { &*self.space.get().cast::<Stub>() })
    }

    pub(super) fn stub_mut(&mut self) -> Option<&mut Stub> {
        // SAFETY: as in `stub`, and `self` is borrowed exclusively.
        (self.methods.kind == STUB).then(|| unsafe { &mut *self.space.get().cast::<Stub>() })
    }

    #[inline]
    pub(super) fn future_of_step(&self) -> Option<&FutureCell> {
        // SAFETY: only `of_step` gives this kind, and the body lives as long as `self`.
        let step =
            (self.methods.kind == STEP).then(|| unsafe { &*self.space.get().cast::<Step>() });
        step?.future.as_ref()
    }

    pub(super) fn step_mut(&mut self) -> Option<&mut Step> {
        // SAFETY: as in `future_of_step`, and `self` is borrowed exclusively.
        (self.methods.kind == STEP).then(|| unsafe { &mut *self.space.get().cast::<Step>() })
    }

    #[inline]
    pub(super) fn is_stub_or_step(&self) -> bool {
        self.methods.kind != OTHER
    }

    #[inline]
    pub(super) fn is_observed(&self) -> bool {
        self.methods.is_observed
    }

    #[inline]
    pub(super) fn run(self) -> Outcome {
        // SAFETY: `self` is forgotten.
        unsafe { ManuallyDrop::new(self).run_in_place() }
    }

    /// # Safety
    ///
    /// The task is not used or dropped afterwards.
    #[inline]
    pub(super) unsafe fn run_in_place(&mut self) -> Outcome {
        // SAFETY: the body is live and matches `methods`, and this is its last use.
        unsafe { (self.methods.run)(self.space.get().cast()) }
    }

    pub(super) fn discard(self, reason: Reason) -> Outcome {
        let this = ManuallyDrop::new(self);
        // SAFETY: the body is live and matches `methods`, and `self` is forgotten.
        unsafe { (this.methods.discard)(this.space.get().cast(), reason) }
    }

    pub(super) fn if_dropped(&mut self, reason: Reason) {
        // SAFETY: the body is live and matches `methods`, and `self` is borrowed exclusively.
        unsafe { (self.methods.if_dropped)(self.space.get().cast(), reason) }
    }
}

impl Drop for RawTask {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the body is live and matches `methods`, and this is its last use.
        unsafe { (self.methods.drop)(self.space.get().cast()) }
    }
}
