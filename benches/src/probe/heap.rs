//! The system's allocator or mimalloc, behind a gauge that is off except in memory cases.
#![allow(unsafe_code)]

#[cfg(not(feature = "mimalloc"))]
use std::alloc::System as Inner;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize};

use crossbeam_utils::CachePadded;
#[cfg(feature = "mimalloc")]
use mimalloc::MiMalloc as Inner;

/// What reports call the allocator.
pub(crate) const ALLOCATOR_NAME: &str =
    if cfg!(feature = "mimalloc") { "mimalloc" } else { "system" };

/// Alone on its cache line, so that a gauge that is off costs one load that always hits.
static ON: CachePadded<AtomicBool> = CachePadded::new(AtomicBool::new(false));
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// Counts what the whole process asks of the allocator, for as long as it lives.
///
/// Bytes are those requested, without the allocator's own overhead. Start the gauge before building
/// what it is to measure: freeing older memory counts against the total.
#[derive(Debug)]
#[must_use]
pub struct HeapGauge(());

impl HeapGauge {
    /// Starts counting from nothing.
    pub fn start() -> Self {
        ALLOCATIONS.store(0, Relaxed);
        HELD.store(0, Relaxed);
        PEAK.store(0, Relaxed);
        ON.store(true, Relaxed);
        Self(())
    }

    /// Calls that asked for memory, including those that resized a block.
    pub fn allocations(&self) -> usize {
        ALLOCATIONS.load(Relaxed)
    }

    /// Bytes allocated and not yet freed.
    pub fn held(&self) -> usize {
        HELD.load(Relaxed).max(0).unsigned_abs()
    }

    /// The most that was held at once.
    pub fn peak(&self) -> usize {
        PEAK.load(Relaxed).unsigned_abs()
    }
}

impl Drop for HeapGauge {
    fn drop(&mut self) {
        ON.store(false, Relaxed);
    }
}

#[inline]
fn record(old_size: usize, new_size: usize) {
    #[cold]
    fn count(old_size: usize, new_size: usize) {
        ALLOCATIONS.fetch_add(usize::from(new_size > 0), Relaxed);
        let change = new_size.cast_signed() - old_size.cast_signed();
        PEAK.fetch_max(HELD.fetch_add(change, Relaxed) + change, Relaxed);
    }
    if ON.load(Relaxed) {
        count(old_size, new_size);
    }
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: every call goes to `Inner` unchanged, and `record` neither allocates nor unwinds.
unsafe impl GlobalAlloc for CountingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(0, layout.size());
        // SAFETY: our caller keeps the same contract.
        unsafe { Inner.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record(0, layout.size());
        // SAFETY: our caller keeps the same contract.
        unsafe { Inner.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        record(layout.size(), new_size);
        // SAFETY: our caller keeps the same contract, and the block came from `Inner`.
        unsafe { Inner.realloc(block, layout, new_size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        record(layout.size(), 0);
        // SAFETY: our caller keeps the same contract, and the block came from `Inner`.
        unsafe { Inner.dealloc(block, layout) }
    }
}
