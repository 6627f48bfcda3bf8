//! A hint to the processor's cache.

/// Starts to load the first and the last cache line of `value`, and does not wait for them. It does
/// nothing except on x86-64.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn prefetch<T>(value: &T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    for offset in [0, size_of::<T>().saturating_sub(1)] {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let address = std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 has the instruction, which neither faults nor changes memory.
        unsafe { _mm_prefetch(address, _MM_HINT_T0) };
    }
    let _ = value;
}
