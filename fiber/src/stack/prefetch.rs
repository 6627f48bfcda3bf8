//! Fetching a suspended fiber's frames into the cache ahead of its turn.
//!
//! With a thousand fibers ready, a switch otherwise spends much of its time waiting for those lines and
//! for their page's translation. Like the prefetches of the queues, this does nothing except on
//! x86-64.

#![allow(unsafe_code)]

/// How many cache lines are fetched: those of the few frames that a fiber returns through first.
const LINES: usize = 7;

/// About where a fiber's stack pointer is while it is suspended. It is never dereferenced.
#[derive(Clone, Copy, Default)]
pub(crate) struct StackTop(usize);

impl StackTop {
    /// For a switch in the calling function.
    #[inline(always)]
    pub(crate) fn here() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            let top;
            // SAFETY: this only computes an address, below the three words that a switch pushes.
            unsafe {
                std::arch::asm!("lea {}, [rsp - 24]", out(reg) top, options(nomem, nostack, preserves_flags));
            }
            Self(top)
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self(0)
    }

    #[inline(always)]
    pub(crate) fn prefetch(self) {
        for _address in (0..LINES).map(|line| self.0.wrapping_add(line * 64)) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: every x86-64 has the instruction, which neither faults nor changes memory.
            unsafe {
                use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
                _mm_prefetch(std::ptr::without_provenance(_address), _MM_HINT_T0);
            }
        }
    }
}
