//! Hints to the processor's cache. They do nothing except on x86-64.

/// Starts to load the first and the last cache line of `value`, and does not wait for them.
#[inline]
#[allow(unsafe_code)]
pub fn prefetch<T>(value: &T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    for offset in [0, size_of::<T>().saturating_sub(1)] {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 has the instruction, which neither faults nor changes memory.
        unsafe { _mm_prefetch(address, _MM_HINT_T0) };
    }
    let _ = value;
}

/// Starts to take the cache line at `address` from other cores, for a write. Any address will do.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn prefetch_for_write<T>(address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: the instruction neither faults nor changes memory. `_mm_prefetch` emits it only with
    // a target feature that is unstable.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    let _ = address;
}
