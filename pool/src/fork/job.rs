//! The two closures of a join: the second as a fork on the stack, and the panics of both.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;

use super::registry::Fork;
use super::strand::Strand;
use crate::Panic;

/// A fork, with its closure and then its result.
#[repr(C)]
struct Job<F, R> {
    fork: Fork,
    slot: UnsafeCell<Slot<F, R>>,
}

union Slot<F, R> {
    work: ManuallyDrop<F>,
    result: ManuallyDrop<Result<R, Panic>>,
}

impl<F: FnOnce(&Strand<'_>) -> R, R> Job<F, R> {
    /// # Safety
    ///
    /// `fork` points to a `Self` that the caller has stolen, and this is the first call.
    unsafe fn run(fork: NonNull<Fork>, strand: &Strand<'_>) {
        // SAFETY: the fork is the first field, and the slot is the thief's until the fork is done.
        let slot = unsafe { fork.cast::<Self>().as_ref() }.slot.get();
        // SAFETY: nobody has taken the closure.
        let work = ManuallyDrop::into_inner(unsafe { slot.read().work });
        let result = ManuallyDrop::new(Panic::catch(|| work(strand)));
        // SAFETY: the slot is the thief's.
        unsafe { slot.write(Slot { result }) };
    }
}

/// Ends the process if a frame that other threads can reach would be unwound. User code runs under
/// a catch there, so only a fault of this crate gets here.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

impl Strand<'_> {
    /// Offers `b`, calls `a`, and then calls `b` or waits for its thief. Each is given the strand
    /// that it runs in. For `handle`, see [`is_plain`](Self::is_plain).
    #[inline]
    pub(super) fn fork<RA, RB: Send, B: FnOnce(&Strand<'_>) -> RB + Send>(
        &self,
        handle: usize,
        a: impl FnOnce(&Strand<'_>) -> RA,
        b: B,
    ) -> (RA, RB) {
        let slot = UnsafeCell::new(Slot { work: ManuallyDrop::new(b) });
        let job = Job { fork: Fork::new(self, Job::<B, RB>::run), slot };
        let guard = AbortOnUnwind;
        // SAFETY: the bounds say `Send`, and no path leaves this frame before `reclaim` returns.
        unsafe { self.offer(NonNull::from(&job).cast(), handle) };
        let first = Panic::catch(|| a(self));
        let is_withdrawn = self.reclaim(&job.fork);
        mem::forget(guard);
        let slot = job.slot.into_inner();
        if is_withdrawn {
            // SAFETY: no thief has had the slot.
            let b = ManuallyDrop::into_inner(unsafe { slot.work });
            then(first, || b(self))
        } else {
            // SAFETY: the fork is done, so the thief has left the result.
            let second = ManuallyDrop::into_inner(unsafe { slot.result });
            then(first, || second.unwrap_or_else(|panic| panic.resume()))
        }
    }
}

/// Calls `second`, whatever became of `first`. If both panic, the first is raised.
#[inline(always)]
pub(super) fn then<RA, RB>(first: Result<RA, Panic>, second: impl FnOnce() -> RB) -> (RA, RB) {
    #[cold]
    #[inline(never)]
    fn raise<R>(panic: Panic, second: impl FnOnce() -> R) -> ! {
        drop(Panic::catch(|| drop(second())));
        panic.resume()
    }
    match first {
        Ok(first) => (first, second()),
        Err(panic) => raise(panic, second),
    }
}
