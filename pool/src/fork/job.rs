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
    ///
    /// `announce` may be false if `a` forks again at once. Thieves then come when the last of those
    /// forks is on offer, and do not contend for the lock meanwhile.
    #[inline]
    pub(super) fn fork<RA, RB: Send, B: FnOnce(&Strand<'_>) -> RB + Send>(
        &self,
        handle: usize,
        announce: bool,
        a: impl FnOnce(&Strand<'_>) -> RA,
        b: B,
    ) -> (RA, RB) {
        let slot = UnsafeCell::new(Slot { work: ManuallyDrop::new(b) });
        let job = Job { fork: Fork::new(self, Job::<B, RB>::run), slot };
        let guard = AbortOnUnwind;
        // SAFETY: the bounds say `Send`, and no path leaves this frame before `reclaim` returns.
        unsafe { self.offer(NonNull::from(&job).cast(), handle, announce) };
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

/// Calls both closures on this thread, `b` first.
///
/// A tree that is built from the leaves up lies in memory as left, right, node. Walking it as node,
/// right, left is then one sweep that the processor can prefetch, and twice as fast.
#[inline(always)]
pub(super) fn call_both<RA, RB>(a: impl FnOnce() -> RA, b: impl FnOnce() -> RB) -> (RA, RB) {
    match Panic::catch(b) {
        Ok(b) => (a(), b),
        Err(panic) => panic_of(a).unwrap_or(panic).resume(),
    }
}

/// Calls `b`, whatever became of `a`. If both panic, the panic of `a` is raised.
#[inline(always)]
fn then<RA, RB>(a: Result<RA, Panic>, b: impl FnOnce() -> RB) -> (RA, RB) {
    match a {
        Ok(a) => (a, b()),
        Err(panic) => {
            drop(panic_of(b));
            panic.resume()
        }
    }
}

/// Calls one side when the other has panicked, and drops its result.
#[cold]
#[inline(never)]
fn panic_of<R>(side: impl FnOnce() -> R) -> Option<Panic> {
    Panic::catch(side).map(|result| drop(Panic::catch(|| drop(result)))).err()
}
